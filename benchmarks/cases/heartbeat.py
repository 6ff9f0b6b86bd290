"""What the calls in a training loop cost a worker that muster has started."""

from __future__ import annotations

import json
import os
import subprocess
import sys

from benchmarks.runner.case import Case, Context, Measure

PYTHON_WORKER = """
import json, os, timeit, muster

assert os.environ["MUSTER_PAGE"]
calls = 500_000
costs = {}
for name in "heartbeat", "should_stop":
    loop = f"for step in range({calls}): muster.{name}(step)"
    costs[f"python_{name}"] = timeit.timeit(loop, globals=globals(), number=1) / calls
print(json.dumps(costs))
"""


def run(context: Context, _contestant: str) -> dict[str, float]:
    launch = [str(context.program("muster")), "--nproc-per-node", "1", "--no-python"]
    costs: dict[str, float] = {}
    for worker in [str(context.program("heartbeat_cost"))], [sys.executable, "-c", PYTHON_WORKER]:
        env = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
        done = subprocess.run([*launch, *worker], env=env, capture_output=True, check=True)
        costs.update(json.loads(done.stdout))
    return costs


MEASURES = (
    Measure("cpp_heartbeat", "a heartbeat in C++", "s", peer=None, target_value=20e-9),
    Measure("python_heartbeat", "a heartbeat in Python", "s", peer=None, target_value=1e-6),
    Measure("cpp_should_stop", "should_stop in C++", "s", peer=None),
    Measure("python_should_stop", "should_stop in Python", "s", peer=None),
)
CASES = [Case("heartbeat", MEASURES, ("muster",), run)]
