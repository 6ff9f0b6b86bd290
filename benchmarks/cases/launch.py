"""What the launcher itself costs: 8 workers that do nothing."""

from __future__ import annotations

import contextlib
import re
import time
from pathlib import Path

from benchmarks.runner.case import Case, Context, Measure
from benchmarks.runner.job import Job, descendants
from benchmarks.runner.launchers import launch_command

WORKERS = 8
SLEEPER = 'echo "mark begun 0 $RANK $$ 1"; exec sleep 600'


def time_to_finish(context: Context, launcher: str, *program: object) -> float:
    with Job(launch_command(context, launcher, WORKERS, *program), context.scratch) as job:
        return job.wait_for_success() - job.began


def proportional_memory(pid: int) -> int:
    """Resident bytes, with each shared page divided among those who share it."""
    with contextlib.suppress(OSError):
        found = re.search(r"^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M)
        return 1024 * int(found[1]) if found else 0
    return 0


def memory_held(context: Context, launcher: str) -> float:
    (context.scratch / "sleeper").write_text(SLEEPER)  # In an argument, $$ would become $.
    command = launch_command(context, launcher, WORKERS, "--no-python", "sh", "sleeper")
    with Job(command, context.scratch) as job:
        workers = {mark.pid for mark in job.wait_for("begun", WORKERS)}
        time.sleep(0.2 if context.quick else 2)  # For whatever it starts after its workers.
        own = {job.process.pid, *descendants(job.process.pid)} - workers
        return sum(map(proportional_memory, own))


def run(context: Context, launcher: str) -> dict[str, float]:
    script = context.scratch / "empty.py"
    script.touch()
    return {
        "trivial": time_to_finish(context, launcher, "--no-python", "true"),
        "python": time_to_finish(context, launcher, script),
        "memory": memory_held(context, launcher),
    }


CASES = [
    Case(
        "launch",
        (
            Measure("trivial", "start and finish 8 trivial workers", "s", target_ratio=100),
            Measure("python", "start and finish 8 empty Python scripts", "s"),
            Measure("memory", "the launcher's memory, with 8 workers", "B", target_ratio=20),
        ),
        ("muster", "torchrun", "ft_launcher"),
        run,
    )
]
