"""Huge pages for the memory in which CUDA and NCCL unpack their kernels.

They fill some 500 MiB of fresh heap before the first step, with a page fault for every 4 KiB. So a
worker's heap begins with 600 MiB of free room in huge pages. Like any heap, it takes memory only
once it is used.
"""

from __future__ import annotations

import ctypes
import mmap

_PIECE = 30 << 20  # glibc serves no more than 32 MiB from the heap.
_PIECES = 20
_MADV_HUGEPAGE = 14

_libc = ctypes.CDLL(None)
_libc.malloc.argtypes, _libc.malloc.restype = [ctypes.c_size_t], ctypes.c_size_t
_libc.realloc.argtypes = [ctypes.c_size_t, ctypes.c_size_t]
_libc.madvise.argtypes = [ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int]
_libc.free.argtypes = [ctypes.c_size_t]
_libc.sbrk.argtypes, _libc.sbrk.restype = [ctypes.c_ssize_t], ctypes.c_size_t


def _huge_pages_are_on_request() -> bool:
    try:
        with open("/sys/kernel/mm/transparent_hugepage/enabled", "rb") as file:
            return b"[madvise]" in file.read()
    except OSError:
        return False


def make_room() -> None:
    """Does nothing under another allocator, or where the user has fixed its thresholds."""
    if not _huge_pages_are_on_request():
        return
    before = _libc.sbrk(0)
    _libc.free(_libc.malloc(_PIECE + mmap.PAGESIZE))  # From now on this size comes from the heap.
    pieces = [_libc.malloc(_PIECE) for _ in range(_PIECES + 1)]
    start, end = -(-before // mmap.PAGESIZE) * mmap.PAGESIZE, pieces[-1]
    if start < end < _libc.sbrk(0):
        _libc.madvise(start, end - start, _MADV_HUGEPAGE)
        _libc.realloc(pieces.pop(), 1)  # It stays, so that the heap is not cut back.
    for piece in pieces:
        _libc.free(piece)
