"""What a State knows of torch's training: which tensors are replicated, and who changes them."""

from __future__ import annotations

import gc
import math
import sys
import weakref
from itertools import chain
from typing import Any, Callable, Iterator, NamedTuple

import torch

from . import arrays
from .gpu import Gpu, gpu_at
from .roles import Parameters
from .things import Module, Optimizer, Things, Values, ZeroOptimizer

_GROUP_BYTES = 1 << 30
_SAMPLES, _SAMPLE_LENGTH = 16, 4096
_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_NORM_TAKES_DTYPE = tuple(map(int, torch.__version__.split(".")[:2])) >= (2, 4)
_is_compiling = getattr(torch.compiler, "is_compiling", None) or torch._utils.is_compiling
_watchers: weakref.WeakSet[Training] = weakref.WeakSet()


def _await_copies() -> None:
    for watcher in list(_watchers):
        watcher.await_copy()


def _before_any_step(optimizer: Any, arguments: Any, options: Any) -> Any:
    if _is_compiling():
        return None
    for watcher in list(_watchers):
        watcher.count_step(optimizer)
    closure = options.get("closure")
    if closure is None:
        return _await_copies()

    def then_await_copies() -> Any:  # The forward pass is in there, as under Lightning.
        loss = closure()
        _await_copies()
        return loss

    return arguments, {**options, "closure": then_await_copies}


def _after_any_step(optimizer: Any, _arguments: Any, _options: Any) -> None:
    if _is_compiling() or torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
        return
    for watcher in list(_watchers):
        watcher.end_step(optimizer)


sys.modules["torch.optim.optimizer"].register_optimizer_step_pre_hook(_before_any_step)
sys.modules["torch.optim.optimizer"].register_optimizer_step_post_hook(_after_any_step)


def groups_of(parameters: list[Any]) -> list[list[int]]:
    """The positions of those that have a norm, in runs that one call of norms() takes."""
    groups: list[list[int]] = []
    kind, size = None, 0
    for position, part in enumerate(map(arrays.local, parameters)):
        if part.dtype in _FLOATS and part.numel():
            if (part.device, part.dtype) != kind or size >= _GROUP_BYTES:
                groups.append([])
                kind, size = (part.device, part.dtype), 0
            groups[-1].append(position)
            size += part.nbytes
    return groups


def norms(tensors: list[Any]) -> Any:
    """It shows a NaN, and a change that torch has not counted. On a GPU it does not wait."""
    parts = [arrays.local(tensor) for tensor in tensors]
    with torch.no_grad():
        if parts[0].element_size() > 2:
            return torch.stack(torch._foreach_norm(parts))
        if _NORM_TAKES_DTYPE:
            return torch.stack(torch._foreach_norm(parts, 2, torch.float32))
        return torch.stack([torch.linalg.vector_norm(p, dtype=torch.float32) for p in parts])


def _tensors_of(things: Things) -> list[Any]:
    found = {id(array): array for thing in things.values() for array in thing.arrays()}
    return [array for array in found.values() if arrays.is_tensor(array)]


def not_finite(things: Things) -> set[int]:
    """The ids of the tensors that hold a NaN or an infinity."""
    tensors = [tensor for tensor in _tensors_of(things) if not tensor.is_sparse]
    groups = [[tensors[position] for position in group] for group in groups_of(tensors)]
    found = [norms(group) for group in groups]
    pairs = (pair for group, each in zip(groups, found) for pair in zip(group, each.tolist()))
    return {id(tensor) for tensor, norm in pairs if not math.isfinite(norm)}


def _wrappers(things: Things) -> Iterator[Any]:
    """The DDP objects, also where the script has given only the module inside one."""
    wrapper = torch.nn.parallel.DistributedDataParallel
    modules = [thing.owner for thing in things.values() if isinstance(thing, Module)]
    given = [
        inner for module in modules for inner in module.modules() if isinstance(inner, wrapper)
    ]
    return iter(given or (one for one in gc.get_objects() if issubclass(type(one), wrapper)))


class Position(NamedTuple):
    """Where training stands."""

    counts: object
    samples: list[Any]  # Norms of a few parts of the parameters.
    small: object  # What a script usually changes after the optimizer's step.

    def has_same_samples(self, other: Position) -> bool:
        """It waits for the GPU."""
        return all(map(same_norms, self.samples, other.samples))


class Training:
    def __init__(
        self,
        things: Things,
        world_size: int,
        await_copy: Callable[[], None],
        after_step: Callable[[Training], None],
    ) -> None:
        self.await_copy = await_copy
        self._after_step = after_step
        self._optimizers = [thing for thing in things.values() if isinstance(thing, Optimizer)]
        self._steps = {id(thing.inner): 0 for thing in self._optimizers}
        self._last_seen: dict[int, tuple[object, object]] = {}
        self._samples: list[Any] = []
        self._addresses: list[int] = []
        self._parameters = Parameters()
        self._parameters_key: object = None
        # The script may replace a dict's tensors, so they are not held here.
        self._dicts: Things = {n: one for n, one in things.items() if isinstance(one, Values)}
        self._watched = _tensors_of({n: one for n, one in things.items() if n not in self._dicts})
        self._trained = [a for a in _tensors_of(things) if isinstance(a, torch.nn.Parameter)]
        self._trained_ids = set(map(id, self._trained))
        self._replicas = set(self._trained_ids if world_size == 1 else ())
        if (
            world_size > 1
            and torch.distributed.is_available()
            and torch.distributed.is_initialized()
        ):
            for wrapper in _wrappers(things):
                if getattr(wrapper, "process_group", None) and (
                    wrapper.process_group.size() == world_size
                ):
                    ignored = wrapper.parameters_to_ignore
                    named = wrapper.module.named_parameters()
                    self._replicas.update(id(p) for name, p in named if name not in ignored)
        self._replicas -= {id(a) for a in self._trained if arrays.is_sharded(a)}
        _watchers.add(self)

    def count_step(self, optimizer: Any) -> None:
        if id(optimizer) in self._steps:
            self._steps[id(optimizer)] += 1

    def end_step(self, optimizer: Any) -> None:
        if id(optimizer) in self._steps:
            self._after_step(self)

    def parameters_among(self, found: list[Any]) -> Parameters:
        """To work that out takes milliseconds, so the answer stands while they are the same."""

        def key() -> object:
            same = [found[index] for index in self._parameters.indexes if index < len(found)]
            known = self._trained_ids.issuperset(ids := list(map(id, same)))
            return known and (len(found), ids, arrays.addresses(same))

        if not self._parameters_key or key() != self._parameters_key:
            indexes = [i for i, array in enumerate(found) if isinstance(array, torch.nn.Parameter)]
            parts = [arrays.local(found[index]) for index in indexes]
            elsewhere = {part.device: part for part in parts if not part.is_cpu}
            self._parameters = Parameters(
                indexes,
                [index for index in indexes if id(found[index]) in self._replicas],
                [[indexes[position] for position in group] for group in groups_of(parts)],
                sum(part.nbytes for part in parts),
                len(elsewhere) <= 1 and all(map(arrays.is_on_gpu, elsewhere.values())),
            )
            self._parameters_key = key()
        return self._parameters

    def gpu_of(self, found: list[Any]) -> Gpu | None:
        """That of the parameters, or else of any array."""
        if not torch.cuda.is_initialized():
            return None
        parts = (arrays.local(found[i]) for i in chain(self._parameters.indexes, range(len(found))))
        return next((gpu_at(part.device.index) for part in parts if arrays.is_on_gpu(part)), None)

    def has_replicated_state(self, thing: Optimizer) -> bool:
        """torch's own optimizers do the same on every rank. Another's may not."""
        known = type(thing.inner).__module__.startswith("torch.optim.")
        plain = known and not isinstance(thing, ZeroOptimizer)
        return plain and self._replicas.issuperset(map(id, thing.arrays()))

    def is_accumulating(self) -> bool:
        """Whether, since the last call, an optimizer has got gradients and has not stepped."""
        accumulating = False
        for thing in self._optimizers:
            parameters = thing.arrays()
            chosen = parameters[:: len(parameters) // _SAMPLES + 1] + parameters[-1:]
            stepped = self._steps[id(thing.inner)], arrays.versions(chosen)
            grads = [p.grad for p in chosen if p.grad is not None]
            filled = [id(grad) for grad in grads], arrays.versions(grads)
            # FSDP2 shows no gradient until it has reduced them.
            hidden = not grads and any(map(arrays.is_sharded, chosen))
            before = self._last_seen.get(
                id(thing), (stepped if not thing.inner.state else None, ())
            )
            self._last_seen[id(thing)] = stepped, filled
            accumulating |= stepped == before[0] and (hidden or bool(grads) and filled != before[1])
        return accumulating

    def position(self) -> Position:
        """For is_at(). It reads only a sample of the parameters, and does not wait for a GPU."""
        addresses = arrays.addresses(self._trained)
        if addresses != self._addresses:
            dense = [p.detach() for p in map(arrays.local, self._trained) if p.is_contiguous()]
            spread = dense[:: len(dense) // _SAMPLES + 1] + dense[:1] + dense[-2:]
            samples = [part.view(-1)[:_SAMPLE_LENGTH] for part in spread]
            self._samples = [[samples[i] for i in group] for group in groups_of(samples)]
            self._addresses = addresses
        groups = [group for thing in self._optimizers for group in thing.owner.param_groups]
        rates = [group["lr"] for group in groups if isinstance(group.get("lr"), float)]
        counts = dict(self._steps), arrays.versions(self._watched), addresses
        in_dicts = arrays.versions(_tensors_of(self._dicts))
        return Position(counts, [norms(group) for group in self._samples], [rates, in_dicts])

    def is_at(self, position: Position) -> bool:
        """Whether nothing has been trained since then."""
        now = self.position()
        same = now.counts == position.counts and now.small == position.small
        return same and now.has_same_samples(position)


def same_norms(one: Any, other: Any) -> bool:
    return bool(one.view(torch.uint8).tolist() == other.view(torch.uint8).tolist())
