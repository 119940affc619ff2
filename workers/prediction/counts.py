"""Sums a skeleton's calls and bytes over its loops, giving one term in the rank per call site."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from workers.prediction.code.model import Place
from workers.prediction.skeleton import Call, Node, Pattern, Repeat, Skeleton, Unknown, walk
from workers.prediction.symbolic.algebra import substitute, summed
from workers.prediction.symbolic.evaluate import Point
from workers.prediction.symbolic.terms import ONE, ZERO, Term, added, subterms

Nest = tuple[Repeat, ...]
_MAKERS = ("MPI_Comm_", "MPI_Cart_")


@dataclass(frozen=True)
class MpiCallSite:
    """An MPI function on one line, however it is reached."""

    place: Place
    name: str
    is_collective: bool
    calls: Term
    bytes: Term


def repeated(loop: Repeat, term: Term) -> Term:
    """Sum a per-iteration term over the loop's iterations."""
    if loop.start is not ZERO:
        term = substitute(term, {loop.index: loop.index + loop.start})
    return loop.when * summed(loop.index, loop.count, term)


def summed_over(term: Term, around: Sequence[Repeat]) -> Term:
    for loop in reversed(around):
        term = repeated(loop, term)
    return term


def weighted_sum(nodes: Iterable[Node], weight: Callable[[Node], Term]) -> Term:
    """Sum the weight of every call and piece of work, times how often it runs."""
    return added(
        repeated(each, weighted_sum(each.body, weight))
        if isinstance(each, Repeat)
        else each.when * weight(each)
        for each in nodes
    )


def sites_of(nodes: Sequence[Node]) -> list[MpiCallSite]:
    """List the call sites that send the program's data. Receives are not counted."""
    found = defaultdict(list)
    for each, around in walk(nodes):
        is_sending = isinstance(each, Call) and each.pattern in (Pattern.SEND, Pattern.COLLECTIVE)
        if isinstance(each, Call) and is_sending and not each.name.startswith(_MAKERS):
            counts = [summed_over(each.when * what, around) for what in (ONE, each.bytes)]
            found[each.place, each.name, each.pattern is Pattern.COLLECTIVE].append(counts)
    return [MpiCallSite(*key, *map(added, zip(*found[key], strict=True))) for key in sorted(found)]


def terms_in(nodes: Sequence[Node]) -> Iterator[Term]:
    for each, _ in walk(nodes):
        yield each.when
        if isinstance(each, Repeat):
            yield from (each.count, each.start)
        elif isinstance(each, Call):
            yield from (each.bytes, each.peer)


def unknowns_in(skeleton: Skeleton) -> list[Unknown]:
    """List the unknowns that the skeleton uses, in source order."""
    used = subterms(*terms_in(skeleton.nodes), *skeleton.assumptions)
    found = (skeleton.unknowns[each] for each in used if each in skeleton.unknowns)
    return sorted(found, key=lambda each: (each.place, each.name))


def bounded_loops(skeleton: Skeleton) -> dict[str, list[tuple[Repeat, Term, Nest]]]:
    """By unknown trip count, list the loops with a known bound too, that bound and their nests."""
    found = defaultdict(list)
    for loop, around in walk(skeleton.nodes):
        if isinstance(loop, Repeat) and loop.at_most and loop.at_most.known:
            for each in skeleton.unknowns.keys() & set(subterms(loop.count)) - set(
                subterms(loop.at_most)
            ):
                found[skeleton.unknowns[each].name].append((loop, loop.at_most, around))
    return dict(found)


def on_all_ranks(term: Term, point: Point) -> int | None:
    """Sum a term over the ranks, or return None if it depends on an unset unknown."""
    return None if term.unset else round(sum(point.by_rank(term).tolist()))
