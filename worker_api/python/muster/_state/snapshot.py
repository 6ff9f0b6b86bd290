"""One step's values, from the commit that takes them until they are in their files."""

from __future__ import annotations

import contextlib
import json
import math
import struct
import sys
import zlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Callable, ContextManager, NamedTuple, Sequence

from . import arrays, pinned, values
from .layout import Layout
from .things import Optimizer, Things, ZeroOptimizer

if TYPE_CHECKING:
    from .training import Training

_LEAST_LATE_BYTES = 4 << 20  # Less is copied sooner than a thread is woken.
_MOST_CLONED_BYTES = 64 << 20


class Place(NamedTuple):
    rank: int
    world_size: int
    local_rank: int  # Among the workers that share the replicated files...
    local_world_size: int  # ...and their number.


class Parameters(NamedTuple):
    """Those among a snapshot's arrays, by their indexes."""

    indexes: Sequence[int] = ()
    replicated: Sequence[int] = ()
    groups: Sequence[list[int]] = ()  # Each is for one call of norms().
    size: int = 0
    are_reachable: bool = True  # They are on the CPU, or on one GPU.


class SmallThings:
    """The values of the things that are taken at every commit."""

    def __init__(self, things: Things) -> None:
        self.encoder = values.Encoder()
        self.nodes = {
            n: self.encoder.named(n, t.get()) for n, t in things.items() if not t.is_large
        }
        found = list(self.encoder.arrays.values())
        # Nothing would show a change to one of NumPy's.
        self.copies = {
            i: a.copy()
            for i, a in enumerate(found)
            if not arrays.is_tensor(a) and a.nbytes < 1 << 20
        }
        self._versions = arrays.versions(found)

    def is_unchanged(self) -> bool:
        return arrays.versions(list(self.encoder.arrays.values())) == self._versions


@dataclass
class Plan:
    """Which array goes where. It is used again for as long as `key` stays the same."""

    key: object
    replicated: Layout
    own: Layout
    facts: str


class Snapshot:
    """A parameter, or an optimizer's state, may be copied while the next step runs. Any other array
    is cloned first, or else the whole copy is made before the commit returns."""

    def __init__(self, things: Things, small: SmallThings, training: Training | None) -> None:
        encoder = values.Encoder(small.encoder)
        self._nodes = dict(small.nodes)
        self._replicated: set[int] = set()
        self._late: set[int] = set()
        self._in_shards = False
        for name, thing in things.items():
            if thing.is_large:
                first = len(encoder.arrays)
                self._nodes[name] = encoder.named(name, thing.get())
                if isinstance(thing, Optimizer) and training:
                    own = range(first, len(encoder.arrays))
                    self._late.update(own)
                    self._replicated.update(own if training.has_replicated_state(thing) else ())
                    self._in_shards |= isinstance(thing, ZeroOptimizer)
        self._arrays = list(encoder.arrays.values())
        for index, copy in small.copies.items():
            self._arrays[index] = copy
        self._parameters = training.parameters_among(self._arrays) if training else Parameters()
        self._late.update(self._parameters.indexes if training and training.has_optimizer else ())
        self._replicated.update(self._parameters.replicated)
        self._norms = [self._take_norms(group) for group in self._parameters.groups]
        self.gpu = training.gpu_of(self._arrays) if training else None
        self._ready = self.gpu.mark() if self.gpu else None
        self._counts: object = None
        self._norm_values: list[tuple[int, float]] | None = None

    def shares_any(self) -> bool:
        return bool(self._replicated)

    def share_nothing(self) -> None:
        """Puts everything into the rank's own file."""
        self._replicated = set()

    def _take_norms(self, group: list[int]) -> Any:
        from .training import norms

        return norms([self._arrays[index] for index in group])

    def detach_from_training(self) -> bool:
        """Whether training may go on during the copy. If so, that has been made safe."""
        early = [i for i in range(len(self._arrays)) if i not in self._late]
        if (
            not self._late
            or self._parameters.size < _LEAST_LATE_BYTES
            or sum(arrays.size_of(self._arrays[i]) for i in early) > _MOST_CLONED_BYTES
            or not self._parameters.are_reachable
        ):
            return False
        for i in early:
            part = arrays.local(self._arrays[i])
            if arrays.is_tensor(part) and not part.is_cpu and not self._is_on_own_gpu(part):
                return False
        for i in early:
            self._arrays[i] = arrays.copy_of(self._arrays[i])
        self._counts = self._count_changes()
        self._ready = self.gpu.mark() if self.gpu else None
        return True

    def _is_on_own_gpu(self, part: Any) -> bool:
        return bool(self.gpu and arrays.is_on_gpu(part) and part.get_device() == self.gpu.index)

    def _count_changes(self) -> object:
        addresses = arrays.addresses([self._arrays[i] for i in self._parameters.indexes])
        return arrays.versions([self._arrays[i] for i in self._late]), addresses

    def copying(self) -> ContextManager[None]:
        """For write(), and for the calls that read from a GPU, which then wait for no more."""
        return self.gpu.copying(self._ready) if self.gpu else contextlib.nullcontext()

    def not_finite(self) -> set[int]:
        """The ids of the parameters that hold a NaN or an infinity."""
        return {id(self._arrays[i]) for i, norm in self._each_norm() if not math.isfinite(norm)}

    def _each_norm(self) -> list[tuple[int, float]]:
        if self._norm_values is None:
            groups = zip(self._parameters.groups, self._norms)
            found = (zip(group, norms.tolist()) for group, norms in groups)
            self._norm_values = [pair for pairs in found for pair in pairs]
        return self._norm_values

    def digest(self) -> int:
        """Equal on ranks whose replicated parameters are."""
        replicated = [norm for i, norm in self._each_norm() if i in self._replicated]
        return zlib.crc32(struct.pack(f"q{len(replicated)}d", len(self._replicated), *replicated))

    def plan(self, place: Place, last: Plan | None) -> Plan:
        """Raises StateError for an array that cannot be kept."""
        key = [(array.shape, array.dtype) for array in self._arrays], self._replicated
        if last and last.key == key:
            return last
        names = values.name_arrays(self._nodes, len(self._arrays))
        facts = [arrays.describe(array, name) for array, name in zip(self._arrays, names)]
        members = {i: (facts[i], arrays.size_of(array)) for i, array in enumerate(self._arrays)}
        shared = sorted(self._replicated, key=lambda i: (-members[i][1], names[i]))
        loads, mine = [0] * place.local_world_size, {}
        for index in shared:
            worker = loads.index(min(loads))
            loads[worker] += members[index][1]
            if worker == place.local_rank:
                mine[index] = members[index]
        own = {index: member for index, member in members.items() if index not in self._replicated}
        return Plan(key, Layout(mine), Layout(own), json.dumps(facts))

    def description(self, plan: Plan, place: Place) -> bytes:
        by_rank = self._in_shards or not self._replicated.issuperset(self._parameters.indexes)
        head = {"world_size": place.world_size, "things": self._nodes}
        head["by_rank"] = by_rank and (self._in_shards or place.world_size > 1)
        return f'{json.dumps(head, separators=(",", ":"))[:-1]},"arrays":{plan.facts}}}'.encode()

    def needs_pinned(self, layout: Layout) -> bool:
        return any(self._is_on_own_gpu(arrays.local(self._arrays[i])) for i in layout.offsets)

    def write(self, targets: list[tuple[Layout, int, pinned.PinnedFile | None]]) -> bool:
        """Writes the arrays. False if training has changed one meanwhile.

        The parameters go last. So an optimizer that did not wait for the copy shows in them.
        """
        writers: dict[int, Callable[[Any], None]] = {}
        for layout, file, mapping in targets:
            writers.update((i, self._writer(file, mapping, at)) for i, at in layout.offsets.items())
        normed = {index for group in self._parameters.groups for index in group}
        for index in writers.keys() - normed:
            writers[index](arrays.local(self._arrays[index]))
        pairs = []
        for group, before in zip(self._parameters.groups, self._norms):
            mine = [index for index in group if index in writers]
            for index in mine:
                writers[index](arrays.local(self._arrays[index]))
            if mine and self._counts is not None:
                pairs.append((before, self._take_norms(group)))
        if self._counts is None:
            return True
        from .training import same_norms

        if self.gpu:
            self.gpu.mark().synchronize()
        return all(same_norms(*pair) for pair in pairs) and self._counts == self._count_changes()

    def _writer(
        self, file: int, mapping: pinned.PinnedFile | None, offset: int
    ) -> Callable[[Any], None]:
        def write(part: Any) -> None:
            if mapping and self.gpu and self._is_on_own_gpu(part):
                self.gpu.write(part, mapping, offset)
            else:
                arrays.write(part, file, offset)

        return write
