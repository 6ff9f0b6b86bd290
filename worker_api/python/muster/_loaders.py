"""Keeps PyTorch's data loaders alive through the signal that asks their worker to stop.

Signals reach a worker's whole process group, and under SLURM every process. A loader that died of
one would fail the worker before it could checkpoint. Loaders are left as torch makes them until
their worker calls should_stop, which is usually after they have started.
"""

from __future__ import annotations

import contextlib
import functools
import os
import signal
import sys
from types import FrameType
from typing import Any

STOP_SIGNALS = (signal.SIGTERM, signal.SIGUSR1)
#: Makes a loader look at the page again. Any other process ignores it.
_NUDGE = signal.SIGWINCH
_EXIT_PATIENCE = 5.0


def hook(signal_handling: Any) -> None:
    """For the bootstrap, once torch.utils.data._utils.signal_handling is imported."""
    set_torch_handlers = signal_handling._set_worker_signal_handlers

    @functools.wraps(set_torch_handlers)
    def set_handlers() -> None:
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            set_torch_handlers()
            with contextlib.suppress(Exception):
                signal.signal(_NUDGE, _shield_if_wanted)
                _shield_if_wanted()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    signal_handling._set_worker_signal_handlers = set_handlers


def shield_all() -> None:
    """For the worker, once its page says that it catches the signals."""
    if "torch" not in sys.modules:
        return
    import multiprocessing.util

    # Priority 0 runs just before multiprocessing terminates its daemons, and joins them for ever.
    multiprocessing.util.Finalize(None, _dismiss_all, exitpriority=0)
    for child in multiprocessing.active_children():
        if child.pid:
            with contextlib.suppress(OSError):
                os.kill(child.pid, _NUDGE)


def is_loader() -> bool:
    """Also true of one that has not yet reached the hook."""
    multiprocessing = sys.modules.get("multiprocessing")
    target = multiprocessing and getattr(multiprocessing.current_process(), "_target", None)
    return getattr(target, "__module__", None) == "torch.utils.data._utils.worker"


def handle(number: int, _frame: FrameType | None) -> None:
    """A shielded loader's handler."""
    if number == signal.SIGTERM and not _wanted():
        os._exit(0)  # As torch's own does, for a SIGTERM from the worker.


def _wanted() -> bool:
    from . import _page

    return bool(_page.words[_page.STOP_PID]) and not _page.words[_page.ABORTED]


def _shield_if_wanted(*_: object) -> None:
    if _wanted():
        for number in STOP_SIGNALS:
            signal.signal(number, handle)


def _dismiss_all() -> None:
    import multiprocessing

    from . import _page

    _page.words[_page.STOP_PID] = 0
    daemons = [child for child in multiprocessing.active_children() if child.daemon]
    for child in daemons:
        child.terminate()
    for child in daemons:
        child.join(_EXIT_PATIENCE)
        child.kill()  # A loader that is stuck in native code never runs its handler.
