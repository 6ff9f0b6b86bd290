"""Maps the agent's slots and pins them, so that a GPU can copy to and from them by itself.

It calls the CUDA driver directly: those calls release the GIL, and leave torch no error to find.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import mmap
import os
import threading
from typing import Any, Iterator

#: A file is pinned in parts of this size, and no copy may cross from one into the next.
PART = 64 << 20
_HUGE_PAGE = 2 << 20
_THREADS = 4  # Most of the time goes into clearing new pages.
_MAP_FIXED, _MADV_COLLAPSE = 0x10, 25
_PORTABLE, _RELAXED = 1, 2
_ADDRESS, _SIZE = ctypes.c_void_p, ctypes.c_size_t
_IN_STREAM_ORDER = (ctypes.c_int * 6)(1)  # A CUmemcpyAttributes.

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.argtypes = [_ADDRESS, _SIZE, *[ctypes.c_int] * 3, ctypes.c_long]
_libc.mmap.restype = ctypes.c_ssize_t
_libc.munmap.argtypes = [_ADDRESS, _SIZE]
_libc.madvise.argtypes = [_ADDRESS, _SIZE, ctypes.c_int]


@functools.lru_cache(maxsize=None)
def _driver() -> Any:
    driver = ctypes.CDLL("libcuda.so.1")
    driver.cuMemHostRegister_v2.argtypes = [_ADDRESS, _SIZE, ctypes.c_uint]
    driver.cuMemHostUnregister.argtypes = [_ADDRESS]
    for copy in driver.cuMemcpyDtoHAsync_v2, driver.cuMemcpyHtoDAsync_v2:
        copy.argtypes = [_ADDRESS, _ADDRESS, _SIZE, _ADDRESS]
    return driver


def call(name: str, *arguments: Any) -> None:
    status = getattr(_driver(), name)(*arguments)
    if status:
        raise OSError(f"{name} failed with CUDA error {status}")


@functools.lru_cache(maxsize=None)
def _context(index: int) -> ctypes.c_void_p:
    device, context = ctypes.c_int(), _ADDRESS()
    call("cuDeviceGet", ctypes.byref(device), index)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    return context


@contextlib.contextmanager
def on_device(index: int) -> Iterator[None]:
    """For this thread. What it calls meanwhile does not break another's capture of a CUDA graph."""
    mode = ctypes.c_int(_RELAXED)
    call("cuCtxPushCurrent_v2", _context(index))
    call("cuThreadExchangeStreamCaptureMode", ctypes.byref(mode))
    try:
        yield
    finally:
        call("cuThreadExchangeStreamCaptureMode", ctypes.byref(mode))
        call("cuCtxPopCurrent_v2", ctypes.byref(_ADDRESS()))


class Batch:
    """Copies from a GPU: the target, the source and the size of each. From CUDA 13 they take one
    call, which spares training a contest for the GIL at each."""

    def __init__(self, copies: list[tuple[int, int, int]]) -> None:
        self._columns = [(_SIZE * len(copies))(*column) for column in zip(*copies)]

    def queue(self, stream: int) -> None:
        if hasattr(_driver(), "cuMemcpyBatchAsync_v2"):
            count, first = _SIZE(len(self._columns[0])), ctypes.byref(_SIZE(0))
            attributes = _IN_STREAM_ORDER, first, _SIZE(1)
            call("cuMemcpyBatchAsync_v2", *self._columns, count, *attributes, _ADDRESS(stream))
        else:
            for copy in zip(*self._columns):
                call("cuMemcpyDtoHAsync_v2", *copy, stream)


def map_in_huge_pages(file: int, size: int) -> int:
    """The address, which is a multiple of a huge page's size. No fork inherits the mapping."""
    room = _libc.mmap(None, size + _HUGE_PAGE, 0, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, 0)
    start = -(-room // _HUGE_PAGE) * _HUGE_PAGE
    access = mmap.PROT_READ | mmap.PROT_WRITE
    if room == -1 or _libc.mmap(start, size, access, mmap.MAP_SHARED | _MAP_FIXED, file, 0) == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    _libc.madvise(start, size, mmap.MADV_DONTFORK)
    return int(start)


def fill_with_huge_pages(start: int, size: int) -> None:
    """They are much quicker to pin, and for a dead worker to let go of. It takes Linux 6.1."""
    for page in range(start, start + size, _HUGE_PAGE):
        ctypes.string_at(page, 1)  # The kernel collapses no range that is all a hole.
    _libc.madvise(start, size, _MADV_COLLAPSE)


class PinnedFile:
    """Pins itself on threads of its own."""

    def __init__(self, file: int, size: int, device: int) -> None:
        self.size = size
        self.address = map_in_huge_pages(file, size)
        self.problem = ""
        self.ready = threading.Event()
        self._device = device
        self._parts: list[int] = []
        self._starts = iter(range(self.address, self.address + size, PART))
        self._busy = list(range(min(_THREADS, -(-size // PART))))
        for _ in list(self._busy):
            threading.Thread(target=self._pin, name="muster-pin", daemon=True).start()

    def _pin(self) -> None:
        try:
            with on_device(self._device):
                for start in self._starts:
                    size = min(PART, self.address + self.size - start)
                    fill_with_huge_pages(start, size)
                    call("cuMemHostRegister_v2", start, size, _PORTABLE)
                    self._parts.append(start)
                    # The driver holds the pages now. Unmapped, they do not count as this process's.
                    _libc.madvise(start, size, mmap.MADV_DONTNEED)
        except OSError as error:
            self.problem = str(error)
        finally:
            if self._busy.pop() == 0:
                self.ready.set()

    def release(self) -> None:
        self.ready.wait()
        with contextlib.suppress(OSError), on_device(self._device):
            for start in self._parts:
                call("cuMemHostUnregister", start)
        _libc.munmap(self.address, self.size)


_files: dict[tuple[int, int], PinnedFile] = {}  # By device and inode.
_lock = threading.Lock()


def pin(file: int, device: int) -> PinnedFile:
    """The whole file, as long as it is now. It may not be ready yet. Raises OSError."""
    status = os.fstat(file)
    key = status.st_dev, status.st_ino
    with _lock:
        if key in _files and _files[key].size < status.st_size:
            _files.pop(key).release()
        if key not in _files:
            _files[key] = PinnedFile(file, status.st_size, device)
        return _files[key]


def find(file: int) -> PinnedFile | None:
    """If it is pinned already, and whole."""
    status = os.fstat(file)
    found = _files.get((status.st_dev, status.st_ino))
    usable = found and found.ready.is_set() and not found.problem and found.size >= status.st_size
    return found if usable else None


def pin_agents_slots(agent: int, local_rank: int, device: int) -> None:
    """For a standby: pins, without waiting, the filled slots that a worker in its place uses."""
    names = [f"/memfd:muster-state{suffix} (deleted)" for suffix in ("", f"-{local_rank}")]
    for number in os.listdir(f"/proc/{agent}/fd"):
        path = f"/proc/{agent}/fd/{number}"
        with contextlib.suppress(OSError):
            if os.readlink(path) in names:
                with open(path, "r+b", buffering=0) as file:
                    status = os.fstat(file.fileno())
                    same = os.readlink(f"/proc/self/fd/{file.fileno()}") in names
                    if same and 0 < status.st_size <= status.st_blocks * 512:
                        pin(file.fileno(), device)
