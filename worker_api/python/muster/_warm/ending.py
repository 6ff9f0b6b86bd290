"""Lets a worker's objects be finalised at its end, although the template's are frozen.

The collector never frees a frozen object, and so never what such an object refers to. That would
lose the last writes to a file that the script leaves open.
"""

from __future__ import annotations

import contextlib
import ctypes
import gc
import io
import sys


def thaw() -> None:
    """For atexit. Freeing all of PyTorch takes a second, which a crash cannot spare."""
    if getattr(sys, "last_value", None) is None:
        gc.unfreeze()
        return
    for item in gc.get_objects():
        if issubclass(type(item), (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)):
            with contextlib.suppress(Exception):
                item.flush()
    # The script's globals were made before the freeze. Tracking an object anew thaws it alone.
    variables = getattr(sys.modules.get("__main__"), "__dict__", None)
    if gc.is_tracked(variables):
        ctypes.pythonapi.PyObject_GC_UnTrack(ctypes.py_object(variables))
        ctypes.pythonapi.PyObject_GC_Track(ctypes.py_object(variables))
