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


@contextlib.contextmanager
def watch_overwrites(before: Callable[[str], None]) -> Iterator[None]:
    """Calls `before` with each existing file that open() is about to empty."""
    plain = builtins.open

    def watched_open(file: Any, mode: Any = "r", *rest: Any, **named: Any) -> Any:
        is_path = isinstance(file, (str, bytes, os.PathLike))
        if is_path and "w" in str(mode) and "opener" not in named and os.path.isfile(file):
            path = os.path.abspath(os.fsdecode(file))
            if not path.startswith(("/proc/", "/sys/", *_scratch_folders)):
                before(path)
        return plain(file, mode, *rest, **named)

    alone = sys.getrefcount(watched_open)
    with replaced(builtins, "open", watched_open):
        yield
    if sys.getrefcount(watched_open) > alone:  # As after `from builtins import open`.
        for names in gc.get_referrers(watched_open):
            if type(names) is dict:
                names.update({name: plain for name, it in names.items() if it is watched_open})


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
