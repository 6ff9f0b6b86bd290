"""Reads the user's code, without running it, for what it imports and sets, in order.

Only imports that are sure to run count: one in a branch may patch others, and is learned once a
worker has really run it. Every setting counts, sure or not.
"""

from __future__ import annotations

import ast
import os
from typing import Iterable, NamedTuple, Union

from .places import Places, absolute_name, package_of, stamp

_MOST_SOURCE = 1 << 20
# Any of these in a script that imports torch makes torch import its compiler, late.
_NEED_DYNAMO = (b"optim", b"DistributedDataParallel", b"torch.compile", b"fsdp")


class Import(NamedTuple):
    module: str
    names: tuple[str, ...] = ()  # Those after `from module import`.
    learned: bool = False  # From workers that may have run with other options.


class Setting(NamedTuple):
    """A change to the environment."""

    name: str
    value: str | None  # None where it cannot be foreseen.
    only_if_unset: bool = False


Step = Union[Import, Setting]
UNKNOWN = Setting("", None)  # A change to variables whose names are computed.


def _text(node: ast.AST | None) -> str | None:
    if type(node).__name__ == "Index":  # Python 3.8 wraps a subscript.
        node = getattr(node, "value", None)
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def _last_name(node: ast.AST) -> str:
    return getattr(node, "attr", None) or getattr(node, "id", "")


def _settings_in_call(call: ast.Call) -> Iterable[tuple[str | None, str | None, bool]]:
    method = _last_name(call.func)
    on_environ = isinstance(call.func, ast.Attribute) and _last_name(call.func.value) == "environ"
    first, second, *_ = [*call.args, None, None]
    if method == "load_dotenv":
        yield None, None, False
    elif method in ("putenv", "unsetenv") or (on_environ and method == "pop"):
        yield _text(first), None, False
    elif on_environ and method == "setdefault":
        yield _text(first), _text(second), True
    elif on_environ and method == "update":
        for keyword in call.keywords:
            yield keyword.arg, _text(keyword.value), False
        if isinstance(first, ast.Dict):
            for key, value in zip(first.keys, first.values):
                yield _text(key), _text(value), False
        elif first:
            yield None, None, False


def _is_main_guard(node: ast.AST) -> bool:
    test = node.test if isinstance(node, ast.If) else None
    return (
        isinstance(test, ast.Compare)
        and isinstance(test.ops[0], ast.Eq)
        and _last_name(test.left) == "__name__"
        and _text(test.comparators[0]) == "__main__"
    )


class _Scope(NamedTuple):
    package: str
    is_main: bool


class Script:
    """`steps` holds what was found, and `possible` the installed modules that it may import as
    well; `files` holds each file that was read, with its stamp."""

    def __init__(self, target: str, is_module: bool, places: Places) -> None:
        self.steps: list[Step] = []
        self.possible: set[str] = set()
        self.files: dict[str, tuple[int, int] | None] = {}
        self._places = places
        self._own = package_of(target) if is_module else None
        self._functions: dict[str, list[tuple[list[ast.stmt], _Scope]]] = {}
        self._budget = _MOST_SOURCE
        self._needs_dynamo = False
        if not is_module:
            self._read(target, _Scope("", True), sure=True)
        elif self._follow(target, sure=True, is_main=True):
            self._follow(f"{target}.__main__", sure=True, is_main=True)
        while self._functions:
            self._call(next(iter(self._functions)), sure=False)
        self._drop_late_unknowns()
        if self._needs_dynamo and "torch" in self.packages():
            self.steps.append(Import("torch._dynamo"))

    def packages(self) -> set[str]:
        return {package_of(step.module) for step in self.steps if isinstance(step, Import)}

    def settings(self) -> list[Setting]:
        return [step for step in self.steps if isinstance(step, Setting)]

    def edited(self) -> bool:
        return any(stamp(path) != old for path, old in self.files.items())

    def _drop_late_unknowns(self) -> None:
        """Those after the last import of a third party's module hold nothing back."""
        for place, step in reversed(list(enumerate(self.steps))):
            if isinstance(step, Import) and self._places.is_third_party(step.module):
                return
            if step == UNKNOWN:
                del self.steps[place]

    def _read(self, path: str, scope: _Scope, sure: bool) -> None:
        if path in self.files or not os.path.isfile(path):  # A pipe can be read only once.
            return
        self.files[path] = stamp(path)
        try:
            if os.path.getsize(path) > self._budget:
                return
            with open(path, "rb") as file:
                source = file.read()
            self._budget -= len(source)
            self._needs_dynamo |= any(word in source for word in _NEED_DYNAMO)
            self._block(ast.parse(source).body, scope, sure)
        except (OSError, SyntaxError, ValueError, RecursionError):
            pass  # The worker will say what is wrong with it, in Python's own words.

    def _follow(self, name: str, sure: bool, is_main: bool = False) -> bool:
        """Reads one of the user's modules and the packages above it. True if it is a package."""
        path = self._places.stem(name)
        if path is None:
            return False
        parts = name.split(".")
        for package in (".".join(parts[:depth]) for depth in range(1, len(parts) + 1)):
            self._read(f"{self._places.stem(package)}/__init__.py", _Scope(package, False), sure)
        if not os.path.isdir(path):
            self._read(f"{path}.py", _Scope(name.rpartition(".")[0], is_main), sure)
        return os.path.isdir(path)

    def _import(self, module: str, names: tuple[str, ...], sure: bool) -> None:
        if package_of(module) != self._own and self._places.is_installed(module):
            if sure and Import(module, names) not in self.steps:
                self.steps.append(Import(module, names))
            elif not sure:
                self.possible |= {module, *(f"{module}.{name}" for name in names)}
        elif self._follow(module, sure):
            for name in names:
                self._follow(f"{module}.{name}", sure)

    def _call(self, name: str, sure: bool) -> None:
        bodies = self._functions.pop(name, [])
        for body, scope in bodies:
            self._block(body, scope, sure and len(bodies) == 1)

    def _block(self, body: list[ast.stmt], scope: _Scope, sure: bool) -> None:
        for statement in body:
            self._visit(statement, scope, sure)
            if sure and isinstance(statement, (ast.If, ast.Try, ast.With, ast.For, ast.While)):
                sure = not any(isinstance(node, ast.Return) for node in ast.walk(statement))

    def _visit(self, node: ast.AST, scope: _Scope, sure: bool) -> None:
        if isinstance(node, ast.Import):
            for alias in node.names:
                self._import(alias.name, (), sure)
        elif isinstance(node, ast.ImportFrom):
            module = absolute_name(node.module, node.level, scope.package)
            if module:
                self._import(module, tuple(alias.name for alias in node.names), sure)
        elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            self._functions.setdefault(node.name, []).append((node.body, scope))
        elif isinstance(node, ast.If) and _is_main_guard(node):
            self._block(node.body if scope.is_main else node.orelse, scope, sure)
        elif isinstance(node, (ast.Try, ast.With)):
            self._block(node.body, scope, sure)
            for other in ast.iter_child_nodes(node):
                if other not in node.body:
                    self._visit(other, scope, False)
        else:
            straight = isinstance(node, (ast.Expr, ast.Assign, ast.Call, ast.Raise, ast.Return))
            for child in ast.iter_child_nodes(node):
                self._visit(child, scope, sure and straight)
            self._note_effects(node, sure)

    def _note_effects(self, node: ast.AST, sure: bool) -> None:
        found: list[tuple[str | None, str | None, bool]] = []
        if isinstance(node, ast.Call):
            found += _settings_in_call(node)
            self._call(_last_name(node.func), sure and isinstance(node.func, ast.Name))
        elif isinstance(node, (ast.Assign, ast.AugAssign, ast.Delete)):
            value = _text(node.value) if isinstance(node, ast.Assign) else None
            for target in [node.target] if isinstance(node, ast.AugAssign) else node.targets:
                if isinstance(target, ast.Subscript) and _last_name(target.value) == "environ":
                    found.append((_text(target.slice), value, False))
        for name, value, only_if_unset in found:
            if name is None:
                self.steps.append(UNKNOWN)
            elif name and "=" not in name and "\0" not in f"{name}{value}":
                self.steps.append(Setting(name, value if sure else None, only_if_unset))
