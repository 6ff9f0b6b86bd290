"""Trains GPT-2 for ever: gpt2.py SIZE[+compiled[+unsplit]] WAY SECONDS.

WAY is how it recovers: State, torch.save, async_save, flash (DLRover's) or nothing. The middle
three save after the first step, and again after so many SECONDS of training.
"""

from marks import mark  # isort: skip (its import is the first mark)

import itertools
import os
import shutil
import sys
import time
from pathlib import Path
from typing import Any, Callable

import torch
from gpt2_model import Training

size, way, seconds = sys.argv[1], sys.argv[2], float(sys.argv[3])
if "+unsplit" in size:
    torch._dynamo.config.optimize_ddp = False
training = Training(size.partition("+")[0], compiled="+" in size)
model, optimizer = training.model, training.optimizer
Recovery = tuple[int, Callable[[int], object]]  # The last step, and what to call after each.


def values(step: int) -> dict[str, Any]:
    return {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": step}


def load(saved: dict[str, Any]) -> int:
    if saved:
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
    return int(saved.get("step", 0))


def now_and_then(done: int, save: Callable[[int], None]) -> Recovery:
    due = time.monotonic() + (seconds if done else 0)

    def save_if_due(step: int) -> None:
        nonlocal due
        if (began := time.monotonic()) >= due:
            save(step)
            mark("stalled", f"{time.monotonic() - began}")
            due = time.monotonic() + seconds

    return done, save_if_due


def with_state() -> Recovery:
    import muster

    state = muster.State(None, model=model, optimizer=optimizer, every=1)
    return state.restore(), state.commit


def with_torch_save() -> Recovery:
    def save(step: int) -> None:
        torch.save(values(step), "new.pt")
        os.replace("new.pt", "last.pt")

    saved = torch.load("last.pt", training.device) if os.path.exists("last.pt") else {}
    return now_and_then(load(saved), save)


def with_async_save() -> Recovery:
    import torch.distributed.checkpoint as dcp
    from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict

    group = torch.distributed.new_group(backend="gloo")
    pending: list[Any] = []

    def parts() -> dict[str, Any]:
        return dict(zip(("model", "optimizer"), get_state_dict(model, optimizer)))

    def whole() -> list[int]:
        return sorted(int(path.parent.name) for path in Path().glob("saved/*/.metadata"))

    def save(step: int) -> None:
        while pending:
            pending.pop().result()
        for old in whole()[:-1]:
            shutil.rmtree(f"saved/{old}")
        pending.append(dcp.async_save(parts(), checkpoint_id=f"saved/{step}", process_group=group))

    for done in whole()[-1:]:
        dcp.load(saved := parts(), checkpoint_id=f"saved/{done}", process_group=group)
        loaded = {"model_state_dict": saved["model"], "optim_state_dict": saved["optimizer"]}
        set_state_dict(model, optimizer, **loaded)
    return now_and_then(max(whole(), default=0), save)


def with_flash() -> Recovery:
    from dlrover.trainer.torch.flash_checkpoint.ddp import DdpCheckpointer, StorageType

    checkpointer = DdpCheckpointer(os.path.abspath("saved"))

    def save(step: int) -> None:
        checkpointer.save_checkpoint(step, values(step), storage_type=StorageType.MEMORY)

    return now_and_then(load(checkpointer.load_checkpoint()), save)


WAYS = {"State": with_state, "torch.save": with_torch_save, "async_save": with_async_save}
WAYS["flash"] = with_flash
done, after_step = WAYS[way]() if way in WAYS else (0, int)
mark("restored", f"{done}")
for step in itertools.count(done + 1):
    mark("stepped", f"{step} {training.step(step)!r}")
    after_step(step)
