"""Ownership of something in a folder that several nodes share, with no file lock.

File locks are local to a node on GPFS and on many Lustre mounts, but making a symbolic link is
atomic across nodes on every shared file system. A claim is a link whose target names its owner.
Only the owner's own node can see that it has died, so only that node breaks its claim unasked.
"""

import contextlib
import os
import secrets
import time
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Self

import psutil

from orchestrator.store.lease import process_table

POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Owner:
    host: str
    process: int
    table: str
    started: str
    """In clock ticks since boot. It tells the process from a later one with its number."""
    token: str

    @classmethod
    def this_process(cls) -> Self:
        process, token = os.getpid(), secrets.token_hex(8)
        return cls(os.uname().nodename, process, process_table(), _start_of(process), token)

    @property
    def is_here(self) -> bool:
        """Whether it ran on this node. Another container of this boot counts as another node."""
        is_same_boot = self.table.split("/")[0] == process_table().split("/")[0]
        is_visible = self.table == process_table() or not is_same_boot
        return self.host == os.uname().nodename and is_visible

    @property
    def is_dead(self) -> bool:
        """Whether it is known to be. One on another node never is."""
        is_running = self.table == process_table() and _start_of(self.process) == self.started
        return self.is_here and not is_running


class Claim:
    def __init__(self, link: Path) -> None:
        self.link = link

    def owner(self) -> Owner | None:
        try:
            host, process, *rest = os.readlink(self.link).split()
        except FileNotFoundError:
            return None
        return Owner(host, int(process), *rest)

    def take(self, ours: Owner, patience: float = 0) -> Owner:
        """Take it if it is free or its owner is dead, and return who has it now."""
        deadline = time.monotonic() + patience
        while True:
            with contextlib.suppress(FileExistsError):
                self.link.symlink_to(" ".join(map(str, astuple(ours))))
                return ours
            # NFS can report a failure for a request that it has carried out.
            if (owner := self.owner()) == ours:
                return ours
            if owner and owner.is_dead:
                if self.replace(owner, ours):
                    return ours
            elif owner and time.monotonic() >= deadline:
                return owner
            time.sleep(POLL_SECONDS)

    def replace(self, owner: Owner, ours: Owner) -> bool:
        """Take it from this owner, unless another process is doing or has done so."""
        right = Claim(self.link.with_name(f"{self.link.name}.{owner.token}"))
        if right.take(ours) != ours:
            return False
        if self.owner() != owner:
            right.release(ours)
            return False
        right.link.replace(self.link)
        return True

    def release(self, ours: Owner) -> None:
        if self.owner() == ours:
            self.link.unlink()


def _start_of(process: int) -> str:
    """Return "" for a process that has ended. psutil's own figure moves with the clock."""
    try:
        state, *fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return ""
    return "" if state == "Z" else fields[18]


_SHARED_FILE_SYSTEMS = (
    *("nfs", "cifs", "smb", "afs", "lustre", "gpfs", "beegfs", "ceph", "panfs", "wekafs", "dvs"),
    *("gfs2", "ocfs2", "pvfs2", "fuse"),
)


def is_shared(folder: Path) -> bool:
    """Tell whether a folder is on a file system that other nodes may have mounted."""
    mounts = [m for m in psutil.disk_partitions(all=True) if folder.is_relative_to(m.mountpoint)]
    mount = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    kind = mount.fstype if mount else ""
    return kind.startswith(_SHARED_FILE_SYSTEMS) and kind != "fuseblk"
