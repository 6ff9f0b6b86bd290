"""What the hooks behind the findings add to each batch and each optimizer step."""

from __future__ import annotations

import json
import os
import subprocess
import sys

from benchmarks.runner.case import Case, Context, Measure

# A loader and an optimizer with next to nothing to do, so that the hooks' share is at its largest.
WORKER = """
import json, sys, timeit, torch

count = int(sys.argv[1])
optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=0.1)
loader = torch.utils.data.DataLoader(range(count), batch_size=None)

def epoch():
    for _ in loader:
        optimizer.step()

print(json.dumps({"step": min(timeit.repeat(epoch, number=1, repeat=20)) / count}))
"""
FLAGS = {"muster": [], "findings off": ["--silence", "all"]}


def run(context: Context, contestant: str) -> dict[str, float]:
    launch = [str(context.program("muster")), "--nproc-per-node", "1", *FLAGS[contestant]]
    worker = ["--no-python", sys.executable, "-c", WORKER, "20" if context.quick else "1000"]
    env = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([*launch, *worker], env=env, capture_output=True, check=True)
    costs: dict[str, float] = json.loads(done.stdout)
    return costs


MEASURES = (Measure("step", "an empty batch and optimizer step", "s", peer="findings off"),)
CASES = [Case("findings", MEASURES, tuple(FLAGS), run, repeats=3)]
