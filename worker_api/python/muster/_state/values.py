"""Turns a state_dict into JSON and a list of arrays, and back. Nothing is pickled.

None, booleans, numbers and text stand for themselves. An array is a list that holds its index. Any
other value is an object with one key, which names its kind.
"""

from __future__ import annotations

import base64
import collections
import enum
import functools
import inspect
import os
import pathlib
import sys
from typing import Any, Callable, Mapping

from .errors import StateError

_PLAIN = frozenset((type(None), bool, int, float, str))
_SEQUENCES: dict[str, Any] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
_MAPPINGS: dict[str, Any] = {
    "counter": collections.Counter,
    "ordered": collections.OrderedDict,
    "dict": dict,
}
_FUNCTION = object()  # Decoding leaves such an entry out, so the script's own function stays.


class Unsupported(StateError):
    def __init__(self, what: str) -> None:
        super().__init__()
        self._what = what
        self.path: list[object] = []

    def __str__(self) -> str:
        return (
            f"cannot keep {'.'.join(map(str, self.path))}, which is {self._what}. A state holds "
            "tensors, arrays, numbers, text, and lists and dicts of those; give any other object "
            "the methods state_dict and load_state_dict"
        )


def array_types() -> tuple[type[Any], ...]:
    """Of the libraries that the script has imported."""
    found = (("torch", "Tensor"), ("numpy", "ndarray"))
    return tuple(getattr(sys.modules[name], kind) for name, kind in found if name in sys.modules)


class Encoder:
    """The result shares no container with the value, but does refer to its arrays."""

    def __init__(self, earlier: Encoder | None = None) -> None:
        self.arrays: list[Any] = list(earlier.arrays) if earlier else []
        self._indexes: dict[int, int] = dict(earlier._indexes) if earlier else {}
        self._array_types = array_types()

    def named(self, name: object, value: Any) -> Any:
        try:
            return self.encode(value)
        except Unsupported as error:
            error.path.insert(0, name)
            raise

    def encode(self, value: Any) -> Any:
        if type(value) in _PLAIN:
            return value
        if isinstance(value, self._array_types):
            index = self._indexes.setdefault(id(value), len(self.arrays))
            if index == len(self.arrays):
                self.arrays.append(value)
            return [index]
        if isinstance(value, (dict, Mapping)):
            kind = next((k for k, of in _MAPPINGS.items() if isinstance(value, of)), "dict")
            return {kind: [self._each(value), [self.named(k, v) for k, v in value.items()]]}
        for kind, of in _SEQUENCES.items():
            if isinstance(value, of):
                return {kind: self._each(value)}
        return self._other(value)

    def _each(self, values: Any) -> list[Any]:
        if _PLAIN.issuperset(map(type, values)):
            return list(values)
        return [self.named(index, value) for index, value in enumerate(values)]

    def _other(self, value: Any) -> Any:
        torch, numpy = sys.modules.get("torch"), sys.modules.get("numpy")
        if isinstance(value, enum.Enum):
            return self.encode(value.value)
        if numpy and isinstance(value, numpy.generic) and value.dtype.kind in "biuf":
            return {"numpy": [value.dtype.name, value.item()]}
        if torch and isinstance(value, (torch.dtype, torch.device)):
            return {type(value).__name__: str(value)}
        if isinstance(value, (bytes, bytearray)):
            return {"bytes": base64.b64encode(value).decode()}
        if isinstance(value, collections.deque):
            return {"deque": [self._each(value), value.maxlen]}
        if isinstance(value, pathlib.PurePath):
            return {"path": os.fspath(value)}
        if inspect.isroutine(value) or isinstance(value, functools.partial):
            return {"function": None}
        for plain in (int, float, str):
            if isinstance(value, plain):
                return plain(value)
        raise Unsupported(f"of type {type(value).__module__}.{type(value).__qualname__}")


def decode(node: Any, array: Callable[[int], Any]) -> Any:
    """`array` makes the array that has an index."""
    if type(node) in _PLAIN:
        return node
    if isinstance(node, list):
        return array(node[0])
    ((kind, content),) = node.items()
    if kind in _MAPPINGS:
        pairs = ((decode(key, array), decode(value, array)) for key, value in zip(*content))
        return _MAPPINGS[kind]({key: value for key, value in pairs if value is not _FUNCTION})
    if kind in _SEQUENCES:
        items = (decode(item, array) for item in content)
        return _SEQUENCES[kind](None if item is _FUNCTION else item for item in items)
    if kind == "deque":
        return collections.deque((decode(item, array) for item in content[0]), content[1])
    if kind == "numpy":
        return __import__("numpy").dtype(content[0]).type(content[1])
    if kind == "dtype":
        return torch_dtype(content)
    if kind == "device":
        return __import__("torch").device(content)
    if kind == "bytes":
        return base64.b64decode(content)
    return {"path": pathlib.Path, "function": lambda _: _FUNCTION}[kind](content)


def torch_dtype(name: str) -> Any:
    torch = __import__("torch")
    dtype = vars(torch)[name.rpartition(".")[2]]
    if not isinstance(dtype, torch.dtype):
        raise ValueError(f"{name} is no dtype")
    return dtype


def entries(node: Any) -> dict[Any, Any]:
    """The values of an encoded mapping, by their keys, which must be plain."""
    ((keys, values),) = node.values()
    return dict(zip(keys, values))


def name_arrays(things: Mapping[str, Any], count: int) -> list[str]:
    """A different name for each array, from the keys that lead to it: "model.layers.0.weight"."""
    names, taken = [""] * count, {"__metadata__", "muster.json"}

    def visit(node: Any, path: str) -> None:
        if isinstance(node, list) and not names[node[0]]:
            while path in taken:
                path += "'"
            taken.add(path)
            names[node[0]] = path
        elif isinstance(node, dict):
            ((kind, content),) = node.items()
            if kind in _MAPPINGS:
                children: Any = zip(content[0] * 2, content[1] + content[0])
            elif kind in _SEQUENCES or kind == "deque":
                children = enumerate(content[0] if kind == "deque" else content)
            else:
                return
            for key, child in children:
                visit(child, f"{path}.{key}")

    for name, node in things.items():
        visit(node, name)
    return names
