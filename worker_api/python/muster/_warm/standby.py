"""The work that a standby does ahead: it starts CUDA and NCCL, and loads the usual kernels.

None of it shows in what the script computes or counts.
"""

from __future__ import annotations

import contextlib
import ctypes
import gc
import os
import select
import signal
import socket
import sys
import warnings
from typing import Any, Iterator

from . import huge_pages, linux
from .worker_start import change_environment

_LOOK_FOR_SLOTS = 500  # Milliseconds.
_NCCL_FLOAT, _NCCL_SUM = 7, 0


class _UniqueId(ctypes.Structure):
    _fields_ = [("bytes", ctypes.c_char * 128)]


def _small_model(torch: Any, weights: list[Any], tokens: Any) -> Any:
    functional = torch.nn.functional
    table, matrix, scale, bias = weights
    hidden = functional.layer_norm(functional.embedding(tokens, table), (256,), scale, bias)
    heads = functional.linear(hidden, matrix, bias).view(2, 128, 4, 64).transpose(1, 2)
    mixed = functional.scaled_dot_product_attention(heads, heads, heads, None, 0.1, True)
    hidden = hidden + functional.dropout(mixed.transpose(1, 2).reshape(hidden.shape))
    hidden = torch.addmm(bias, functional.gelu(hidden).flatten(0, 1), matrix)
    logits = functional.linear(torch.tanh(hidden.pow(3.0)).relu() * 0.5, table).float()
    return functional.cross_entropy(logits, tokens.flatten()) + logits.square().mean()


def _train(torch: Any, device: Any, model: Any, precisions: tuple[bool, ...]) -> None:
    shapes = (256, 256), (256, 256), (256,), (256,)
    weights = [torch.randn(shape, device=device, requires_grad=True) for shape in shapes]
    tokens = torch.randint(256, (2, 128), device=device)
    halves = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8
    for mixed in precisions:
        with torch.autocast(device.type, torch.bfloat16, enabled=mixed and halves):
            loss = model(torch, weights, tokens)
        loss.backward()
    torch.nn.utils.clip_grad_norm_(weights, 1.0)
    torch.cat([weight.grad.flatten() for weight in weights]).div_(2).sum().item()
    positions = torch.arange(128, device=device).expand(2, -1)  # As for an attention mask.
    ((positions.diff(prepend=positions[:, :1] - 1) != 1).cumsum(-1) == 0).all().item()
    torch.optim.SGD(weights, 0.1).step()
    for fused in (None, True) if device.type == "cuda" else ():
        torch.optim.AdamW(weights, fused=fused).step()


def _start_compiler(torch: Any, device: Any) -> None:
    """Its imports, the hashes of torch's and Triton's files, and its tables of patterns."""
    inductor = __import__("torch._inductor.config", fromlist=["patch"])
    with inductor.patch(compile_threads=1):  # A pool would keep this process's variables.
        _train(torch, device, torch.compile(_small_model), (True,))
    torch._dynamo.reset()
    torch._dynamo.utils.counters.clear()


def _start_nccl(torch: Any, device: Any) -> None:
    """Past torch, which numbers its groups and remembers the rank of its first."""
    nccl = ctypes.CDLL("libnccl.so.2", os.RTLD_NOLOAD | os.RTLD_LAZY)
    os.environ.setdefault("NCCL_RAS_ADDR", "localhost:0")  # Not the running generation's port.
    unique, communicator, data = _UniqueId(), ctypes.c_void_p(), torch.ones(8, device=device)
    address, count = ctypes.c_void_p(data.data_ptr()), ctypes.c_size_t(8)
    failed = nccl.ncclGetUniqueId(ctypes.byref(unique))
    if failed or nccl.ncclCommInitRank(ctypes.byref(communicator), 1, unique, 0):
        raise RuntimeError("NCCL does not start")
    nccl.ncclAllReduce(address, address, count, _NCCL_FLOAT, _NCCL_SUM, communicator, None)
    torch.cuda.synchronize()
    nccl.ncclCommDestroy(communicator)


def _start_cuda(torch: Any, settings: dict[str, Any]) -> None:
    device = torch.device("cuda", settings["device"])
    huge_pages.make_room_for_cuda()
    change_environment(settings["at_start"])
    with torch.cuda.device(device):
        torch.empty(1, device=device)
        change_environment({**dict.fromkeys(settings["at_start"]), **settings["variables"]})
        with torch.random.fork_rng([device]):
            _train(torch, device, _small_model, (False, True))
            if settings["compiles"]:
                _start_compiler(torch, device)
        if settings["nccl"] and "NCCL_COMM_ID" not in os.environ:
            with contextlib.suppress(OSError):  # It is linked into torch, out of reach.
                _start_nccl(torch, device)
        gc.collect()
        torch._C._cuda_clearCublasWorkspaces()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        torch.cuda.reset_accumulated_memory_stats()


@contextlib.contextmanager
def _as_the_worker(settings: dict[str, Any]) -> Iterator[None]:
    variables, cpus = dict(os.environ), os.sched_getaffinity(0)
    os.dup2(0, 3)  # That number is the worker's, and a driver would keep it.
    os.sched_setaffinity(0, settings["cpus"])
    change_environment(settings["given"]["variables"])
    linux.signal_at_parents_death(signal.SIGKILL)  # It may be dismissed meanwhile.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
    linux.signal_at_parents_death(0)
    change_environment({**dict.fromkeys(os.environ), **variables})
    os.sched_setaffinity(0, cpus)
    os.close(3)


def stand_by(settings: dict[str, Any], connection: socket.socket, inbox: str) -> None:
    """In a fork of the template. Returns once it is wanted, and exits if it cannot prepare."""
    problem = ""
    linux.show_as([sys.executable, "(muster's standby)"], os.environ)
    try:
        with _as_the_worker(settings):
            torch = __import__("torch")
            if settings["device"] is not None:
                _start_cuda(torch, settings)
            elif settings["compiles"]:
                change_environment(settings["variables"])
                with torch.random.fork_rng([]):
                    _start_compiler(torch, torch.device("cpu"))
            pins = settings["keeps_state"] and settings["device"] is not None
            pinned = __import__("muster._state.pinned", fromlist=["pin"]) if pins else None
            gc.freeze()  # As in the template.
    except Exception as error:
        problem = " ".join(repr(error).split())[:300]
    with open(inbox, "w") as template:
        template.write(f"prepared\t{os.getppid()}\t{problem}\n")
    if problem:
        os._exit(1)
    wanted = select.poll()
    wanted.register(connection, select.POLLIN)
    while pinned and not wanted.poll(_LOOK_FOR_SLOTS):
        with contextlib.suppress(OSError):
            agent = int(inbox.split("/")[2])
            pinned.pin_agents_slots(agent, settings["local_rank"], settings["device"])
