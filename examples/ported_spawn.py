"""A script that used to start its own workers, ported to a launcher.

    muster examples/ported_spawn.py

It was:

    def worker(rank, world_size):
        dist.init_process_group(
            "nccl", init_method="tcp://127.0.0.1:23456", rank=rank, world_size=world_size
        )
        torch.cuda.set_device(rank)
        train(torch.device("cuda", rank))

    if __name__ == "__main__":
        count = torch.cuda.device_count()
        torch.multiprocessing.spawn(worker, args=(count,), nprocs=count)

The three changes are marked below. With them the script also runs on several nodes, beside another
job, and again after a failure. The old one still runs, launched once: --nproc-per-node 1.
"""

from __future__ import annotations

import os

import torch
import torch.distributed as dist
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset


def train(device: torch.device) -> None:
    torch.manual_seed(0)
    inputs = torch.randn(512, 4)
    dataset = TensorDataset(inputs, inputs.sum(1, keepdim=True))
    sampler = DistributedSampler(dataset)
    loader = DataLoader(dataset, batch_size=16, sampler=sampler)
    model = nn.parallel.DistributedDataParallel(nn.Linear(4, 1).to(device))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for epoch in range(4):
        sampler.set_epoch(epoch)
        for batch, wanted in loader:
            loss = nn.functional.mse_loss(model(batch.to(device)), wanted.to(device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    weights = " ".join(f"{weight:.2f}" for weight in model.module.weight[0].tolist())
    print(f"rank {dist.get_rank()} of {dist.get_world_size()} on {device}: weights {weights}")


def worker() -> None:
    device = torch.device("cpu")
    if torch.cuda.is_available():
        # 1. The GPU is LOCAL_RANK. The rank counts over all nodes, and only equals it on the first.
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    # 2. No URL, rank or size: they are in the environment.
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    train(device)
    dist.destroy_process_group()


if __name__ == "__main__":
    worker()  # 3. No spawn: muster has started this process once for each GPU.
