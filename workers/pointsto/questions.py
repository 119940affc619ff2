"""What a variable of the source may point to."""

import difflib
import re
from collections import defaultdict
from dataclasses import dataclass

from workers.errors import InputError
from workers.pointsto.constraints import ANYWHERE, Step
from workers.pointsto.program import Named, Program, Storage
from workers.pointsto.solution import Solution

_QUESTION = re.compile(r"(\**)(?:(?:(.*):)?([^:]*):)?([^:.\[]+)([^:]*)")
_SUBSCRIPT = re.compile(r"\[[^\]]*\]")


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


class Questions:
    def __init__(self, program: Program, solution: Solution) -> None:
        self._program = program
        self._solution = solution
        objects = program.system.objects
        self._owners = {each.first + at: each for each in objects for at in range(each.fields)}
        self._names: dict[str, list[Named]] = defaultdict(list)
        for named in program.names:
            self._names[named.name].append(named)

    def fields(self, question: str) -> set[int]:
        """`question` is `[*][[FILE:]FUNCTION:]NAME[.MEMBER]`."""
        text = "".join(question.split()) if question.count(":") < 2 else question.strip()
        if "->" in text or not (parts := _QUESTION.fullmatch(text)):
            remedy = "write it like `main:p`, `table.handler` or `*main:argv`"
            raise InputError(f"`{question}` does not name a variable", remedy)
        stars, file, function, name, path = parts.groups("")
        if (whole := text.lstrip("*")) in self._names:  # as a constraint file or IR may spell one
            file, function, name, path = "", "", whole, ""
        found = self._find(file, function, name)
        variables = {each for named in found for each in self._variables(named, path)}
        for _ in range(len(stars) + 1):
            rows = set(self._solution.row_of[list(variables)].tolist())
            variables = {
                field for row in rows for field in self._solution.fields_of_row(row).tolist()
            }
        return variables

    def targets(self, question: str) -> list[Target]:
        words: dict[int, set[int]] = defaultdict(set)
        for field in self.fields(question):
            words[self._owners[field].first].add(field - self._owners[field].first)
        return sorted({self._target(first, some) for first, some in words.items()})

    def _target(self, first: int, words: set[int]) -> Target:
        origin, size = self._program.origins[first], self._owners[first].fields
        fields: tuple[str, ...] = ()
        if len(words) < size:
            members = reversed(list(origin.members.items()))
            paths = {word: path for path, steps in members for word in _words(steps, size)}
            fields = tuple(
                dict.fromkeys(paths.get(word) or f"[word {word}]" for word in sorted(words))
            )
        return Target(origin.name, origin.storage, origin.file, origin.line, fields)

    def _find(self, file: str, scope: str, name: str) -> list[Named]:
        """`scope` is a function, or the file of a global variable."""
        namesakes = self._names.get(name, [])
        found = [each for each in namesakes if each.function == scope and _is_in(each, file)]
        if not found and not file:
            found = [
                each
                for each in namesakes
                if not scope or (not each.function and _is_in(each, scope))
            ]
        homes = {(each.file, each.function) for each in found}
        if len(homes) == 1:
            return found
        if not namesakes:
            close = difflib.get_close_matches(name, self._names, n=1)
            remedy = (
                f"did you mean `{close[0]}`?" if close else "names of locals need IR made with -g"
            )
            raise InputError(f"there is no variable `{name}`", remedy)
        spellings = sorted(
            {":".join(filter(None, (n.file, n.function, name))) for n in found or namesakes}
        )
        problem = (
            f"{len(homes)} variables are called `{name}`" if found else f"`{scope}` has no `{name}`"
        )
        raise InputError(problem, f"write one of {', '.join(spellings[:10])}")

    def _variables(self, named: Named, path: str) -> list[int]:
        variables = list(named.values)
        wanted = _SUBSCRIPT.sub("", path) + "."
        for first in named.homes:
            size, members = self._owners[first].fields, self._program.origins[first].members
            chosen = [
                steps
                for each, steps in members.items()
                if f"{each.replace('[]', '')}.".startswith(wanted)
            ]
            if wanted != "." and not chosen:
                known = ", ".join(list(members)[:20]) if any(members) else "none"
                raise InputError(f"`{named.name}` has no member `{path}`", f"it has {known}")
            for steps in [(ANYWHERE,)] if wanted == "." else chosen:
                variables += [first + word for word in _words(steps, size)]
        if wanted != "." and not named.homes and not named.is_aggregate:
            raise InputError(
                f"`{named.name}` has no members", f"for what it leads to, write `*{named.name}`"
            )
        return variables


def _words(steps: tuple[Step, ...], fields: int) -> set[int]:
    words = {0}
    for step in steps:
        words = step.from_each(words, fields)
    return words


def _is_in(named: Named, file: str) -> bool:
    return not file or f"/{named.file}".endswith(f"/{file.removeprefix('./').lstrip('/')}")
