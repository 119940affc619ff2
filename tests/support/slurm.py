"""A two-node Slurm in namespaces of its own, with no network but loopback.

Everything in there dies with the first process, so nothing can be left behind.
"""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil

from tests.support.waiting import wait_until

UNSHARE = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
TmpFS={folder}/tmp-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd-%n.log
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MpiDefault=pmix
MailProg=/bin/true
KillWait=10
NodeName=n1 NodeHostname={host} NodeAddr=127.0.0.1 Port=7001 CPUs=1
NodeName=n2 NodeHostname={host} NodeAddr=127.0.0.1 Port=7002 CPUs=1
PartitionName=batch Nodes=n1,n2 Default=YES MaxTime=600
"""
START = """
ip link set lo up && ip address add 127.0.0.2/8 dev lo
mkdir tmp-n1 tmp-n2
head -c 128 /dev/urandom > munge.key && chmod 600 munge.key
munged --force --key-file=munge.key --socket="$PWD/munge.socket" --pid-file=munge.pid \
    --log-file=munge.log --seed-file=munge.seed
slurmctld -D & slurmd -D -N n1 & slurmd -D -N n2 &
while true; do sleep 600 & wait $!; done
"""


def why_not():
    """The reason that there can be no such cluster here, if there is one."""
    if not shutil.which("slurmctld", path=_path()):
        return "Slurm is not installed"
    if os.geteuid() or subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        return "Slurm needs root, and namespaces of its own"
    return ""


def _path():
    return f"{os.environ['PATH']}:/usr/sbin:/sbin"


class Cluster:
    def __init__(self, first, folder):
        self.variables = {"SLURM_CONF": str(folder / "slurm.conf"), "PATH": _path()}
        self._first = first

    def entering(self, folder):
        """What goes before a command to run it in there."""
        return [
            "nsenter",
            f"--target={self._first.pid}",
            "--net",
            "--pid",
            "--mount",
            f"--wd={folder}",
        ]

    def __call__(self, *command, check=True):
        words = [*self.entering("/tmp"), *map(str, command)]
        environment = os.environ | self.variables
        return subprocess.run(
            words, env=environment, check=check, capture_output=True, text=True
        ).stdout

    def jobs(self):
        return dict(map(str.split, self("squeue", "--noheader", "--format=%i %T").splitlines()))

    @contextmanager
    def allocation(self):
        """Both nodes, as the variables that `salloc` would set."""
        job = self(
            "sbatch", "--parsable", "--nodes=2", "--output=/dev/null", "--wrap=sleep 7200"
        ).strip()
        try:
            wait_until(lambda: self.jobs()[job] == "RUNNING")
            yield {"SLURM_JOB_ID": job, "SLURM_JOB_NODELIST": "n[1-2]"}
        finally:
            self("scancel", job)


@contextmanager
def running_slurm():
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name)
        folder.chmod(0o755)
        host = socket.gethostname().partition(".")[0]
        (folder / "slurm.conf").write_text(CONFIGURATION.format(host=host, folder=folder))
        environment = os.environ | {"SLURM_CONF": str(folder / "slurm.conf"), "PATH": _path()}
        quietly = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(
            [*UNSHARE, "bash", "-c", START], cwd=folder, env=environment, **quietly
        ) as holder:
            try:
                (first,) = wait_until(psutil.Process(holder.pid).children)
                cluster = Cluster(first, folder)
                wait_until((folder / "slurmd-n2.log").exists)
                wait_until(lambda: cluster("sinfo", "-h", "-o", "%D %T", check=False) == "2 idle\n")
                yield cluster
            finally:
                holder.kill()
