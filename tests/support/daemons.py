"""Servers on the hosts of a test's own Network, and the processes that those servers start."""

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

import psutil

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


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


class Servers:
    """A Network, a folder and the daemons on them. A subclass starts those in `_bring_up`."""

    def __init__(self, network, prefix):
        self.network = network
        self._folder = tempfile.TemporaryDirectory(prefix=prefix, dir="/tmp")  # For short sockets.
        self.folder = Path(self._folder.name)
        self._daemons = []

    def _start_daemon(self, host, command, env=None):
        """The command must stay in the foreground. It dies with the test's process."""
        with open(self._log_of(host), "ab") as output:
            daemon = subprocess.Popen(
                [*host.prefix, "setpriv", "--pdeathsig=KILL", *map(str, command)],
                env={**(env or {}), "PATH": SYSTEM_PATH},
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self._daemons.append(daemon)
        return daemon

    def _log_of(self, host):
        return self.folder / f"{host.name}.log"

    def __enter__(self):
        try:
            self._bring_up()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        while left := processes_on(self.network.hosts):
            for process in left:
                with contextlib.suppress(psutil.Error):
                    process.kill()
        for daemon in self._daemons:
            daemon.wait()
        self.network.close()
        self._folder.cleanup()
