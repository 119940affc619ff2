"""Keeps IR and summaries in the home folder, each under a hash of all that it follows from."""

import contextlib
import hashlib
import os
import time
import zlib
from pathlib import Path

from workers.process.files import published

KEPT_SECONDS = 30 * 24 * 3600
"""An entry that nothing has used for this long is deleted."""
_CHECKSUM_BYTES = 4


class Entry:
    def __init__(self, home: Path, *key: bytes | str) -> None:
        digest = hashlib.sha256()
        for part in key:
            digest.update(hashlib.sha256(os.fsencode(part)).digest())
        self.path = home / "pointsto" / digest.hexdigest()

    def get(self) -> memoryview | None:
        """One that a crash of the machine has damaged counts as missing."""
        try:
            stored = memoryview(self.path.read_bytes())
        except FileNotFoundError:
            return None
        with contextlib.suppress(OSError):  # It may be another user's, or be deleted by now.
            os.utime(self.path)
        checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        return content if content and checksum == _checksum(content) else None

    def put(self, content: bytes) -> None:
        with published(self.path) as draft, draft.open("wb") as stream:
            stream.writelines([_checksum(content), content])


def _checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)


def delete_unused(home: Path) -> None:
    """Look through the cache at most once a day."""
    stamp, now = home / "pointsto" / "swept", time.time()
    if stamp.exists() and stamp.stat().st_mtime > now - 24 * 3600:
        return
    stamp.touch()
    for entry in stamp.parent.iterdir():
        with contextlib.suppress(FileNotFoundError):  # Another process may rename or delete it.
            if entry.stat().st_mtime < now - KEPT_SECONDS:
                entry.unlink()
