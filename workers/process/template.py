"""Commands as users type them, with `${name}` placeholders whose values are always just text.

A plain command is split into words and run directly. One that uses the shell (a pipe, a
redirection, a variable) goes to bash, and its values travel beside the script as positional
parameters, where no character in them has a meaning.
"""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from workers.errors import InputError

PLACEHOLDER = re.compile(r"\$(\$?)\{([^{}]*)\}")
"""`${name}`; `$${name}` stands for the shell's own `${name}`."""

SHELL = ("bash", "-o", "pipefail", "-c")

_PIECE = re.compile(r"\$\$?\{[^{}]*\}|\$\(\(|\$\(|\)\)|.", re.DOTALL)
_SHELL_CHARACTERS = frozenset("|&;<>()`*?[~#\n")
_SHELL_START = re.compile(r"\s*(\w+=|(exit|cd|exec|source|\.|ulimit|export|time|:|!)(\s|$))")


@dataclass(frozen=True, slots=True)
class Template:
    words: tuple[str, ...]
    """The command's words, placeholders and all. For a script they only hint at its inputs."""
    names: tuple[str, ...]
    script: str = ""

    def arguments(self, values: Mapping[str, str]) -> tuple[str, ...]:
        if self.script:
            return (*SHELL, self.script, "sweepyard", *(values[name] for name in self.names))
        return tuple(fill(word, values) for word in self.words)


def fill(text: str, values: Mapping[str, str]) -> str:
    if "$" not in text:
        return text
    return PLACEHOLDER.sub(lambda found: found[0][1:] if found[1] else values[found[2]], text)


def names_in(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for escape, name in PLACEHOLDER.findall(text) if not escape))


def split(text: str) -> list[str]:
    """Split as a shell would, with no expansion."""
    if "\xa0" in re.sub(r"'[^']*'|\"[^\"]*\"", "", text):
        raise InputError(f"`{text}` has a no-break space", "type a plain one, or put it in quotes")
    try:
        return shlex.split(text)
    except ValueError as error:
        problem = f"cannot split `{text}` into words: {str(error).lower()}"
        raise InputError(problem, "close the quote, or escape it") from None


def parse(text: str) -> Template:
    text = text.strip()
    if not text:
        raise InputError("the command is empty", "write the command to run")
    names = names_in(text)
    script, needs_shell = _as_script(text, names)
    if not needs_shell and not _SHELL_START.match(text):
        return Template(tuple(split(text)), names)
    words = re.findall(r"""(?:"[^"\n]*"|'[^'\n]*'|[^\s|&;<>()`"'])+""", text)
    return Template(tuple(re.sub("[\"']", "", word) for word in words), names, script)


def _as_script(text: str, names: tuple[str, ...]) -> tuple[str, bool]:
    """Replace each placeholder by a positional parameter, quoted as its surroundings require."""
    script = []
    needs_shell = escaped = False
    inside = [""]  # the open quotes and brackets, innermost last
    for piece in _PIECE.findall(text):
        placeholder = PLACEHOLDER.fullmatch(piece)
        if placeholder and not placeholder[1]:
            parameter = f"${{{names.index(placeholder[2]) + 1}}}"
            spellings = {"'": f"'\"{parameter}\"'", '"': parameter, "$((": parameter}
            script.append(spellings.get(inside[-1], f'"{parameter}"'))
            escaped = False
            continue
        script.append(piece[1:] if placeholder else piece)
        if escaped:
            needs_shell |= piece in "\n$`"  # shlex reads these escapes differently
            escaped = False
        elif piece == inside[-1] or (piece[0] == ")" and inside[-1].endswith("(")):
            inside.pop()
        elif inside[-1] == "'":
            pass
        elif piece == "\\":
            escaped = True
        elif piece[0] in "$`":
            needs_shell = True
            if piece.endswith("("):
                inside.append(piece)
        elif inside[-1] != '"':
            needs_shell |= piece[0] in _SHELL_CHARACTERS
            if piece in "'\"":
                inside.append(piece)
    return "".join(script), needs_shell
