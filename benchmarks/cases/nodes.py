"""Three nodes on loopback, with workers that cost nothing: the last node comes, and a node dies."""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal
import sys
import time
from pathlib import Path
from typing import Callable, Iterator

from benchmarks.runner.case import Case, Context, Measure
from benchmarks.runner.job import Job, descendants
from benchmarks.runner.launchers import Command, free_port, launch_command

# The shortest waits that torchrun takes and still holds a healthy job together.
PEER_CONF = "last_call_timeout=1,keep_alive_interval=1,keep_alive_max_attempt=2"


@contextlib.contextmanager
def nodes_of(context: Context, launcher: str, nnodes: str) -> Iterator[Callable[[int], Job]]:
    """Gives a function that starts a node. Node 0 is the endpoint's host."""
    port = free_port()
    environment = launch_command(context, "muster", 1).environment
    words = [str(context.program("muster"))]
    if launcher == "torchrun":
        words = [sys.executable, "-m", "torch.distributed.run", "--monitor-interval=0.01"]
    words += [f"--nnodes={nnodes}", "--nproc-per-node=1", "--local-addr=127.0.0.1"]
    worker = [str(context.program("light_worker")), str(context.scratch / "lock"), "3"]

    def start(node: int) -> Job:
        if nnodes == "3":  # The static form is torchrun's quickest.
            flags = ["--master-addr=127.0.0.1", f"--master-port={port}", f"--node-rank={node}"]
        else:
            conf = f"is_host={int(node == 0)}" + f",{PEER_CONF}" * (launcher == "torchrun")
            flags = ["--rdzv-backend=c10d", f"--rdzv-endpoint=127.0.0.1:{port}", "--rdzv-id=job"]
            flags += [f"--rdzv-conf={conf}", "--max-restarts=9"]
        command = Command([*words, *flags, "--no-python", *worker], environment)
        return jobs.enter_context(Job(command, context.scratch))

    with contextlib.ExitStack() as jobs:
        yield start


def all_running(nodes: list[Job], after: float = 0) -> float:
    marks = [node.wait_for(f"world{len(nodes)}", 1, after)[0] for node in nodes]
    return max(mark.time for mark in marks)


def wait_until_idle(nodes: list[Job]) -> None:
    def ticks() -> int:
        stats = (Path(f"/proc/{node.process.pid}/stat").read_text().split() for node in nodes)
        return sum(int(stat[13]) + int(stat[14]) for stat in stats)

    before = -100
    while (now := ticks()) > before + 5:
        before = now
        time.sleep(0.5)


def time_last_start(context: Context, launcher: str) -> float:
    with nodes_of(context, launcher, "3") as start, (context.scratch / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        nodes = [start(0), start(1)]
        wait_until_idle(nodes)
        nodes.append(start(2))
        return all_running(nodes) - nodes[2].began


def time_death(context: Context, launcher: str, victim: int) -> float:
    with nodes_of(context, launcher, "2:3") as start, (context.scratch / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        nodes = [start(node) for node in range(3)]
        all_running(nodes)
        wait_until_idle(nodes)
        root = nodes.pop(victim).process.pid
        doomed = [root, *descendants(root)]
        for pid in doomed:
            os.kill(pid, signal.SIGSTOP)
        died = time.monotonic()
        for pid in reversed(doomed):
            os.kill(pid, signal.SIGKILL)
        fcntl.flock(lock, fcntl.LOCK_UN)
        return all_running(nodes, died) - died


def run(context: Context, launcher: str) -> dict[str, float]:
    samples = {
        "last_start": time_last_start(context, launcher),
        "death": time_death(context, launcher, victim=2),
    }
    if launcher == "muster":  # torchrun does not outlive its endpoint's host.
        samples["coordinator"] = time_death(context, launcher, victim=0)
    return samples


MEASURES = (
    Measure(
        "last_start", "the last of 3 nodes starts, to all workers running", "s", target_ratio=30
    ),
    Measure("death", "a node is killed, to the workers running again", "s", target_ratio=30),
    Measure("coordinator", "the coordinator's node is killed, to the same", "s", peer=None),
)
CASES = [Case("nodes", MEASURES, ("muster", "torchrun"), run, repeats=3)]
