"""What only a real GPU can show. Other tests may be using it at the same time."""

import json
import re
import subprocess

import pytest

pytestmark = pytest.mark.gpu

# CUDA's driver library alone starts in a fraction of PyTorch's time.
CUDA = """
import ctypes, os
cuda = ctypes.CDLL("libcuda.so.1")

def call(name, *arguments):
    status = getattr(cuda, name)(*arguments)
    assert status == 0, f"{name} gave {status}"

def allocate(size):
    context, memory = ctypes.c_void_p(), ctypes.c_uint64()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)
    call("cuMemAlloc_v2", ctypes.byref(memory), ctypes.c_size_t(size))
"""

ALL_REDUCE = """
import torch, torch.distributed as dist
torch.cuda.set_device(0)
dist.init_process_group("nccl")
value = torch.full([1024], dist.get_rank() + 1.0, device="cuda")
dist.all_reduce(value)
print("sum", value[-1].item())
dist.destroy_process_group()
"""


def smi(field):
    query = ["nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader,nounits"]
    return subprocess.check_output(query, text=True).splitlines()


def first_gpu():
    return {"CUDA_VISIBLE_DEVICES": smi("uuid")[0]}


def test_one_worker_starts_on_each_gpu_that_nvidia_smi_lists(muster):
    muster.script(CUDA, "driver.py")
    script = muster.script("""
        import ctypes, os, uuid
        from driver import call
        name = ctypes.create_string_buffer(16)
        call("cuInit", 0)
        call("cuDeviceGetUuid", name, int(os.environ["LOCAL_RANK"]))
        print(os.environ["RANK"], f"GPU-{uuid.UUID(bytes=name.raw)}")
    """)
    job = muster.run(script, env={"CUDA_VISIBLE_DEVICES": None})
    assert set(job.out.splitlines()) == {f"{n} {name}" for n, name in enumerate(smi("uuid"))}
    assert f"rank 0: GPU 0 ({smi('name')[0]})" in job.err


def test_ranks_that_share_a_gpu_all_reduce_over_nccl(muster):
    job = muster.run(
        "--nproc-per-node=2", "--share-gpu", muster.script(ALL_REDUCE), env=first_gpu()
    )
    assert job.out.count("sum 3.0") == 2


def test_a_duplicate_gpu_is_explained_with_both_counts(muster):
    script = muster.script(ALL_REDUCE)
    job = muster.run("--nproc-per-node=2", script, env=first_gpu(), status=1)
    assert "2 workers but only 1 GPU" in job.err
    assert re.search(r"remedy: .*2 workers.*--share-gpu", job.err), job


def test_out_of_memory_names_who_else_is_on_the_gpu(muster):
    holder = muster.script(
        CUDA + "allocate(4 << 30); print('holding', flush=True); input()", "a.py"
    )
    neighbour = muster.spawn(
        muster.env["PYTHON_EXEC"], holder, env=first_gpu(), stdin=subprocess.PIPE
    )
    script = muster.script("import torch; torch.empty(1 << 40, device='cuda')")
    neighbour.expect("holding")
    job = muster.run(script, env=first_gpu(), status=1, report=True)
    summary = job.report["incidents"][0]["summary"]
    assert "CUDA out of memory" in summary
    named = rf"pid {neighbour.pid}, 4\.\d+ GiB|outside this container|cannot be seen from here"
    assert re.search(rf"Also on GPU \d+: .*({named})", summary), job
    assert "--gpus free" in job.err


def test_a_restart_finds_the_memory_of_the_dead_worker_free(muster):
    muster.script(CUDA, "driver.py")
    more_than_half = int(int(smi("memory.total")[0]) * 0.55) << 20
    script = muster.script(f"""
        import os
        from driver import allocate
        allocate({more_than_half})
        print("allocated", flush=True)
        if os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
            os.kill(os.getpid(), 9)
    """)
    env = {**first_gpu(), "MUSTER_TRACE": 1, "MUSTER_NVML_TIMEOUT": 20}
    job = muster.run("--max-restarts=1", script, env=env)
    assert job.out.count("allocated") == 2
    assert "gpus: noted the memory in use" in job.err


def test_doctor_copies_and_all_reduces_on_the_real_gpu(muster):
    job = muster.run("doctor", "--json", env=first_gpu())
    (node,) = json.loads(job.out)["nodes"]
    levels = {check["id"]: check["level"] for check in node["checks"]}
    for name in ("driver", "cuda", "nccl", "gpu_memory", "peer_to_peer", "all_reduce"):
        assert levels[name] == "ok", job
    assert node["driver"] == smi("driver_version")[0]
    (pair,) = node["pairs"]
    assert pair["copy"]["bytes_per_second"] > 0
    assert pair["all_reduce"]["bytes_per_second"] > 0
