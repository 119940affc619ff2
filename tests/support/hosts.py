"""A login node and two hosts, each with its own name and address on a network of their own.

They share the file system. Everything in there dies with the first process, so nothing can be
left behind, and there is no route to anywhere else.
"""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psutil

from tests.support.waiting import wait_until

UNSHARE = ["unshare", "--net", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child"]
ADDRESSES = {"login": "192.0.2.10", "n1": "192.0.2.1", "n2": "192.0.2.2"}
START = """
set -e
hostname login
mount --bind hosts /etc/hosts
mount -t tmpfs none /run
ip link set lo up
ip link add switch type bridge && ip address add 192.0.2.10/24 dev switch && ip link set switch up
for n in 1 2; do
    ip netns add n$n && touch /run/n$n.uts && unshare --uts=/run/n$n.uts hostname n$n
    ip link add to-n$n type veth peer name eth0 netns n$n && ip link set to-n$n master switch up
    ip -n n$n address add 192.0.2.$n/24 dev eth0 && ip -n n$n link set eth0 up
    ip -n n$n link set lo up
done
touch ready
while true; do sleep 600 & wait $!; done
"""
PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"


def why_not():
    """The reason that there can be no such hosts here, if there is one."""
    if os.geteuid() or subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        return "this needs root, and namespaces of its own"
    return ""


class Hosts:
    def __init__(self, first, folder):
        self.folder = folder
        self.variables = {"PATH": PATH}
        self.process_table = os.readlink(f"/proc/{first.pid}/ns/pid")
        self._first = first
        self._daemons = []

    def entering(self, folder, host="login"):
        """What goes before a command to run it there."""
        inside = ["nsenter", f"--target={self._first.pid}", "--net", "--uts", "--pid", "--mount"]
        there = ["nsenter", f"--net=/run/netns/{host}", f"--uts=/run/{host}.uts"]
        return [*inside, *there * (host != "login"), "env", f"--chdir={folder}"]

    def __call__(self, *command, host="login", check=True):
        words = [*self.entering(self.folder, host), *map(str, command)]
        done = subprocess.run(
            words, env=os.environ | self.variables, capture_output=True, text=True
        )
        assert not (check and done.returncode), done.stdout + done.stderr
        return done.stdout

    def start(self, *command, host="login"):
        words = [*self.entering(self.folder, host), *map(str, command)]
        with (self.folder / f"{host}.log").open("a") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self._daemons.append(
                subprocess.Popen(words, env=self.variables | {"HOME": str(self.folder)}, **streams)
            )
        return self._daemons[-1]

    def reap(self):
        for daemon in self._daemons:
            daemon.wait()


@contextmanager
def running_hosts():
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        (folder := Path(name)).chmod(0o755)
        names = {"localhost": "127.0.0.1", **ADDRESSES}
        (folder / "hosts").write_text("".join(f"{at} {name}\n" for name, at in names.items()))
        command = [*UNSHARE, "bash", "-c", START]
        with subprocess.Popen(command, cwd=folder, env={"PATH": PATH}) as holder:
            hosts = None
            try:
                wait_until((folder / "ready").exists)
                (first,) = psutil.Process(holder.pid).children()
                yield (hosts := Hosts(first, folder))
            finally:
                holder.kill()
                if hosts:
                    hosts.reap()
