"""Who may write to a run.

A lease is a random token in the run's row, with an expiry by the database's clock. Taking a run
over replaces the token, and every write checks it, so a driver that was given up for dead can
wake and still do no harm.
"""

import os
from pathlib import Path

import psutil

LEASE_SECONDS = 30.0


def this_holder() -> str:
    return f"{os.uname().nodename} {os.getpid()} {process_table()}"


def describe_holder(holder: str) -> str:
    host, process, _ = holder.split()
    return f"process {process} on {host}"


def is_held(holder: str | None, seconds_left: float | None) -> bool:
    """Tell whether a lease holds. A holder that is seen to be dead need not be waited for."""
    if holder is None or seconds_left is None or seconds_left <= 0:
        return False
    _, process, table = holder.split()
    if table != process_table():
        return True
    try:
        return psutil.Process(int(process)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def process_table() -> str:
    """Identify this boot and namespace, within which alone process numbers mean the same."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return f"{boot}/{os.readlink('/proc/self/ns/pid')}"
