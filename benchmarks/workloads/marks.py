"""Tells the benchmark where a worker has got to. benchmarks/runner/job.py reads these lines."""

import os
import time

ATTEMPT = os.environ["TORCHELASTIC_RESTART_COUNT"]
RANK = int(os.environ["RANK"])


def mark(name: str, detail: str = "") -> None:
    line = f"mark {name} {ATTEMPT} {RANK} {os.getpid()} {time.monotonic():.6f} {detail}\n"
    os.write(1, line.encode())


mark("begun")
