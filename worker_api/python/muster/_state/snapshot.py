"""One step's values, from the commit that takes them until they are in their files."""

from __future__ import annotations

import contextlib
import functools
import json
import math
import struct
import zlib
from dataclasses import dataclass
from typing import Any, Callable, ContextManager, NamedTuple

from . import arrays, pinned, values
from .handover import Handover
from .layout import Layout
from .roles import Roles, take_norms
from .things import Things

_LEAST_LATE_BYTES = 4 << 20  # Less is copied sooner than a thread is woken.
_MOST_CLONED_BYTES = 64 << 20
_AT_ONCE = 64  # Arrays that are made ready while a GPU still copies the last ones.


class Place(NamedTuple):
    rank: int
    world_size: int
    local_rank: int  # Among the workers that share the replicated files...
    local_world_size: int  # ...and their number.


class SmallThings:
    """The values of the things that are taken at every commit."""

    def __init__(self, things: Things) -> None:
        self.encoder = values.Encoder()
        self.nodes = {
            n: self.encoder.named(n, t.get()) for n, t in things.items() if not t.is_large
        }
        found = self.encoder.arrays
        # Nothing would show a change to one of NumPy's.
        self.copies = {
            i: a.copy()
            for i, a in enumerate(found)
            if not arrays.is_tensor(a) and a.nbytes < 1 << 20
        }
        self._versions = arrays.versions(found)

    def is_unchanged(self) -> bool:
        return arrays.versions(self.encoder.arrays) == self._versions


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

    def __init__(
        self,
        small: SmallThings,
        nodes: dict[str, Any],
        found: list[Any],
        roles: Roles,
        look_up: Callable[[], list[Any] | None] | None = None,
    ) -> None:
        """`nodes` are those of the large things, and `found` all arrays. With `look_up`, the roles
        are from before the commit, and the late arrays are to come."""
        self.is_ahead = look_up is not None
        self._look_up = look_up
        self.gpu = roles.gpu
        self._nodes = {**small.nodes, **nodes}
        self._arrays = list(found)
        for index, copy in small.copies.items():
            self._arrays[index] = copy
        self._roles = roles
        self._replicated = roles.replicated
        self._handover: Handover | None = None
        self._ready = self.gpu.mark() if self.gpu else None
        self._norm_values: list[tuple[int, float]] | None = None

    def shares_any(self) -> bool:
        return bool(self._replicated)

    def share_nothing(self) -> None:
        """Puts everything into the rank's own file."""
        self._replicated = set()

    @functools.cached_property
    def can_detach(self) -> bool:
        """Whether training may go on during the copy."""
        parameters = self._roles.parameters
        if not self._roles.late or parameters.size < _LEAST_LATE_BYTES:
            return False
        early = [arrays.local(self._arrays[index]) for index in self._roles.early]
        tensors = filter(arrays.is_tensor, early)
        return (
            parameters.are_reachable
            and sum(part.nbytes for part in early) <= _MOST_CLONED_BYTES
            and all(part.is_cpu or self._is_on_own_gpu(part) for part in tensors)
        )

    def detach_from_training(self) -> Handover:
        for index in self._roles.early:
            self._arrays[index] = arrays.copy_of(self._arrays[index])
        self._ready = self.gpu.mark() if self.gpu else None
        self._handover = Handover()
        return self._handover

    def _is_on_own_gpu(self, part: Any) -> bool:
        return bool(self.gpu and arrays.is_on_gpu(part) and part.get_device() == self.gpu.index)

    def copying(self) -> ContextManager[None]:
        """For write(), and for the calls that read from a GPU, which then wait for no more."""
        return self.gpu.copying(self._ready) if self.gpu else contextlib.nullcontext()

    def find_late_arrays(self) -> bool:
        """Before the calls below. False if the script has changed or replaced an array."""
        if not self._look_up:
            return True
        if (found := self._look_up()) is None:
            return False
        for index in self._roles.early:
            found[index] = self._arrays[index]
        self._arrays = found
        return True

    def not_finite(self) -> set[int]:
        """The ids of the parameters that hold a NaN or an infinity."""
        return {id(self._arrays[i]) for i, norm in self._each_norm() if not math.isfinite(norm)}

    def _each_norm(self) -> list[tuple[int, float]]:
        if self._norm_values is None:
            groups = zip(self._roles.parameters.groups, self._roles.norms)
            found = (zip(group, norms.tolist()) for group, norms in groups)
            self._norm_values = [pair for pairs in found for pair in pairs]
        return self._norm_values

    def digest(self) -> int:
        """Equal on ranks whose replicated parameters are."""
        replicated = [norm for i, norm in self._each_norm() if i in self._replicated]
        return zlib.crc32(struct.pack(f"q{len(replicated)}d", len(self._replicated), *replicated))

    def plan(self, place: Place, last: Plan | None) -> Plan:
        """Raises StateError for an array that cannot be kept."""
        roles = self._roles
        early_forms = arrays.forms([self._arrays[index] for index in roles.early])
        key = roles.early, early_forms, roles.late_forms, self._replicated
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
        in_shards = self._roles.in_shards
        by_rank = in_shards or not self._replicated.issuperset(self._roles.parameters.indexes)
        head = {"world_size": place.world_size, "things": self._nodes}
        head["by_rank"] = by_rank and (in_shards or place.world_size > 1)
        text = json.dumps(head, separators=(",", ":"), check_circular=False)
        return f'{text[:-1]},"arrays":{plan.facts}}}'.encode()

    def needs_pinned(self, layout: Layout) -> bool:
        return any(self._is_on_own_gpu(arrays.local(self._arrays[i])) for i in layout.offsets)

    def write(self, targets: list[tuple[Layout, int, pinned.PinnedFile | None]]) -> bool:
        """Writes the arrays. False if training has changed one meanwhile.

        The parameters go last. So an optimizer that did not wait for the copy shows in them.
        """
        places = {
            index: (file, mapping, offset, layout.sizes[index])
            for layout, file, mapping in targets
            for index, offset in layout.offsets.items()
        }
        groups, norms = self._roles.parameters.groups, {}
        others = places.keys() - {index for group in groups for index in group}
        early = others.intersection(self._roles.early)  # Their clones move, and the rest do not.
        for some in sorted(others - early), sorted(early):
            for first in range(0, len(some), _AT_ONCE):
                if not self._write_each(some[first : first + _AT_ONCE], places):
                    return False
        for number, group in enumerate(groups):
            mine = [index for index in group if index in places]
            if not self._write_each(mine, places):
                return False
            if mine and self._handover:
                if self.gpu:
                    self.gpu.follow_writes()
                norms[number] = take_norms(self._arrays, group)
        return not self._handover or self._hand_over(self._handover, norms)

    def _hand_over(self, handover: Handover, norms: dict[int, Any]) -> bool:
        """Whether nothing has changed until then."""
        if not self.gpu:
            return self._roles.has_same_counts(self._arrays) and self._roles.has_same_norms(norms)
        self.gpu.follow_writes()
        last = self.gpu.mark()
        if not handover.is_wanted.is_set():
            last.synchronize()  # Training still runs, and may yet change something.
        if not self._roles.has_same_counts(self._arrays):
            return False
        handover.all_is_queued(last)
        last.synchronize()
        return self._roles.has_same_norms(norms)

    def _write_each(self, indexes: list[int], places: dict[int, Any]) -> bool:
        gpu, handover, direct = self.gpu, self._handover, []
        for index in indexes:
            part, (file, mapping, offset, size) = arrays.local(self._arrays[index]), places[index]
            if part.nbytes != size:
                return False
            if mapping and self._is_on_own_gpu(part):
                direct.append((part, mapping, offset))
            else:
                arrays.write(part, file, offset)
        if gpu:
            gpu.write(direct, lambda: not (handover and handover.is_wanted.is_set()))
        return True
