"""Trains a small model in one of many ways: train.py WAY STEPS [KILL_BEFORE ...].

Generation N dies in the middle of the Nth of those steps. At the end, each rank prints a hash of
all that the training has made.
"""

import hashlib
import os
import random
import signal
import sys
import time

import muster
import numpy
import torch
import torch.distributed as dist
from torch import nn

way, steps, kills = set(sys.argv[1].split("+")), int(sys.argv[2]), list(map(int, sys.argv[3:]))
rank, world = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
generation = int(
    os.environ.get("MUSTER_GENERATION", os.environ.get("TORCHELASTIC_RESTART_COUNT", 0))
)
device = torch.device("cuda:0" if torch.cuda.is_available() else "cpu")
os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
torch.set_num_threads(1)
if "cuda12" in way:  # Its driver has no call for a batch of copies.
    from muster._state import pinned

    pinned.hasattr = lambda *_: False
if device.type == "cuda":
    torch.cuda.set_device(device)
if world > 1:
    store = dist.PrefixStore(f"{generation}", next(dist.rendezvous("env://"))[0])
    backend = "nccl" if device.type == "cuda" else "gloo"
    dist.init_process_group(backend, store=store, rank=rank, world_size=world)

torch.manual_seed(0)
width = int(os.environ.get("WIDTH", 1100 if "large" in way else 16))  # Large: it is copied late.
layers = [nn.Linear(8, width), nn.BatchNorm1d(width), nn.Dropout(0.1), nn.Linear(width, width)]
model = inner = nn.Sequential(*layers, nn.Tanh(), nn.Linear(width, 1)).to(device)
if "strided" in way:
    model[3].weight.data = model[3].weight.data.t()
if "fsdp" in way:
    from torch.distributed.fsdp import fully_shard

    mesh = dist.device_mesh.init_device_mesh(device.type, (world,))
    fully_shard(model[3], mesh=mesh)
    fully_shard(model, mesh=mesh)
elif way & {"ddp", "zero"}:
    # Without the option, DDP adds in another order in its first step.
    model = nn.parallel.DistributedDataParallel(model, find_unused_parameters=world > 2)
if "zero" in way:
    from torch.distributed.optim import ZeroRedundancyOptimizer

    optimizer = ZeroRedundancyOptimizer(model.parameters(), torch.optim.AdamW, lr=0.01)
else:
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01, fused="fused" in way or None)
scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, [2, 5, 9], gamma=0.5)
scaler = torch.amp.GradScaler(device.type, growth_interval=3) if "amp" in way else None
loader = None
if "loader" in way:
    from torchdata.stateful_dataloader import StatefulDataLoader

    workers = 2 * ("workers" in way)
    loader = StatefulDataLoader(torch.randn(20, 8), 4, shuffle=True, num_workers=workers)
torch.manual_seed(rank), random.seed(rank), numpy.random.seed(rank)
average = {"weight": torch.zeros(8, device=device), "losses": []}


def batches():
    while True:
        yield from loader if loader else [torch.randn(4, 8) * random.random() + numpy.random.rand()]


def train(step, batch):
    half = torch.float16 if device.type == "cuda" else torch.bfloat16
    with torch.autocast(device.type, half, enabled=scaler is not None):
        loss = model(batch.to(device)).float().square().mean()
    if "local" in way:
        with model.no_sync():
            loss = model(batch.to(device)).square().mean()
    (scaler.scale(loss) if scaler else loss).backward()
    if kills[generation : generation + 1] == [step] and rank == world - 1:
        if "meddle" in way:
            state._copier.await_end()  # So it is certain which steps are kept.
        os.kill(os.getpid(), signal.SIGKILL)
    if "accumulate" not in way or step % 3 == 0:
        (scaler.step(optimizer), scaler.update()) if scaler else optimizer.step()
        optimizer.zero_grad()
        scheduler.step()
    average["weight"].lerp_(batch.to(device)[0], 0.1)
    average["losses"] = [*average["losses"][-3:], loss.item()]


def meddle(step):
    """Between the optimizer's step and the commit."""
    if step == 5:
        inner[1].running_mean = inner[1].running_mean + 1
    if step == 10:
        optimizer.state.clear()
    if step == 15:
        optimizer.param_groups[0]["weight_decay"] = 0.5
    if step == 20:
        inner[3].weight.data.mul_(0.9)


state = muster.State(
    "ckpt",
    model=inner if "inner" in way else model,
    optimizer=optimizer,
    scheduler=scheduler,
    scaler=scaler,
    loader=loader,
    average=average,
    **eval(f"dict({os.environ.get('OPTIONS', 'every=1')})"),
)
first = state.restore()
os.write(
    1, f"restored generation={generation} rank={rank} step={first} pid={os.getpid()}\n".encode()
)
for step, batch in zip(range(first + 1, steps + 1), batches()):
    if "clip" in way:  # torch does not count this change.
        model[3].weight.data.mul_(0.9)
    while "held" in way and step == 4 and not os.path.exists("go"):
        time.sleep(0.01)
    train(step, batch)
    if "meddle" in way:
        meddle(step)
    if "nan" in way and step == 6:
        inner[0].bias.data[3] = float("nan")
    state.commit(step)
    if rank == 0 and "PACE" in os.environ:
        os.write(1, f"step {step} of generation {generation}\n".encode())
        time.sleep(float(os.environ["PACE"]))
if "export" in way:
    for parameter in model.parameters():
        parameter.data.zero_()

tensors = [*model.state_dict().values(), average["weight"]]
made = [getattr(tensor, "_local_tensor", tensor).cpu().numpy().tobytes() for tensor in tensors]
digest = hashlib.md5(b"".join(made) + repr(average["losses"]).encode()).hexdigest()
os.write(1, f"result rank={rank} {digest}\n".encode())
if world > 1:
    dist.barrier()
    dist.destroy_process_group()
