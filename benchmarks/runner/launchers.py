"""Each launcher's command line, with the settings that suit it best."""

from __future__ import annotations

import importlib.util
import os
import shutil
import socket
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.runner.case import Context, Unavailable

WORKLOADS = Path(__file__).resolve().parents[1] / "workloads"
_FOREIGN = ("PET_", "SLURM_", "TORCHELASTIC_", "MASTER_")


class Command(NamedTuple):
    words: list[str]
    environment: dict[str, str]


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _torchrun() -> list[str]:
    # The static rendezvous has none of c10d's pauses, and by default it looks only every 0.1 s.
    return [
        *(sys.executable, "-m", "torch.distributed.run", "--monitor-interval=0.01"),
        *("--master-addr=127.0.0.1", f"--master-port={free_port()}"),
    ]


def _ft_launcher(context: Context) -> list[str]:
    program = shutil.which(context.settings.get("ft_launcher", "ft_launcher"))
    if not program:
        raise Unavailable("install nvidia-resiliency-ext, and pass --set ft_launcher=PROGRAM")
    return [
        *(os.path.abspath(program), f"--rdzv-endpoint=127.0.0.1:{free_port()}"),
        *("--rdzv-conf=is_host=1", "--local-addr=127.0.0.1", "--monitor-interval=0.01"),
        *("--ft-gpu-memory-poll-interval=0.01", "--ft-enable-nic-healthcheck=false"),
        "--ft-max-no-progress-cycles=0",
    ]


def _dlrover_run() -> list[str]:
    if not importlib.util.find_spec("dlrover"):
        raise Unavailable("install dlrover, as benchmarks/README.md says")
    return [
        *(sys.executable, str(WORKLOADS / "dlrover_run.py"), "--standalone", "--nnodes=1"),
        *("--local-addr=127.0.0.1", "--monitor-interval=0.1"),
    ]


def launch_command(
    context: Context, launcher: str, workers: int, *program: object, share_gpu: bool = False
) -> Command:
    """`launcher` is torchrun, ft_launcher, dlrover-run, or muster and its flags. `program` may
    begin with flags that all of them take."""
    name, *flags = launcher.split()
    if name == "muster":
        words = [str(context.program("muster")), *flags, *(["--share-gpu"] if share_gpu else [])]
    elif name == "ft_launcher":
        words = _ft_launcher(context)
    else:
        words = _torchrun() if name == "torchrun" else _dlrover_run()
    environment = {k: v for k, v in os.environ.items() if not k.startswith(_FOREIGN)}
    environment.update(
        PYTHON_EXEC=sys.executable,
        OMP_NUM_THREADS="1",
        GLOO_SOCKET_IFNAME="lo",
        XDG_CACHE_HOME=str(context.scratch),  # So --warm knows nothing from an earlier run.
    )
    if not share_gpu:
        environment["CUDA_VISIBLE_DEVICES"] = ""
    return Command([*words, f"--nproc-per-node={workers}", *map(str, program)], environment)
