"""What can be tried, and in which order.

A family's own list of moves comes first. After that, each candidate flips a random handful of the
compiler's switches, since most of them do nothing to a given program.
"""

import dataclasses
import random
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from orchestrator.model.trial import Trial
from orchestrator.plugin.contract import Run
from orchestrator.stages.build.variants import Variant
from workers.build.arguments import flattened, grouped
from workers.build.families import Language
from workers.build.flags import Flags
from workers.build.switches import list_switches
from workers.build.toolchain import Toolchain

ARITHMETIC, TARGET, LINK, PROFILE = "arithmetic", "target", "link", "profile"
FLIPPED_AT_ONCE = 8

Move = tuple[str, str]
"""A setting's name, and the flags that it is given. A switch is its own name."""


@dataclass(frozen=True)
class Candidate:
    toolchain: str
    moves: tuple[Move, ...] = ()
    given: tuple[str, ...] = ()
    """The baseline's flags that say what the program is, such as `-D`."""
    hot_files: tuple[str, ...] = ()
    """If any, the only files that get its flags."""
    strict_files: tuple[str, ...] = ()
    """Those that cannot take its `arithmetic`."""

    def words(self, without: str = "") -> tuple[str, ...]:
        words = [w for name, flags in self.moves if name != without for w in shlex.split(flags)]
        levels = [word for word in words if word.startswith("-O")]
        return (levels or ["-O3"])[-1], *self.given, *(w for w in words if w not in levels)

    def has(self, name: str) -> bool:
        return name in dict(self.moves)

    def with_moves(self, *moves: Move) -> "Candidate":
        return dataclasses.replace(self, moves=tuple((dict(self.moves) | dict(moves)).items()))

    def without(self, *names: str) -> "Candidate":
        moves = tuple(move for move in self.moves if move[0] not in names)
        strict_files = () if ARITHMETIC in names else self.strict_files
        return dataclasses.replace(self, moves=moves, strict_files=strict_files)


class Space:
    def __init__(
        self,
        settings: Mapping[str, Mapping[str, Sequence[str]]],
        switches: Mapping[str, Sequence[str]],
        baseline: Variant,
        seed: int,
    ) -> None:
        """By toolchain: its family's settings with their alternatives, and its switches."""
        self._settings = settings
        self._baseline = baseline
        self._switches = {name: list(flags) for name, flags in switches.items()}
        self._tried: set[tuple[str, Move]] = set()
        self._draw = random.Random(seed)

    def openings(self) -> Iterator[Candidate]:
        """Yield each toolchain's boldest build, its boldest that keeps the bits, and `-O3`.

        Last come the baseline's own flags, in case nothing else gives its numbers.
        """
        options = grouped(self._baseline.flags.added)
        given = tuple(flattened(filter(Flags(()).keeps, options)))
        for picks in ({ARITHMETIC: 0, TARGET: 1}, {ARITHMETIC: 1, TARGET: 0}, {}):
            for toolchain, settings in self._settings.items():
                moves = [(name, settings[name][n]) for name, n in picks.items() if name in settings]
                yield Candidate(toolchain, tuple(moves), given)
        own = [shlex.join(each) for each in options if not Flags(()).keeps(each)]
        if self._baseline.toolchain in self._settings:
            for kept in ([each for each in own if not each.startswith("-O")], own):
                moves = [(f"own {each}", each) for each in kept if each != "-O3"]
                yield Candidate(self._baseline.toolchain, tuple(moves), given)

    def neighbours(self, parent: Candidate, count: int) -> list[Candidate]:
        """Return candidates that are one untried move away."""
        listed = [
            (rank, (name, flags))
            for name, alternatives in self._settings[parent.toolchain].items()
            for rank, flags in enumerate(alternatives)
            if (parent.toolchain, (name, flags)) not in self._tried
            and (name, flags) not in parent.moves
        ]
        moves = [move for _, move in sorted(listed, key=lambda each: each[0])][:count]
        self._tried.update((parent.toolchain, move) for move in moves)
        switches = sorted(set(self._switches[parent.toolchain]) - set(parent.words()))
        while len(moves) < count and switches:
            handful = self._draw.sample(switches, min(FLIPPED_AT_ONCE, len(switches)))
            moves.append((" ".join(sorted(handful)),) * 2)
        return [parent.with_moves(move) for move in moves]

    def avoid(self, failed: Candidate, parent: Candidate) -> None:
        """Never again flip the switches by which a failed candidate differs from its parent."""
        new = set(failed.words()) - set(parent.words())
        own = self._switches[failed.toolchain]
        own[:] = [each for each in own if each not in new]


def space_of(
    run: Run, toolchains: Mapping[str, tuple[Toolchain, Language]], baseline: Variant, seed: int
) -> Space:
    """Each toolchain comes with the language in which most of the program is written."""
    listings = run.map([Trial(list_switches, toolchain) for toolchain, _ in toolchains.values()])
    return Space(
        {name: each.family(language).tuning for name, (each, language) in toolchains.items()},
        {name: listing.answer or [] for name, listing in zip(toolchains, listings, strict=True)},
        baseline,
        seed,
    )
