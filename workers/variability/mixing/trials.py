"""The trials that take one file apart, each of which gives an object to link in its place."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from workers.build.builder import Builder, BuildError
from workers.llvm.emit import compiled, gives_ir, ir_of
from workers.process import native
from workers.process.attempt import Attempt
from workers.registry import trial_function
from workers.variability.mixing import fast_math
from workers.variability.mixing.assembly import FUSED, Assembly, Source, Symbol, arithmetic_in
from workers.variability.mixing.candidates import Candidate, Place
from workers.variability.mixing.inlined import mend_lines
from workers.variability.mixing.instruction_sets import instruction_set
from workers.variability.mixing.joining import joined
from workers.variability.mixing.names import readable
from workers.variability.mixing.no_ipo import as_assembly, assembly_without_ipo, check_readable
from workers.variability.mixing.objects import FileInBoth
from workers.variability.mixing.pairing import Pairing
from workers.variability.mixing.switches import RUNTIME, Band, Unit
from workers.variability.mixing.vector_math import vector_calls

Request = TypeVar("Request")


@dataclass(frozen=True)
class UnitRequest:
    both: FileInBoth
    unit: Unit


@dataclass(frozen=True)
class StrictLines:
    both: FileInBoth
    lines: tuple[Source, ...]


@dataclass(frozen=True)
class Parts:
    object: str = ""
    candidates: list[Candidate] = field(default_factory=list)
    failure: str = ""


def answering_failure(
    trial: Callable[[Request, Attempt], Parts],
) -> Callable[[Request, Attempt], Parts]:
    @functools.wraps(trial)
    def answered(request: Request, attempt: Attempt) -> Parts:
        try:
            return trial(request, attempt)
        except BuildError as error:
            return Parts(failure=str(error))

    return answered


class Workbench:
    """One file under both builds."""

    def __init__(self, both: FileInBoth, attempt: Attempt) -> None:
        self.baseline, self.variant = (
            Builder(both.baseline, attempt),
            Builder(both.variant, attempt),
        )
        self.file, self.step = both.file, both.file.variant_step
        self._attempt = attempt

    def paired(self, variant_apart: bytes) -> Pairing:
        baseline = assembly_without_ipo(self.baseline, self.file.baseline_step)
        return Pairing(self.read_baseline(baseline), self.read(variant_apart))

    def read(self, text: bytes) -> Assembly:
        """Parse assembly that the variant's compiler wrote."""
        name = functools.partial(self.variant.source_name, self.step)
        return Assembly(text, name, self.variant.toolchain.machine)

    def read_baseline(self, text: bytes) -> Assembly:
        name = functools.partial(self.baseline.source_name, self.file.baseline_step)
        return Assembly(text, name, self.baseline.toolchain.machine)

    def baseline_assembly(self) -> bytes:
        step = self.file.baseline_step
        return self.baseline.translate(step, as_assembly(self.baseline, step))

    def fused_lines(self, assembly: Assembly) -> list[Source]:
        return instruction_set(assembly.machine).fused_lines(assembly)

    def names(self, symbols: Iterable[str]) -> dict[str, str]:
        return readable(symbols, self.variant.recipe.steps[self.step].language, self._attempt)

    def places(self, functions: Sequence[Symbol]) -> dict[str, Place]:
        names = self.names(each.name for each in functions)
        return {f.name: Place(*f.source or (self.file.name, 0), names[f.name]) for f in functions}

    def switched(self, pairing: Pairing, unit: Unit, runtimes: Sequence[Path] = ()) -> Parts:
        bodies = [pair for pair in pairing.functions if not pair.baseline.alias_of]
        weighed = [(pair, weight) for pair in bodies if (weight := pairing.weight(pair))]
        places = self.places([pair.variant for pair, _ in weighed if not pair.variant.alias_of])
        places = self.places([pair.baseline for pair, _ in weighed]) | places
        candidates, switches = [], {}
        for index, (pair, weight) in enumerate(weighed):
            switches[pair.baseline.name] = switch = unit.switch(Band.FUNCTIONS, index)
            place = places.get(pair.variant.name) or places[pair.baseline.name]
            candidates.append(Candidate(place, weight, (switch,)))
        for pair in pairing.functions:
            if pair.baseline.alias_of in switches:
                switches[pair.baseline.name] = switches[pair.baseline.alias_of]
        first, *others = joined(pairing, switches, unit)
        objects = [assembled(self.baseline, self.file.baseline_step, first)]
        objects += (assembled(self.variant, self.step, lines) for lines in others)
        return Parts(self.as_one(objects, runtimes), candidates)

    def as_one(self, objects: list[bytes], runtimes: Sequence[Path] = ()) -> str:
        folder = self._attempt.fresh_folder("objects")
        home = self._attempt.workplace.home
        paths = [folder / f"{number}.o" for number in range(len(objects))]
        for path, content in zip(paths, objects, strict=True):
            path.write_bytes(content)
        toolchain = self.variant.toolchain
        for runtime in (RUNTIME, *runtimes):
            paths.append(native.compiled(runtime, home, ("-c", "-fPIC"), toolchain.cross_compiler))
        self.variant.tool(
            self.step,
            [toolchain.binutil("ld"), "-r", *map(str, paths), "-o", str(folder / "all.o")],
        )
        return self._attempt.artifacts.keep_file(folder / "all.o")


def assembled(builder: Builder, step: int, lines: Iterable[str]) -> bytes:
    text = "\n".join([*lines, ""]).encode("latin-1")
    syntax = instruction_set(builder.toolchain.machine).syntax_flags
    return builder.translate(step, ["-c", "-g0", "-fno-lto", *syntax, "-x", "assembler"], text)


@answering_failure
@trial_function("blame.switch_functions")
def switch_functions(request: UnitRequest, attempt: Attempt) -> Parts:
    bench = Workbench(request.both, attempt)
    return bench.switched(
        bench.paired(assembly_without_ipo(bench.variant, bench.step)), request.unit
    )


@answering_failure
@trial_function("blame.switch_contraction")
def switch_contraction(request: UnitRequest, attempt: Attempt) -> Parts:
    bench = Workbench(request.both, attempt)
    check_readable(bench.variant, bench.step)
    text = bench.variant.translate(bench.step, as_assembly(bench.variant, bench.step))
    whole = bench.read(text)
    functions_at: dict[Source, Place] = {}
    explicit: list[Source] = []
    calls = dict(vector_calls(whole))
    if calls:
        for line, _ in vector_calls(bench.read_baseline(bench.baseline_assembly())):
            calls.pop(line, None)
    if calls or bench.fused_lines(whole):
        not_inlined = bench.read(assembly_without_ipo(bench.variant, bench.step))
        functions_at = defining_functions(bench, whole) | defining_functions(bench, not_inlined)
        arithmetic = {
            s.source for s in not_inlined.statements if s.source and arithmetic_in([s.word])[0]
        }
        mend_lines(whole, text, arithmetic, bench.variant, bench.step, attempt)
        # What stays fused with contraction off is a call of `fma`, which the baseline fuses too.
        # gcc's vectoriser fuses complex products even then.
        strictly = [
            *as_assembly(bench.variant, bench.step),
            "-ffp-contract=off",
            "-fno-tree-vectorize",
            "-fno-tree-slp-vectorize",
        ]
        unfused = bench.variant.translate(bench.step, strictly)
        explicit = bench.fused_lines(bench.read(unfused))
        explicit += _fused_by_the_baseline(bench, arithmetic, attempt)
    counts = Counter(line for line in bench.fused_lines(whole) if line not in explicit)
    causes = dict.fromkeys(counts, "has a fused multiply-add")
    causes |= {line: f"calls the vector `{name}`" for line, name in calls.items()}
    counts.update(calls.keys())
    switches = {line: request.unit.switch(Band.LINES, n) for n, line in enumerate(sorted(counts))}
    candidates = [
        Candidate(
            Place(*line, functions_at[line].function),
            counts[line],
            (switch,),
            functions_at[line],
            causes[line],
        )
        for line, switch in switches.items()
    ]
    lines = instruction_set(whole.machine).with_unfused(whole, switches, request.unit)
    return Parts(bench.as_one([assembled(bench.variant, bench.step, lines)]), candidates)


def _fused_by_the_baseline(
    bench: Workbench, arithmetic: set[Source], attempt: Attempt
) -> list[Source]:
    builder, step = bench.baseline, bench.file.baseline_step
    if not FUSED.search(builder.disassembly(step)):
        return []
    assembly = bench.read_baseline(text := bench.baseline_assembly())
    mend_lines(assembly, text, arithmetic, builder, step, attempt)
    return bench.fused_lines(assembly)


def defining_functions(bench: Workbench, assembly: Assembly) -> dict[Source, Place]:
    """Return the function that holds each line."""
    functions = [each for each in assembly.symbols.values() if each.is_function]
    places = bench.places(functions)
    return {each.source: places[f.name] for f in functions for each in f.body if each.source}


@answering_failure
@trial_function("blame.list_liberties")
def list_liberties(both: FileInBoth, attempt: Attempt) -> Parts:
    bench = Workbench(both, attempt)
    if not gives_ir(bench.variant, bench.step):
        raise BuildError("only clang can be told to optimise line by line")
    module = ir_of(bench.variant, bench.step)
    names = bench.names(function.name for function in module.functions)
    candidates = []
    for function in module.functions:
        lines = Counter((each.file, each.line) for each in fast_math.liberties(module, function))
        name = names[function.name]
        for line, count in lines.items():
            candidates.append(
                Candidate(Place(*line, name), count, (), Place(*next(iter(lines)), name))
            )
    return Parts(candidates=candidates)


@answering_failure
@trial_function("blame.compile_strictly")
def compile_strictly(request: StrictLines, attempt: Attempt) -> Parts:
    builder, step = Builder(request.both.variant, attempt), request.both.file.variant_step
    module = ir_of(builder, step)
    fast_math.make_strict(module, set(request.lines))
    # `fast` would let the back end fuse whatever it meets, with flags or without.
    return Parts(
        attempt.artifacts.keep(compiled(builder, step, module, ["-c", "-ffp-contract=on"]))
    )
