"""Training whose result is the same, bit for bit, on any number of ranks and after any restarts.

It runs until a file `enough` appears or, given a number, for so many steps at full speed.
"""

import fcntl
import hashlib
import os
import signal
import sys
import time
from pathlib import Path

import muster
import torch
import torch.distributed as dist

SHARDS, INPUTS, HIDDEN = 6, 8, 16


def check_that_no_other_generation_runs(generation, rank):
    own = os.open(f"alive.{generation}.{rank}", os.O_CREAT | os.O_WRONLY)
    fcntl.flock(own, fcntl.LOCK_EX)
    for path in Path().glob("alive.*"):
        if path.name.startswith(f"alive.{generation}."):
            continue
        try:
            with path.open() as other:
                fcntl.flock(other, fcntl.LOCK_SH | fcntl.LOCK_NB)
            path.unlink()
        except BlockingIOError:
            Path("overlaps").write_text(f"{generation} met {path}")
        except FileNotFoundError:
            pass


def gradient(weights, step, shard):
    noise = torch.Generator().manual_seed(step * SHARDS + shard)
    inputs = torch.randn(8, INPUTS, generator=noise)
    outputs = torch.tanh(inputs @ weights[:INPUTS]) @ weights[INPUTS]
    return torch.autograd.grad((outputs - inputs[:, 0].sin()).square().mean(), weights)[0]


def main(last_step):
    generation = os.environ["MUSTER_GENERATION"]
    check_that_no_other_generation_runs(generation, os.environ["RANK"])
    signal.signal(signal.SIGUSR2, lambda *_: time.sleep(1e6))
    torch.set_num_threads(1)
    dist.init_process_group("gloo")
    rank, world = dist.get_rank(), dist.get_world_size()

    torch.manual_seed(0)
    weights = 0.3 * torch.randn(INPUTS + 1, HIDDEN)
    # Descent forgets an old mistake, and a sum over all steps does not.
    first, history = 0, torch.zeros_like(weights, dtype=torch.float64)
    if Path("checkpoint").exists():
        first, weights, history = torch.load("checkpoint")

    for step in range(first + 1, (last_step or sys.maxsize) + 1):
        # Each row comes from one rank, so the all-reduce adds only zeros to it.
        rows = torch.zeros(SHARDS + 1, *weights.shape)
        for shard in range(rank, SHARDS, world):
            rows[shard] = gradient(weights.clone().requires_grad_(), step, shard)
        rows[SHARDS] = rank == 0 and Path("enough").exists()
        dist.all_reduce(rows)
        weights -= 0.01 * rows[:SHARDS].sum(0)
        history += weights
        muster.heartbeat(step)
        if step == first + 1:
            print(f"up generation={generation} rank={rank} world={world} pid={os.getpid()}")
        if rows[SHARDS].any():
            break
        if last_step:
            continue
        if rank == 0:
            torch.save((step, weights, history), "checkpoint.new")
            os.replace("checkpoint.new", "checkpoint")
        time.sleep(0.05)

    digest = hashlib.sha256(repr([weights.tolist(), history.tolist()]).encode()).hexdigest()
    print(f"weights after step {step}: {digest}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else None)
