"""A checkout of a git repository, with its submodules, in the home folder."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from workers.errors import InputError
from workers.process.artifacts import digest_of
from workers.process.attempt import Attempt
from workers.process.files import locked

GIT_SECONDS = 3600.0

_TO_CONNECT = re.compile(
    r"SSH_\w+|GIT_(SSH|SSL|CONFIG|ASKPASS)\w*|XDG_CONFIG_HOME|KRB5\w+|(?i:\w+_proxy)"
)


class Repository:
    def __init__(self, url: str, folder: Path, attempt: Attempt) -> None:
        self.folder = folder
        self.url = url
        self._attempt = attempt

    @classmethod
    def around(cls, folder: Path, attempt: Attempt) -> "Repository":
        """Open the user's own repository, to ask about its commits."""
        top = cls(str(folder), folder, attempt)._git("rev-parse", "--show-toplevel", may_fail=True)
        if not (top := top.removesuffix("\n")):
            raise InputError(f"{folder} is in no git repository", "name one under `repository:`")
        return cls(top, Path(top), attempt)

    def fetch(self, commits: Sequence[str] = ()) -> None:
        """Fetch these commits, or else every branch."""
        self.folder.mkdir(exist_ok=True)
        self._git("init", "--quiet")
        self._git("config", "remote.origin.url", self.url)
        every = ("+refs/heads/*:refs/remotes/origin/*", "+HEAD:refs/remotes/default")
        options = ("--quiet", "--force", "--update-shallow")
        self._git("fetch", *options, "origin", *(commits or ["--prune", "--tags", *every]))

    def commit_of(self, name: str) -> str:
        """Resolve a branch, a tag or a commit."""
        if commit := self._resolved(name) or self._resolved(f"origin/{name}"):
            return commit
        problem = f"{self.url} has no branch, tag or commit `{name}`"
        raise InputError(problem, self._if_shallow() or "check its name")

    def tip_of(self, branch: str) -> str:
        """Resolve a name as the repository that was fetched has it."""
        tip = self._resolved("default" if branch == "HEAD" else f"origin/{branch}")
        return tip or self.commit_of(branch)

    def _resolved(self, name: str) -> str:
        asked = ["rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"]
        return self._git(*asked, may_fail=True).strip()

    def merge_base(self, one: str, other: str) -> str:
        if commit := self._git("merge-base", one, other, may_fail=True).strip():
            return commit
        problem = f"commits {one[:12]} and {other[:12]} have no common ancestor"
        raise InputError(problem, self._if_shallow() or "name a branch that this one came from")

    def _if_shallow(self) -> str:
        is_shallow = self._git("rev-parse", "--is-shallow-repository").strip() == "true"
        return "it is a shallow clone, so run `git fetch --unshallow` in it" * is_shallow

    def check_out(self, commit: str) -> None:
        self._git("checkout", "--quiet", "--force", "--detach", commit)
        self._git("submodule", "sync", "--quiet", "--recursive")
        # git lets only a repository that is itself on this machine name submodules that are.
        local = ["-c", "protocol.file.allow=always"] * os.path.isdir(self.url)
        self._git(*local, "submodule", "update", "--quiet", "--init", "--recursive", "--force")
        self._git("clean", "--quiet", "-ffdx")

    def commits_between(self, good: str, bad: str) -> dict[str, str]:
        """Return the subjects of the commits after `good` up to `bad`. A merge counts as one."""
        ancestor = self._git("merge-base", good, bad, may_fail=True).strip()
        if ancestor != good:
            problem = f"commit {good[:12]} does not lead to {bad[:12]} in {self.url}"
            rewritten = "the branch has been rewritten, so use `sweepyard compare-commits`"
            raise InputError(problem, self._if_shallow() or rewritten)
        log = self._git("log", "--first-parent", "--reverse", "--format=%H %s", f"{good}..{bad}")
        return dict(line.partition(" ")[::2] for line in log.split("\n") if line)

    def _git(self, *words: str, may_fail: bool = False) -> str:
        environment = {k: v for k, v in os.environ.items() if _TO_CONNECT.fullmatch(k)}
        done = self._attempt.run(
            ["git", *words],
            timeout=GIT_SECONDS,
            folder=self.folder,
            environment=environment | {"GIT_TERMINAL_PROMPT": "0"},
            record=False,
        )
        if not (done.exit.ok or may_fail):
            remedy = "check that `git clone` of it works here without a prompt"
            raise InputError(f"git failed on {self.url}", remedy, log=done.log)
        return done.text


@contextmanager
def fetched(
    url: str, beside: Path, attempt: Attempt, use: str = "run", commits: Sequence[str] = ()
) -> Iterator[Repository]:
    """Fetch and lock a repository. A path may be relative to `beside`.

    Each `use` has a checkout of its own, so that a long search holds up no night. So has each
    node, since a lock may not reach the others.
    """
    if os.path.isdir(path := beside / os.path.expanduser(url)):
        url = str(path.resolve())
    folder = (
        attempt.workplace.home
        / "repositories"
        / f"{digest_of(url + os.uname().nodename)[:16]}-{use}"
    )
    with locked(folder.with_suffix(".lock")):
        repository = Repository(url, folder, attempt)
        repository.fetch(commits)
        yield repository


@dataclass(frozen=True)
class Checkout:
    commit: str
    dirty: bool


def checkout_of(folder: Path, attempt: Attempt, used: Collection[str]) -> Checkout | None:
    """A file that git does not know makes it dirty only if one of that name is `used`."""
    # Without the first option, git would refresh its index in the user's tree.
    command = [
        "git",
        "--no-optional-locks",
        "status",
        "--porcelain=v2",
        "--branch",
        "-z",
        "-uall",
        "--no-renames",
    ]
    status = attempt.run(command, timeout=120, folder=folder, record=False)
    if not status.exit.ok:
        return None
    lines = status.text.split("\0")[:-1]
    commit = next(line.split()[-1] for line in lines if line.startswith("# branch.oid"))
    untracked = {os.path.basename(line[2:]) for line in lines if line.startswith("? ")}
    has_changes = any(not line.startswith(("#", "?")) for line in lines)
    return Checkout(commit, has_changes or not untracked.isdisjoint(map(os.path.basename, used)))
