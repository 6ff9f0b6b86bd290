"""A job that hangs: in step 20, one rank waits for a batch that never comes.

    muster --nproc-per-node 4 --hang-timeout 5s examples/hang.py

The script knows nothing of muster, which still names the rank and the line.
"""

from __future__ import annotations

import time

import torch
import torch.distributed as dist


def load_batch(step: int) -> torch.Tensor:
    if step == 20 and dist.get_rank() == min(2, dist.get_world_size() - 1):
        time.sleep(86400)  # As a read from a dead file server does.
    return torch.randn(8)


def main() -> None:
    dist.init_process_group("gloo")
    for step in range(1, 101):
        gradient = load_batch(step)
        dist.all_reduce(gradient)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
