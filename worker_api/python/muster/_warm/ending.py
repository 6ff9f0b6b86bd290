"""A warm worker's end: nothing that it has written is lost, and a crash is over quickly.

The template's objects are frozen. The collector never frees those, and so never what they refer to,
such as a file that the script leaves open.
"""

from __future__ import annotations

import contextlib
import ctypes
import gc
import io
import os
import sys
from typing import Any

_BUFFERED = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)


def finish() -> None:
    """The last of the atexit functions."""
    if not (_has_crashed() and _in_process_group()):
        gc.unfreeze()
        return
    # What is left of Python's end would free all of PyTorch, for a second or so, and then wait in
    # the group's destructor for peers that are gone.
    _save_files()
    os._exit(1)


def _has_crashed() -> bool:
    """Whether an uncaught exception is about to end this process with status 1."""
    trace = getattr(sys, "last_traceback", None)
    if trace is None or not isinstance(getattr(sys, "last_value", None), Exception):
        return False
    # Test runners and consoles also set those, for exceptions that they have caught.
    top = trace.tb_frame
    uncaught = top.f_back is None and top.f_globals.get("__name__") in ("__main__", "runpy")
    return uncaught and not hasattr(sys, "ps1") and not _may_exit(sys.excepthook)


def _may_exit(hook: Any, depth: int = 8) -> bool:
    """Whether an excepthook, or one that it wraps as torch's does, chooses the status."""
    if not {"exit", "SystemExit"}.isdisjoint(getattr(getattr(hook, "__code__", 0), "co_names", ())):
        return True
    cells = getattr(hook, "__closure__", None) or ()
    try:
        return depth > 0 and any(_may_exit(cell.cell_contents, depth - 1) for cell in cells)
    except ValueError:  # A cell is empty.
        return True


def _in_process_group() -> bool:
    c10d = sys.modules.get("torch.distributed.distributed_c10d")
    return bool(c10d and c10d.is_initialized())


def _save_files() -> None:
    file_type = io.IOBase.__mro__[1]  # It is no ABC, so the test is quick and runs no one's code.
    files = [item for item in gc.get_objects() if issubclass(type(item), file_type)]
    plain = [sys.stdout, sys.stderr, *(file for file in files if isinstance(file, _BUFFERED))]
    # A compressed file writes its last bytes on closing, and may have plain ones above and below.
    packed = [file for file in files if type(file).__module__ in ("gzip", "bz2", "lzma")]
    for method, group in ("flush", plain), ("close", packed), ("flush", plain):
        for file in group:
            with contextlib.suppress(Exception):
                getattr(file, method)()
    ctypes.CDLL(None).fflush(None)
