"""What a command prints on one stream, in bounded memory."""

import io
from pathlib import Path
from typing import BinaryIO

MAX_IN_MEMORY = 64 * 2**20
MAX_SPILLED = 2**31
SPILL_AT = 2**20
TAIL_BYTES = 2**16


class Output:
    """Holds the stream's start and its end. Given a `spill` file, a long one goes there whole."""

    def __init__(self, limit: int = MAX_IN_MEMORY, spill: Path | None = None) -> None:
        self.size = 0
        self.file: Path | None = None
        """The spill file, once it is in use."""
        self._limit = SPILL_AT if spill else limit
        self._spill = spill
        self._head: list[bytes] = []
        self._tail = b""

    def add(self, data: bytes) -> None:
        room = max(self._limit - self.size, 0)
        self.size += len(data)
        if len(data) <= room:
            self._head.append(data)
            return
        if self._spill and self.size <= MAX_SPILLED:
            with self._spill.open("ab" if self.file else "wb") as file:
                file.writelines([data] if self.file else [*self._head, data])
            self.file = self._spill
        if room:
            self._head.append(data[:room])
        self._tail = (self._tail + data[room:])[-TAIL_BYTES:]

    @property
    def excerpt(self) -> bytes:
        """All of it or, if it is long, all but its middle."""
        return b"".join([*self._head, self._tail])

    @property
    def tail(self) -> bytes:
        return self._tail

    @property
    def is_cut(self) -> bool:
        """Whether `open` gives less than all that was printed."""
        return self.size > (MAX_SPILLED if self.file else self._limit + TAIL_BYTES)

    def open(self) -> BinaryIO:
        return self.file.open("rb") if self.file else io.BytesIO(self.excerpt)
