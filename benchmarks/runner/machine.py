"""Where the benchmarks run: a description of the machine, and a network with no DNS."""

from __future__ import annotations

import contextlib
import fcntl
import functools
import os
import platform
import shutil
import socket
import struct
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from typing import Iterator

_INSIDE = "BENCHMARKS_IN_NAMESPACE"
_SIOCSIFFLAGS = 0x8914
_UP_LOOPBACK_RUNNING = 0x49


def _raise_loopback() -> None:
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _UP_LOOPBACK_RUNNING))
    socket.sethostname("localhost")  # The machine's own name may stand for an address outside.
    # Thousands of nodes share this host's ports, and the search for the last free ones is slow.
    with contextlib.suppress(OSError):
        Path("/proc/sys/net/ipv4/ip_local_port_range").write_text("1024 65535")


def leave_network() -> bool:
    """Runs this command again in a namespace with loopback only. False if none can be made.

    torch's store looks up a name for every connection, and a slow resolver would flatter muster.
    """
    if os.environ.pop(_INSIDE, None):
        _raise_loopback()
        return True
    if not shutil.which("unshare"):
        return False
    unshare = ["unshare", "--net", "--uts", *(["--map-root-user"] if os.geteuid() else [])]
    probe = [*unshare, sys.executable, "-c", f"import {__name__} as m; m._raise_loopback()"]
    if subprocess.run(probe, capture_output=True, check=False).returncode != 0:
        return False
    command = [*unshare, sys.executable, "-m", "benchmarks", *sys.argv[1:]]
    os.execvpe(command[0], command, {**os.environ, _INSIDE: "1"})


@contextlib.contextmanager
def on_cores(count: int | None) -> Iterator[None]:
    """Confines this thread, and what it starts, to that many cores. None stands for all."""
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


@functools.lru_cache(maxsize=None)
def gpu_name() -> str | None:
    if not shutil.which("nvidia-smi"):
        return None
    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True, check=False)
    return answer.stdout.splitlines()[0] if answer.returncode == 0 and answer.stdout else None


def describe(isolated: bool) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    parts = [f"{len(os.sched_getaffinity(0))} cores of {(models or [platform.machine()])[0]}"]
    parts += filter(None, [gpu_name(), f"Python {platform.python_version()}"])
    with contextlib.suppress(metadata.PackageNotFoundError):
        parts.append(f"torch {metadata.version('torch')}")
    parts.append(
        "in a network namespace with no DNS"
        if isolated
        else "on the machine's own network, as no namespace could be made"
    )
    return ", ".join(parts)
