"""Python's frames are read from its memory, whose layout differs from version to version."""

import os
import shutil

import pytest
from support.planted import assert_named
from support.pythons import find_python

# Stopped, it cannot dump its stacks itself. The other rank only keeps the job from being suspended.
STOPS = """
    import os, signal, time, muster
    class Daten:
        def größe(self):
            for _ in (step for step in range(3) if step):
                try:
                    os.kill(os.getpid(),
                            signal.SIGSTOP) if os.environ["RANK"] == "0" else time.sleep(3600)
                finally:
                    pass
    muster.heartbeat()
    Daten().größe()
"""


def assert_read(muster, **env):
    flags = ("--nproc-per-node", 2, "--hang-timeout", 1)
    job = muster.run(*flags, muster.script(STOPS), env=env, status=124, report=True)
    assert_named(job.report["incidents"][0], 0, "train.py:6 in")
    assert "train.py:6 in größe" in job.err and "train.py:11 in <module>" in job.err


@pytest.mark.parametrize("version", [f"3.{minor}" for minor in range(8, 15)])
def test_a_stopped_rank_is_read(muster, version):
    assert_read(muster, PYTHON_EXEC=find_python(version) or pytest.skip(f"no Python {version}"))


def test_py_spy_is_asked_where_it_is_installed(muster, tmp_path):
    real = shutil.which("py-spy") or pytest.skip("py-spy is not installed")
    muster.script(f'#!/bin/sh\n"{real}" "$@" | sed s/down/spied/\n', "bin/py-spy")
    script = muster.script("""
        import threading, time
        class Named:
            def down(): print("up", flush=True); time.sleep(3600)
        Named.down()
    """)
    muster.start(script, env={"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}).expect("^up")
    assert "train.py:3 in spied" in muster.run("stacks").out
