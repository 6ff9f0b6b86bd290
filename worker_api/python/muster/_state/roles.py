"""How each array of a step is kept, and what would show that training has changed one."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple, Sequence

from . import arrays
from .outline import Encoded
from .things import Optimizer, Things, ZeroOptimizer

if TYPE_CHECKING:
    from .training import Training


class Parameters(NamedTuple):
    """Those among a step's arrays, by their indexes."""

    indexes: Sequence[int] = ()
    replicated: Sequence[int] = ()
    groups: Sequence[list[int]] = ()  # Each is for one call of norms().
    size: int = 0
    are_reachable: bool = True  # They are on the CPU, or on one GPU.


class Roles:
    """It knows the arrays by their indexes, and holds none of them."""

    def __init__(self, things: Things, encoded: Encoded, training: Training | None) -> None:
        found = encoded.arrays
        self.parameters = training.parameters_among(found) if training else Parameters()
        self.norms = [take_norms(found, group) for group in self.parameters.groups]
        self.gpu = training.gpu_of(found) if training else None
        self.replicated = set(self.parameters.replicated)
        self.in_shards = False
        late: set[int] = set()
        for name, span in encoded.spans.items():
            if isinstance(thing := things[name], Optimizer) and training:
                late.update(span, self.parameters.indexes)
                self.replicated.update(span if training.has_replicated_state(thing) else ())
                self.in_shards |= isinstance(thing, ZeroOptimizer)
        #: Only an optimizer's step is expected to change the one kind, and anything the other.
        self.late, self.early = list(late), [i for i in range(len(found)) if i not in late]
        self.late_forms = arrays.forms([found[index] for index in self.late])
        self._counts = self._count_changes(found)

    def _count_changes(self, found: list[Any]) -> object:
        addresses = arrays.addresses([found[index] for index in self.parameters.indexes])
        return arrays.versions([found[index] for index in self.late]), addresses

    def has_same_counts(self, found: list[Any]) -> bool:
        return self._counts == self._count_changes(found)

    def has_same_norms(self, norms: dict[int, Any]) -> bool:
        """As these later ones, by their group's number."""
        from .training import same_norms

        return all(same_norms(self.norms[number], now) for number, now in norms.items())

    def are_unchanged(self, found: list[Any]) -> bool:
        """The late arrays. It waits for the GPU."""
        norms = (take_norms(found, group) for group in self.parameters.groups)
        return self.has_same_counts(found) and self.has_same_norms(dict(enumerate(norms)))


def take_norms(found: list[Any], group: list[int]) -> Any:
    from .training import norms

    return norms([found[index] for index in group])
