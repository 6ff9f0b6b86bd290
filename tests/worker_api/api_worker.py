"""A worker that plays the part named by its argument, as api_worker.cpp does."""

import itertools
import os
import signal
import sys
import threading
import time
from pathlib import Path

import muster


def say(line):
    os.write(1, f"{line}\n".encode())


def race():
    for done in itertools.count():
        muster.heartbeat(done)
        if muster.should_stop(done % 7):
            return say(f"stopped at {done}")
        if done == 20:
            say(f"running {os.getpid()}")
        time.sleep(0.002 if os.environ["RANK"] == "0" else 0.001)


def own_handler():
    signal.signal(signal.SIGTERM, lambda *_: say("own handler"))
    race()


def forked_child():
    muster.should_stop(0)
    ready, told = os.pipe()
    child = os.fork()
    if child == 0:
        os.write(told, b".")  # Python forgets a signal that comes while it sets a child up.
        while True:
            time.sleep(0.01)
    os.read(ready, 1)
    os.kill(child, signal.SIGTERM)
    say(f"child ended by {os.WTERMSIG(os.waitpid(child, 0)[1])}, stop {muster.should_stop(1):d}")


def stuck():
    muster.should_stop(0)
    # As in a collective, Python's handlers never get to run.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    say(f"running {os.getpid()}")
    threading.Event().wait()


def phases():
    def copy():
        with open("pages", "ab") as copies:
            copies.write(Path(os.environ["MUSTER_PAGE"]).read_bytes())

    copy()
    muster.heartbeat(7)
    muster.heartbeat()
    with muster.phase("checkpoint", timeout=90):
        copy()
        with muster.phase("x" * 126 + "é"):
            copy()
            with muster.phase("upload", timeout=0.5):
                copy()
        copy()
    copy()


globals()[sys.argv[1]]()
