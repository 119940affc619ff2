"""Which commit a folder holds."""

from pathlib import Path

from orchestrator.model.run import Checkout
from workers.process.attempt import Attempt


def checkout_of(folder: Path, attempt: Attempt) -> Checkout | None:
    # Without the first option, git would refresh its index in the user's tree.
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch"]
    status = attempt.run(command, timeout=120, folder=folder, record=False)
    if not status.exit.ok:
        return None
    lines = status.text.splitlines()
    commit = next(line.split()[-1] for line in lines if line.startswith("# branch.oid"))
    return Checkout(commit, dirty=any(not line.startswith("#") for line in lines))
