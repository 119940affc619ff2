"""Works out which of the user's files a command needs in its private folder, and freezes them.

They are the ones that the campaign lists, and any that a word of the command names.
"""

import glob
import itertools
import math
import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from orchestrator.campaign.campaign import Campaign, CampaignSection
from orchestrator.campaign.document import Key
from orchestrator.campaign.fields import Duration, Many, Section, suggest
from workers.errors import InputError
from workers.process import snapshot, template
from workers.process.attempt import Attempt
from workers.process.folder import Files, is_named, matches
from workers.process.template import Template

_RELATIVE = "paths are relative to the campaign file, or to `directory` if there is one"
_REDIRECTED = re.compile(r"""(?:"[^"]*"|[^"'<;&|(\n])*<\s*([\w.][\w./-]*)(?!\S)""")
"""The file that a script's first command reads from."""
_MOST_SPELLINGS = 10_000
"""Past this many spellings of one word, the folder is searched instead of each being tried."""


class CommandSection(Section):
    """The keys of anything that runs a user's command."""

    command: str
    directory: str = "."
    stdin: str = ""
    inputs: Many[str] = []
    files: Many[str] = []
    timeout: Duration = 600.0


def checked_template(text: str, known: Collection[str]) -> Template:
    parsed = template.parse(text)
    check_names(text, known)
    for name in known:
        is_set = re.search(rf"\b{re.escape(name)}(=|\s+in\b)", text)
        if re.search(rf"(?<!\$)\${re.escape(name)}\b", re.sub("'[^']*'", "", text)) and not is_set:
            remedy = f"write `${{{name}}}` (the shell's own is written `$${{{name}}}`)"
            raise InputError(f"`${name}` is not filled in", remedy)
    return parsed


def check_names(text: str, known: Iterable[str]) -> None:
    names = list(known)
    for name in template.names_in(text):
        if name not in names:
            remedy = f"{suggest(name, names)} (the shell's own is written `$${{{name}}}`)"
            raise InputError(f"`${{{name}}}` is not known here", remedy)


def check_environment(section: CampaignSection, campaign: Campaign, known: Collection[str]) -> None:
    for variable, text in section.environment.items():
        for name in set(template.names_in(text)) - set(known):
            remedy = "no shell reads these values, so write this one out"
            place = campaign.place("environment", variable)
            raise InputError(f"`${{{name}}}` is not known here", remedy, place)


class InputFinder:
    def __init__(
        self,
        campaign: Campaign,
        keys: Sequence[Key],
        values: Mapping[str, Sequence[str]],
        attempt: Attempt,
    ) -> None:
        """`keys` lead to the section in the file; `values` are what each placeholder can be."""
        self._campaign = campaign
        self._folder = campaign.folder
        self._keys = keys
        self._values = values
        self._attempt = attempt

    def files(self, section: CommandSection, command: Template, key: str = "command") -> Files:
        """The inputs for every way to fill the placeholders."""
        self._folder = (self._campaign.folder / os.path.expanduser(section.directory)).resolve()
        if not self._folder.is_dir():
            place = self._campaign.place(*self._keys, "directory")
            raise InputError(f"there is no folder {self._folder}", _RELATIVE, place)
        read: set[str] = set()
        named: set[str] = set()
        written: set[str] = set()
        for index, pattern in enumerate(section.inputs):
            with self._campaign.at(*self._keys, "inputs", index):
                read.update(self._listed(pattern))
        for index, pattern in enumerate(section.files):
            with self._campaign.at(*self._keys, "files", index):
                check_names(pattern, self._values)
                if os.path.isabs(pattern) or ".." in Path(pattern).parts:
                    problem = f"`{pattern}` is outside the command's working folder"
                    raise InputError(problem, "name a file inside it")
                written.update(self._existing(pattern))
        with self._campaign.at(*self._keys, key):
            self._check_program(command)
            if redirected := _REDIRECTED.match(command.script):
                named.update(self._listed(redirected[1]))
            named.update(self._named_by(command))
        stdin = section.stdin
        with self._campaign.at(*self._keys, "stdin"):
            check_names(stdin, self._values)
            if stdin and "\n" not in stdin:
                if os.path.isabs(stdin):
                    stdin = os.path.relpath(stdin, self._folder)
                read.update(self._listed(stdin))
        with self._campaign.at(*self._keys):
            paths = self._paths(read | named | written)
            root = Path(os.path.commonpath([self._folder, *(path.parent for path in paths)]))
            only_read = self._paths(read) - self._paths(written)
            inputs = snapshot.take(root, paths, self._attempt.artifacts, only_read)
        return Files(inputs, os.path.relpath(self._folder, root), stdin, tuple(section.files))

    def _listed(self, pattern: str) -> list[str]:
        check_names(pattern, self._values)
        if os.path.isabs(pattern):
            problem = f"`{pattern}` has no place in the command's private folder"
            raise InputError(problem, "write it relative to the campaign file")
        found = []
        for spelling in self._spellings(pattern):
            if not (names := matches(spelling, self._folder)):
                problem = f"there is no `{spelling}` in {self._folder}"
                raise InputError(problem, _RELATIVE)
            found += names
        return found

    def _existing(self, pattern: str) -> list[str]:
        return [
            name
            for spelling in self._spellings(pattern)
            if spelling and not os.path.isabs(spelling) and len(spelling) < 4096
            for name in matches(spelling, self._folder)
        ]

    def _named_by(self, command: Template) -> Iterator[str]:
        for word in command.words:
            for candidate in {word, word.partition("=")[2]}:
                for name in self._existing(candidate):
                    is_folder_above = set(Path(name).parts) <= {".."}
                    spelled_out = command.script or not glob.has_magic(candidate)
                    if spelled_out and not is_folder_above:
                        yield name

    def _spellings(self, word: str) -> Iterator[str]:
        names = template.names_in(word)
        if not self._values.keys() >= set(names):
            return  # it stands for a path that the trial provides, such as `${exe}`
        choices = [self._values[name] for name in names]
        if math.prod(map(len, choices)) > _MOST_SPELLINGS:
            numeric = [values[0].lstrip("-")[:1].isdigit() for values in choices]
            choices = [["[-0-9]*" if is_numeric else "*"] for is_numeric in numeric]
        for chosen in itertools.product(*choices):
            yield template.fill(word, dict(zip(names, chosen, strict=True)))

    def _check_program(self, command: Template) -> None:
        if command.script:
            return
        path = self._attempt.workplace.environment.get("PATH", os.defpath)
        for program in self._spellings(command.words[0]):
            where = str(self._folder / program) if "/" in program else program
            if glob.has_magic(program) or shutil.which(where, path=path):
                continue
            if "/" not in program and (self._folder / program).is_file():
                raise InputError(f"`{program}` is not on PATH", f"write `./{program}`")
            if os.path.exists(where) and "/" in program:
                raise InputError(f"`{program}` is not executable", "`chmod +x` it")
            raise InputError(f"there is no program `{program}`", "check its name and path")

    def _paths(self, names: set[str]) -> set[Path]:
        """These files, and all that is in these folders."""
        paths = [Path(os.path.normpath(self._folder / name)) for name in names]
        skip = [self._attempt.workplace.home]
        inside = [each for path in paths if path.is_dir() for each in snapshot.walk(path, skip)]
        return {path for path in (*paths, *inside) if path.is_file() or path.is_dir()}


def files_for(
    files: Files, patterns: Sequence[str], command: Template, values: Mapping[str, str]
) -> Files:
    """Narrow the inputs of all combinations to those of one, and fill in its placeholders."""
    if not (files.inputs or files.stdin or files.outputs):
        return files
    stdin = template.fill(files.stdin, values)
    outputs = tuple(template.fill(pattern, values) for pattern in files.outputs)
    words = [template.fill(text, values) for text in (*patterns, *command.words)]
    words += [stdin, *outputs, *(word.partition("=")[2] for word in words)]
    wanted = {os.path.normpath(os.path.join(files.directory, word)) for word in words if word}
    names = wanted & files.inputs.keys()
    for pattern in wanted:
        is_folder = pattern in files.inputs and files.inputs[pattern] == snapshot.Entry()
        if is_folder or glob.has_magic(pattern):
            names |= {name for name in files.inputs if is_named(name, pattern)}
    inputs = {name: files.inputs[name] for name in sorted(names)}
    return Files(inputs, files.directory, stdin, outputs)
