"""A real sshd on each of some hosts of network namespaces, and a host `desk` that can log in."""

import getpass
import os
import shutil
import subprocess

import pytest

from support.daemons import SYSTEM_PATH, Servers, processes_on
from support.jobs import until
from support.network import Network


class SshHosts(Servers):
    """The hosts' names are known to ssh's configuration alone, as aliases often are."""

    def __init__(self, *names):
        self._sshd = shutil.which("sshd", path=SYSTEM_PATH)
        if not self._sshd or not shutil.which("ssh"):
            pytest.skip("OpenSSH is not installed (openssh-server and openssh-client)")
        super().__init__(Network(names=False), "ssh")
        self._names = names
        self.config = self.folder / "ssh_config"
        self.user = getpass.getuser()
        #: With this, plain `ssh` reads our configuration and none of the user's.
        self.env = {"PATH": f"{self.folder}/bin:{os.environ['PATH']}"}

    def _bring_up(self):
        self.desk = self.network.add("desk")
        self.hosts = [self.network.add(name) for name in self._names]
        self._configure()
        for host in self.hosts:
            self._serve(host)

    def _configure(self):
        key = self.folder / "key"  # The user's, and every host's.
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        (self.folder / "known").write_text("* " + key.with_suffix(".pub").read_text())
        (self.folder / "sshd_config").write_text(
            f"HostKey {key}\nAuthorizedKeysFile {key}.pub\nStrictModes no\nPidFile none\n"
            f"PasswordAuthentication no\nPermitUserRC no\nSetEnv HOME={self.folder}\n"
        )
        self.config.write_text(
            f"IdentityFile {key}\nIdentityAgent none\nUserKnownHostsFile {self.folder}/known\n"
            "KexAlgorithms curve25519-sha256\nUpdateHostKeys no\n"
            + "".join(f"Host {host.name}\n  HostName {host.address}\n" for host in self.hosts)
            # No sshd listens there.
            + f"Host closed\n  HostName {self.desk.address}\n"
        )
        wrapper = self.folder / "bin" / "ssh"
        wrapper.parent.mkdir()
        wrapper.write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {self.config} "$@"\n')
        wrapper.chmod(0o755)

    def _serve(self, host):
        host.run("mount -t tmpfs run /run; mkdir -m 755 /run/sshd")
        daemon = self._start_daemon(host, [self._sshd, "-De", "-f", self.folder / "sshd_config"])
        log = self._log_of(host)
        until(lambda: "listening" in log.read_text() or daemon.poll() is not None, "sshd")
        assert daemon.poll() is None, log.read_text()

    def start(self, muster, *arguments, env=None, **options):
        """Starts muster on the desk, as a job of the `muster` fixture."""
        env = {**self.env, **(env or {})}
        return muster.start(*arguments, prefix=self.desk.prefix, env=env, **options)

    def strays(self):
        """What runs on any host, but for the listening servers."""
        listeners = {daemon.pid for daemon in self._daemons}
        return [one for one in processes_on(self.network.hosts) if one.pid not in listeners]
