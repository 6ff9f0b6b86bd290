"""Huge pages for the memory in which CUDA and NCCL unpack their kernels.

They fill some 450 MiB of fresh heap before the first step, with a page fault for every 4 KiB. So as
PyTorch starts CUDA, the heap is given that much free room in huge pages. Like any heap it takes
memory only once it is used, but it is not given back. A fork would inherit that, and ends it.
"""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import os
import sys

from . import linux

_PIECE = 30 << 20  # glibc serves no more than 32 MiB from the heap.
_PIECES = 16
_MADV_HUGEPAGE, _MADV_NOHUGEPAGE = 14, 15
_RLIMIT_DATA, _RLIMIT_AS = 2, 9

_libc = ctypes.CDLL(None)
_libc.malloc.argtypes, _libc.malloc.restype = [ctypes.c_size_t], ctypes.c_size_t
_libc.realloc.argtypes, _libc.realloc.restype = [ctypes.c_size_t] * 2, ctypes.c_size_t
_libc.madvise.argtypes = [ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int]
_libc.free.argtypes = [ctypes.c_size_t]
_libc.sbrk.argtypes, _libc.sbrk.restype = [ctypes.c_ssize_t], ctypes.c_size_t


def _is_worthwhile() -> bool:
    """Huge pages come only on request, and room that is not used counts against no limit."""
    with open("/sys/kernel/mm/transparent_hugepage/enabled", "rb") as file:
        on_request = b"[madvise]" in file.read()
    with open("/proc/sys/vm/overcommit_memory", "rb") as file:
        strict = file.read().strip() == b"2"
    unlimited = all(linux.limits_of(kind)[0] == -1 for kind in (_RLIMIT_DATA, _RLIMIT_AS))
    return on_request and unlimited and not strict


def _make_room() -> None:
    """Does nothing under another allocator, or where the user has fixed its thresholds."""
    start = -(-_libc.sbrk(0) // mmap.PAGESIZE) * mmap.PAGESIZE
    _libc.free(_libc.malloc(_PIECE + mmap.PAGESIZE))  # From now on this size comes from the heap.
    pieces = [_libc.malloc(_PIECE) for _ in range(_PIECES + 1)]
    size = pieces[-1] - start
    if start < pieces[-1] < _libc.sbrk(0):
        _libc.madvise(start, size, _MADV_HUGEPAGE)
        pins = [_libc.realloc(pieces.pop(), 1)]  # It keeps the heap from being cut back.

        def withdraw() -> None:
            with contextlib.suppress(IndexError):
                _libc.free(pins.pop())
                _libc.madvise(start, size, _MADV_NOHUGEPAGE)
                _libc.malloc_trim(ctypes.c_size_t(0))

        os.register_at_fork(before=withdraw)
    for piece in pieces:
        _libc.free(piece)


def make_room_for_cuda() -> None:
    """In this process, and in none that it forks."""
    worker = os.getpid()

    def on_start() -> None:
        with contextlib.suppress(Exception):
            if os.getpid() == worker and _is_worthwhile():
                _make_room()

    # What torch.cuda._lazy_call does, without its slow record of the stack.
    with contextlib.suppress(KeyError, AttributeError):
        sys.modules["torch.cuda"]._queued_calls.append((on_start, []))
