"""muster.State."""

from __future__ import annotations

import atexit
import operator
import os
import sys
import time
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from .. import _page, _signals, _stop
from .._layout import Word
from .._progress import heartbeat, not_a_step, phase
from . import things as kinds
from .copier import Copier
from .errors import StateError
from .keepers import AgentKeeper, Keeper, process_group
from .reader import Reader
from .snapshot import SmallThings
from .snapshot_taker import SnapshotTaker

if TYPE_CHECKING:
    from .training import Position, Training

_YEAR = 365 * 86400.0
_LONG_CAPTURE = 0.001  # Seconds.
_MOST_ACCUMULATED = 1024
_DAMAGE = ValueError, KeyError, TypeError, IndexError, AttributeError, OverflowError, RuntimeError


class State:
    """What a job needs to go on from a step: kept in memory, and saved in a folder.

        state = muster.State("checkpoints", model=model, optimizer=optimizer)
        for step in range(state.restore() + 1, last + 1):
            train(step)
            state.commit(step)

    `folder` may be None, for memory only. Each keyword is an object with state_dict and
    load_state_dict, a tensor or a dict. The global random generators are kept too. `every` keeps
    each Nth step; by default, as many as cost 1% of the time. `save_every` is the time between
    two writes of the folder, in seconds. Every rank makes the same calls.
    """

    __module__ = "muster"
    _without_folder = 0

    def __init__(
        self,
        folder: str | os.PathLike[str] | None,
        /,
        *,
        every: int | None = None,
        save_every: float | timedelta = 300,
        **things: Any,
    ) -> None:
        if every is not None and (not isinstance(every, int) or every < 1):
            raise ValueError(f"every must be a number of steps from 1 up, not {every!r}")
        seconds = save_every.total_seconds() if isinstance(save_every, timedelta) else save_every
        if not isinstance(seconds, (int, float)) or not seconds >= 0:
            raise ValueError(f"save_every must be 0 or more seconds, not {save_every!r}")
        if folder is not None and not os.fspath(folder):
            raise ValueError("the folder's name is empty; for memory only, pass None")
        self._folder = "" if folder is None else os.path.realpath(os.fspath(folder))
        self._folder.encode()  # Its name travels as text.
        self._every, self._save_every = every, min(seconds, _YEAR)
        self._things = kinds.things_from(things)
        self._copier: Copier | None = None
        self._training: Training | None = None
        self._step = 0
        self._accumulated = 0
        self._slow_captures = 0
        #: The last commit, if it has not been kept: its small things, and where training stood.
        self._unkept: tuple[SmallThings | None, Any] | None = None
        self._closed = False

    def restore(self) -> int:
        """Loads the last kept step into the things, and returns it; or 0, at a first start."""
        if self._copier:
            raise StateError("restore has been called already")
        self._keeper = self._choose_keeper()
        with phase("restore"):
            self._step, files = self._keeper.open()
            try:
                if files:
                    self._load(files)
            except StateError:
                self._keeper.refuse()
                raise
            finally:
                for file in files:
                    os.close(file)
        never_finite: set[int] = set()
        if "torch" in sys.modules:
            from .training import not_finite

            never_finite = not_finite(self._things)
        self._copier = Copier(self._keeper, self._every, never_finite)
        self._taker = SnapshotTaker(self._things, self._copier)
        self._process = os.getpid()
        _signals.install()
        atexit.register(self._close_at_exit)
        return self._step

    def _choose_keeper(self) -> Keeper:
        dist = process_group()
        ours = [os.environ.get("RANK"), os.environ.get("WORLD_SIZE")]
        # A worker may have started ranks of its own, of which the agent knows nothing.
        if _page.watched and (
            not dist or ours == [str(dist.get_rank()), str(dist.get_world_size())]
        ):
            State._without_folder += not self._folder
            name = self._folder or f"state {State._without_folder}"
            return AgentKeeper(name, self._folder, self._every, self._save_every)
        from .folder_keeper import FolderKeeper

        return FolderKeeper(self._folder, self._every, self._save_every)

    def _load(self, files: list[int]) -> None:
        place, where = self._keeper.place, self._folder or "memory"
        try:
            reader = Reader(files, [a for thing in self._things.values() for a in thing.arrays()])
            kept, size = reader.description["things"], reader.description["world_size"]
            if size != place.world_size and reader.description["by_rank"]:
                raise StateError(
                    f"it is in {size} shards, one for each rank, and the job has "
                    f"{place.world_size} ranks; muster does not reshard"
                )
            for name in sorted(kept.keys() ^ self._things.keys())[:1]:
                raise StateError(
                    f"{name} is only in the {'kept state' if name in kept else 'script'}"
                )
            # A rank that is new to the job keeps its own random numbers.
            names = [n for n in self._things if n != kinds.GENERATORS or place.rank < size]
            loads = [self._things[name].read(kept[name], reader) for name in names]
            reader.fill()
            for name, load in zip(names, loads):
                if not self._things[name].is_large:
                    reader.await_fill()  # torch's own loading follows the copy on its stream.
                load()
            reader.await_fill()
        except _DAMAGE as error:
            if isinstance(error, RuntimeError) and "CUDA" in str(error):
                raise  # That is the GPU's fault, and a restart may mend it.
            why = error if isinstance(error, StateError) else f"{type(error).__name__}: {error}"
            raise StateError(
                f"step {self._step} in {where} does not fit this job: {why}. Run the job as it "
                "was, or name another folder to start from the beginning"
            ) from (None if why is error else error)

    def commit(self, step: int) -> None:
        """Says that `step` is finished, and keeps it if it is due. It is also a heartbeat.

        When the job is told to stop, this keeps the step and raises SystemExit, unless the script
        calls should_stop or handles the signal itself.
        """
        if self.commit_without_exit(step) and not _stop.called and not _signals.has_own_handler():
            raise SystemExit(0)

    def commit_without_exit(self, step: int) -> bool:
        """As commit, for a loop that ends in its own way. Returns whether the job is to stop."""
        try:
            step = operator.index(step)
        except TypeError:
            raise not_a_step(step) from None
        if not self._copier or self._closed:
            raise StateError("commit must come after restore, and before close")
        if step <= self._step:
            raise ValueError(
                f"step {step} does not come after step {self._step}. Count the steps from "
                "restore() + 1, and on through all epochs"
            )
        heartbeat(step)
        self._step, self._unkept = step, None
        if self._training is None and "torch" in sys.modules:
            from .training import Training

            world_size = self._keeper.place.world_size
            hooks = self._copier.await_copy, self._taker.after_optimizer_step
            self._training = Training(self._things, world_size, *hooks)
        if self._is_accumulating():
            return False
        stop = _stop.is_agreed(step)
        small, position = None, self._training.position() if self._training else None
        if self._keeper.is_due(step) or stop:
            small = self._keep(None, position, last=stop)
        elif self._slow_captures < 3:
            began = time.thread_time()
            small = SmallThings(self._things)
            slow = time.thread_time() - began > max(_LONG_CAPTURE, self._copier.cost.allowance())
            self._slow_captures = self._slow_captures + 1 if slow else 0
        self._unkept = small, position
        return stop

    def _is_accumulating(self) -> bool:
        """Gradients are not kept, so neither is a step that leaves some for the next."""
        accumulating = bool(self._training and self._training.is_accumulating())
        self._accumulated = self._accumulated + 1 if accumulating else 0
        if self._accumulated == _MOST_ACCUMULATED:
            text = f"an optimizer has had gradients and no step for {_MOST_ACCUMULATED} commits"
            self._keeper.say("accumulating", f"nothing is kept, since {text}")
        return accumulating

    def _keep(
        self, small: SmallThings | None, position: Position | None, last: bool
    ) -> SmallThings:
        copier = self._copier
        assert copier
        copier.await_end()
        copier.cost.begin(self._step)
        with copier.cost.holding_up():
            small = small or SmallThings(self._things)
            snapshot = self._taker.take(small, self._training, None if last else position)
            if self._keeper.keeps_by_rank(snapshot, last):
                snapshot.share_nothing()
            copier.start(self._step, snapshot, last)
        copier.cost.gpu = snapshot.gpu
        return small

    def close(self) -> None:
        """Keeps the last committed step, if training has changed nothing since. This also happens
        as the script exits. Call it before changing the model, as for an export."""
        if not self._copier or self._closed:
            return
        self._closed = True
        atexit.unregister(self._close_at_exit)
        self._copier.await_end()
        if self._unkept and self._copier.written != self._step:
            small, position = self._unkept
            moved = self._training and not self._training.is_at(position)
            if not moved and (small is None or small.is_unchanged()):
                self._keep(small, position, last=True)
            else:
                text = (
                    f"step {self._step} is not kept, since the script went on to change the model"
                )
                self._keeper.say("moved", f"{text}; call close() on the State before that", False)
        self._keeper.close()

    def _close_at_exit(self) -> None:
        failed = hasattr(sys, "last_value") or _page.words[Word.ABORTED]
        if os.getpid() == self._process and not failed:
            self.close()
