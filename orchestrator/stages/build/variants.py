"""From the campaign's words to variants, and the toolchains that they name."""

import itertools
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from orchestrator.campaign.campaign import Campaign
from orchestrator.stages.build.section import ToolchainSection, VariantsSection
from workers.build.arguments import anchored, flattened, grouped, is_input
from workers.build.families import Language
from workers.build.flags import AS_BUILT, Flags
from workers.build.toolchain import Toolchain, ToolchainRequest, find_toolchain
from workers.covering import covering_array
from workers.errors import InputError
from workers.process import template
from workers.process.attempt import Attempt

READY_SWITCHES = "floating-point"
MAX_VARIANTS = 20_000
_COMPILER_CACHE = re.compile(r"^\s*(\S*/)?(s?ccache|distcc)\s+")
"""Builds have a cache of their own, so the compiler behind such a word is run directly."""


@dataclass(frozen=True)
class Variant:
    toolchain: str
    flags: Flags
    typed: tuple[str, ...] | None = None
    """The flags as the campaign has them, if their paths had to be spelled in full."""

    @property
    def flags_text(self) -> str:
        return shlex.join([AS_BUILT] * self.flags.as_built + list(self.typed or self.flags.added))

    @property
    def name(self) -> str:
        return f"{self.toolchain} {self.flags_text}".strip()


class VariantReader:
    def __init__(
        self, campaign: Campaign, described: Mapping[str, ToolchainSection], attempt: Attempt
    ) -> None:
        self.toolchains: dict[str, Toolchain] = {}
        """Those that the variants read so far have named."""
        self.places: dict[str, str] = {}
        """Where each is first named."""
        self._campaign = campaign
        self._described = described
        self._attempt = attempt

    def one(self, text: str, place: str) -> Variant:
        try:
            name, *words = template.split(_COMPILER_CACHE.sub("", text)) or [""]
            if not name or name.startswith("-"):
                raise InputError(f"`{text}` names no compiler", "write it like `gcc -O2`")
            self._toolchain(name, place)
            typed = _flags(words, self.toolchains[name].dialect.with_value)
            added = flattened(
                anchored(each, self._campaign.folder) for each in grouped(typed.added)
            )
            if added == typed.added:
                return Variant(name, typed)
            return Variant(name, Flags(added, typed.as_built), typed.added)
        except InputError as error:
            raise error.at(place) from None

    def many(self, sections: Sequence[VariantsSection], key: str) -> list[Variant]:
        """Read variants in order, each once."""
        variants: dict[Variant, None] = {}
        for index, section in enumerate(sections):
            for variant in self._product(section, key, index):
                variants[variant] = None
                if len(variants) > MAX_VARIANTS:
                    problem = f"there are over {MAX_VARIANTS:,} variants"
                    raise InputError(problem, "split the campaign", self._campaign.place(key))
        return list(variants)

    def _product(self, section: VariantsSection, key: str, index: int) -> Iterator[Variant]:
        if section.variant is not None:
            yield self.one(section.variant, self._campaign.place(key, index))
        place = self._campaign.place(key, index)
        options = [["", *each] if len(each) == 1 else each for each in section.options]
        by_switches: dict[tuple[str, ...], list[str]] = {}
        for position, compiler in enumerate(section.compilers or ()):
            bare = self.one(compiler, self._campaign.place(key, index, "compilers", position))
            toolchain = self.toolchains[bare.toolchain]
            ready = toolchain.family(next(iter(toolchain.compilers))).switches or [""]
            switches = tuple(
                each
                for switch in section.switches
                for each in (ready if switch.strip().lower() == READY_SWITCHES else [switch])
            )
            by_switches.setdefault(switches, []).append(compiler)
        for switches, compilers in by_switches.items():
            factors: list[Sequence[str]] = [compilers, section.levels, switches, *options]
            rows: Iterable[Sequence[str]] = itertools.product(*factors)
            if section.cover:
                array = covering_array(list(map(len, factors)), section.cover)
                rows = ([each[n] for each, n in zip(factors, row, strict=True)] for row in array)
            yield from (self.one(" ".join(row), place) for row in rows)

    def _toolchain(self, name: str, place: str) -> None:
        if name in self.toolchains:
            return
        described = self._described.get(name, ToolchainSection())
        drivers = {each: self._path(d) for each in Language if (d := getattr(described, each))}
        try:
            emulator = template.split(described.emulator)
            request = ToolchainRequest(
                name=self._path(name),
                drivers=drivers,
                setup=tuple(described.setup),
                like=described.like,
                dialect=described.dialect,
                emulator=(*map(self._path, emulator[:1]), *emulator[1:]),
                node_type=described.node_type,
            )
            self.toolchains[name] = find_toolchain(request, self._attempt)
        except InputError as error:
            own = self._campaign.place("toolchains", name) if name in self._described else place
            raise error.at(own) from None
        self.places[name] = place

    def _path(self, command: str) -> str:
        command = _COMPILER_CACHE.sub("", command)
        if "/" not in command:
            return command
        return os.path.normpath(self._campaign.folder / os.path.expanduser(command))


def _flags(words: list[str], with_value: Sequence[str]) -> Flags:
    added = [word for word in words if word.lower() != AS_BUILT]
    for option in grouped(added, with_value):
        word = option[0]
        if re.match("[\u2010-\u2015\u2212]", word):
            raise InputError(f"`{word}` starts with a typographic dash", "retype it with a hyphen")
        if re.fullmatch(r"-o(\d|s|fast|g|z)?|-0\d|-[cSE]", word):
            remedy = "optimisation levels have a capital letter O, and outputs are chosen for you"
            raise InputError(f"`{word}` cannot be part of a variant", remedy)
        if word.endswith(","):
            raise InputError(f"`{word}` ends in a comma", "a list is written like `[-O2, -O3]`")
        if is_input(option):
            remedy = (
                f"the only words are `{AS_BUILT}` and `{READY_SWITCHES}`; "
                "in a list, put quotes around a flag that holds a comma"
            )
            raise InputError(f"`{word}` is not a flag", remedy)
    return Flags(tuple(added), as_built=len(added) < len(words))
