"""GPT-2 with a kill every 30 s for four minutes, beside a run with no kills.

The jobs run at the same time, on the GPU if there is one. Their steps are paced, so that one does
not gain while another is down. Settings: seconds, every and pace.
"""

from __future__ import annotations

import contextlib
import os
import signal
import statistics
import sys
import time

from benchmarks.runner import chart, machine
from benchmarks.runner.case import Case, Context, Measure, SideBySide
from benchmarks.runner.job import Job
from benchmarks.runner.launchers import WORKLOADS, launch_command

WARM, UNHARMED = "muster --warm", "no kills"


def start(context: Context, contestant: str, index: int) -> Job:
    backend = "nccl" if machine.gpu_name() else "gloo"
    program = [WORKLOADS / "gpt2.py", backend, f"{index}.pt", context.settings.get("pace", 0.1)]
    launcher = WARM if contestant == UNHARMED else contestant
    command = launch_command(
        context, launcher, 2, "--max-restarts=100", *program, share_gpu=backend == "nccl"
    )
    return Job(command, context.scratch)


def kill_rank_1(job: Job) -> list[float]:
    """The time of the kill, unless that rank has yet to begin."""
    pids = [mark.pid for mark in job.marks if mark.name == "begun" and mark.rank == 1]
    with contextlib.suppress(IndexError, ProcessLookupError):
        os.kill(pids[-1], signal.SIGKILL)
        return [time.monotonic()]
    return []


def steps_of(job: Job, end: float) -> list[tuple[float, int, float]]:
    """Seconds from the start, step and loss. A step that was done again appears again."""
    marks = [mark for mark in job.marks if mark.name == "stepped" and mark.time <= end]
    return [
        (m.time - job.began, int(m.detail.split()[0]), float(m.detail.split()[1])) for m in marks
    ]


def pauses(job: Job, kills: list[float]) -> list[float]:
    """From each kill to the first step of a later attempt."""
    firsts = {m.attempt: m.time for m in reversed(job.marks) if m.name == "stepped"}.values()
    later = [[first - kill for first in firsts if first > kill] for kill in kills]
    return [min(waits) for waits in later if waits]


def run(context: Context, contestants: list[str]) -> dict[str, dict[str, float]]:
    seconds = float(context.settings.get("seconds", 40 if context.quick else 240))
    every = float(context.settings.get("every", 30))
    with contextlib.ExitStack() as stack:
        jobs = {c: stack.enter_context(start(context, c, i)) for i, c in enumerate(contestants)}
        began = time.monotonic()
        kills: dict[str, list[float]] = {name: [] for name in jobs}
        for turn in range(1, -int(-seconds // every)):
            time.sleep(max(0.0, began + turn * every - time.monotonic()))
            for name in jobs.keys() - {UNHARMED}:
                kills[name] += kill_rank_1(jobs[name])
        time.sleep(max(0.0, began + seconds - time.monotonic()))
        for name, job in jobs.items():
            if job.process.poll() is not None or (
                name == WARM and not steps_of(job, began + seconds)
            ):
                raise job.failure(f"{name} did not keep training")

    steps = {name: steps_of(job, began + seconds) for name, job in jobs.items()}
    expected = {step: loss for _, step, loss in steps.get(UNHARMED, [])}
    samples = {}
    for name, job in jobs.items():
        print(*(f"\n  {x}" for x in job.lines if x.startswith("muster: --warm")), file=sys.stderr)
        samples[name] = {"steps": float(max((step for _, step, _ in steps[name]), default=0))}
        gaps = [abs(loss - expected[step]) for _, step, loss in steps[name] if step in expected]
        if name != UNHARMED:
            samples[name].update(kills=len(kills[name]), compared=len(gaps))
            samples[name].update({"gap": max(gaps)} if gaps else {})
        if waits := pauses(job, kills[name]):
            samples[name]["pause"] = statistics.median(waits)
    context.figures["gpt2.svg"] = chart.draw_curves(
        {
            ("steps done", "seconds"): {n: [(t, s) for t, s, _ in v] for n, v in steps.items()},
            ("loss", "step"): {n: [(s, loss) for _, s, loss in v] for n, v in steps.items()},
        }
    )
    return samples


CASES = [
    Case(
        "gpt2",
        (
            Measure("steps", "GPT-2 under kills: steps done", "", WARM, higher_is_better=True),
            Measure("kills", "… kills", "", WARM, None),
            Measure("pause", "… from a kill to the next step", "s", WARM),
            Measure("gap", "… largest gap to the loss with no kills", "", WARM, None, None, 0),
            Measure("compared", "… losses compared", "", WARM, None),
        ),
        (UNHARMED, WARM, "torchrun"),
        SideBySide(run),
        repeats=1,
        by_default=False,
    )
]
