"""Hosts made of network namespaces on one bridge. A test that uses them is marked `namespaces`.

    with Network() as network:
        a, b = network.add("a"), network.add("b")
        muster.start("--nnodes", 2, "--rdzv-endpoint", a.endpoint(29400), ..., prefix=a.prefix)
        network.cut([a], [b])

Each host has its own name, /etc/hosts and eth0. Nothing is made in this machine's own namespace,
no packet can leave, and all of it goes when the test's process does.
"""

import subprocess
import tempfile
from pathlib import Path


class Host:
    """Namespaces, held by a process that lives for as long as its input is open."""

    def __init__(self, name, address=None):
        self.name = name
        self.address = address
        self._holder = subprocess.Popen(
            ["unshare", "--net", "--uts", "--mount", "sh", "-c", "echo; exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline(), "cannot make namespaces"
        self.pid = self._holder.pid
        #: Words that run a command on this host, with its pid and working folder unchanged.
        self.prefix = ("nsenter", f"--target={self.pid}", "--net", "--uts", "--mount", "--wd=.")

    def endpoint(self, port):
        return f"[{self.address}]:{port}" if ":" in self.address else f"{self.address}:{port}"

    def run(self, script):
        """Runs shell commands on this host, and returns their output."""
        done = subprocess.run(
            [*self.prefix, "sh", "-ec", script], capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, f"{script}\n{done.stderr}"
        return done.stdout

    def close(self):
        self._holder.kill()
        self._holder.communicate()


class Network:
    """With `ipv6`, hosts have no IPv4 address. Without `names`, a host resolves only its own name,
    and to 127.0.1.1, as Debian sets it up."""

    def __init__(self, ipv6=False, names=True):
        self.ipv6 = ipv6
        self.names = names
        self.hosts = []
        self._aliases = {}
        self._cut = set()
        self._folder = tempfile.TemporaryDirectory(prefix="network")
        self._switch = Host("switch")
        self._switch.run("ip link add br0 type bridge mcast_snooping 0; ip link set br0 up")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def add(self, name, aliases=()):
        number = len(self.hosts) + 1
        host = Host(name, f"fd00:77::{number}" if self.ipv6 else f"10.77.0.{number}")
        self.hosts.append(host)
        self._aliases[name] = aliases
        self._write_names()
        self._switch.run(
            f"ip link add port{number} type veth peer name eth0 netns {host.pid}\n"
            f"ip link set port{number} master br0 up"
        )
        host.run(
            f"hostname {name}\n"
            f"mount --bind {self._hosts_file(host)} /etc/hosts\n"
            "ip link set lo up\n"
            f"ip address add {host.address}/{'64 nodad' if self.ipv6 else '24'} dev eth0\n"
            "ip link set eth0 up"
        )
        return host

    def cut(self, these, those, one_way=False):
        """Silently drops all packets from `these` hosts to `those`, and back unless `one_way`."""
        family = "ip6" if self.ipv6 else "ip"
        for sources, targets in [(these, those)] if one_way else [(these, those), (those, these)]:
            addresses = ", ".join(host.address for host in sources)
            for target in targets:
                self._cut.add(target)
                # Neighbour discovery passes, as ARP does, so that IPv6 heals as quickly.
                target.run(
                    "nft -f - <<END\n"
                    "add table inet cut\n"
                    "add chain inet cut in { type filter hook input priority 0; }\n"
                    f"add rule inet cut in {family} saddr {{ {addresses} }} "
                    "meta l4proto != ipv6-icmp drop\n"
                    "END"
                )

    def isolate(self, host):
        self.cut([host], [other for other in self.hosts if other is not host])

    def heal(self):
        while self._cut:
            self._cut.pop().run("nft delete table inet cut")

    def close(self):
        for host in [*self.hosts, self._switch]:
            host.close()
        self._folder.cleanup()

    def _hosts_file(self, host):
        return Path(self._folder.name) / host.name

    def _write_names(self):
        for host in self.hosts:
            lines = ["127.0.0.1 localhost", "::1 ip6-localhost"]
            if not self.names:
                lines.append(f"127.0.1.1 {host.name}")
            for other in self.hosts:
                names = [other.name] * self.names + list(self._aliases[other.name])
                lines += [f"{other.address} {name}" for name in names]
            self._hosts_file(host).write_text("\n".join(lines) + "\n")
