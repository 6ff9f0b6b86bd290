"""From the command to the first DDP step, and from a crash to the next one."""

from __future__ import annotations

import functools
import os
import signal
import sys
import time

from benchmarks.runner.case import Case, Context, Measure
from benchmarks.runner.job import Exits, Job
from benchmarks.runner.launchers import WORKLOADS, launch_command
from benchmarks.runner.machine import on_cores

WARM = "muster --warm"
STANDBY = "muster --standby"
WARM_SAYS = ("muster: --", "muster: warning")
CONTESTANTS = (WARM, "muster", "torchrun", "ft_launcher")
# Each stage ends when the last worker has made that mark.
STAGES = {
    "begun": "until the script begins again",
    "imported": "its imports",
    "placed": "CUDA starts",
    "joined": "the process group forms",
    "built": "the model, DDP and the optimizer",
    "stepped": "the first step",
}


def stages_since(job: Job, workers: int, name: str, start: float, ended: float) -> dict[str, float]:
    """Waits for a step. `ended` is when the last generation's workers were gone."""
    attempt = job.wait_for("stepped", workers, after=start)[0].attempt
    samples, last = {f"{name}.ended": ended - start}, ended
    for stage in STAGES:
        reached = max(m.time for m in job.marks if (m.name, m.attempt) == (stage, attempt))
        samples[f"{name}.{stage}"], last = reached - last, reached
    return {name: last - start, **samples}


def crash(job: Job, workers: int, name: str, number: signal.Signals) -> dict[str, float]:
    pids = [mark.pid for mark in job.marks if mark.name == "stepped"][-workers:]
    victim = next(mark.pid for mark in job.marks if mark.pid in pids and mark.rank == 1)
    exits, start = Exits(pids), time.monotonic()
    os.kill(victim, number)
    return stages_since(job, workers, name, start, exits.wait())


def run(backend: str, workers: int, context: Context, launcher: str) -> dict[str, float]:
    program = ["--max-restarts=3", WORKLOADS / "ddp_steps.py", backend]
    command = launch_command(context, launcher, workers, *program, share_gpu=backend == "nccl")
    tracing = "trace" in context.settings and launcher.startswith("muster")
    command.environment.update({"MUSTER_TRACE": "1"} if tracing else {})
    crashes = {"kill": signal.SIGKILL, "raise": signal.SIGALRM}
    if launcher not in (WARM, STANDBY) and (context.quick or "brief" in context.settings):
        del crashes["raise"]
    with on_cores(2 if backend == "gloo" else None), Job(command, context.scratch) as job:
        samples = stages_since(job, workers, "first", job.began, job.began)
        for name, number in crashes.items():
            time.sleep(float(context.settings.get("between", 3)))
            if launcher == STANDBY:
                job.wait_for_line("waiting")
                time.sleep(5 if name == "raise" else 0)  # muster says that only for the first.
            samples.update(crash(job, workers, name, number))
    shown = [line for line in job.lines if line.startswith("muster" if tracing else WARM_SAYS)]
    print("".join(f"\n  {line}" for line in shown), end="\n" if shown else "", file=sys.stderr)
    return samples


def measures(job: str, first: float, ratio: float, limit: float | None) -> tuple[Measure, ...]:
    stages = {"ended": "until the old workers are gone", **STAGES}
    if limit is None:
        del stages["placed"]
    return (
        Measure("first", f"command to first DDP step, {job}", "s", WARM, target_ratio=first),
        Measure("kill", f"crash to next DDP step, {job}", "s", WARM, "torchrun", ratio, limit),
        *(Measure(f"kill.{key}", f"… {text}", "s", WARM) for key, text in stages.items()),
        Measure("raise", "the same after an exception in place of SIGKILL", "s", WARM),
    )


CASES = [
    Case(
        "gloo",
        measures("4 gloo workers on 2 cores", first=2.5, ratio=25, limit=None),
        CONTESTANTS,
        functools.partial(run, "gloo", 4),
    ),
    Case(
        "nccl",
        measures("2 NCCL ranks on one GPU", first=1.5, ratio=8, limit=2),
        (STANDBY, *CONTESTANTS),
        functools.partial(run, "nccl", 2),
        repeats=3,
        needs_gpu=True,
    ),
]
