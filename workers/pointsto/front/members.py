"""Numbers the members that a program accesses. A record is a struct type, or a plain variable."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from workers.graphs import reachable
from workers.pointsto.columns import Integers
from workers.pointsto.front.graph import Flags
from workers.pointsto.front.linker import Linked


class Members:
    def __init__(self, linked: Linked, records: Integers, offsets: Integers, first: int) -> None:
        """Each distinct pair of record and offset gets a node, from `first` on."""
        keys = records.astype(np.int64) << 32 | offsets.astype(np.uint32)
        distinct, numbers = np.unique(keys, return_inverse=True)
        self.records, self._offsets = distinct >> 32, distinct & 0xFFFFFFFF
        self.nodes = np.arange(first, first + len(distinct), dtype=np.int32)
        self.named = self.nodes[numbers]
        """The node of each pair that was given."""
        self.is_whole_variable = ~np.isin(self.records, linked["records"]["record"])
        self._word = linked.word
        self._pointer_words = dict(linked["records"][["record", "pointers"]].tolist())
        self._outers: dict[int, set[tuple[int, int]]] = defaultdict(set)
        self._inners: dict[int, set[int]] = defaultdict(set)
        for outer, offset, inner in set(linked["nestings"].tolist()):
            self._outers[inner].add((outer, offset))
            self._inners[outer].add(inner)

    def lie_in(self, records: Iterable[int]) -> Flags:
        """Tell which lie in one of these records, at any depth."""
        return np.isin(self.records, reachable(records, self._inners.__getitem__))

    def places(self, node: int) -> list[tuple[int, int]]:
        """Return each record that holds the member, with its offset there."""
        at = node - self.nodes[0]
        return reachable([(int(self.records[at]), int(self._offsets[at]))], self._around)

    def pointers_before(self, record: int, offset: int) -> int:
        """Return a bit for each word before the offset that holds a pointer."""
        words = min(offset // self._word, 32)
        return int(self._pointer_words.get(record, 0)) & (1 << words) - 1

    def _around(self, place: tuple[int, int]) -> list[tuple[int, int]]:
        record, offset = place
        return [(outer, start + offset) for outer, start in self._outers[record]]
