"""Stands in for a name while an import is watched."""

from __future__ import annotations

import contextlib
from typing import Iterator


@contextlib.contextmanager
def replaced(owner: object, name: str, stand_in: object) -> Iterator[None]:
    """What the import has put there in its turn stays."""
    original = vars(owner)[name]
    setattr(owner, name, stand_in)
    try:
        yield
    finally:
        if vars(owner).get(name) is stand_in:
            setattr(owner, name, original)
