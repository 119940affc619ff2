"""Finds what an expression of the source, such as `*main:p` or `table[0].open`, may point to."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from workers.errors import InputError
from workers.pointsto.bytes_in_word import BytesInWord
from workers.pointsto.constraints import ANYWHERE, STAY, Step
from workers.pointsto.program import Member, Named, Program, Storage
from workers.pointsto.scopes import Scopes, split_at_colons
from workers.pointsto.solution import Solution

_NAME_AND_PATH = re.compile(r"([^.\[\]()&+]+)(.*)")
_SUBSCRIPT = re.compile(r"\[[^\]]*\]")
_ANY_SUBSCRIPTS = r"(?:\[\])*"


@dataclass(frozen=True, order=True)
class Target:
    name: str
    storage: Storage
    file: str
    line: int
    fields: tuple[str, ...]
    """Which of them, unless it may be any. One with no name is such as `[word 2]`."""

    def __str__(self) -> str:
        fields = "".join(self.fields) if len(self.fields) < 2 else f"{{{', '.join(self.fields)}}}"
        return f"{self.name}{fields}" + (f" ({self.file}:{self.line})" if self.file else "")


class _Place(NamedTuple):
    """The variables that may hold an expression's value, and its type, as a `Member` gives it."""

    variables: set[int]
    pointees: tuple[int | None, ...]

    @property
    def is_array(self) -> bool:
        return self.pointees[:1] == (None,)

    @property
    def size(self) -> int:
        """In bytes, of what it or its elements point to, or 0."""
        return next((each for each in self.pointees if each is not None), 0)


class Questions:
    def __init__(self, program: Program, solution: Solution) -> None:
        self._program = program
        self._solution = solution
        self._owners = program.system.owners()
        self._scopes = Scopes(program)

    def targets(self, question: str) -> list[Target]:
        words: dict[int, set[int]] = defaultdict(set)
        for place in self._places(question):
            for field in self._pointed_to(place):
                words[self._owners[field].first].add(field - self._owners[field].first)
        return sorted({self._target(first, some) for first, some in words.items()})

    def may_alias(self, first: str, second: str) -> bool:
        ours, theirs = list(self._places(first)), list(self._places(second))
        if self._reach(ours).isdisjoint(self._reach(theirs)):
            return False
        return not self._bytes_reached(ours).isdisjoint(self._bytes_reached(theirs))

    def field_name(self, variable: int) -> str:
        """Return a name such as `table.open`, or nothing if the source has none for it."""
        if (owner := self._owners.get(variable)) is None:
            return ""
        target = self._target(owner.first, {variable - owner.first})
        if target.storage is Storage.UNNAMED:
            return ""
        return (
            str(target) if target.storage is Storage.HEAP else target.name + "".join(target.fields)
        )

    def _reach(self, places: Iterable[_Place]) -> set[int]:
        """Return every field of what they may point to: of a struct, all that it takes up."""
        return {
            field
            for place in places
            for field in self._moved(self._pointed_to(place), self._across(place))
        }

    def _across(self, place: _Place) -> Step:
        return Step(0, 1, -(-place.size // self._program.word) or 1)

    def _bytes_reached(self, places: Iterable[_Place]) -> set[int]:
        """Return which bytes of a word, whichever word that is, they may point to."""
        word, reached = self._program.word, set[int]()
        for place in places:
            is_small = bool(place.pointees) and not place.is_array and place.size < word
            if not (is_small and self._bytes_in_word):
                return set(range(word))
            starts = self._bytes_in_word.starts(place.variables)
            reached.update((start + at) % word for start in starts for at in range(place.size or 1))
        return reached

    @functools.cached_property
    def _bytes_in_word(self) -> BytesInWord | None:
        trace = self._program.trace if self._program.has_fields else None
        return BytesInWord(self._program, trace, self._solution) if trace else None

    def _places(self, question: str) -> Iterator[_Place]:
        """`question` is `[*][[FILE:]FUNCTION:]NAME[.MEMBER][[INDEX]]`."""
        text = question.strip()
        expression = text.lstrip("*")
        stars = len(text) - len(expression)
        *scopes, last = (each.strip() for each in split_at_colons(expression))
        if expression in self._scopes:  # a name in IR may hold any sign
            file, function, name, path = "", "", expression, ""
        elif "->" not in last and (parts := _NAME_AND_PATH.fullmatch(last)):
            file, function = ":".join(scopes[:-1]), "".join(scopes[-1:])
            name, path = parts[1].strip(), parts[2]
        else:
            remedy = "write it like `main:p`, `table.handler`, `main:argv[1]` or `*main:node`"
            raise InputError(f"`{question}` does not name a variable", remedy)
        path = "".join(_SUBSCRIPT.sub("[]", path).split())
        member, indices = path, 0
        while member.endswith("[]"):
            member, indices = member.removesuffix("[]"), indices + 1
        for named in self._scopes.find(file, function, name):
            for place in self._members(named, member):
                for is_indexed in [True] * indices + [False] * stars:
                    if is_indexed and not place.pointees:
                        problem = (
                            f"`{question}` indexes what is not known to be an array or pointer"
                        )
                        raise InputError(problem, "leave the index out, or write `*` in front")
                    place = self._followed(place, is_indexed)
                yield place

    def _members(self, named: Named, path: str) -> Iterator[_Place]:
        """Yield each scalar under `path`, in which the indices of arrays may be left out."""
        firsts = {*named.homes, *self._held_by(named.addresses)}
        pattern = _ANY_SUBSCRIPTS.join(map(re.escape, re.split(r"(?=\.)", path)))
        under = re.compile(rf"{pattern}(?!\w)({_ANY_SUBSCRIPTS})")
        members = named.members or {"": Member((ANYWHERE,))}
        chosen = [(each, rest) for p, each in members.items() if (rest := under.match(p))]
        if not chosen:
            remedy = f"for all that it leads to, write `*{named.name}`"
            if any(known := list(members)[:20]):
                remedy = f"it has {', '.join(known)}"
            raise InputError(f"`{named.name}` has no member `{path}`", remedy)
        for member, rest in chosen:
            dimensions = (None,) * (len(rest[1]) // 2)
            variables = {*named.values, *self._moved(firsts, *member.steps)}
            yield _Place(variables, dimensions + member.pointees)

    def _followed(self, place: _Place, is_indexed: bool) -> _Place:
        """An index stands for every element, as it does in an array."""
        if place.is_array:
            return _Place(place.variables, place.pointees[1:])
        step = self._across(place) if place.size and not is_indexed else ANYWHERE
        return _Place(self._moved(self._held_by(place.variables), step), place.pointees[1:])

    def _pointed_to(self, place: _Place) -> set[int]:
        """An array stands for its elements, and as in C for their address."""
        own = place.variables & self._owners.keys() if place.is_array else set()
        return own | self._held_by(place.variables)

    def _held_by(self, variables: Iterable[int]) -> set[int]:
        rows = set(self._solution.row_of[list(variables)].tolist())
        return {field for row in rows for field in self._solution.fields_of_row(row).tolist()}

    def _moved(self, fields: set[int], *steps: Step) -> set[int]:
        for step in (each for each in steps if each != STAY):
            words = defaultdict(list)
            for field in fields:
                words[self._owners[field]].append(field - self._owners[field].first)
            fields = {
                owner.first + word
                for owner, some in words.items()
                for word in step.from_each(some, owner.fields)
            }
        return fields

    def _target(self, first: int, words: set[int]) -> Target:
        origin = self._program.origins[first]
        fields: tuple[str, ...] = ()
        if len(words) < self._owners[first].fields:
            members = reversed(list(origin.members.items()))
            paths = {at: path for path, each in members for at in self._moved({first}, *each.steps)}
            named = (paths.get(first + word) or f"[word {word}]" for word in sorted(words))
            fields = tuple(dict.fromkeys(named))
        return Target(origin.name, origin.storage, origin.file, origin.line, fields)
