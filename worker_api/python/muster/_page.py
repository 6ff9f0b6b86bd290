"""The page that this worker shares with its agent. worker_api/layout/page.hpp defines it."""

from __future__ import annotations

import _thread
import mmap
import os

MARK = 0x0001_7265_7473_756D
NONE = -(1 << 63)
SIZE = 256
NAME = slice(128, 256)

# The index of each 64-bit word after the mark.
BEATS, STEP, PASSED, STOP_PID, OWN_HANDLER = range(1, 6)
PHASE_VERSION, PHASE_DEPTH, PHASE_START, PHASE_LIMIT = range(6, 10)
STAGE, LAST_PASSED, ABORTED = range(10, 13)

RUNNING, HOLDING, AGREED = range(3)


def _map() -> memoryview | None:
    try:
        with open(os.environ["MUSTER_PAGE"], "r+b") as file:
            view = memoryview(mmap.mmap(file.fileno(), SIZE))
    except (KeyError, OSError, ValueError):
        return None
    return view if view.cast("q")[0] == MARK else None


_shared = _map()
#: Whether an agent reads the page. If none does, it is plain memory, and the calls go nowhere.
watched = _shared is not None
raw = _shared or memoryview(bytearray(SIZE))
words = raw.cast("q")


def fence() -> None:
    """Keeps memory accesses from crossing it: Python's only way is a release, then an acquire."""
    lock = _thread.allocate_lock()
    lock.acquire()
    lock.release()
    lock.acquire()
