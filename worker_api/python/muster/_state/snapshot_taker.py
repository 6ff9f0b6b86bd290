"""Takes the snapshots, with as little work as can be in the commit itself."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

from .copier import Copier
from .outline import Outline
from .roles import Roles
from .snapshot import SmallThings, Snapshot
from .things import Things

if TYPE_CHECKING:
    from .training import Training


class SnapshotTaker:
    """Most scripts read their loss before they commit, so the GPU idles through a commit. But it
    still has work when the optimizer's step returns. So the roles are taken then, ahead of a commit
    that is likely to be kept. If the script changes a parameter between the two, that shows as any
    other change does, and ends this."""

    def __init__(self, things: Things, copier: Copier) -> None:
        self._things = things
        self._copier = copier
        self._outline = Outline(things)
        self._small: SmallThings | None = None
        self._steps = 0  # Of optimizers, since the last snapshot...
        self._interval = 0  # ...and between the last two.
        self._ahead: Roles | None = None
        self._tried = False

    def after_optimizer_step(self, training: Training) -> None:
        self._steps += 1
        self._ahead = None
        if self._steps == self._interval and self._small and self._copier.takes_roles_ahead:
            # The commit does it again, and is the place for an error.
            with contextlib.suppress(Exception), self._copier.cost.holding_up():
                if encoded := self._outline.encode_again(self._small.encoder):
                    self._ahead = Roles(self._things, encoded, training)

    def take(self, small: SmallThings, training: Training | None, last: bool) -> Snapshot:
        encoded = self._outline.encode(small.encoder)
        ahead, self._ahead = self._ahead, None
        self._small, self._interval, self._steps = small, self._steps, 0
        if ahead and ahead.spans is encoded.spans and not last:
            snapshot = Snapshot(small, encoded, ahead, is_ahead=True)
            # The first time costs a wait, which spares most such scripts a step that is not kept.
            if snapshot.can_detach and (self._tried or ahead.are_unchanged(encoded.arrays)):
                self._tried = True
                return snapshot
            self._copier.takes_roles_ahead = False
        return Snapshot(small, encoded, Roles(self._things, encoded, training))
