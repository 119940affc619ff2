"""The keys that say what to build, and with what."""

import re
from typing import Self

from pydantic import model_validator

from orchestrator.campaign.fields import (
    Count,
    Duration,
    Many,
    Pattern,
    Section,
    Words,
    mistake,
    suggest,
)
from workers.build.families import Dialect, families

MAX_COVER, MAX_OPTIONS = 3, 100
_KEYS_OF_FORM = {
    "sources": {"flags", "link", "exclude", "mpi"},
    "compile_commands": {"flags", "link", "exclude", "mpi"},
    "build": {"executable", "exclude"},
}


class ProgramSection(Section):
    sources: Many[str] | None = None
    compile_commands: str | None = None
    build: Many[str] | None = None
    directory: str = "."
    executable: Many[str] = []
    flags: Words = ""
    link: Words = ""
    exclude: Many[str] = []
    mpi: bool | None = None
    timeout: Duration = 3600.0

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        forms = sorted(self.model_fields_set & _KEYS_OF_FORM.keys())
        if len(forms) != 1:
            problem = f"`program` has {' and '.join(forms) or 'nothing to build'}"
            raise mistake(problem, "give one of `sources`, `compile_commands` and `build`")
        allowed = {*forms, *_KEYS_OF_FORM[forms[0]], "directory", "timeout"}
        for key in sorted(self.model_fields_set - allowed):
            raise mistake(f"`{key}` has no meaning beside `{forms[0]}`", "remove it", key)
        return self


class ToolchainSection(Section):
    c: str = ""
    cxx: str = ""
    fortran: str = ""
    setup: Many[str] = []
    emulator: Words = ""
    node_type: str = ""
    like: str = ""
    with_value: Many[Pattern] = []
    replaces: Many[Pattern] = []
    module_flag: str = ""
    switches: Many[str] = []
    umbrellas: dict[str, Words] = {}

    @model_validator(mode="after")
    def _known_family(self) -> Self:
        known = [name for name, family in families().items() if family.recognise]
        if self.like and self.like not in known:
            raise mistake(f"`{self.like}` is no family", suggest(self.like, known), "like")
        if self.module_flag and "{}" not in self.module_flag:
            remedy = "write it like `-module {}`, in quotes"
            raise mistake("`module_flag` has no place for the folder", remedy, "module_flag")
        return self

    @property
    def dialect(self) -> Dialect:
        return Dialect(
            with_value=self.with_value,
            replaces=self.replaces,
            module_flag=self.module_flag,
            switches=self.switches,
            umbrellas={flag: parts.split() for flag, parts in self.umbrellas.items()},
        )


class VariantsSection(Section):
    """One variant, or a product."""

    shorthand = "variant"

    variant: str | None = None
    compilers: Many[str] | None = None
    levels: Many[str] = [""]
    switches: Many[str] = [""]
    options: Many[Many[str]] = []
    """Further factors: each a flag to have or not, or a list of alternatives."""
    cover: Count | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.variant is not None and len(self.model_fields_set) > 1:
            raise mistake("this is both one variant and a product", "make two entries of it")
        if self.variant is None and self.compilers is None:
            raise mistake("`compilers` is missing", "add it, such as `compilers: [gcc, clang]`")
        for key in ("compilers", "levels", "switches"):
            if getattr(self, key) == []:
                raise mistake(f"`{key}` is empty, so this gives no variant", "list some", key)
        if [] in self.options:
            raise mistake("a list under `options` is empty", "list some flags in it", "options")
        if (self.cover or 0) > MAX_COVER or (self.cover and len(self.options) > MAX_OPTIONS):
            problem = f"`cover` goes up to {MAX_COVER}, over at most {MAX_OPTIONS} options"
            raise mistake(problem, "lower it, or split the list", "cover")
        for level in self.levels:
            if len(levels := re.findall(r"(?<!\S)-O\w*", level)) > 1:
                problem = f"`{level}` is one entry, in which only the last level would count"
                raise mistake(problem, f"write `[{', '.join(levels)}]`", "levels")
        return self
