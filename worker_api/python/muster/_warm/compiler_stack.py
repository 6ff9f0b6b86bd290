"""Gives torch.compile room on Python's stack of frames.

From 3.11, that stack grows in chunks of 16 KiB, and Python unmaps each as soon as it is empty. The
compiler's deep calls cross their edges all the time, which costs it tens of thousands of page
faults. A frame that needs more gets a chunk of its own, with as much again to spare.
"""

from __future__ import annotations

import functools
import inspect
import sys
from types import ModuleType

_WORDS = 1 << 16
# The second compiles the backward pass, on another thread.
_ENTRIES = {
    "torch._dynamo.convert_frame": "_compile",
    "torch._inductor.compile_fx": "compile_fx_inner",
}


def _widen(name: str, module: ModuleType) -> None:
    function = inspect.unwrap(getattr(module, name))
    function.__code__ = function.__code__.replace(co_stacksize=_WORDS)


def make_room_for_compiler() -> None:
    bootstrap = sys.modules.get("_muster_bootstrap")
    if bootstrap and sys.version_info >= (3, 11):
        for module, name in _ENTRIES.items():
            bootstrap.imports.after_import(module)(functools.partial(_widen, name))
