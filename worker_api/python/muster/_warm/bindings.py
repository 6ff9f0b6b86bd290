"""Notices an import that patches a library which was loaded before it."""

from __future__ import annotations

import operator
import sys
from types import ModuleType
from typing import Any, Iterator

from .places import Places


def _classes() -> Iterator[type]:
    seen, pending = set(), [object]
    while pending:
        for kind in type.__subclasses__(pending.pop()):
            if id(kind) not in seen:
                seen.add(id(kind))
                pending.append(kind)
                yield kind


def _is_patch(name: object, old: object, new: object) -> bool:
    """A cache that fills, a private counter and a submodule that arrives are none."""
    if new is old or old is None or issubclass(type(new), ModuleType):
        return False
    return callable(old) or not str(name).startswith("_")


class Bindings:
    """The names in the modules and classes of third parties, as they are now."""

    def __init__(self, places: Places) -> None:
        owners: list[tuple[str, Any]] = [
            (name, vars(module))
            for name, module in sys.modules.items()
            if type(module) is ModuleType
        ]
        for kind in _classes():
            module = vars(kind).get("__module__")
            if isinstance(module, str) and module in sys.modules:
                owners.append((f"{module}.{kind.__name__}", vars(kind)))
        self._owners = [
            (owner, names, names.copy()) for owner, names in owners if places.is_third_party(owner)
        ]

    def patched(self) -> str | None:
        for owner, now, before in self._owners:
            if not all(map(operator.is_, before.values(), now.values())):
                for name, old in before.items():
                    if _is_patch(name, old, now.get(name, old)):
                        return f"{owner}.{name}"
        return None
