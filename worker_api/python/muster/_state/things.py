"""The kinds of thing that a State keeps, and how each gives and takes its value."""

from __future__ import annotations

import random
import sys
from itertools import chain, repeat
from operator import attrgetter, contains, itemgetter, methodcaller
from typing import Any, Callable, Dict, Iterator, NamedTuple

from . import arrays, values
from .errors import StateError
from .reader import Reader

#: Puts into a thing what has been read. It runs once all arrays are filled.
Load = Callable[[], object]
GENERATORS = "muster.generators"
_SAVERS = "state_dict", "_save_to_state_dict", "get_extra_state"
_MODULE_TABLES = itemgetter(
    *("_state_dict_pre_hooks", "_state_dict_hooks", "_non_persistent_buffers_set"),
    *("_parameters", "_buffers", "_modules"),
)
_OPTIMIZER_HOOKS = attrgetter("_optimizer_state_dict_pre_hooks", "_optimizer_state_dict_post_hooks")


class Contents(NamedTuple):
    """What a thing's value is made of."""

    keys: list[Any]
    objects: list[Any]


def _values_in(tables: list[Any]) -> Iterator[Any]:
    return chain.from_iterable(map(methodcaller("values"), filter(None, tables)))


class Thing:
    """Any object with state_dict and load_state_dict."""

    #: Its value is taken only for a step that is kept. That of any other is taken at each commit.
    is_large = False

    def __init__(self, owner: Any) -> None:
        self.owner = owner

    def get(self) -> Any:
        return self.owner.state_dict()

    def contents(self) -> Contents | None:
        """Much quicker than get(). None if that runs code which is not torch's own."""
        return None

    def renewed(self, node: Any) -> Any:
        """The encoded value, from an earlier one with the same contents. Or None."""
        return node

    def read(self, node: Any, reader: Reader) -> Load:
        value = reader.value(node)
        return lambda: self.put(value)

    def put(self, value: Any) -> None:
        self.owner.load_state_dict(value)

    def arrays(self) -> list[Any]:
        """Those that it has before a restore, and that training changes in place."""
        return []


class Loader(Thing):
    def put(self, value: Any) -> None:
        super().put(value)
        # StatefulDataLoader then makes its iterator, which draws from torch's generator. Later,
        # that draw would be one more than an undisturbed run makes.
        self.owner.state_dict()


class Generator(Thing):
    """One of the script's own: torch's, NumPy's or Python's."""

    def get(self) -> Any:
        if hasattr(self.owner, "bit_generator"):
            return self.owner.bit_generator.state
        return (getattr(self.owner, "get_state", None) or self.owner.getstate)()

    def put(self, value: Any) -> None:
        if hasattr(self.owner, "bit_generator"):
            self.owner.bit_generator.state = value
        else:
            (getattr(self.owner, "set_state", None) or self.owner.setstate)(value)


class GlobalGenerators(Thing):
    def get(self) -> Any:
        torch, numpy = sys.modules.get("torch"), sys.modules.get("numpy.random")
        states: dict[str, Any] = {"random": random.getstate()}
        if numpy:
            states["numpy"] = numpy.get_state(legacy=False)
        if torch:
            states["torch"] = torch.get_rng_state()
        if torch and torch.cuda.is_initialized():
            states["cuda"] = torch.cuda.get_rng_state()
        return states

    def put(self, value: Any) -> None:
        random.setstate(value["random"])
        if "numpy" in value:
            __import__("numpy.random").random.set_state(value["numpy"])
        if "torch" in value:
            __import__("torch").set_rng_state(value["torch"])
        if "cuda" in value and sys.modules["torch"].cuda.is_available():
            sys.modules["torch"].cuda.set_rng_state(value["cuda"])


def _copy_into(live: Any, value: Any) -> None:
    if value is live:
        return
    if arrays.is_tensor(live):
        live.detach().copy_(sys.modules["torch"].as_tensor(value))
    else:
        live[...] = value


class Array(Thing):
    def get(self) -> Any:
        return self.owner

    def read(self, node: Any, reader: Reader) -> Load:
        value = reader.value(node, self.owner)
        return lambda: _copy_into(self.owner, value)

    def arrays(self) -> list[Any]:
        return [self.owner]


class Values(Thing):
    """A dict. An array in it is filled in place, if it has the shape that was kept."""

    def get(self) -> Any:
        return self.owner

    def read(self, node: Any, reader: Reader) -> Load:
        ((keys, nodes),) = node.values()
        in_place, others = [], {"dict": ([], [])}  # type: ignore[var-annotated]
        for key, child in zip(keys, nodes):
            facts, live = reader.facts(child), self.owner.get(reader.value(key))
            is_array = isinstance(live, values.array_types())
            if facts and is_array and list(arrays.local(live).shape) == facts["shape"]:
                in_place.append((live, reader.value(child, live)))
            else:
                others["dict"][0].append(key)
                others["dict"][1].append(child)
        rest = reader.value(others)

        def load() -> None:
            for live, value in in_place:
                _copy_into(live, value)
            self.owner.update(rest)

        return load

    def arrays(self) -> list[Any]:
        return [value for value in self.owner.values() if isinstance(value, values.array_types())]


class Module(Thing):
    is_large = True

    def get(self) -> Any:
        plain = type(self.owner).state_dict is sys.modules["torch"].nn.Module.state_dict
        return self.owner.state_dict(keep_vars=True) if plain else self.owner.state_dict()

    def contents(self) -> Contents | None:
        base = sys.modules["torch"].nn.Module
        keys: list[Any] = []
        objects: list[Any] = []
        level = [self.owner]
        while level:  # Python's own loop over each module would take as long as get().
            kinds, fields = {*map(type, level)}, [*map(vars, level)]
            if any(getattr(k, name) is not getattr(base, name) for k in kinds for name in _SAVERS):
                return None
            tables = [*chain.from_iterable(map(_MODULE_TABLES, fields))]
            overridden = any(map(contains, fields, repeat("state_dict")))
            if overridden or any(tables[0::6]) or any(tables[1::6]):
                return None
            keys += [*map(len, tables), *chain.from_iterable(filter(None, tables))]
            objects += _values_in(tables[3::6] + tables[4::6])
            level = [module for module in _values_in(tables[5::6]) if module is not None]
            keys.append(len(level))
        return Contents(keys, objects)

    def read(self, node: Any, reader: Reader) -> Load:
        live, kept = self.get(), values.entries(node)
        for key in sorted(live.keys() ^ kept.keys())[:1]:
            raise StateError(f"{key} is only in the {'model' if key in live else 'kept state'}")
        is_lazy = sys.modules["torch"].nn.parameter.is_lazy
        for key, child in kept.items():
            own = not key.endswith("_extra_state") and not is_lazy(live[key])
            live[key] = reader.value(child, live[key] if own else None)
        return lambda: self.put(live)

    def arrays(self) -> list[Any]:
        is_lazy = sys.modules["torch"].nn.parameter.is_lazy
        return [a for a in (*self.owner.parameters(), *self.owner.buffers()) if not is_lazy(a)]


class Optimizer(Thing):
    is_large = True

    def __init__(self, owner: Any) -> None:
        super().__init__(owner)
        #: What does the stepping, inside a wrapper such as Accelerate's.
        self.inner = getattr(owner, "optimizer", owner)

    def contents(self) -> Contents | None:
        torch, owner = sys.modules["torch"], self.owner
        plain = getattr(owner.state_dict, "__func__", None) is torch.optim.Optimizer.state_dict
        if not plain or owner is not self.inner or any(_OPTIMIZER_HOOKS(owner)):
            return None
        rows, groups = list(owner.state.values()), [g["params"] for g in owner.param_groups]
        if not {dict}.issuperset(map(type, rows)):
            return None
        cells = [*chain.from_iterable(map(dict.values, rows))]
        if not {torch.Tensor, type(None)}.issuperset(map(type, cells)):
            return None
        keys = [*map(len, groups), None, *map(len, rows), *chain.from_iterable(rows)]
        return Contents(keys, [*chain(*groups), *owner.state, *cells])

    def renewed(self, node: Any) -> Any:
        """A scheduler changes the groups' options."""
        state, groups = values.entries(node).values()
        numbers = [values.entries(group)["params"]["list"] for group in groups["list"]]
        now = [{**group, "params": n} for group, n in zip(self.owner.param_groups, numbers)]
        encoder = values.Encoder()
        groups = encoder.encode(now)
        return None if encoder.arrays else {"dict": [["state", "param_groups"], [state, groups]]}

    def arrays(self) -> list[Any]:
        is_lazy = sys.modules["torch"].nn.parameter.is_lazy
        return [p for group in self.owner.param_groups for p in group["params"] if not is_lazy(p)]


class ZeroOptimizer(Optimizer):
    """Its own state_dict would gather all shards on one rank."""

    def get(self) -> Any:
        groups = [{k: v for k, v in g.items() if k != "params"} for g in self.inner.param_groups]
        return {"shard": self.inner.optim.state_dict(), "param_groups": groups}

    def put(self, value: Any) -> None:
        self.inner.optim.load_state_dict(value["shard"])
        for group, options in zip(self.inner.param_groups, value["param_groups"]):
            group.update(options)


Things = Dict[str, Thing]


def _kind_of(owner: Any) -> type[Thing] | None:
    torch = sys.modules.get("torch")
    if isinstance(owner, values.array_types()):
        return Array
    if torch and isinstance(owner, torch.nn.Module):
        return Module
    if torch and isinstance(owner, torch.optim.Optimizer):
        kinds = [kind.__name__ for kind in type(getattr(owner, "optimizer", owner)).__mro__]
        return ZeroOptimizer if "ZeroRedundancyOptimizer" in kinds else Optimizer
    if hasattr(owner, "state_dict") and hasattr(owner, "load_state_dict"):
        return Loader if torch and isinstance(owner, torch.utils.data.DataLoader) else Thing
    if any(hasattr(owner, name) for name in ("bit_generator", "set_state", "setstate")):
        return Generator
    return None


def _expand(name: str, owner: Any) -> Iterator[tuple[str, Thing]]:
    kind = _kind_of(owner)
    members = dict(enumerate(owner)) if isinstance(owner, (list, tuple)) else owner
    if kind:
        yield name, kind(owner)
    elif isinstance(owner, dict) and {*map(_kind_of, owner.values())} <= {None, Array}:
        yield name, Values(owner)
    elif isinstance(members, dict) and (members is owner or owner):
        for key, member in members.items():
            yield from _expand(f"{name}.{key}", member)
    elif owner is not None:
        raise TypeError(
            f"muster.State cannot restore {name}, of type {type(owner).__name__}, in place. Pass "
            "an object with state_dict and load_state_dict, a tensor, or a dict of plain values"
        )


def things_from(given: dict[str, Any]) -> Things:
    """The generators come last, since to load any other thing may draw from them."""
    things = {name: thing for key, owner in given.items() for name, thing in _expand(key, owner)}
    return {**things, GENERATORS: GlobalGenerators(None)}
