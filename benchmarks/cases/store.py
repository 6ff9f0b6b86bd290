"""`muster store` beside torch's libuv TCPStore, under the loads of programs/store_load.cpp."""

from __future__ import annotations

import contextlib
import resource
import socket
import subprocess
import sys
import time
from typing import Iterator

from benchmarks.runner.case import Case, Context, Measure, Unavailable
from benchmarks.runner.launchers import free_port

PEER = "TCPStore"
TORCH_SERVER = """
import signal, sys, torch.distributed as dist

store = dist.TCPStore("127.0.0.1", int(sys.argv[1]), is_master=True, use_libuv=True)
signal.pause()
"""


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def serving(context: Context, contestant: str, port: int) -> Iterator[int]:
    """Gives the pid of a server that listens."""
    ours = [str(context.program("muster")), "store", "--port"]
    command = [*([sys.executable, "-c", TORCH_SERVER] if contestant == PEER else ours), str(port)]
    log = context.scratch / "server.log"
    with log.open("wb") as output, subprocess.Popen(
        command, stdout=output, stderr=output
    ) as server:
        try:
            while not listens(port):
                if server.poll() is not None:
                    raise Unavailable(f"the server ended: {log.read_text().splitlines()[-1:]}")
                time.sleep(0.02)
            yield server.pid
        finally:
            server.kill()


def run(context: Context, contestant: str) -> dict[str, float]:
    clients = int(context.settings.get("clients", 500 if context.quick else 10_000))
    requests = 6_400 if context.quick else 128_000
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if most < clients + 100:
        raise Unavailable(f"{clients} clients need more descriptors than `ulimit -Hn` gives")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))  # torch does not raise its own.

    port = free_port()
    with serving(context, contestant, port) as pid:

        def load(*words: object) -> dict[str, float]:
            return context.figures_from("store_load", port, pid, *words)

        samples = {
            "single": load("single", requests, 1)["server_cpu"] / requests,
            "single_64": load("single", requests, 64)["server_cpu"] / requests,
            "pipelined": load("pipelined", 5 * requests)["seconds"] / (5 * requests),
        }
        crowd = load("crowd", clients)
    return {**samples, "crowd": crowd["seconds"], "crowd_cpu": crowd["server_cpu"] / clients}


def measure(key: str, title: str, target: float | None = None) -> Measure:
    return Measure(key, f"store: {title}", "s", peer=PEER, target_ratio=target)


MEASURES = (
    measure("crowd", "10,000 clients connect, publish, wait, read", 1.3),
    measure("crowd_cpu", "server CPU for each of those clients"),
    measure("single", "server CPU for a single request, one client", 1.15),
    measure("single_64", "server CPU for a single request, 64 clients", 1.15),
    measure("pipelined", "a pipelined request", 10),
)
CASES = [Case("store", MEASURES, ("muster", PEER), run)]
