"""Copies between a GPU and files, on streams of muster's own."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import itertools
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable, Iterator, Tuple

import torch

from . import arrays, pinned

# A stream keeps the GPU's copy engine for as long as it has copies queued, and a step's own small
# reads wait meanwhile. So a stream gets no more until it has finished a batch. Two take turns.
_BATCH = 32 << 20
_LEAST_COPY = 64 << 10  # A smaller one takes as long.
_STAGING, _READERS = 8 << 20, 8
_NON_BLOCKING = 1
Write = Tuple[Any, pinned.PinnedFile, int]  # A tensor, and where it goes.


def _pieces(address: int, size: int, offset: int, limit: int) -> Iterator[tuple[int, int, int]]:
    """Cuts at the file's multiples of `limit`, and so also between its pinned parts."""
    while size:
        count = min(size, limit - offset % limit)
        yield address, count, offset
        address, size, offset = address + count, size - count, offset + count


@functools.lru_cache(maxsize=1024)
def _batches(copies: tuple[tuple[int, int, int, int], ...]) -> list[pinned.Batch]:
    """Each copy is an address, a size, a file's address and an offset. Most recur at every step."""
    batches: list[list[tuple[int, int, int]]] = []
    queued = _BATCH
    for source, size, file, offset in copies:
        for address, count, at in _pieces(source, size, offset, _BATCH):
            if queued >= _BATCH:
                batches.append([])
                queued = 0
            batches[-1].append((file + at, address, count))
            queued += max(count, _LEAST_COPY)
    return [pinned.Batch(batch) for batch in batches]


def _make_stream(index: int) -> Any:
    """torch's own are a pool that NCCL draws from too."""
    handle = ctypes.c_void_p()
    with pinned.on_device(index):
        pinned.call("cuStreamCreate", ctypes.byref(handle), _NON_BLOCKING)
    return torch.cuda.ExternalStream(handle.value, index)


class Gpu:
    def __init__(self, index: int) -> None:
        self.index = index
        self._stream = _make_stream(index)
        #: Each with the event that follows its last batch.
        self._lanes = [(_make_stream(index), torch.cuda.Event(blocking=True)) for _ in range(2)]
        self._turns = itertools.cycle(self._lanes)

    def mark(self) -> Any:
        """An event that follows all that this thread has asked of the GPU."""
        event = torch.cuda.Event(enable_timing=True, blocking=True)
        event.record(torch.cuda.current_stream(self.index))
        return event

    @contextlib.contextmanager
    def copying(self, after: Any) -> Iterator[None]:
        """Begins once the event has passed, and ends once all is copied."""
        with pinned.on_device(self.index), torch.cuda.stream(self._stream):
            after.synchronize()
            try:
                yield
            finally:
                self.follow_writes()
                self.mark().synchronize()

    def write(self, writes: list[Write], is_paced: Callable[[], bool]) -> None:
        """Inside copying(). It returns before the last batches arrive: unless paced, at once."""
        self._write_dense([write for write in writes if write[0].is_contiguous()], is_paced)
        for tensor, file, offset in writes:
            if not tensor.is_contiguous():
                dense = tensor.detach().contiguous()
                for lane, _ in self._lanes:
                    lane.wait_stream(self._stream)
                self._write_dense([(dense, file, offset)], is_paced)
                self.follow_writes()  # Its memory is then free again for this stream.

    def _write_dense(self, writes: list[Write], is_paced: Callable[[], bool]) -> None:
        # They stay, should the script give a tensor another.
        _storages = [tensor.untyped_storage() for tensor, _, _ in writes]
        copies = ((one.data_ptr(), one.nbytes, file.address, at) for one, file, at in writes)
        for batch in _batches(tuple(copies)):
            lane, event = next(self._turns)
            if is_paced():
                event.synchronize()
            batch.queue(lane.cuda_stream)
            event.record(lane)

    def follow_writes(self) -> None:
        """Inside copying(): what this thread asks of torch comes after the writes so far."""
        for lane, _ in self._lanes:
            self._stream.wait_stream(lane)

    def start_read(self, tensor: Any, file: pinned.PinnedFile, offset: int) -> None:
        """Fills a dense tensor, on this thread's stream. It does not wait."""
        stream = torch._C._cuda_getCurrentRawStream(self.index)
        pieces = _pieces(tensor.data_ptr(), tensor.nbytes, offset, pinned.PART)
        with pinned.on_device(self.index):
            for address, count, at in pieces:
                pinned.call("cuMemcpyHtoDAsync_v2", address, file.address + at, count, stream)

    def read(self, reads: list[tuple[Any, int, int]]) -> None:
        """Fills each dense tensor from its offset in a file that is not pinned."""
        pieces = [
            (address, count, file, at)
            for tensor, file, offset in reads
            for address, count, at in _pieces(tensor.data_ptr(), tensor.nbytes, offset, _STAGING)
        ]
        total = sum(count for _, count, _, _ in pieces)
        readers = min(_READERS, len(os.sched_getaffinity(0)), -(-total // _STAGING))
        with self.copying(self.mark()), ThreadPoolExecutor(max(1, readers)) as pool:
            list(pool.map(self._read_staged, (pieces[i::readers] for i in range(readers))))

    def _read_staged(self, pieces: list[tuple[int, int, int, int]]) -> None:
        """Through two small pinned buffers, since to pin a whole file would take longer."""
        with pinned.on_device(self.index):
            buffers = [torch.empty(_STAGING, dtype=torch.uint8, pin_memory=True) for _ in range(2)]
            events = [torch.cuda.Event(), torch.cuda.Event()]
            for turn, (address, count, file, at) in enumerate(pieces):
                buffer, event = buffers[turn % 2], events[turn % 2]
                event.synchronize()
                arrays.read_bytes(arrays.host_bytes(buffer)[:count], file, at)
                copy = address, buffer.data_ptr(), count, self._stream.cuda_stream
                pinned.call("cuMemcpyHtoDAsync_v2", *copy)
                event.record(self._stream)
            for event in events:
                event.synchronize()


@functools.lru_cache(maxsize=None)
def gpu_at(index: int) -> Gpu:
    return Gpu(index)
