"""Files kept by their content hash, in a folder that all nodes share."""

import functools
import hashlib
import os
import shutil
from pathlib import Path
from typing import Self

from workers.errors import InputError
from workers.process.files import published


def digest_of(data: bytes | str) -> str:
    return hashlib.sha256(os.fsencode(data) if isinstance(data, str) else data).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def installed_digest(path: Path) -> str:
    """The digest of a file that is read often and seldom changes, such as a system header."""
    status = path.stat()
    return _digest_while_unchanged(path, (status.st_ino, status.st_size, status.st_ctime_ns))


@functools.lru_cache(maxsize=50_000)
def _digest_while_unchanged(path: Path, stamp: tuple[int, int, int]) -> str:
    return file_digest(path)


class Artifacts:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.added: set[str] = set()
        """What was kept through this object, so that its owner can record what it relies on."""

    @classmethod
    def in_home(cls, home: Path) -> Self:
        return cls(home / "artifacts")

    def path(self, digest: str) -> Path:
        return self.root / digest[:2] / digest[2:]

    def __contains__(self, digest: str) -> bool:
        return self.path(digest).exists()

    def keep(self, data: bytes) -> str:
        digest = digest_of(data)
        if not self._holds(digest, len(data)):
            with published(self.path(digest)) as draft:
                draft.write_bytes(data)
        self.added.add(digest)
        return digest

    def keep_file(self, path: Path) -> str:
        digest = file_digest(path)
        if not self._holds(digest, path.stat().st_size):
            with published(self.path(digest)) as draft:
                shutil.copyfile(path, draft)
                if file_digest(draft) != digest:
                    raise InputError(f"{path} changed while it was being read", "try again")
        self.added.add(digest)
        return digest

    def _holds(self, digest: str, size: int) -> bool:
        """Whether it is here and whole: a crash can leave a renamed file short.

        Its time is renewed, which tells `gc` that it is in use. Another user's is written anew.
        """
        try:
            os.utime(self.path(digest))
            return self.path(digest).stat().st_size == size
        except (FileNotFoundError, PermissionError):
            return False

    def read(self, digest: str) -> bytes:
        return self.existing(digest).read_bytes()

    def copy(self, digest: str, target: Path, executable: bool = False) -> None:
        """A copy, never a link: whoever gets it may write to it."""
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(self.existing(digest), target)
        if executable:
            target.chmod(0o755)

    def existing(self, digest: str) -> Path:
        if digest not in self:
            raise InputError(
                f"artifact {digest} is missing from {self.root}",
                "run `sweepyard verify`, and check that SWEEPYARD_HOME is the one the run used",
            )
        return self.path(digest)
