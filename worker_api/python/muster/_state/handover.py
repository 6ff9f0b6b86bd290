"""How training gets its tensors back from a copy that runs beside it."""

from __future__ import annotations

import sys
import threading
from typing import Any


class Handover:
    """Of one copy. On a GPU it is enough that the copy is queued: training's stream then waits for
    it, and training's thread goes on to queue the optimizer's work."""

    def __init__(self) -> None:
        #: Training waits, so the copy need not spare it any more.
        self.is_wanted = threading.Event()
        self._queued = threading.Event()
        self._ended = threading.Event()
        self._last: Any = None

    def all_is_queued(self, last: Any) -> None:
        """`last` is the CUDA event that follows it."""
        self._last = last
        self._queued.set()

    def end(self) -> None:
        self._ended.set()
        self._queued.set()

    def has_ended(self) -> bool:
        return self._ended.is_set()

    def wait(self) -> None:
        self.is_wanted.set()
        self._queued.wait()
        cuda = sys.modules["torch"].cuda
        if self._last and not cuda.is_current_stream_capturing():
            cuda.current_stream(self._last.device).wait_event(self._last)
        else:
            self._ended.wait()
