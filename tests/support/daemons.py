"""Servers on the hosts of a test's own Network, and the processes that those servers start."""

import contextlib
import os
import subprocess

import psutil

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def start_daemon(host, command, log, env=None):
    """The command must stay in the foreground. It dies with the test's process."""
    with open(log, "ab") as output:
        return subprocess.Popen(
            [*host.prefix, "setpriv", "--pdeathsig=KILL", *map(str, command)],
            env={**(env or {}), "PATH": SYSTEM_PATH},
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )


def processes_on(hosts, but=()):
    """The live processes in the hosts' namespaces, less those with a name in `but`."""
    namespaces = {os.readlink(f"/proc/{host.pid}/ns/net") for host in hosts}
    found = []
    for pid in set(psutil.pids()) - {host.pid for host in hosts}:
        with contextlib.suppress(OSError, psutil.Error):
            if os.readlink(f"/proc/{pid}/ns/net") in namespaces:
                process = psutil.Process(pid)
                found += [] if process.name() in but else [process]
    return found


def end_all_on(hosts):
    while left := processes_on(hosts):
        for process in left:
            with contextlib.suppress(psutil.Error):
                process.kill()
