"""Two login nodes that share a home folder, where a file lock reaches no further than its node.

Each mounts the folder by FUSE, whose locks the kernel keeps for that mount alone. Each also has
its own processes, so neither can see or signal the other's.
"""

import contextlib
import os
import shutil
import sys
from contextlib import contextmanager

import psutil

from tests.support import hosts as network
from tests.support.command import PROGRAM, Sweepyard
from tests.support.waiting import is_gone, wait_until

NO_CACHE = "attr_timeout=0,entry_timeout=0,negative_timeout=0"
POSTGRES_ALONE = f"""#!{sys.executable}
import sys
from orchestrator.cli.start import main
from orchestrator.services import supervisor

supervisor.starters_of = lambda *arguments: {{}}
supervisor.OWN_COMMAND = [sys.argv[0]]
sys.exit(main())
"""
"""The command, but with no Prefect, dashboard or runner, which take many seconds to start."""


def why_not():
    has_fuse = shutil.which("bindfs") and os.path.exists("/dev/fuse")
    return network.why_not() or ("" if has_fuse else "this needs bindfs")


class Login(Sweepyard):
    def __init__(self, hosts, name, program):
        folder, self.name = hosts.folder, name
        home = folder / "home"
        super().__init__(folder, os.environ | {"SWEEPYARD_HOME": str(home)}, program=program)
        script = f"bindfs -o {NO_CACHE} disk home && touch {name}.up && while :; do sleep 600; done"
        own = ["unshare", "--pid", "--ipc", "--fork", "--mount-proc", "--kill-child"]
        holder = hosts.start(*own, "bash", "-c", script, host=name)
        wait_until((folder / f"{name}.up").exists)
        inside = psutil.Process(holder.pid).children(recursive=True)
        self._first = next(each for each in inside if each.name() == "bash")
        entering = ["nsenter", f"--target={self._first.pid}", "--net", "--uts", "--pid", "--ipc"]
        ordinary = ["unshare", "--map-user=65534", "--map-group=65534"]
        self.prefix = [*entering, "--mount", "env", f"--chdir={folder}", *ordinary]

    def postmasters(self):
        found = []
        for each in self._first.children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if each.name() == "postgres" != each.parent().name() and not is_gone(each):
                    found.append(each)
        return found

    def lose_power(self):
        self._first.kill()
        wait_until(lambda: is_gone(self._first))


@contextmanager
def two_logins(postgres_alone=True):
    """What they share is in `disk`, beside their folder."""
    with network.running_hosts() as hosts:
        for name in ("disk", "home"):
            (hosts.folder / name).mkdir()
        (script := hosts.folder / "sweepyard").write_text(POSTGRES_ALONE)
        script.chmod(0o755)
        yield [
            Login(hosts, name, str(script) if postgres_alone else PROGRAM) for name in ("n1", "n2")
        ]


def up_at_once(logins):
    """Runs `up` on both. Returns what each said, and the nodes that then have a Postgres."""
    commands = [login.start("up") for login in logins]
    said = [(each.communicate(timeout=300)[1], each.returncode) for each in commands]
    return said, [login for login in logins for _ in login.postmasters()]
