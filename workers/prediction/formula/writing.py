"""Adds the formulas to a prediction: the critical path's leading terms, and every count exactly.

A term is a cost times a count. The cost is the term's seconds on the critical path divided by
its count, so the formula, evaluated with the symbols' values, gives the predicted seconds.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import sympy

from workers.prediction.counts import MpiCallSite
from workers.prediction.formula.chains import Chain, chain_of, depths_in
from workers.prediction.formula.exact import Writer
from workers.prediction.formula.names import Names
from workers.prediction.formula.python import Summand, python_model
from workers.prediction.formula.smooth import Expression, Smoother
from workers.prediction.prediction import Formulas, LeadingTerm, Prediction, Symbol
from workers.prediction.skeleton import Skeleton
from workers.prediction.symbolic.evaluate import Point
from workers.prediction.symbolic.terms import RANK, RANKS, Term, subterms
from workers.prediction.timing.computation import Kernel
from workers.prediction.timing.parts import COMPUTATION, Part, PathShare
from workers.prediction.timing.platform import SEND, Platform

MAX_TERMS = 4
"""The most terms of computation, and the most of communication."""
MIN_SHARE = 0.03
"""The least share that a term has of all computation, or of all communication."""
NEGLIGIBLE = 0.001
"""The share of the run time below which computation, or the remainder, gets no term."""
_MAX_UNKNOWNS = 2
_ARITHMETIC = ("constant", "symbol", "polynomial", "floor", "modulo", "min", "max", "mathematics")


def with_formulas(
    prediction: Prediction,
    skeleton: Skeleton,
    point: Point,
    sites: Sequence[MpiCallSite],
    kernels: Sequence[Kernel],
    path: Mapping[Part, PathShare],
    platform: Platform | None,
) -> Prediction:
    """Without a platform the path's seconds are nominal, and none is reported."""
    names, depths = Names(skeleton.names), depths_in(skeleton.nodes)
    write = Writer(names, point)
    leading = _LeadingTerms(Smoother(names, point), point, skeleton.unknowns)
    summands = [
        Summand(part, share, chain_of(part, share, depths, point))
        for part, share in sorted(path.items(), key=lambda each: -each[1].seconds)
    ]
    terms, costs = leading.terms(summands, is_timed=bool(platform))
    symbols = [
        Symbol(str(name), _meaning(term, skeleton, leading.smooth, write), value)
        for name, term in leading.smooth.symbols.items()
        if name in leading.used
        for value in [None if term.unset else leading.smooth.values[name]]
    ]
    counted = [
        replace(each, calls_formula=write(site.calls), bytes_formula=write(site.bytes))
        for each, site in zip(prediction.sites, sites, strict=True)
    ]
    loops = [
        replace(each, formula=write(kernel.iterations))
        for each, kernel in zip(prediction.loops, kernels, strict=True)
    ]
    formulas = Formulas(
        formula=" + ".join(each.formula for each in terms) or "0",
        terms=terms,
        symbols=symbols + leading.factors + costs,
        definitions={
            each.use if each.variables else each.name: each.text
            for each in write.definitions.values()
        },
        python=python_model(skeleton, point, sites, kernels, summands, platform),
    )
    return replace(prediction, sites=counted, loops=loops, formulas=formulas)


def _meaning(term: Term, skeleton: Skeleton, smooth: Smoother, write: Writer) -> str:
    if term in skeleton.unknowns:
        return f"unknown: {skeleton.unknowns[term].meaning}"
    if term.role:
        position = str(term.key).removeprefix("arg").partition("_")[0]
        return {RANKS: "ranks", RANK: "the busiest rank"}.get(term, f"argument {position}")
    if term.op == "side":
        return "a side of the grid from MPI_Dims_create"
    if term not in smooth.formless and all(each.op in _ARITHMETIC for each in subterms(term)):
        text = write(term)
        return write.definitions[term].text if term in write.definitions else text
    return "has no short form, and is worked out for these ranks and arguments"


def _leading(summands: Sequence[Summand]) -> list[Summand]:
    """Choose the largest terms of computation, and then those of communication."""
    computing = [each for each in summands if each.part.operation == COMPUTATION]
    communicating = [each for each in summands if each.part.operation != COMPUTATION]
    if _seconds(computing) < NEGLIGIBLE * _seconds(summands):
        computing = []
    return [
        each
        for group in (computing, communicating)
        for each in group[:MAX_TERMS]
        if each.share.seconds > MIN_SHARE * _seconds(group)
    ]


def _seconds(summands: Sequence[Summand]) -> float:
    return sum(each.share.seconds for each in summands)


class _LeadingTerms:
    def __init__(self, smooth: Smoother, point: Point, unknowns: Iterable[Term]) -> None:
        self.smooth, self._point = smooth, point
        self._unknowns = {each for each in unknowns if not each.unset}
        self.used: set[Expression] = set()
        self.factors: list[Symbol] = []
        """The factors for which there is no formula, or no short one."""
        self._taken = Counter[str]()

    def terms(
        self, summands: Sequence[Summand], is_timed: bool
    ) -> tuple[list[LeadingTerm], list[Symbol]]:
        """Return the terms, and the costs in them. Equal calls on several lines share a cost."""
        terms, meanings, leading = [], {}, _leading(summands)
        seconds, counts = defaultdict[str, float](float), defaultdict[str, float](float)
        for each in leading:
            part = each.part
            rank = int(self._point.by_rank(part.count * 1.0).argmax())
            (count, number), cost = self._count(each, rank), self._cost(part, rank)
            self.used |= (cost * count).free_symbols
            terms.append(
                LeadingTerm(*part.place, part.title, str(cost * count), each.share.seconds)
            )
            seconds[str(cost)] += each.share.seconds
            counts[str(cost)] += number
            what = f"an iteration at {part.place}" if part.operation == COMPUTATION else "a call"
            meanings[str(cost)] = f"seconds for {what}, on the critical path"
        costs = [
            Symbol(e, meanings[e], seconds[e] / counts[e] if is_timed else None) for e in seconds
        ]
        if not is_timed:
            return [replace(each, seconds=None) for each in terms], costs
        rest = [each for each in summands if each not in leading]
        if (remainder := _seconds(rest)) > NEGLIGIBLE * _seconds(summands):
            terms.append(LeadingTerm(*rest[0].part.place, "and smaller terms", "T_rest", remainder))
            costs.append(Symbol("T_rest", "seconds for the smaller terms", remainder))
        return terms, costs

    def _count(self, summand: Summand, rank: int) -> tuple[Expression, float]:
        """Write how often the critical path runs through the part, and evaluate that."""
        part, chain, line = summand.part, summand.chain or Chain(), summand.part.place.line
        name = f"{'trips' if part.operation == COMPUTATION else 'calls'}_{line}"
        count = self.smooth(part.count, rank, name)
        if chain != Chain():
            steps = self.smooth(chain.steps, rank, f"steps_{line}")
            depth = self.smooth.whole(chain.depth, rank, f"depth_{line}")
            count = sympy.factor(count / steps * (depth + (0 if chain.only_fills else steps)))
        if not self.smooth.shown_value(count) > 0:
            count = self.smooth.named(part.count * 1.0, name)
        number, count = self.smooth.shown_value(count), self._condensed(count, line)
        if summand.chain:
            return count, number
        factor = summand.share.count / number
        meaning = f"the critical path's share of {part.place}, over the busiest rank's"
        self.factors.append(Symbol(self._name("chain", line), meaning, factor))
        return count * sympy.Symbol(self.factors[-1].name), summand.share.count

    def _condensed(self, count: Expression, line: int) -> Expression:
        """Give one name to a factor of many unknowns that have values, as a search's nest has."""
        known = [e for e in count.free_symbols if self.smooth.symbols.get(e) in self._unknowns]
        if len(known) <= _MAX_UNKNOWNS:
            return count
        rest, product = count.as_independent(*known, as_Add=False)
        meaning = f"what data decides: {product}"
        self.factors.append(
            Symbol(self._name("data", line), meaning, self.smooth.shown_value(product))
        )
        return rest * sympy.Symbol(self.factors[-1].name)

    def _cost(self, part: Part, rank: int) -> Expression:
        line = part.place.line
        if part.operation == COMPUTATION:
            return sympy.Symbol(self._name("c", line))
        ranks = [] if part.operation == SEND else [self.smooth(part.ranks, rank, f"ranks_{line}")]
        size = self.smooth.ratio(part.bytes, part.count, rank, f"bytes_{line}")
        return sympy.Function(part.operation.lower())(*ranks, size)

    def _name(self, stem: str, line: int) -> str:
        """Number the names that lines of different files would share."""
        self._taken[name := f"{stem}_{line}"] += 1
        return name if self._taken[name] == 1 else f"{name}_{self._taken[name]}"
