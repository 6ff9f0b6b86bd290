"""Times GPT-2's steps with and without muster.State, in one process: keeping.py SIZE STEPS.

Blocks of so many steps take turns, since a GPU's speed drifts by more than what is measured.
"""

from marks import mark  # isort: skip (its import is the first mark)

import itertools
import sys
import time
from typing import Callable

import muster
from gpt2_model import Training

TURNS = 3
training, steps, numbers = Training(sys.argv[1]), int(sys.argv[2]), itertools.count(1)


def run(commit: Callable[[int], object], count: int) -> float:
    began = time.monotonic()
    for number in itertools.islice(numbers, count):
        training.step(number, batches=2)
        commit(number)
    return (time.monotonic() - began) / count


def committing(every: int | None) -> Callable[[int], object]:
    state = muster.State(None, model=training.model, optimizer=training.optimizer, every=every)
    state.restore()
    commit: Callable[[int], object] = state.commit
    run(commit, 6 if every else steps)  # By then its slots are pinned, and its rate has settled.
    return commit


run(int, 2)
commits = {"plain": int, "every": committing(1), "default": committing(None)}
for name, commit in TURNS * [*commits.items()]:
    run(commit, 3)  # Until the last block's copy is over, and this one's rhythm is known.
    mark(name, f"{run(commit, steps)}")
mark("finished")
