"""Trains a small model with DDP for ever: ddp_steps.py gloo|nccl. SIGALRM makes it raise."""

from marks import mark  # isort: skip (its import is the first mark)

import itertools
import signal
import sys

import torch
from group import join
from torch.nn.parallel import DistributedDataParallel


def crash(*_: object) -> None:
    raise ValueError("the benchmark asked for a crash")


signal.signal(signal.SIGALRM, crash)
device = join(sys.argv[1])
layers = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1))
model = DistributedDataParallel(layers.to(device))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
mark("built")

for step in itertools.count():
    optimizer.zero_grad()
    loss = model(torch.randn(32, 64, device=device)).square().mean()
    loss.backward()
    optimizer.step()
    loss.item()  # Waits for the GPU.
    if step == 0:
        mark("stepped")
