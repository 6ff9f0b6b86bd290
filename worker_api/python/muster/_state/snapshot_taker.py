"""Takes the snapshots, with as little work as can be in the commit itself."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any, NamedTuple

from .copier import Copier
from .outline import Outline
from .roles import Roles
from .snapshot import SmallThings, Snapshot
from .things import Things

if TYPE_CHECKING:
    from .training import Position, Training


class _Ahead(NamedTuple):
    roles: Roles
    position: Position
    small_count: int
    #: The arrays after the small things'. A late one is None, so that the script can free it.
    large: list[Any]


class SnapshotTaker:
    """Most scripts read their loss before they commit, so the GPU idles through a commit. But it
    still has work when the optimizer's step returns, and soon has some again. So the roles are
    taken ahead of a commit that is likely to be kept, and the copy looks up the late arrays.

    If the script changes or replaces an array in between, that copy is dropped, as for any other
    change. From then on the commit does it all.
    """

    def __init__(self, things: Things, copier: Copier) -> None:
        self._things = things
        self._copier = copier
        self._outline = Outline(things)
        self._small: SmallThings | None = None
        self._steps = 0  # Of optimizers, since the last snapshot...
        self._interval = 0  # ...and between the last two.
        self._ahead: _Ahead | None = None
        self._has_worked = False

    def after_optimizer_step(self, training: Training) -> None:
        self._steps += 1
        self._ahead = None
        if self._steps == self._interval and self._small and self._copier.works_ahead:
            # The commit then does it, and is the place for an error.
            with contextlib.suppress(Exception), self._copier.cost.holding_up():
                self._ahead = self._work_ahead(self._small, training)

    def _work_ahead(self, last: SmallThings, training: Training) -> _Ahead | None:
        if not (encoded := self._outline.encode_again(last.encoder)):
            return None
        roles, count = Roles(self._things, encoded, training), len(last.encoder.arrays)
        for index in roles.late:
            encoded.arrays[index] = None
        return _Ahead(roles, training.position(), count, encoded.arrays[count:])

    def take(self, small: SmallThings, training: Training | None, now: Position | None) -> Snapshot:
        """Without `now`, the snapshot is whole at once."""
        ahead, self._ahead = self._ahead, None
        self._small, self._interval, self._steps = None, self._steps, 0
        snapshot = None
        if ahead and now and self._copier.works_ahead:
            snapshot = self._complete(ahead, small, now)
            self._copier.works_ahead = self._has_worked
        if not snapshot:
            encoded = self._outline.encode(small.encoder)
            roles = Roles(self._things, encoded, training)
            snapshot = Snapshot(small, encoded.nodes, encoded.arrays, roles)
        with contextlib.suppress(RuntimeError):  # An array with no size; the copier will name it.
            if self._copier.works_ahead and snapshot.can_detach:  # So this holds little memory.
                self._small = small
        return snapshot

    def _complete(self, ahead: _Ahead, small: SmallThings, now: Position) -> Snapshot | None:
        nodes, own = self._outline.nodes_again(), small.encoder.arrays
        if nodes is None or len(own) != ahead.small_count or now.counts != ahead.position.counts:
            return None

        def look_up() -> list[Any] | None:
            # A change may be undone after the commit, before the copy or in the middle of it.
            found = self._outline.arrays_again(small.encoder)
            if found and now.has_same_samples(ahead.position) and ahead.roles.are_unchanged(found):
                return found
            return None

        # To check at once, the first time, spares most scripts that make changes a dropped copy.
        if not self._has_worked and not look_up():
            return None
        self._has_worked = True
        snapshot = Snapshot(small, nodes, own + ahead.large, ahead.roles, look_up)
        return snapshot if snapshot.can_detach else None
