"""A number that stands for a batch's content, and is equal in all processes for equal content."""

from __future__ import annotations

import collections
import sys
import zlib
from typing import Any

_MOST_PARTS = 64  # Tensors, arrays, strings and numbers.
_MOST_ITEMS = 16  # Of one list or dictionary.
_MOST_ELEMENTS = 1024  # Of one tensor, array or string.
_DEEPEST = 6


class _Opaque(Exception):
    """The batch holds something that cannot be looked into without running the script's code."""


def digest(batch: object) -> int | None:
    """None where the content cannot be told. The batch is only read."""
    parts: list[int] = []
    try:
        _gather(batch, parts, 0)
    except Exception:
        return None
    return hash(tuple(parts))


def _gather(value: Any, parts: list[int], depth: int) -> None:
    numpy = sys.modules.get("numpy")
    if len(parts) >= _MOST_PARTS or value is None:
        return
    if depth > _DEEPEST:
        raise _Opaque
    if isinstance(value, (int, float)):
        parts.append(hash(value))
    elif isinstance(value, (str, bytes)):
        text = value[:: _stride(len(value))]
        parts.append(zlib.crc32(text.encode(errors="replace") if isinstance(text, str) else text))
    elif isinstance(value, sys.modules["torch"].Tensor):
        parts.append(hash(tuple(value.detach().reshape(-1)[:: _stride(value.numel())].tolist())))
    elif numpy and isinstance(value, (numpy.ndarray, numpy.generic)):
        parts.append(zlib.crc32(value.reshape(-1)[:: _stride(value.size)].tobytes()))
    else:
        for item in _items(value)[:_MOST_ITEMS]:
            _gather(item, parts, depth + 1)


def _items(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return value
    if isinstance(value, collections.UserDict):
        value = value.data
    fields = value if isinstance(value, dict) else getattr(value, "__dict__", None)
    # An object with private fields may keep its content anywhere, as an image of Pillow's does.
    if fields is None or (fields is not value and any(name[0] == "_" for name in fields)):
        raise _Opaque
    return list(dict.values(fields))


def _stride(size: int) -> int:
    """Odd, so that it does not keep to one column of a tensor whose rows are a power of two."""
    return -(-size // _MOST_ELEMENTS) | 1
