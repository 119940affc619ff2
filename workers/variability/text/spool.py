"""A sequence of blocks that moves to a temporary file once it is large."""

import pickle
import tempfile
import weakref
from collections.abc import Iterator
from typing import Generic, TypeVar

IN_MEMORY = 2**20

Block = TypeVar("Block")


class Spool(Generic[Block]):
    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        self._offsets = [0]
        weakref.finalize(self, self._file.close)

    def append(self, block: Block) -> None:
        self._file.seek(self._offsets[-1])
        pickle.dump(block, self._file, pickle.HIGHEST_PROTOCOL)
        self._offsets.append(self._file.tell())

    def __getitem__(self, index: int) -> Block:
        self._file.seek(self._offsets[index])
        block: Block = pickle.load(self._file)
        return block

    def __iter__(self) -> Iterator[Block]:
        return map(self.__getitem__, range(len(self._offsets) - 1))
