"""Turns a fork of the template into a worker, in the state that a cold start would give it."""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal
import socket
import sys
from dataclasses import dataclass
from typing import Any

from . import file_access, huge_pages, linux, random_seeds, standby_settings, worker_exit
from .agent_socket import WorkerSpec
from .compiler_stack import make_room_for_compiler
from .environment_reads import change, current_variables, differing
from .fork_pool import await_worker_spec
from .import_reports import Reporter
from .module_locations import ModuleLocations, hidden_module, modules_in, package_of
from .preloaded_imports import ImportTrigger, PreloadedImport


@dataclass
class TemplateState:
    """The template as it started."""

    command: list[str]  # With the interpreter's real path and flags.
    environment: dict[str, str]
    inbox: str  # The path of a pipe, which takes lines for the template.
    locations: ModuleLocations
    keeps_standbys: bool


def change_environment(changes: dict[str, str | None]) -> None:
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def _reopen_stdin() -> None:
    """The old object has cached that it reads a pipe."""
    old = sys.stdin
    new = open(0, encoding=old.encoding, errors=old.errors, newline="\n", closefd=False)  # noqa: SIM115
    new.buffer.raw.name = "<stdin>"  # type: ignore[attr-defined]
    sys.stdin = sys.__stdin__ = new  # type: ignore[misc]


def become_worker(
    connection: socket.socket, origin: TemplateState, settings: dict[str, Any] | None
) -> None:
    """In a fork of the template, which with `settings` is a standby. Returns once the agent has
    adopted it."""
    random_seeds.reseed()
    if settings:
        from .standby import stand_by

        stand_by(settings, connection, origin.inbox)
    with connection:
        worker_spec, gate = await_worker_spec(connection)
        linux.lock_exit_notifier(worker_spec.descriptors.pop(0))
    Worker(worker_spec, origin).begin(gate)
    if origin.keeps_standbys:
        standby_settings.report_at_first_step(worker_spec, settings)


class Worker:
    def __init__(self, worker_spec: WorkerSpec, origin: TemplateState) -> None:
        self._spec = worker_spec
        self._origin = origin
        merged = {**origin.environment, **worker_spec.variables}
        self._environment = {name: value for name, value in merged.items() if value is not None}
        count = "MUSTER_RESTART_ARGUMENTS"
        added = int(self._environment.get(count, 0)) - int(origin.environment.get(count, 0))
        self._own_arguments = worker_spec.arguments[
            len(worker_spec.arguments) + 1 - len(sys.argv) - added :
        ]
        self._command = origin.command[: len(origin.command) + 1 - len(sys.argv)]
        self._command += self._own_arguments
        self._path = set(sys.path)

    def begin(self, gate: int) -> None:
        os.setsid()
        gate = self._take_descriptors(gate)
        if self._spec.cpus:
            os.sched_setaffinity(0, self._spec.cpus)
        change_environment(self._spec.variables)
        self._reporter = Reporter(self._origin.inbox, self._origin.locations, current_variables())
        change_environment({**dict.fromkeys(os.environ.keys() - self._environment.keys())})
        change_environment({k: v for k, v in self._environment.items() if os.environ.get(k) != v})
        sys.argv[1:] = self._own_arguments
        vars(sys).get("orig_argv", [])[:] = self._command
        if not getattr(sys.flags, "safe_path", False):
            with contextlib.suppress(ValueError):
                sys.path.remove(self._origin.locations.home)  # The interpreter has yet to add it.
        linux.show_as(self._command, self._environment)
        huge_pages.make_room_for_cuda()
        make_room_for_compiler()
        _reopen_stdin()
        file_access.restore_scratch_folders()
        worker_exit.begin()
        if not os.read(gate, 1):
            os._exit(1)
        os.close(gate)
        linux.signal_at_parents_death(signal.SIGKILL)
        linux.let_parent_trace()
        self._variables = current_variables()
        sys.meta_path.insert(0, self._reporter)
        ImportTrigger.on_reached = self._reach

    def _take_descriptors(self, gate: int) -> int:
        """Moves them to 0, 1, 2 and 3. Returns the gate's new descriptor."""
        given = [*self._spec.descriptors, gate]
        *own, gate = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 4) for fd in given]
        for fd in given:
            os.close(fd)
        for target, fd in enumerate(own):
            os.dup2(fd, target)
            os.close(fd)
        return gate

    def _reach(self, preloaded: PreloadedImport) -> None:
        """Called when the script reaches an import that the template has preloaded."""
        try:
            problem = self._changed_setting(preloaded) or self._changed_path(preloaded)
            if problem:
                self._reporter.send(
                    "stale", f"{problem}; that has no effect on it until the next generation"
                )
            untouched = (
                k for k in preloaded.writes if os.getenv(k) == preloaded.environment.get(k)
            )
            change_environment({name: preloaded.writes[name] for name in untouched})
            for replay in preloaded.replays:
                replay()
            for fd, text in enumerate(preloaded.output, start=1):
                while text:
                    text = text[os.write(fd, text) :]
        except Exception:  # An import that succeeds when cold must not fail here.
            pass

    def _changed_setting(self, preloaded: PreloadedImport) -> str | None:
        problem, variables = None, current_variables()
        for name in differing(variables, self._variables):
            reader, value = preloaded.reads.any_reader(name), variables.get(name)
            found = preloaded.environment.get(name)
            if reader and value not in (found, preloaded.writes.get(name, found)):
                problem = f"the script changes {name} before it imports {package_of(reader)}"
                self._reporter.send("changed", preloaded.root, change(name, value))
        return problem

    def _changed_path(self, preloaded: PreloadedImport) -> str | None:
        folders = [
            entry for entry in sys.path if isinstance(entry, str) and entry not in self._path
        ]
        hidden = hidden_module(folders, preloaded.modules)
        offered = next(modules_in(folders, preloaded.missed), None)
        if hidden:
            module, problem = (
                hidden[0],
                f"the script changes sys.path, which puts {hidden[1]} first",
            )
        elif offered:
            module = preloaded.missed[offered[0]]
            problem = f"the script changes sys.path, where {module} then finds {offered[1]}"
        else:
            return None
        self._reporter.send("barred", module, problem)
        return problem
