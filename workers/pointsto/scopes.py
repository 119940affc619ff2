"""Finds the variable that a name means, with as much of its file and function as was given."""

import difflib
import os
import re
from collections import defaultdict

from workers.demangle import without_templates
from workers.errors import InputError
from workers.pointsto.program import Named, Program

_SINGLE_COLON = re.compile(r"(?<!:):(?!:)")


def split_at_colons(text: str) -> list[str]:
    """Split `a.cpp:Shape::area:this` into its three parts."""
    return _SINGLE_COLON.split(text)


def is_called(qualified: str, given: str) -> bool:
    """Tell whether `given` is that name, perhaps without its outer scopes or template arguments."""
    spellings = (qualified, without_templates(qualified)) if "<" in qualified else (qualified,)
    return any(f"::{each}".endswith(f"::{given}") for each in spellings)


def is_in_file(path: str, given: str) -> bool:
    if os.path.abspath(path) == given:
        return True
    return not given or f"/{path}".endswith(f"/{given.removeprefix('./').lstrip('/')}")


class Scopes:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._names: dict[str, list[Named]] = defaultdict(list)
        for named in program.names():
            self._names[named.name].append(named)

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def find(self, file: str, scope: str, name: str) -> list[Named]:
        """`scope` is a function, with all its blocks, or the file of a global variable."""
        spellings = [name] if name in self else [n for n in self._names if is_called(n, name)]
        namesakes = [named for each in spellings for named in self._names[each]]
        if not namesakes:
            raise self._unknown(name)
        in_file = [each for each in namesakes if is_in_file(each.file, file)]
        found = [each for each in in_file if each.function == scope]
        if not found and scope:
            found = [each for each in in_file if is_called(each.function, scope)]
        if not found and not file:
            of_file = [
                each for each in namesakes if not each.function and is_in_file(each.file, scope)
            ]
            found = of_file if scope else namesakes
        # The instances of a template count as one variable, unless one of them was named.
        homes = {(each.file, without_templates(f"{each.function}:{each.name}")) for each in found}
        if len(homes) == 1:
            return found
        choices = {":".join(filter(None, (n.file, n.function, n.name))) for n in found or namesakes}
        where = ":".join(filter(None, (file, scope)))
        problem = f"{len(homes)} variables are called" if found else f"`{where}` has no"
        raise InputError(f"{problem} `{name}`", f"write one of {', '.join(sorted(choices)[:10])}")

    def _unknown(self, name: str) -> InputError:
        origins = self._program.origins
        if any(origins[each.address].name == name for each in self._program.system.functions):
            return InputError(f"`{name}` is a function", "ask about a variable")
        close = difflib.get_close_matches(name, self._names, n=1)
        remedy = f"did you mean `{close[0]}`?" if close else "names of locals need IR made with -g"
        return InputError(f"there is no variable `{name}`", remedy)
