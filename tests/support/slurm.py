"""A real SLURM on hosts of network namespaces: `login`, then `node1`, `node2` and so on.

    with Cluster(nodes=3) as cluster:
        job = cluster.start(muster, "srun", "--nodes=2", "muster", "train.py")
        batch = cluster.submit(muster, "srun muster train.py", "--nodes=2")

Each node declares four CPUs and two GPUs, which are not there. Files and pids are common to all
hosts, but for muster's runtime folder: as on real machines, no host sees another's jobs.
"""

import os
import shutil
import subprocess

import pytest

from support.daemons import SYSTEM_PATH, Servers, processes_on
from support.jobs import MUSTER, until
from support.network import Network

KILL_WAIT = 8  # Seconds between SLURM's SIGTERM and its SIGKILL.


def configuration(folder, nodes):
    settings = {
        "ClusterName": "muster",
        "SlurmctldHost": "login",
        "SlurmUser": "root",
        "StateSaveLocation": folder / "state",
        "SlurmctldPidFile": folder / "login.pid",
        "SlurmdPidFile": folder / "%n.pid",
        "SlurmdSpoolDir": folder / "%n",
        "MailProg": "/bin/true",
        # No munge, since nothing outside can reach these hosts. A requeued job waits for its old
        # credential to expire.
        "AuthType": "auth/none",
        "CredType": "cred/none",
        "AuthInfo": "cred_expire=10",
        # No cgroups. The declared CPUs are believed, and folded onto the real ones.
        "ProctrackType": "proctrack/linuxproc",
        "TaskPlugin": "task/affinity",
        "SlurmdParameters": "config_overrides",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_Core",
        "GresTypes": "gpu",
        "SchedulerParameters": "sched_interval=1,batch_sched_delay=0",
        "KillWait": KILL_WAIT,
        # A busy machine must not look like a dead node.
        "MessageTimeout": 60,
        "BatchStartTimeout": 120,
        "NodeName": f"node[1-{nodes}] CPUs=4 Sockets=1 CoresPerSocket=4 Gres=gpu:2",
        "PartitionName": "all Nodes=ALL Default=YES",
    }
    return {
        "slurm.conf": "".join(f"{key}={value}\n" for key, value in settings.items()),
        "gres.conf": f"Name=gpu File={folder}/gpu[0-1]\n",
        # slurmd loads this plug-in even so, and the other one wants systemd.
        "cgroup.conf": "CgroupPlugin=cgroup/v1\n",
    }


class Batch:
    """A job that sbatch has taken."""

    def __init__(self, cluster, submission, log):
        self.cluster = cluster
        self.id = submission.out.strip()
        self.processes = submission.processes  # sbatch hands its environment on.
        self._log = log

    @property
    def out(self):
        return self._log.read_text(errors="replace") if self._log.exists() else ""

    def _fields(self):
        words = self.cluster.ask("scontrol", "--oneliner", "show", "job", self.id).split()
        return dict(word.split("=", 1) for word in words if "=" in word)

    def expect(self, text, count=1):
        until(lambda: self.out.count(text) >= count, f"{count} of {text!r} in {self._log}")

    def wait(self, state="COMPLETED"):
        """Waits for the end, checks SLURM's word for it, and returns the script's exit status."""
        until(lambda: self.processes() == [] and self._log.exists(), f"the end of {self._log}")
        until(lambda: self.id not in self.cluster.queue(), f"job {self.id} to leave the queue")
        fields = self._fields()
        assert fields["JobState"] == state, self.out
        return int(fields["ExitCode"].split(":")[0])


class Cluster(Servers):
    def __init__(self, nodes):
        if not all(
            shutil.which(name, path=SYSTEM_PATH) for name in ("slurmctld", "slurmd", "srun")
        ):
            pytest.skip("SLURM is not installed (slurmctld, slurmd and slurm-client)")
        super().__init__(Network(), "slurm")
        self._node_count = nodes
        self.env = {
            "SLURM_CONF": str(self.folder / "slurm.conf"),
            "PATH": f"{MUSTER.parent}:{os.environ['PATH']}",
            "MUSTER_RUNTIME_DIR": str(self.folder / "local"),
        }

    def _bring_up(self):
        for name, text in configuration(self.folder, self._node_count).items():
            (self.folder / name).write_text(text)
        for gpu, device in enumerate(["/dev/null", "/dev/zero"]):
            (self.folder / f"gpu{gpu}").symlink_to(device)
        self.login = self.network.add("login")
        self.nodes = [self.network.add(f"node{number + 1}") for number in range(self._node_count)]
        for name in ["state", "local", *(node.name for node in self.nodes)]:
            (self.folder / name).mkdir()
        for host in self.network.hosts:
            host.run(f"mount -t tmpfs -o mode=700 local {self.folder}/local")
            program = ["slurmctld", "-i"] if host is self.login else ["slurmd"]
            self._start_daemon(host, [*program, "-D"], self.env)
        until(self._idle, f"idle nodes; see {self.folder}")

    def _idle(self):
        for daemon, host in zip(self._daemons, self.network.hosts):
            assert daemon.poll() is None, self._log_of(host).read_text()
        states = self.ask("sinfo", "--noheader", "--Node", "--format=%T").split()
        return states == ["idle"] * len(self.nodes)

    def ask(self, *command):
        """Runs one of SLURM's commands on the login host, and returns its output."""
        words = [*self.login.prefix, *command]
        done = subprocess.run(words, env=self.env, capture_output=True, text=True, check=False)
        assert done.returncode == 0, f"{command}: {done.stderr}"
        return done.stdout

    def queue(self):
        return self.ask("squeue", "--noheader", "--format=%A").split()

    def start(self, muster, *command, env=None, **options):
        """Starts any command on the login host, as a job of the `muster` fixture."""
        own = {**self.env, "CUDA_VISIBLE_DEVICES": None, "HOME": muster.folder, **(env or {})}
        return muster.spawn(*self.login.prefix, *command, env=own, **options)

    def submit(self, muster, script, *flags, arguments=(), env=None):
        """Hands sbatch a file, or lines for bash."""
        log = muster.folder / f"batch-{len(muster.jobs)}.log"
        if isinstance(script, str):
            script = muster.script(f"#!/bin/bash\n{script}\n", log.with_suffix(".sh").name)
        else:  # SLURM cannot bind a task to more CPUs than this machine really has.
            env = {"SLURM_CPU_BIND": "none", **(env or {})}
        command = ["sbatch", "--parsable", f"--output={log}", "--open-mode=append", *flags]
        return Batch(self, self.start(muster, *command, script, *arguments, env=env).wait(0), log)

    def strays(self):
        """What runs on the nodes, but for SLURM itself."""
        return processes_on(self.nodes, but=("slurmd", "slurmstepd"))

    def clear(self):
        """Cancels every job, so that the next test finds the nodes free."""
        if jobs := self.queue():
            self.ask("scancel", "--quiet", *jobs)
            until(lambda: not self.queue(), "an empty queue")
