"""Runs the programs that are built only where CUDA and NCCL are found."""

import importlib.util
import os

import pytest

from support.jobs import BUILD


def nccl_program(name):
    """The program's path. The test skips if it was not built."""
    path = BUILD / "bin" / name
    if not path.exists():
        pytest.skip(f"{name} was not built: it needs CUDA, and NCCL (set NCCL_ROOT)")
    return path


def nccl_env():
    """Lets a program that was built on another machine find this Python's NCCL."""
    spec = importlib.util.find_spec("nvidia")
    folders = [f"{root}/nccl/lib" for root in (spec.submodule_search_locations if spec else [])]
    folders += filter(None, [os.environ.get("LD_LIBRARY_PATH")])
    return {"LD_LIBRARY_PATH": ":".join(folders) or None}
