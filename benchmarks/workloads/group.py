"""Forms the process group in a way that serves every launcher."""

import os

import torch
import torch.distributed as dist
from marks import ATTEMPT, RANK, mark


def join(backend: str) -> torch.device:
    """Over NCCL, all ranks share the first GPU."""
    mark("imported")
    device = torch.device("cuda:0" if backend == "nccl" else "cpu")
    if backend == "nccl":
        # What muster's --share-gpu does, for the peers.
        os.environ.setdefault("NCCL_HOSTID", f"rank-{RANK}")
        os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
        torch.cuda.set_device(device)
        torch.cuda.synchronize()
    mark("placed")
    # torchrun keeps the last attempt's keys, and a rank that reads one would fail or hang.
    store, rank, world = next(dist.rendezvous("env://"))
    dist.init_process_group(
        backend,
        store=dist.PrefixStore(f"attempt {ATTEMPT}", store),
        rank=rank,
        world_size=world,
        device_id=device if backend == "nccl" else None,
    )
    mark("joined")
    return device
