"""Encodes a State's modules and optimizers, mostly without asking them for their state_dict."""

from __future__ import annotations

import contextlib
from typing import Any, NamedTuple

from . import values
from .things import Contents, Things


class Encoded(NamedTuple):
    nodes: dict[str, Any]
    arrays: list[Any]  # Those of the small things come first.
    spans: dict[str, range]  # The arrays that each thing has added.


class Outline:
    """A large model's state_dict takes several milliseconds, and is the same at every step. So the
    last one is used again while the things have the same contents. This holds none of those, so a
    tensor that the script drops is freed."""

    def __init__(self, things: Things) -> None:
        self._things = {name: thing for name, thing in things.items() if thing.is_large}
        self._key: object = None
        self._nodes: dict[str, Any] = {}
        self._spans: dict[str, range] = {}
        self._positions: dict[int, int] = {}  # Among the contents, by id.
        self._places: list[int] = []  # The position of each array.

    def encode(self, small: values.Encoder) -> Encoded:
        """Raises StateError for what cannot be kept."""
        return self.encode_again(small) or self._encode_anew(small)

    def encode_again(self, small: values.Encoder) -> Encoded | None:
        """If that takes none of the script's code."""
        found = self.arrays_again(small)
        nodes = None if found is None else self.nodes_again()
        return None if found is None or nodes is None else Encoded(nodes, found, self._spans)

    def arrays_again(self, small: values.Encoder) -> list[Any] | None:
        """If the contents are the same. Any thread may ask."""
        contents = self._contents() if self._key else None
        if not contents or self._key_of(contents, small) != self._key:
            return None
        return [*small.arrays, *map(contents.objects.__getitem__, self._places)]

    def nodes_again(self) -> dict[str, Any] | None:
        """They are right if the contents are the same."""
        with contextlib.suppress(values.Unsupported):
            nodes = {name: self._things[name].renewed(node) for name, node in self._nodes.items()}
            return nodes if all(nodes.values()) else None
        return None

    def _encode_anew(self, small: values.Encoder) -> Encoded:
        self._key, self._nodes, self._spans = None, {}, {}
        encoder = values.Encoder(small)
        for name, thing in self._things.items():
            first = len(encoder.arrays)
            self._nodes[name] = encoder.named(name, thing.get())
            self._spans[name] = range(first, len(encoder.arrays))
        if contents := self._contents():
            self._positions = {id(one): position for position, one in enumerate(contents.objects)}
            added = encoder.arrays[len(small.arrays) :]
            self._places = [self._positions.get(id(array), -1) for array in added]
            self._key = None if -1 in self._places else self._key_of(contents, small)
        return Encoded(self._nodes, encoder.arrays, self._spans)

    def _contents(self) -> Contents | None:
        keys, objects = [], []
        for thing in self._things.values():
            try:
                contents = thing.contents()
            except (AttributeError, KeyError, TypeError, RuntimeError):
                return None  # It is built otherwise than torch's own, or is being changed.
            if not contents:
                return None
            keys.append(contents.keys)
            objects += contents.objects
        return Contents(keys, objects)

    def _key_of(self, contents: Contents, small: values.Encoder) -> object:
        shared = [(type(array), self._positions.get(id(array))) for array in small.arrays]
        return contents.keys, [*map(id, contents.objects)], shared
