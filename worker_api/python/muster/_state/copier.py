"""Copies snapshots into the keeper's slots, beside the next step where that is safe."""

from __future__ import annotations

import concurrent.futures
import contextlib
import os
import time

from . import pinned
from .cost import Cost
from .errors import StateError
from .handover import Handover
from .keepers import Keeper, Slot
from .layout import Layout
from .snapshot import Plan, Snapshot

_PINNED_AT_ONCE = 64 << 20
_MOST_CHANGED = 2  # Copies in a row that training has overtaken.
# To begin a copy takes the GIL for milliseconds. So training first gets this share of a step, up to
# so many seconds, to give the GPU work for that time.
_HEAD_START, _LONGEST_HEAD_START = 1 / 16, 0.03


class Copier:
    def __init__(self, keeper: Keeper, every: int | None, never_finite: set[int]) -> None:
        """`never_finite` has the ids of parameters that held a NaN from the start."""
        self.cost = Cost()
        #: The last step of which this rank has written its part.
        self.written = 0
        #: See SnapshotTaker.
        self.works_ahead = True
        self._keeper = keeper
        self._every = every
        self._never_finite = never_finite
        self._plan: Plan | None = None
        self._changed = 0
        self._thread = concurrent.futures.ThreadPoolExecutor(1, "muster-state")
        self._job: concurrent.futures.Future[None] | None = None
        self._handover = Handover()
        self._handover.end()

    def await_copy(self) -> None:
        """After this, training may change anything."""
        if not self._handover.has_ended():
            with self.cost.holding_up():
                self._handover.wait()

    def await_end(self) -> None:
        """Of the last copy, and of what the keeper does with it."""
        job, self._job = self._job, None
        if job:
            self._handover.is_wanted.set()
            with self.cost.holding_up() if not job.done() else contextlib.nullcontext():
                job.result()

    def start(self, step: int, snapshot: Snapshot, last: bool) -> None:
        """Raises StateError, at the first step, for what cannot be kept."""
        if self._plan is None:
            self._plan = snapshot.plan(self._keeper.place, None)
        if last or self._changed >= _MOST_CHANGED or not snapshot.can_detach:
            return self._copy(step, snapshot, last)
        self._handover = snapshot.detach_from_training()
        self._job = self._thread.submit(self._copy_beside_training, step, snapshot)

    def _copy_beside_training(self, step: int, snapshot: Snapshot) -> None:
        if snapshot.gpu:
            seconds = min(_LONGEST_HEAD_START, _HEAD_START * self.cost.step_seconds())
            self._handover.is_wanted.wait(seconds)
        began = time.thread_time()
        self._copy(step, snapshot, False)
        if not snapshot.gpu:  # It has taken a core from the training.
            self.cost.add(time.thread_time() - began)

    def _copy(self, step: int, snapshot: Snapshot, last: bool) -> None:
        try:
            with contextlib.ExitStack() as files:
                with snapshot.copying():
                    written = self._write(step, snapshot, last, files)
                    digest = snapshot.digest()
                self._handover.end()
                if written:
                    cost = self.cost.figures(self._every, self._keeper.least_seconds)
                    self._keeper.done(step, *written, digest=digest, cost=cost)
                    self.written = step
        except (OSError, StateError) as error:
            self._keeper.abandon()
            self._keeper.say(str(error)[-40:], f"cannot keep step {step}: {error}. The job goes on")
        finally:
            self._handover.end()

    def _write(
        self, step: int, snapshot: Snapshot, last: bool, files: contextlib.ExitStack
    ) -> tuple[Slot, tuple[int, int]] | None:
        keeper = self._keeper
        if not snapshot.find_late_arrays():
            self.works_ahead = False
            return None
        if snapshot.not_finite() - self._never_finite:
            text = f"step {step} is not kept, since a parameter holds a NaN or an infinity"
            keeper.say("nan", f"{text}; the last good step stays")
            return None
        self._plan = plan = snapshot.plan(keeper.place, self._plan)
        description = snapshot.description(plan, keeper.place)
        sizes = plan.replicated.size(b""), plan.own.size(description)
        slot = keeper.begin(step, sizes, last, snapshot.digest())
        if slot is None:
            return None
        targets = []
        for layout, file in (plan.replicated, slot.replicated), (plan.own, slot.own):
            files.callback(os.close, file)
            targets.append((layout, file, self._pin(snapshot, layout, file, slot)))
        mappings = [mapping for _, _, mapping in targets if mapping]
        waits = last or self._every is not None
        for mapping in mappings:
            if not mapping.ready.wait(None if waits or mapping.size <= _PINNED_AT_ONCE else 0):
                return None  # A later step is kept instead.
            if mapping.problem:
                self._say_unpinned(mapping.problem)
        if not snapshot.write([(a, b, None if c and c.problem else c) for a, b, c in targets]):
            keeper.abandon()
            self.works_ahead = False
            if not snapshot.is_ahead:
                self._count_changed_copy()
            return None
        self._changed *= self._changed >= _MOST_CHANGED
        plan.replicated.write_frame(slot.replicated, b"")
        plan.own.write_frame(slot.own, description)
        return slot, sizes

    def _pin(
        self, snapshot: Snapshot, layout: Layout, file: int, slot: Slot
    ) -> pinned.PinnedFile | None:
        try:
            if snapshot.gpu and slot.in_memory and snapshot.needs_pinned(layout):
                return pinned.pin(file, snapshot.gpu.index)
        except OSError as error:
            self._say_unpinned(str(error))
        return None

    def _say_unpinned(self, problem: str) -> None:
        text = f"cannot pin memory ({problem}), so keeping a step takes longer"
        self._keeper.say("pin", f"{text}; see ulimit -l and ulimit -v")

    def _count_changed_copy(self) -> None:
        self._changed += 1
        if self._changed == _MOST_CHANGED:
            text = "something other than optimizer.step changes the parameters or the optimizer"
            self._keeper.say("changed", f"{text}, so commit now waits for each copy", warning=False)
