"""A training script that makes the mistakes which its arguments name."""

import os
import sys
import time

import torch
import torch.distributed as dist
from torch import nn
from torch.utils.data import DataLoader, Dataset

MISTAKES = set(sys.argv[1:])
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Rows(Dataset):
    def __init__(self, count, fetch_time=0.0):
        self.rows = torch.rand(count, 4, generator=torch.Generator().manual_seed(count))
        self.fetch_time = fetch_time

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        time.sleep(self.fetch_time)
        return {"row": self.rows[index], "name": f"row {index}"}


def evaluate(model):
    """All ranks read this set alike, which is no mistake."""
    with torch.no_grad():
        return sum(model(batch["row"].to(DEVICE)).sum() for batch in DataLoader(Rows(10)))


def work():
    """Stands for a model whose step takes a while."""
    until = time.monotonic() + 0.04
    square = torch.ones(4096, 4096, device=DEVICE) if DEVICE == "cuda" else None
    while time.monotonic() < until:
        time.sleep(0.04) if square is None else (square @ square).sum().item()


line = nn.Linear(4, 1).to(DEVICE)
model = nn.DataParallel(line) if "data_parallel" in MISTAKES else line
if "no_group" not in MISTAKES:
    dist.init_process_group("gloo")
    model = nn.parallel.DistributedDataParallel(model)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
seed = 0 if "same_order" in MISTAKES else int(os.environ["RANK"])
loader = DataLoader(
    Rows(32, fetch_time=0.1),
    shuffle=True,
    generator=torch.Generator().manual_seed(seed),
    num_workers=0 if "no_loader_workers" in MISTAKES else 4,
)
evaluate(line)
for batch in loader:  # The loop.
    optimizer.zero_grad()
    model(batch["row"].to(DEVICE)).square().mean().backward()
    optimizer.step()
    work()
evaluate(line)
print("trained")
del model  # Over gloo, a model that outlives its group can hang the exit.
if dist.is_initialized():
    dist.destroy_process_group()
