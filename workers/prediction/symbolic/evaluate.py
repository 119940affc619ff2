"""Evaluates terms with NumPy, for all ranks and many iterations at once."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workers.errors import InputError
from workers.prediction.symbolic.operations import OPERATIONS
from workers.prediction.symbolic.terms import OVER_RANKS, RANKS, Number, Role, Term, subterms

Array = NDArray[Any]

BATCH = 1 << 19
MAX_TERMS = 400_000_000
"""The most terms of a sum that has no closed form and must be exact."""
MAX_SEARCH = 1 << 26
"""The most operations that the search for a trip count may take."""
MAX_RECURRENCE = 1 << 16
SAMPLES = 1 << 16
_FEW_ROWS = 1 << 12


class EndlessError(InputError):
    def __init__(self) -> None:
        problem = "a count has no closed form, and too many terms to add up"
        super().__init__(problem, "predict for fewer ranks or a smaller problem")


@dataclass
class Rows:
    """The points at which to evaluate: each row has a rank and a value for each loop counter."""

    rank: Array
    counters: Mapping[Term, Array] = field(default_factory=dict)
    values: dict[Term, Any] = field(default_factory=dict)
    is_sample: bool = False
    """Whether only their sum is wanted, so that errors in single rows cancel."""

    def __len__(self) -> int:
        return len(self.rank)

    def taken(self, which: Array, more: Mapping[Term, Array] | None = None) -> "Rows":
        counters = {index: values[which] for index, values in self.counters.items()}
        return Rows(self.rank[which], {**counters, **(more or {})}, {}, self.is_sample)


def spread(counts: Array) -> tuple[Array, Array]:
    """Repeat each row `counts` times. Return each repetition's row and its number in that row."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]


def scattered(numbers: Array, width: Array | float, phase: Array | int = 0) -> Array:
    """Pick an integer from each of these stretches, at offsets that follow no period."""
    starts, ends = np.floor(numbers * width), np.floor((numbers + 1) * width)
    offsets = 0.5 + numbers * 0.6180339887 + phase**2 * 0.4142135624
    return np.asarray(starts + offsets % 1 * (ends - starts), int)


class Point:
    """A rank count, with a value for each parameter. If it is `rough`, long sums are sampled."""

    def __init__(self, ranks: int, values: Mapping[Term, Number], rough: bool = False) -> None:
        self.ranks = ranks
        self.values = {**values, RANKS: ranks}
        self.rough = rough
        self.everyone = Rows(np.arange(ranks))
        self._orders: dict[tuple[Term, ...], tuple[Array, ...]] = {}
        self._tables: dict[Term, list[list[Array]]] = {}

    def roughly(self) -> "Point":
        """Return a copy that samples long sums, and keeps the values computed so far."""
        if self.rough:
            return self
        other = Point(self.ranks, self.values, rough=True)
        other.everyone.values |= self.everyone.values
        other._orders |= self._orders
        other._tables |= {key: list(table) for key, table in self._tables.items()}
        return other

    def value(self, term: Term) -> Any:
        """Evaluate a term without loop counters, to a number or an array by rank."""
        if term.op == "constant":
            return term.data
        values = self.everyone.values
        if term not in values:
            value = self._work_out(term, self.everyone if term.ranked else Rows(np.zeros(1, int)))
            is_one = not term.ranked and isinstance(value, np.ndarray | np.generic)
            values[term] = value.item() if is_one else value
        return values[term]

    def by_rank(self, term: Term) -> Array:
        return self.column(term, self.everyone)

    def column(self, term: Term, rows: Rows) -> Array:
        value = self._at(term, rows)
        is_column = isinstance(value, np.ndarray) and value.shape == rows.rank.shape
        return value if is_column else np.broadcast_to(value, len(rows))

    def _at(self, term: Term, rows: Rows) -> Any:
        if not term.indices:
            value = self.value(term)
            return value[rows.rank] if rows is not self.everyone and np.ndim(value) else value
        if term not in rows.values:
            rows.values[term] = self._work_out(term, rows)
        return rows.values[term]

    def _work_out(self, term: Term, rows: Rows) -> Any:
        match term.op:
            case "symbol":
                return self._symbol(term, rows)
            case "polynomial":
                return self._polynomial(term, rows)
            case "sum":
                return self._sum(term, rows)
            case "first":
                return self._first(term, rows)
            case "state":
                return self._state(term, rows)
            case "pick":
                return self._pick(term, rows)
            case op if op in OVER_RANKS:
                return self._over_ranks(term, rows)
        args = (self._at(each, rows) for each in term.args)
        return OPERATIONS[term.op](*([] if term.data is None else [term.data]), *args)

    def _symbol(self, term: Term, rows: Rows) -> Any:
        match term.role:
            case Role.RANK:
                return rows.rank
            case Role.INDEX | Role.STATE:
                return rows.counters[term]
            case Role.ADDRESS:
                return (term.serial % (1 << 24) + 1) << 38
        return self.values[term]

    def _polynomial(self, term: Term, rows: Rows) -> Any:
        atoms = {atom: self._at(atom, rows) for atom in term.args}
        total: Any = 0
        for monomial, product in term.data:
            for atom in monomial:
                product = _fitted(product) * atoms[atom]
            total = _fitted(total) + _fitted(product)
        return _fitted(total)

    def _sum(self, term: Term, rows: Rows) -> Array:
        index, count, body = term.args
        counts = np.maximum(self.column(count, rows), 0)
        if self.rough and (counts.dtype.kind == "f" or counts.sum(dtype=float) > SAMPLES):
            most = max(SAMPLES // len(rows), 1 if rows.is_sample else 8)
            taken = np.minimum(np.ceil(counts), most).astype(int)
            owners, number = spread(taken)
            width = (counts / np.maximum(taken, 1))[owners]
            inner = rows.taken(owners, {index: scattered(number, width, owners * rows.is_sample)})
            inner.is_sample = True
            return np.bincount(owners, self.column(body, inner) * width, len(rows))
        if counts.sum(dtype=float) > MAX_TERMS:
            raise EndlessError
        totals = np.zeros(len(rows), int)
        for owners, counter in _batches(np.rint(counts).astype(int)):
            values = self.column(body, rows.taken(owners, {index: counter}))
            totals = totals.astype(np.result_type(totals, values), copy=False)
            starts = np.flatnonzero(np.diff(owners, prepend=-1))
            totals[owners[starts]] += np.add.reduceat(values, starts)
        return totals

    def _first(self, term: Term, rows: Rows) -> Array:
        index, condition, asked = term.args
        found = np.zeros(len(rows), int)
        waiting = np.flatnonzero(self.column(asked, rows))
        start, tried, size = 0, 0, len(subterms(condition))
        while len(waiting):
            width = max(1, min(start + 8, BATCH // len(waiting)))
            if (tried := tried + width * len(waiting) * size) > MAX_SEARCH:
                raise EndlessError
            counter = np.tile(np.arange(start, start + width), len(waiting))
            met = self.column(condition, rows.taken(np.repeat(waiting, width), {index: counter}))
            met = met.reshape(len(waiting), width)
            found[waiting] = start + met.argmax(axis=1)
            waiting, start = waiting[~met.any(axis=1)], start + width
        return found

    def _state(self, term: Term, rows: Rows) -> Array:
        steps = np.maximum(np.rint(self.column(term.args[0], rows)), 0).astype(int)
        recurrence = term.args[1]
        index, *rest = recurrence.args
        third = len(rest) // 3
        variables, starts, nexts = rest[:third], rest[third : 2 * third], rest[2 * third :]
        ranks = self.everyone.rank if recurrence.ranked else np.zeros(1, int)
        table = self._tables.setdefault(recurrence, [])
        if not table:
            table.append([self.column(each, Rows(ranks)) for each in starts])
        if (last := int(steps.max(initial=0))) > MAX_RECURRENCE:
            raise EndlessError
        while len(table) <= last:
            now = dict(zip(variables, table[-1], strict=True))
            moment = Rows(ranks, {index: np.full(len(ranks), len(table) - 1), **now})
            table.append([self.column(each, moment) for each in nexts])
        values = np.array([state[term.data] for state in table[: last + 1]])
        return np.asarray(values[steps, rows.rank if recurrence.ranked else 0])

    def _pick(self, term: Term, rows: Rows) -> Array:
        """`data` are the keys of the arguments that follow the key sought and the default."""
        sought, default, *choices = term.args
        keys, table = self.column(sought, rows), dict(zip(term.data, choices, strict=True))
        result = np.empty(len(rows), float if term.real else int)
        order = np.argsort(keys, kind="stable")
        for these in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
            if len(these):
                chosen = table.get(int(keys[these[0]]), default)
                if len(rows) > _FEW_ROWS:
                    result[these] = self._at(chosen, rows.taken(these))
                else:  # on the same rows, the choices share what they have in common
                    result[these] = self.column(chosen, rows)[these]
        return result

    def _over_ranks(self, term: Term, rows: Rows) -> Any:
        own = OVER_RANKS[term.op]
        who = np.clip(self._at(term.args[0], rows), 0, self.ranks - 1).astype(int)
        columns = [self.by_rank(each) for each in term.args[own:]]
        if term.op == "at":
            return columns[0][who]
        if term.op == "group":
            return np.unique(np.stack(columns), axis=1, return_inverse=True)[1].ravel()[who]
        if term.args[own:] not in self._orders:
            _, group, sizes = np.unique(columns[0], return_inverse=True, return_counts=True)
            order = np.lexsort((columns[len(columns) > 1], group))
            self._orders[term.args[own:]] = group, sizes, order, np.argsort(order)
        group, sizes, order, position = self._orders[term.args[own:]]
        starts = np.cumsum(sizes) - sizes
        match term.op:
            case "peers":
                return sizes[group[who]]
            case "position":
                return position[who] - starts[group[who]]
            case "member":
                place = starts[group[who]] + self._at(term.args[1], rows)
                return order[np.clip(place, 0, self.ranks - 1).astype(int)]
            case "prefix":
                before = np.cumsum(columns[2][order]) - columns[2][order]
                return before[position[who]] - before[starts[group[who]]]
        combine = {"total": np.add, "largest": np.maximum, "smallest": np.minimum}[term.op]
        return combine.reduceat(columns[1][order], starts)[group[who]]


def _fitted(value: Any) -> Any:
    """Wrap a Python integer at 64 bits, as NumPy's arrays do."""
    if isinstance(value, int) and value.bit_length() > 63:
        return OPERATIONS["wrap"](64, value)
    return value


def _batches(counts: Array) -> Iterator[tuple[Array, Array]]:
    ends = np.cumsum(counts)
    for start in range(0, int(counts.sum()), BATCH):
        flat = np.arange(start, min(start + BATCH, ends[-1]))
        owners = np.searchsorted(ends, flat, side="right")
        yield owners, flat - (ends - counts)[owners]
