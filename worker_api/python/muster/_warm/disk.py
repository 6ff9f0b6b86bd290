"""What an import does to files, which it does once more in the template while the job may run."""

from __future__ import annotations

import builtins
import contextlib
import gc
import os
import sys
import tempfile
from types import SimpleNamespace
from typing import Any, Callable, Iterator

from .patching import replaced

_scratch_folders: list[str] = []


class _Open:
    """Stands in for open(). Like that, and unlike a function, it is no method in a class."""

    def __init__(self, before_overwrite: Callable[[str], None]) -> None:
        self.__wrapped__ = builtins.open
        self.__name__ = self.__qualname__ = "open"
        self.before_overwrite: Callable[[str], None] | None = before_overwrite

    def __call__(self, file: Any, mode: Any = "r", *rest: Any, **named: Any) -> Any:
        empties = "w" in str(mode) and "opener" not in named
        is_path = isinstance(file, (str, bytes, os.PathLike))
        if self.before_overwrite and empties and is_path and os.path.isfile(file):
            path = os.path.abspath(os.fsdecode(file))
            if not path.startswith(("/proc/", "/sys/", *_scratch_folders)):
                self.before_overwrite(path)
        return self.__wrapped__(file, mode, *rest, **named)


@contextlib.contextmanager
def watch_overwrites(before: Callable[[str], None]) -> Iterator[None]:
    """Calls `before` with each existing file that open() is about to empty.

    An audit hook would see more, but cannot be removed, and would slow every id() in the workers.
    """
    stand_in = _Open(before)
    alone = sys.getrefcount(stand_in)
    with replaced(builtins, "open", stand_in):
        yield
    stand_in.before_overwrite = None  # Whoever keeps it has a plain open() from now on.
    if sys.getrefcount(stand_in) > alone:  # As after `from builtins import open`.
        for names in gc.get_referrers(stand_in):
            if type(names) is dict and "__builtins__" in names:
                names.update({k: stand_in.__wrapped__ for k, v in names.items() if v is stand_in})


@contextlib.contextmanager
def watch_scratch_folders() -> Iterator[None]:
    def mkdir(path: Any, *rest: Any) -> None:
        os.mkdir(path, *rest)
        _scratch_folders.append(os.path.abspath(os.fsdecode(path)))

    known = len(_scratch_folders)
    with replaced(tempfile, "_os", SimpleNamespace(**{**vars(os), "mkdir": mkdir})):
        yield
    _scratch_folders[known:] = filter(os.path.isdir, _scratch_folders[known:])


def restore_scratch_folders() -> None:
    """The first worker that ends removes those that tempfile made at import."""
    for folder in _scratch_folders:
        with contextlib.suppress(OSError):
            os.makedirs(folder, mode=0o700, exist_ok=True)
