"""What is done ahead of a warm restart, so that nothing waits before the next step."""

import os
import signal
import sys
from pathlib import Path

import psutil
import pytest
from support.gpus import Machine
from support.jobs import until

# Rank 1 fails, and rank 0 holds the restart up until the file `go` exists.
SLOW_TO_END = """
    import os, signal, time, heavy
    generation, rank = os.environ["MUSTER_GENERATION"], os.environ["RANK"]
    print("generation", generation, heavy.warm(), os.getpid())
    if generation == "0":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        open(f"deaf{rank}", "w").close()
        while not os.path.exists("go" if rank == "0" else "deaf0"):
            time.sleep(0.01)
        raise SystemExit(3)
"""


def named(job, word):
    found = []
    for process in job.processes():
        try:
            found += [process] if word in process.cmdline() else []
        except psutil.Error:
            continue
    return found


@pytest.fixture
def standing_by(muster, install):
    """A job between a failure and its restart, and the forks that wait to be its next workers."""
    flags = "--warm", "--max-restarts=1", "--nproc-per-node=2", "--shutdown-timeout=600"
    job = muster.start(*flags, muster.script(SLOW_TO_END))
    job.expect("generation 0 True", 2)
    (parent,) = until(lambda: named(job, "cat"), "the forks")
    return job, parent.children()


def test_the_next_workers_are_forked_while_the_last_ones_end(muster, standing_by):
    job, forks = standing_by
    muster.script("import os, heavy; print('edited', os.getpid())")
    (muster.folder / "go").touch()
    assert {int(pid) for pid in job.expect(r"edited (\d+)", 2)} == {fork.pid for fork in forks}
    assert job.wait(0).processes() == []


def test_a_fork_that_dies_while_it_waits_is_replaced(muster, standing_by):
    job, forks = standing_by
    forks[0].kill()
    until(lambda: forks[0].status() == psutil.STATUS_ZOMBIE)
    (muster.folder / "go").touch()
    pids = {int(pid) for pid in job.expect(r"generation 1 True (\d+)", 2)}
    assert pids.isdisjoint(fork.pid for fork in forks)
    assert job.wait(0).processes() == []


def test_forks_that_wait_never_run_the_script_if_the_job_is_stopped(muster, standing_by):
    job, _ = standing_by
    job.signal(signal.SIGTERM)
    job.expect("got SIGTERM")
    (muster.folder / "go").touch()
    assert job.wait().processes() == []
    assert "generation 1" not in job.out


def test_forks_end_with_their_template(muster, standing_by):
    job, forks = standing_by
    forks[0].parent().parent().kill()
    job.expect("the template was killed")
    (muster.folder / "go").touch()
    job.expect("generation 1 False", 2)
    assert job.wait(0).processes() == []


def test_a_worker_holds_its_lifeline_and_may_become_another_program(muster, install):
    script = """
        import os, sys, heavy
        with open(os.environ["MUSTER_WORKER_DIR"] + "/lifeline", "rb") as file:
            owner = int.from_bytes(file.read(4), sys.byteorder) & 0x3FFF_FFFF
        print(owner == os.getpid(), flush=True)
        os.execv(sys.executable, [sys.executable, "-c", "print('went on')"])
    """
    assert muster.run("--warm", muster.script(script)).out == "True\nwent on\n"


@pytest.mark.parametrize(
    ("ending", "status"), [("os._exit(7)", 7), ("os.kill(os.getpid(), 9)", 137)]
)
def test_a_large_worker_keeps_its_status_and_is_gone_before_the_next(muster, ending, status):
    script = f"""
        import os
        if os.path.exists("pid"):
            print(os.path.exists("/proc/" + open("pid").read()), flush=True)
        open("pid", "w").write(str(os.getpid()))
        ballast = b"x" * (200 << 20)
        {ending}
    """
    job = muster.run("--warm", "--max-restarts=1", muster.script(script), status=status)
    assert job.out == "False\n"


def test_the_driver_is_kept_started_unless_a_gpu_has_a_fault(muster):
    machine = Machine(muster.folder, gpus=3).with_cuda()
    script = """
        import os, signal
        def fault(*_): raise RuntimeError("CUDA error: uncorrectable ECC error encountered")
        signal.signal(signal.SIGALRM, fault)
        print("generation", os.environ["MUSTER_GENERATION"], os.environ["RANK"], os.getpid())
        signal.pause()
    """
    flags = "--warm", "--max-restarts=2", "--gpus=1,2", "--isolate-gpus"
    job = muster.start(*flags, muster.script(script), env=machine.env)

    def keeper_in(generation):
        (pid,) = job.expect(rf"generation {generation} 0 (\d+)")
        (keeper,) = named(job, "--internal-keep-driver")
        return keeper, int(pid)

    first, worker = keeper_in(0)
    assert first.environ()["CUDA_VISIBLE_DEVICES"] == "1,2"
    os.kill(worker, signal.SIGKILL)
    second, worker = keeper_in(1)
    assert second == first
    os.kill(worker, signal.SIGALRM)
    assert keeper_in(2)[0] != first
    job.signal(signal.SIGTERM)
    assert job.wait().processes() == []


@pytest.mark.parametrize(("gpus", "huge"), [(0, False), (1, True)])
def test_a_gpu_workers_heap_begins_in_huge_pages(muster, gpus, huge):
    setting = Path("/sys/kernel/mm/transparent_hugepage/enabled")
    if not setting.exists() or "[madvise]" not in setting.read_text():
        pytest.skip("this kernel does not give huge pages on request")
    script = r"""
        import ctypes, re, resource
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < 100_000)
        block = ctypes.create_string_buffer(40 << 20)
        spans = re.findall(r"(?ms)^(\w+)-(\w+) .*?^VmFlags:(.*?)$", open("/proc/self/smaps").read())
        middle = ctypes.addressof(block) + (20 << 20)
        print(*("hg" in f for low, high, f in spans if int(low, 16) <= middle < int(high, 16)))
    """
    env = Machine(muster.folder, gpus).env if gpus else {}
    assert muster.run("--warm", muster.script(script), env=env).out == f"True\n{huge}\n"


def test_musters_own_bytecode_is_kept_where_the_users_is_not(muster, install):
    script = "import sys, time, heavy; print(sys.dont_write_bytecode); time.sleep(600)"
    job = muster.start("--warm", muster.script(script), env={"PYTHONDONTWRITEBYTECODE": 1})
    job.expect("^True")
    runtime = muster.folder / muster.env["MUSTER_RUNTIME_DIR"]
    until(lambda: list(runtime.rglob(f"process_groups.{sys.implementation.cache_tag}.pyc")))
    assert list(muster.folder.rglob("heavy*.pyc")) == []
