"""Data-parallel training in PyTorch: a small network learns a made-up function.

Rank 0 writes checkpoints, and every start resumes from the last one. It runs over NCCL where there
are GPUs, and over gloo where there are none.

    muster --nproc-per-node 2 --max-restarts 3 examples/train_ddp.py model.pt

The batch of each step is the same for any number of ranks, and so is the result.
"""

from __future__ import annotations

import argparse
import os
from pathlib import Path

import muster
import torch
import torch.distributed as dist
from torch import nn

INPUTS, HIDDEN, BATCH = 16, 64, 256


def batch_of(step: int) -> tuple[torch.Tensor, torch.Tensor]:
    """This rank's share of the step's samples."""
    inputs = 2 * torch.rand(BATCH, INPUTS, generator=torch.Generator().manual_seed(step)) - 1
    inputs = inputs[dist.get_rank() :: dist.get_world_size()]
    return inputs, torch.sin(2 * inputs[:, 0]) + 0.5 * inputs[:, 1] - 0.3 * inputs[:, 2]


def save(state: dict[str, object], path: Path) -> None:
    """Written aside and then renamed, so that a kill at any moment leaves a whole checkpoint."""
    with muster.phase("checkpoint", timeout=600):
        aside = path.with_name(path.name + ".tmp")
        torch.save(state, aside)
        aside.replace(path)


def train(checkpoint: Path, steps: int, every: int, device: torch.device) -> None:
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(INPUTS, HIDDEN), nn.Tanh(), nn.Linear(HIDDEN, 1)).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.02, momentum=0.9)
    done = 0
    if checkpoint.exists():  # With several nodes, it lies on a file system that they share.
        state = torch.load(checkpoint, map_location=device)
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
        done = state["step"]
    parallel = nn.parallel.DistributedDataParallel(model)
    print(f"rank {dist.get_rank()} (pid {os.getpid()}) starts at step {done}, on {device}")

    for step in range(done + 1, steps + 1):
        inputs, targets = (tensor.to(device) for tensor in batch_of(step))
        squares = (parallel(inputs).squeeze(1) - targets).square()
        # DDP averages over the ranks, whose shares may differ in size.
        loss = squares.sum() * dist.get_world_size() / BATCH
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

        muster.heartbeat(step)
        stop = muster.should_stop(step)  # After SIGTERM: on the same step for all.
        if dist.get_rank() == 0 and (stop or step == steps or step % every == 0):
            state = {"step": step, "model": model.state_dict(), "optimizer": optimizer.state_dict()}
            save(state, checkpoint)
            print(f"step {step} loss {loss.item():.6f}")
        if stop:
            break


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains a small network, and resumes.")
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--every", type=int, default=50, help="steps between checkpoints")
    options = parser.parse_args()

    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    else:
        device = torch.device("cpu")
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    train(options.checkpoint, options.steps, options.every, device)
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
