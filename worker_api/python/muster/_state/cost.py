"""Measures what keeping costs, and from that the rate at which it costs at most 1%."""

from __future__ import annotations

import collections
import contextlib
import math
import statistics
import sys
import time
from typing import TYPE_CHECKING, Any, Iterator

if TYPE_CHECKING:
    from .gpu import Gpu

MOST_SHARE = 0.01
_SAMPLES = 3  # The first step that is kept costs more than later ones.
_HIGHEST_POWER = 40


def power_of_two(least: float) -> int:
    """Ranks whose rates are such still meet at some steps, should they differ for a moment."""
    return 1 << min(_HIGHEST_POWER, math.ceil(math.log2(max(1.0, least))))


class Cost:
    """A GPU's cost is the time for which it is held up, which its events show. The training thread
    may wait much longer, if it runs ahead."""

    def __init__(self) -> None:
        self.gpu: Gpu | None = None
        self._seconds = 0.0
        self._spans: list[tuple[Any, Any]] = []
        self._last: tuple[int, float] | None = None
        self._samples: collections.deque[tuple[float, float, int]] = collections.deque([], _SAMPLES)

    @contextlib.contextmanager
    def holding_up(self) -> Iterator[None]:
        gpu = self.gpu
        if gpu and not sys.modules["torch"].cuda.is_current_stream_capturing():
            before = gpu.mark()
            yield
            self._spans.append((before, gpu.mark()))
        else:
            began = time.monotonic()
            yield
            self.add(time.monotonic() - began)

    def add(self, seconds: float) -> None:
        self._seconds += seconds

    def step_seconds(self) -> float:
        return self._samples[-1][1] if self._samples else 0.0

    def allowance(self) -> float:
        """The seconds that a commit may take at a step that it does not keep."""
        return self.step_seconds() * MOST_SHARE / 4

    def begin(self, step: int) -> None:
        """Closes the account of the step that was kept before."""
        while self._spans and self._spans[0][1].query():
            before, after = self._spans.pop(0)
            self.add(before.elapsed_time(after) / 1000)
        last, self._last = self._last, (step, time.monotonic())
        seconds, self._seconds = self._seconds, 0.0
        if last and step > last[0]:
            training = max(1e-9, self._last[1] - last[1] - seconds)
            self._samples.append((seconds, training / (step - last[0]), step - last[0]))

    def figures(self, every: int | None, least_seconds: float) -> dict[str, float]:
        """`rate` multiplies `every`. Kept steps are to be at least so many seconds apart."""
        if not self._samples:
            return {}
        cost, step_seconds, steps = map(statistics.median, zip(*self._samples))
        apart = least_seconds / 2 / step_seconds / (every or 1)
        if every is None and len(self._samples) == _SAMPLES:
            # The copy also slows the step beside it, which no clock here can see.
            apart = max(apart, 1.5 * cost / step_seconds / MOST_SHARE)
        share = cost / (cost + step_seconds * steps)
        return {"rate": power_of_two(apart), "share": share}
