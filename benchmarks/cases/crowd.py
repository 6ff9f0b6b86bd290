"""What thousands of nodes cost: programs/agent_crowd.cpp and programs/judging_cost.cpp."""

from __future__ import annotations

import math
import os
import resource

from benchmarks.runner.case import Case, Context, Measure, Unavailable


def meet(context: Context, nodes: int, idle_seconds: int = 0) -> dict[str, float]:
    nodes //= 20 if context.quick else 1
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if most < nodes + 100:
        raise Unavailable(f"{nodes} agents need more descriptors than `ulimit -Hn` gives")
    cores = min(len(os.sched_getaffinity(0)), 8)
    processes = max(cores, math.ceil(3 * nodes / most))
    return context.figures_from("agent_crowd", nodes, processes, idle_seconds)


def run_growth(context: Context, _contestant: str) -> dict[str, float]:
    few, many = meet(context, 400)["join"], meet(context, 4000)["join"]
    return {"few": few, "many": many, "growth": many / few}


def run_largest(context: Context, _contestant: str) -> dict[str, float]:
    costs = meet(context, 12_500, idle_seconds=3 if context.quick else 6)
    return {**costs, "idle_cpu": 100 * costs["idle_cpu"]}


def run_judging(context: Context, _contestant: str) -> dict[str, float]:
    return context.figures_from("judging_cost", 800 if context.quick else 100_000)


def own(key: str, title: str, unit: str = "s", target: float | None = None) -> Measure:
    return Measure(key, title, unit, peer=None, target_value=target)


GROWTH = (
    own("few", "400 agents get their ranks"),
    own("many", "4,000 agents get their ranks", target=1),
    own("growth", "10 times the agents take so many times as long", "times", target=12),
)
LARGEST = (
    own("join", "100,000 GPUs: 12,500 agents get their ranks"),
    own("join_cpu", "100,000 GPUs: the coordinator's CPU for that"),
    own("restart", "100,000 GPUs: all agents stop and get ranks again"),
    own("restart_cpu", "100,000 GPUs: the coordinator's CPU for a restart"),
    own("idle_cpu", "100,000 GPUs: the coordinator's CPU while they train", "% of a core"),
    own("memory", "100,000 GPUs: the coordinator's memory", "B"),
)
JUDGING = (
    own("round", "100,000 GPUs: node 0's CPU to read and judge a sample of every rank"),
    own("interval", "100,000 GPUs: the time between those samples"),
    own("stacks", "100,000 GPUs: node 0's CPU to read every rank's stacks and name the late one"),
    own("review", "100,000 GPUs: of that, on the coordinator's thread"),
    own("memory", "100,000 GPUs: node 0's memory for that", "B"),
)
CASES = [
    Case("agents", GROWTH, ("muster",), run_growth),
    Case("largest", LARGEST, ("muster",), run_largest, repeats=3),
    Case("judging", JUDGING, ("muster",), run_judging, repeats=3),
]
