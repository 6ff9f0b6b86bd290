"""One import under watch. It runs in a process that is thrown away if the import is unfit."""

from __future__ import annotations

import contextlib
import os
import random
import sys
from dataclasses import dataclass, field
from importlib.machinery import EXTENSION_SUFFIXES
from typing import Callable, Iterator, NoReturn

from . import hazards, linux, seeds
from .layers import Layer
from .places import Places, is_standard
from .script import Import
from .variables import frames_from, importing, is_native, watch_reads

MARKER = "MUSTER_WARM"  # Set in the template alone.
_MOST_OUTPUT = 1 << 16


@dataclass
class Rules:
    places: Places
    barred: dict[str, str]  # Why, by module.
    varying: set[str]  # Variables that differ between workers or generations.
    changed: set[str]  # Those that the script has changed by now,
    unforeseen: set[str]  # and, of them, those whose new value the template does not have.


@dataclass
class Refusal:
    reason: str  # Empty where the import simply fails, as it will in the worker.
    modules: list[str]  # The offender, and those that were importing it.
    started: list[str] = field(default_factory=list)  # All that the import had asked for.
    lasting: bool = False  # It will hold in the next run too.
    error: str = ""  # What a failing import raised.


def is_real_import(name: str) -> bool:
    """In a finder: whether the module is about to run, and not merely being looked for."""
    for frame in frames_from(sys._getframe()):
        if frame.f_code.co_name == "_find_and_load_unlocked":
            return bool(frame.f_locals.get("name") == name)
    return False


@contextlib.contextmanager
def _captured_output(layer: Layer) -> Iterator[None]:
    saved = {fd: (os.dup(fd), linux.memory_file()) for fd in (1, 2)}
    for fd, (_, file) in saved.items():
        os.dup2(file, fd)
    try:
        yield
    finally:
        layer.output = tuple(os.pread(file, _MOST_OUTPUT, 0) for _, file in saved.values())
        for fd, (original, file) in saved.items():
            os.dup2(original, fd)
            os.close(original)
            os.close(file)


class Trial:
    """While it runs, it is the first finder on sys.meta_path, and finds nothing."""

    def __init__(self, step: Import, rules: Rules, give_up: Callable[[Refusal], NoReturn]) -> None:
        self._step = step
        self._rules = rules
        self._give_up = give_up
        self._layer = Layer(step.module, dict(os.environ))
        self._started: list[str] = []
        self._threads = os.stat("/proc/self/task").st_nlink
        self._thread_starters: list[str] = []

    def run(self) -> Layer:
        layer, known = self._layer, set(sys.modules)
        with _captured_output(layer), seeds.watch_generators():
            baseline, draws = hazards.Baseline(), random.getstate()
            sys.meta_path.insert(0, self)
            try:
                with watch_reads(layer.reads, self._check_reads, layer.root):
                    __import__(self._step.module, fromlist=self._step.names)
            except BaseException as error:
                self._give_up(Refusal("", [], self._needs(), error=repr(error)))
            sys.meta_path.remove(self)
            layer.modules = [name for name in list(sys.modules) if name not in known]
            hazard = baseline.hazard() if layer.modules else None
        seeded = seeds.chosen_seed(draws)
        if hazard or seeded:
            what = hazard or f"seeds the global generator of {seeded}"
            self._refuse(f"it {what} when imported", self._thread_starters if hazard else [])
        self._check_compiled_code()
        for module in set(layer.reads.families.values()):
            if hazards.keeps_environment(module, MARKER):
                self._refuse(f"{module} keeps a copy of the environment", [module])
        for name in {*layer.environment, *os.environ}:
            if layer.environment.get(name) != os.environ.get(name):
                layer.writes[name] = os.environ.get(name)
        return layer

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        threads = os.stat("/proc/self/task").st_nlink
        if threads > self._threads:
            self._thread_starters = importing()
        self._threads = threads
        if not is_real_import(name):
            return
        if self._rules.barred.get(name):  # One that merely fails may be optional to its importer.
            self._refuse(self._rules.barred[name], importing())
        if path is None and self._rules.places.is_own(name):
            self._refuse(f"it imports {name}, which is the user's own code", importing())
        self._started.append(name)

    def _refuse(self, reason: str, modules: list[str], lasting: bool = False) -> NoReturn:
        self._give_up(Refusal(reason, modules, self._needs(), lasting))

    def _needs(self) -> list[str]:
        return [name for name in self._started if name in sys.modules]

    def _check_reads(self) -> None:
        for name in sorted(self._rules.varying | self._rules.changed):
            reader = self._layer.reads.reader(name)
            if reader:
                first = "" if name in self._rules.varying else ", and the script changes it first"
                self._refuse(f"{reader} reads {name} when imported{first}", importing(), True)

    def _check_compiled_code(self) -> None:
        for module in self._layer.modules:
            spec = getattr(sys.modules.get(module), "__dict__", {}).get("__spec__")
            origin = getattr(spec, "origin", None) or ""
            if spec and origin.endswith(tuple(EXTENSION_SUFFIXES)) and not is_standard(spec):
                self._layer.reads.native = module
                break
        else:
            return
        for name in filter(is_native, sorted(self._rules.unforeseen)):
            reason = (
                f"its compiled code may read {name} as it loads, and the script changes it first"
            )
            self._refuse(reason, [], True)
