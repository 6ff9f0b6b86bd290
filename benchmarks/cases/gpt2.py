"""GPT-2 under kills, and what keeping its state costs. Without a GPU the model is tiny.

The contestants run one after another, since each needs the whole GPU. Settings: kills, every
(seconds between them), save (seconds between the peers' checkpoints) and steps.
"""

from __future__ import annotations

import functools
import os
import signal
import statistics
import sys
import time

from benchmarks.runner import chart, machine
from benchmarks.runner.case import Case, Context, Measure
from benchmarks.runner.job import Job, Mark
from benchmarks.runner.launchers import WORKLOADS, launch_command

STANDBY, WARM, UNHARMED = "muster --standby", "muster --warm", "no kills"
FIRST_TIMED = 4  # The clock starts at this step, when memory has been taken and pinned.
# Each one's launcher, and how its script recovers.
CONTESTANTS = {
    STANDBY: (STANDBY, "State"),
    UNHARMED: (WARM, "nothing"),
    WARM: (WARM, "State"),
    "torchrun": ("torchrun", "torch.save"),
    "torchrun, async_save": ("torchrun", "async_save"),
    "DLRover": ("dlrover-run", "flash"),
}
UNSPLIT = "muster --standby, optimize_ddp off"
STAGES = {"begun": "until the script begins", "joined": "imports and the process group"}
STAGES |= {"built": "the model and DDP", "restored": "the state", "stepped": "the first step"}
_drawn: dict[str, list[Mark]] = {UNHARMED: [], STANDBY: [], "torchrun": []}  # Their steps.


def start(context: Context, launcher: str, *program: object) -> Job:
    on_gpu = bool(machine.gpu_name())
    command = launch_command(context, launcher, 1, *program, share_gpu=on_gpu)
    return Job(command, context.scratch)


def number_of(step: Mark) -> int:
    return int(step.detail.split()[0])


def kill_and_time(job: Job) -> dict[str, float]:
    last = [mark for mark in job.marks if mark.name == "stepped"][-1]
    killed = time.monotonic()
    os.kill(last.pid, signal.SIGKILL)
    attempt = job.wait_for("begun", 1, after=killed)[0]
    first = job.wait_for("stepped", 1, after=attempt.time)[0]
    last = [mark for mark in job.marks if mark.name == "stepped" and mark.pid == last.pid][-1]
    # The step that the kill cut short counts too.
    samples = {"pause": first.time - killed, "again": number_of(last) - number_of(first) + 2.0}
    for stage in STAGES:
        reached = next(m.time for m in job.marks if m.name == stage and m.pid == first.pid)
        samples[stage], killed = reached - killed, reached
    return samples


def run_one(context: Context, size: str, name: str) -> tuple[dict[str, float], list[Mark]]:
    """Each kill comes in the middle of its period."""
    launcher, way = CONTESTANTS[STANDBY if name == UNSPLIT else name]
    size += "+unsplit" * (name == UNSPLIT)
    kills = int(context.settings.get("kills", 1 if context.quick else 8))
    every = float(context.settings.get("every", 6 if context.quick else 30))
    save = context.settings.get("save", every / 6)
    program = f"--max-restarts={kills}", WORKLOADS / "gpt2.py", size, way, save
    with start(context, launcher, *program) as job:
        began = max(mark.time for mark in job.wait_for("stepped", FIRST_TIMED))
        found = []
        for kill in range(kills if name != UNHARMED else 0):
            time.sleep(max(0.0, began + (kill + 0.5) * every - time.monotonic()))
            if launcher == STANDBY and not kill:
                job.wait_for_line("waiting")
            found.append(kill_and_time(job))
        time.sleep(max(0.0, began + kills * every - time.monotonic()))
        end = time.monotonic()
    said = (line for line in job.lines if line.startswith(("muster: --", "muster: warning")))
    print(*(f"\n  {line}" for line in said), file=sys.stderr)
    steps = [m._replace(time=m.time - began) for m in job.marks if m.name == "stepped"]
    steps = [step for step in steps if 0 <= step.time <= end - began]
    samples = {key: statistics.median(one[key] for one in found) for key in (found or [{}])[0]}
    samples["rate"] = max(0, number_of(steps[-1]) - FIRST_TIMED) / (end - began)
    if found:
        samples["again"] = max(one["again"] for one in found)
    if stalls := [float(mark.detail) for mark in job.marks if mark.name == "stalled"]:
        samples["stall"] = statistics.median(stalls)
    return samples, steps


def run(size: str, context: Context, name: str) -> dict[str, float]:
    samples, steps = run_one(context, size if machine.gpu_name() else "tiny", name)
    if "+" not in size and name in _drawn:
        _drawn[name] = steps
        done = {n: [(m.time, number_of(m)) for m in marks] for n, marks in _drawn.items()}
        losses = {
            n: [(number_of(m), float(m.detail.split()[1])) for m in marks]
            for n, marks in _drawn.items()
        }
        context.figures["gpt2.svg"] = chart.draw_curves(
            {("steps done", "seconds"): done, ("loss", "step"): losses}
        )
    return samples


def run_keeping(context: Context, launcher: str) -> dict[str, float]:
    steps = context.settings.get("steps", 4 if context.quick else 10)
    program = WORKLOADS / "keeping.py", "large" if machine.gpu_name() else "tiny", steps
    with start(context, launcher, *program) as job:
        job.wait_for("finished", 1)
    times = {
        name: statistics.mean(float(mark.detail) for mark in job.marks if mark.name == name)
        for name in ("plain", "every", "default")
    }
    costs = {name: 100 * (times[name] / times["plain"] - 1) for name in ("every", "default")}
    return {"step": times["plain"], **costs}


def pause_measures(job: str, ratio: float | None, limit: float) -> tuple[Measure, ...]:
    return (
        Measure("pause", f"{job}: kill to next step", "s", STANDBY, "torchrun", ratio, limit),
        *(Measure(stage, f"… {title}", "s", STANDBY) for stage, title in STAGES.items()),
    )


CASES = [
    Case(
        "gpt2",
        (
            *pause_measures("GPT-2 large (tiny without a GPU)", 14, 1.5),
            Measure("again", "… most steps done again", "", STANDBY, target_value=2),
            Measure("stall", "… stall at each checkpoint", "s", "torchrun", None),
            Measure("rate", "… steps a second", "", STANDBY, UNHARMED, 0.9, higher_is_better=True),
        ),
        tuple(CONTESTANTS),
        functools.partial(run, "large"),
        repeats=1,
        by_default=False,
    ),
    Case(
        "compiled",
        pause_measures("compiled GPT-2 small", None, 12),
        (STANDBY, UNSPLIT, WARM, "torchrun"),
        functools.partial(run, "small+compiled"),
        repeats=1,
        needs_gpu=True,
        by_default=False,
    ),
    Case(
        "keeping",
        (
            Measure(
                "step", "GPT-2 large (tiny without a GPU): a step without State", "s", peer=None
            ),
            Measure("every", "… cost of keeping every step", "%", peer=None, target_value=1.5),
            Measure("default", "… at the default rate", "%", peer=None, target_value=1),
        ),
        ("muster",),
        run_keeping,
        repeats=1,
        by_default=False,
    ),
]
