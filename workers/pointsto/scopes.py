"""Finds the variable that a name means, with as much of its file and function as was given."""

import difflib
from collections import defaultdict

from workers.errors import InputError
from workers.pointsto.program import Named, Program, Storage


class Scopes:
    def __init__(self, program: Program) -> None:
        origins = program.origins.values()
        self._functions = {each.name for each in origins if each.storage is Storage.FUNCTION}
        self._names: dict[str, list[Named]] = defaultdict(list)
        for named in program.names:
            self._names[named.name].append(named)

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def find(self, file: str, scope: str, name: str) -> list[Named]:
        """`scope` is a function, with all its blocks, or the file of a global variable."""
        if name not in self:
            raise self._unknown(name)
        namesakes = self._names[name]
        found = [each for each in namesakes if each.function == scope and _is_in(each, file)]
        if not found and not file:
            in_file = [each for each in namesakes if not each.function and _is_in(each, scope)]
            found = in_file if scope else namesakes
        homes = {(each.file, each.function) for each in found}
        if len(homes) == 1:
            return found
        spellings = {":".join(filter(None, (n.file, n.function, name))) for n in found or namesakes}
        where = ":".join(filter(None, (file, scope)))
        problem = f"{len(homes)} variables are called" if found else f"`{where}` has no"
        raise InputError(f"{problem} `{name}`", f"write one of {', '.join(sorted(spellings)[:10])}")

    def _unknown(self, name: str) -> InputError:
        if name in self._functions:
            return InputError(f"`{name}` is a function", "ask about a variable")
        close = difflib.get_close_matches(name, self._names, n=1)
        remedy = f"did you mean `{close[0]}`?" if close else "names of locals need IR made with -g"
        return InputError(f"there is no variable `{name}`", remedy)


def _is_in(named: Named, file: str) -> bool:
    return not file or f"/{named.file}".endswith(f"/{file.removeprefix('./').lstrip('/')}")
