"""Modules that must not be in the template."""

import subprocess

import pytest
from support.jobs import until

UNFIT = {
    "rank": ("import os; os.environ.get('RANK')", "reads RANK"),
    "gpus": ("import os; 'CUDA_VISIBLE_DEVICES' in os.environ", "reads CUDA_VISIBLE_DEVICES"),
    "search": ("import os; [k for k in os.environ if k.startswith('MASTER_')]", "reads MASTER_"),
    "copy": ("import os; settings = dict(os.environ)", "keeps a copy of the environment"),
    "inner copy": (
        "import argparse, os; settings = argparse.Namespace(all=[os.environ.copy()])",
        "keeps a copy of the environment",
    ),
    "lock": ("import multiprocessing; lock = multiprocessing.Lock()", "makes shared memory"),
    "logging": ("import logging; logging.basicConfig()", "sets up the root logger"),
    "thread": (
        "import threading; threading.Thread(target=threading.Event().wait, daemon=True).start()",
        "starts a thread",
    ),
    "process": ("import subprocess; child = subprocess.Popen(['sleep', '600'])", "keeps|starts a"),
    "file": ("log = open('shared.log', 'w')", "keeps .*shared.log open"),
    "seed": ("import random; random.seed(1)", "seeds the global generator of random"),
    "plugin": ("import mine", "imports mine, which is the user's own code"),
    "fatal": ("import os; os.getenv('MUSTER_WARM') and os._exit(3)", "ends the process"),
}


@pytest.mark.parametrize("kind", UNFIT)
def test_an_unfit_module_and_its_importers_stay_out_and_the_rest_is_warm(muster, install, kind):
    source, reason = UNFIT[kind]
    install("needed")
    install("unfit", f"import needed\n{source}")
    install("framework", "import unfit")
    install("later")
    muster.script("", "mine.py")
    script = muster.script("""
        import heavy, framework, later, unfit, needed
        print(*[m.__name__ for m in (heavy, framework, later, unfit, needed) if m.warm()])
    """)
    job = muster.run("--warm", "--nproc-per-node=2", script)
    assert job.out == "heavy later needed\n" * 2
    assert job.expect(f"each worker imports framework itself: .*({reason})")


def test_a_search_of_the_environment_for_other_settings_keeps_nothing_out(muster, install):
    install(
        "bar", "import os\nown = dict(\n  (k, v) for k, v in os.environ.items() if 'BAR_' in k)"
    )
    assert muster.run("--warm", muster.script("import bar; print(bar.warm())")).out == "True\n"


@pytest.mark.parametrize(
    "use",
    [
        "cycle = [os.environ.copy()]; cycle.append(cycle); del cycle",
        "for name, value in os.environ.items(): pass",
    ],
)
def test_a_copy_of_the_environment_that_is_dropped_keeps_nothing_out(muster, install, use):
    install("tool", f"import os\n{use}")
    assert muster.run("--warm", muster.script("import tool; print(tool.warm())")).out == "True\n"


def test_a_module_that_notes_the_rank_of_the_group_or_draws_numbers(muster, install):
    install("rank", "import torch.distributed as d; own = d.is_initialized() and d.get_rank()")
    install("weights", "import torch; drawn = torch.rand(1).item()")
    script = muster.script("""
        import torch, torch.distributed as dist
        dist.init_process_group("gloo")
        torch.manual_seed(0)
        import heavy, rank, weights
        print(heavy.warm(), rank.own, round(weights.drawn, 3))
        dist.destroy_process_group()
    """)
    job = muster.run("--warm", "--nproc-per-node=2", script)
    assert sorted(job.out.splitlines()) == ["True 0 0.496", "True 1 0.496"]
    assert "rank asks for the process group" in job.err
    assert "draws from the global generator of torch" in job.err


@pytest.mark.parametrize("catch", ["ImportError", "BaseException"])
def test_a_refused_import_lets_go_of_its_lock_file(muster, install, catch):
    install(
        "built",
        f"""
        import os
        os.mkdir("lock")
        try:
            os.getenv("RANK")
        except {catch}:
            pass
        finally:
            os.rmdir("lock")
        """,
    )
    job = muster.run("--warm", muster.script("import built; print(built.warm())"))
    assert job.out == "False\n"
    assert "built reads RANK" in job.err


def test_a_refused_import_that_goes_on_is_killed(muster, install):
    retrying = "while True:\n  try: os.getenv('RANK'); break\n  except: time.sleep(0.1)"
    install("stubborn", f"import os, time\n{retrying}")
    script = muster.script("import stubborn, heavy; print(stubborn.warm(), heavy.warm())")
    assert muster.run("--warm", script).out == "False True\n"


def test_a_folder_that_only_has_the_name_of_a_module_keeps_nothing_out(muster, install):
    install("tracker")
    install("hub", "import importlib.util; importlib.util.find_spec('tracker')")
    muster.script("", "project/tracker/run.log")
    script = muster.script(
        "import sys; sys.path.insert(0, 'project')\nimport hub; print(hub.warm())"
    )
    assert muster.run("--warm", script).out == "True\n"


def test_the_template_does_not_empty_the_log_of_a_running_job(muster, install):
    install("diary", "log = open('steps.log', 'w', buffering=1)")
    script = muster.script(
        "import time\nif True: import diary\ndiary.log.write('step 1\\n'); input()"
    )
    job = muster.start("--warm", script, stdin=subprocess.PIPE)
    job.expect("each worker imports diary itself: it overwrites .*steps.log")
    log = muster.folder / "steps.log"
    until(lambda: log.read_text() == "step 1\n", "the worker's line")


def test_a_default_that_two_libraries_both_set_keeps_nothing_out(muster, install):
    default = "import os; os.environ.setdefault('POOL', 'off')"
    install("unfit", f"{default}; os.getenv('RANK')")
    install("pool", default)
    job = muster.run("--warm", muster.script("import unfit, pool; print(pool.warm())"))
    assert job.out == "True\n"


def test_a_module_that_starts_cuda(muster, install):
    driver = muster.script(
        """
        static int started;
        int cuInit(unsigned flags) { started = 1; return 0; }
        int cuDeviceGetCount(int* count) { *count = 1; return started ? 0 : 3; }
        """,
        "driver.c",
    )
    library = muster.folder / "libcuda.so.1"
    flags = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1"]
    subprocess.run(["cc", *flags, "-o", library, driver], check=True)
    install("lazy", f"import ctypes; driver = ctypes.CDLL('{library}')")
    install("eager", "import lazy; lazy.driver.cuInit(0)")
    job = muster.run(
        "--warm", muster.script("import lazy, eager; print(lazy.warm(), eager.warm())")
    )
    assert job.out == "True False\n"
    assert "eager itself: it starts CUDA" in job.err


@pytest.mark.parametrize(
    "setting",
    [
        'os.environ["HUB_HOME"] = "/data"',
        'os.environ.setdefault("HUB_HOME", "/data")',
        'os.environ.update(HUB_HOME=os.path.join("/", "data"))',
        "import settings",
        "from helpers import prepare; prepare()",
    ],
)
def test_a_setting_that_the_script_changes_first(muster, install, setting):
    install("hub", "import os; home = os.getenv('HUB_HOME')")
    muster.script("import os\nif True: os.environ['HUB_HOME'] = '/data'", "settings.py")
    muster.script(
        "from os import environ\ndef prepare(): environ['HUB_HOME'] = '/data'", "helpers.py"
    )
    script = muster.script(f"""
        import os
        print("once")
        {setting}
        import heavy, hub
        print(hub.home, hub.warm(), heavy.warm())
    """)
    job = muster.run("--warm", script)
    assert job.out == "once\n/data False True\n"
    assert "hub reads HUB_HOME when imported, and the script changes it first" in job.err


def test_a_setting_changed_after_the_import_keeps_nothing_out(muster, install):
    install("hub", "import os; home = os.getenv('HUB_HOME')")
    script = muster.script("""
        import os, hub
        os.environ["HUB_HOME"] = "/data"
        import hub
        print(hub.home, hub.warm())
    """)
    assert muster.run("--warm", script).out == "None True\n"


def test_compiled_code_sees_a_setting_that_is_written_out(muster, install):
    install(
        "native",
        """
        import ctypes
        libc = ctypes.CDLL(None)
        libc.getenv.restype = ctypes.c_char_p
        level = libc.getenv(b"NATIVE_LEVEL")
        """,
    )
    script = muster.script("""
        import os
        assert "NATIVE_LEVEL" not in os.environ
        os.environ["NATIVE_LEVEL"] = "3"
        import native
        print(native.level, native.warm())
    """)
    assert muster.run("--warm", script).out == "b'3' True\n"


def test_a_computed_size_of_a_thread_pool_keeps_compiled_code_out(muster, install):
    script = muster.script("""
        import os
        os.environ["OPENBLAS_NUM_THREADS"] = str(1)
        import numpy
    """)
    assert "may read OPENBLAS_NUM_THREADS" in muster.run("--warm", script).err


@pytest.mark.parametrize(
    "change",
    [
        'settings = os.environ; settings["HUB_HOME"] = "mine"',
        'sys.path.insert(0, "vendor")',
        'sys.path.append("extras")',
    ],
)
def test_a_change_that_reading_cannot_foresee_is_caught_and_remembered(muster, install, change):
    optional = "try: from extra import home\nexcept ImportError: pass"
    install("hub", f"import os; home = os.getenv('HUB_HOME')\n{optional}")
    muster.script("home = 'mine'", "vendor/hub.py")
    muster.script("home = 'mine'", "extras/extra.py")
    script = muster.script(f"""
        import os, sys
        {change}
        import heavy, hub
        print(hub.home, heavy.warm())
    """)
    first = muster.run("--warm", script)
    assert first.out == "mine False\n"
    assert "the worker begins again, cold" in first.err
    assert muster.run("--warm", script).out == "mine True\n"


def test_a_change_between_a_lazy_package_and_the_use_of_it(muster, install):
    install("hub", "import os; home = os.getenv('HUB_HOME')")
    install("lazy", "def __getattr__(name):\n  if name == 'home': return __import__('hub').home")
    script = muster.script("""
        import os, lazy
        settings = os.environ
        settings["HUB_HOME"] = "mine"
        from lazy import home
        print(home)
    """)
    assert muster.run("--warm", script).out == "mine\n"


@pytest.mark.parametrize(
    "change",
    [
        "os.environ.update(wishes)",
        "for name in wishes: os.environ[name] = wishes[name]",
        "dotenv.load_dotenv(wishes)",
    ],
)
def test_computed_settings_never_make_the_first_start_run_twice(muster, install, change):
    install("dotenv", "import os; load_dotenv = lambda wishes: os.environ.update(wishes)")
    install("hub", "import os; home = os.getenv('HUB_HOME')")
    script = muster.script(f"""
        import os, dotenv
        generation, wishes = os.environ["MUSTER_GENERATION"], dict(HUB_HOME="mine")
        os.mkdir(f"run{{generation}}")
        {change}
        import heavy, hub
        print(dotenv.warm(), heavy.warm(), hub.warm(), hub.home)
        raise SystemExit(generation == "0")
    """)
    job = muster.run("--warm", "--max-restarts=1", script)
    assert job.out == "True False False mine\nTrue True False mine\n"


def test_such_a_change_in_mid_job_warns_and_holds_from_the_next_generation(muster, install):
    install("hub", "import os; home = os.getenv('HUB_HOME')")
    script = muster.script("""
        import os, socket
        at_work = socket.socketpair()
        settings = os.environ
        settings["HUB_HOME"] = "mine"
        import hub
        print(hub.home)
        raise SystemExit(hub.home is None)
    """)
    job = muster.run("--warm", "--max-restarts=1", script)
    assert job.out == "None\nmine\n"
    assert "changes HUB_HOME before it imports hub; that has no effect" in job.err


def test_the_user_may_overrule_the_choice(muster, install):
    muster.script("import os; importer = os.getpid()", "editable.py")
    script = muster.script("""
        import os, heavy, editable
        print(heavy.warm(), editable.importer != os.getpid())
    """)
    choice = {"MUSTER_WARM_EXCLUDE": "heavy", "MUSTER_WARM_INCLUDE": "editable"}
    assert muster.run("--warm", script, env=choice).out == "False True\n"
