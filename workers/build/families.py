"""Languages, and the compiler families of families.toml."""

import functools
import os
import re
import tomllib
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path


class Language(StrEnum):
    C = "c"
    CXX = "cxx"
    FORTRAN = "fortran"

    @property
    def title_name(self) -> str:
        return {"c": "C", "cxx": "C++", "fortran": "Fortran"}[self]


_LANGUAGE_OF_SUFFIX = {
    **dict.fromkeys([".c", ".s"], Language.C),
    **dict.fromkeys([".cc", ".cpp", ".cxx", ".c++", ".cp"], Language.CXX),
    **dict.fromkeys([".cppm", ".ccm", ".cxxm", ".ixx", ".mpp"], Language.CXX),
    **dict.fromkeys([".f", ".for", ".ftn", ".fpp", ".f77"], Language.FORTRAN),
    **dict.fromkeys([".f90", ".f95", ".f03", ".f08"], Language.FORTRAN),
}


def language_of(source: str) -> Language | None:
    suffix = os.path.splitext(source)[1]
    return Language.CXX if suffix == ".C" else _LANGUAGE_OF_SUFFIX.get(suffix.lower())


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """How a compiler spells its flags. The head of families.toml explains each field."""

    with_value: list[str] = field(default_factory=list)
    replaces: list[str] = field(default_factory=list)
    module_flag: str = ""
    switches: list[str] = field(default_factory=list)
    umbrellas: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Family(Dialect):
    name: str
    drivers: dict[Language, list[str]]
    wrapper: bool = False
    archiver: str = ""
    version_flag: str = "--version"
    recognise: str = ""
    fortran_runtime: list[str] = field(default_factory=list)
    no_ipo: list[str] = field(default_factory=list)
    tuning: dict[str, list[str]] = field(default_factory=dict)
    x86_64_switches: list[str] = field(default_factory=list)
    aarch64_switches: list[str] = field(default_factory=list)

    def switches_on(self, machine: str) -> list[str]:
        own = {"x86_64": self.x86_64_switches, "aarch64": self.aarch64_switches}
        return self.switches + own.get(machine, [])


@functools.cache
def families() -> dict[str, Family]:
    tables = tomllib.loads(Path(__file__).with_name("families.toml").read_text())
    return {
        name: Family(name=name, drivers={each: table.pop(each) for each in Language}, **table)
        for name, table in tables.items()
    }


@dataclass(frozen=True)
class DriverName:
    """A driver's name taken apart: `/opt/x86_64-linux-gnu-` `g++` `-12`."""

    family: Family
    language: Language
    prefix: str
    suffix: str

    def sibling(self, driver: str) -> str:
        return f"{self.prefix}{driver}{self.suffix}"


def driver_name(command: str) -> DriverName | None:
    for family in families().values():
        for language, drivers in family.drivers.items():
            names = "|".join(map(re.escape, drivers))
            if found := re.fullmatch(rf"(.*[-/])?(?:{names})(-?\d[\d.]*|\.\w+)?", command):
                return DriverName(family, language, found[1] or "", found[2] or "")
    return None


def family_behind(version_text: str) -> Family:
    """Recognise a compiler's family.

    An unknown compiler is taken to follow the usual Unix conventions.
    """
    known = (each for each in families().values() if each.recognise)
    return next((f for f in known if re.search(f.recognise, version_text)), families()["system"])
