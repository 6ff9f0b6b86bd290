"""How soon the watchdog speaks, and what it costs while it has nothing to say."""

from __future__ import annotations

import json
import time
from functools import partial
from pathlib import Path

from benchmarks.runner.case import Case, Context, Measure
from benchmarks.runner.job import Job, descendants
from benchmarks.runner.launchers import WORKLOADS, launch_command

WORKLOAD = WORKLOADS / "watched.py"
TIMEOUT = 5


def time_to_verdict(backend: str, context: Context, launcher: str) -> dict[str, float]:
    """To the job's end, so with the stacks and the teardown."""
    workers, report = 2 if context.quick else 4, context.scratch / "report.json"
    flags = ("--warm", "--hang-timeout", TIMEOUT, "--report", report)
    program = (*flags, WORKLOAD, backend, "hang", 0)
    command = launch_command(context, launcher, workers, *program, share_gpu=backend == "nccl")
    with Job(command, context.scratch) as job:
        stalled = max(mark.time for mark in job.wait_for("stepped", workers))
        deadline = stalled + TIMEOUT + 60
        while not any("muster: hang:" in line for line in job.lines):
            if time.monotonic() > deadline:
                raise job.failure("no verdict came")
            time.sleep(0.005)
        spoken = time.monotonic()
        job.process.wait()
        if json.loads(report.read_text())["incidents"][0]["rank"] != 1:
            raise job.failure("the verdict named another rank")
    return {f"verdict_{backend}": spoken - stalled - TIMEOUT}


def cpu_seconds(pids: list[int]) -> float:
    threads = (file for pid in pids for file in Path(f"/proc/{pid}/task").glob("*/schedstat"))
    return sum(int(file.read_text().split()[0]) for file in threads) / 1e9


def idle_agent(context: Context, launcher: str) -> dict[str, float]:
    """With every default, so with the watchdog and all findings on."""
    workers, seconds = (2, 2) if context.quick else (8, 20)
    command = launch_command(context, launcher, workers, "--warm", WORKLOAD, "gloo", "rest", 0)
    with Job(command, context.scratch) as job:
        job.wait_for("stepped", workers)
        own = [job.process.pid, descendants(job.process.pid)[0]]  # The guardian and the agent.
        before = cpu_seconds(own)
        time.sleep(seconds)
        return {"idle": 100 * (cpu_seconds(own) - before) / seconds}


def overhead(backend: str, context: Context, launcher: str) -> dict[str, float]:
    program = (WORKLOAD, backend, "alternate", 2 if context.quick else 20)
    command = launch_command(context, launcher, 1, *program, share_gpu=backend == "nccl")
    with Job(command, context.scratch) as job:
        watched, alone = map(float, job.wait_for("timed", 1)[0].detail.split())
    return {f"overhead_{backend}": 100 * (watched / alone - 1), f"step_{backend}": alone}


def cases_on(backend: str, suffix: str) -> list[Case]:
    verdict = f"from --hang-timeout to the verdict on screen, 4 ranks on {backend}"
    slowed = f"a DDP loop on {backend} is slowed by watching"
    return [
        Case(
            f"verdict{suffix}",
            (Measure(f"verdict_{backend}", verdict, "s", peer=None, target_value=2),),
            ("muster",),
            partial(time_to_verdict, backend),
            repeats=3,
            needs_gpu=backend == "nccl",
        ),
        Case(
            f"watching{suffix}",
            (
                Measure(f"overhead_{backend}", slowed, "%", peer=None, target_value=0.5),
                Measure(f"step_{backend}", "a step of that loop", "s", peer=None),
            ),
            ("muster",),
            partial(overhead, backend),
            repeats=3,
            needs_gpu=backend == "nccl",
            by_default=backend == "nccl",
        ),
    ]


IDLE = Measure("idle", "an idle agent's share of a core, 8 ranks", "%", peer=None, target_value=0.5)
CASES = [
    *cases_on("gloo", ""),
    *cases_on("nccl", "-gpu"),
    Case("idle", (IDLE,), ("muster",), idle_agent, repeats=3),
]
