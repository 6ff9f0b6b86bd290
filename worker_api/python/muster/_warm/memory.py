"""What a template has learned about a script, kept for the next template and the next run."""

from __future__ import annotations

import contextlib
import json
import os
import zlib
from dataclasses import dataclass, field
from typing import Iterable

from .places import names_in, stamp

_MOST_MODULES = 20_000
_MOST_BYTES = 4 << 20
_MOST_SCRIPTS = 200


def digest(*facts: object) -> str:
    text = repr(facts).encode(errors="replace")
    return f"{zlib.crc32(text):08x}{zlib.adler32(text):08x}"


def _module_names(names: Iterable[str]) -> list[str]:
    valid = (name for name in names if all(map(str.isidentifier, name.split("."))))
    return list(dict.fromkeys(valid))[:_MOST_MODULES]


@dataclass
class Memory:
    command: str  # A digest of the arguments and of what the script imports.
    setup: str  # A digest of all that decides which modules must stay out.
    imported: list[str] = field(default_factory=list)  # By workers, in order.
    doubtful: list[str] = field(default_factory=list)  # The same, under another command.
    barred: dict[str, str] = field(default_factory=dict)  # Why, by module.
    needs: dict[str, list[str]] = field(default_factory=dict)  # What a barred import began with.
    changed: list[str] = field(default_factory=list)  # Variables that workers were seen to change.

    def learn(self, names: Iterable[str]) -> None:
        self.imported = _module_names([*self.imported, *names])

    def recall(self, path: str) -> bool:
        """Takes what still applies. False if the file is missing or damaged."""
        try:
            with open(path) as file:
                old = Memory(**json.loads(file.read(_MOST_BYTES)))
            imported, doubtful = _module_names(old.imported), _module_names(old.doubtful)
            barred = {str(name): str(why) for name, why in old.barred.items()}
            needs = {name: _module_names(names) for name, names in old.needs.items()}
            changed = [str(name) for name in old.changed]
        except (OSError, ValueError, TypeError, AttributeError, RecursionError):
            return False
        if old.command == self.command:
            self.imported, self.doubtful = imported, doubtful
        else:
            self.doubtful = _module_names(doubtful + imported)
        if old.setup == self.setup:
            self.barred, self.needs, self.changed = barred, needs, changed
        return True


class Shelf:
    """Two copies: the job's own, and one in the user's cache, which may be out of reach."""

    def __init__(self, job_folder: str, key: str) -> None:
        cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        self._cache = os.path.join(cache, "muster", "warm")
        self._paths = [f"{job_folder}/memory.json", f"{self._cache}/{key}.json"]
        self._saved = ""
        self._seen = stamp(self._paths[-1])

    def fetch(self, memory: Memory) -> None:
        if any(memory.recall(path) for path in self._paths):
            self._saved = json.dumps(vars(memory))

    def fetch_news(self, memory: Memory) -> list[str]:
        """Adds what other nodes have learned, if they share the cache, and returns its imports."""
        before, self._seen = self._seen, stamp(self._paths[-1])
        theirs = Memory(memory.command, memory.setup)
        if before == self._seen or not theirs.recall(self._paths[-1]):
            return []
        memory.learn(theirs.imported)
        memory.changed = sorted({*memory.changed, *theirs.changed})
        return theirs.imported

    def store(self, memory: Memory) -> None:
        text = json.dumps(vars(memory))
        if text == self._saved:
            return
        self._saved = text
        for path in filter(os.path.isabs, self._paths):
            with contextlib.suppress(OSError):
                os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
                draft = f"{path}.{os.urandom(4).hex()}"
                with open(draft, "w") as file:
                    file.write(text)
                os.replace(draft, path)
        files = [f"{self._cache}/{name}" for name in names_in(self._cache)]
        if len(files) > _MOST_SCRIPTS:
            for path in sorted(files, key=lambda path: stamp(path) or (0, 0))[:-_MOST_SCRIPTS]:
                with contextlib.suppress(OSError):
                    os.remove(path)
