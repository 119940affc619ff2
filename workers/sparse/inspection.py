"""The trial that compiles a kernel's own file afresh, to measure the compiler and its work."""

from dataclasses import dataclass
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from workers.build import remarks
from workers.build.builder import Build, arguments_of
from workers.build.recipe import load_recipe
from workers.build.remarks import Loop
from workers.build.toolchain import setup_environment
from workers.build.tree import ready_tree
from workers.process.attempt import Attempt
from workers.process.watcher import Completion
from workers.registry import trial_function
from workers.sparse.programs import KERNEL_STEP


@dataclass(frozen=True)
class Inspection:
    build: Build
    timed_compilations: int


@dataclass(frozen=True)
class Inspected:
    cpu_seconds: tuple[float, ...]
    code_bytes: int | None
    loops: tuple[Loop, ...] | None
    """None if we cannot ask this compiler."""


@trial_function("sparse.inspect")
def inspect(request: Inspection, attempt: Attempt) -> Inspected:
    build = request.build
    recipe = load_recipe(build.recipe, attempt.artifacts)
    step = recipe.steps[KERNEL_STEP]
    root = ready_tree(Path(recipe.root), recipe.tree, attempt)
    compiler = build.toolchain.compiler(step.language)
    folder = attempt.fresh_folder("inspection")
    product = folder / "kernel.o"

    def compile_with(*more: str) -> Completion:
        words = [*map(str, arguments_of(step, build)), *more]
        return attempt.run(
            [compiler.path, *words, "-c", str(root / step.name), "-o", str(product)],
            timeout=build.timeout,
            folder=root / step.directory,
            environment=setup_environment(build.toolchain.setup, attempt) | {"TMPDIR": str(folder)},
        )

    # With link-time optimisation, the object would hold no machine code and get no remarks.
    asking = remarks.FLAGS.get(compiler.family)
    asked = compile_with(*asking, "-fno-lto") if asking else compile_with()
    code_bytes = _code_bytes(product) if asked.exit.ok else None
    loops = remarks.loops_in(asked.log.replace(f"{root}/", ""))
    timed = [compile_with().exit for _ in range(request.timed_compilations)]
    seconds = tuple(each.cpu_seconds for each in timed if each.ok and each.cpu_seconds)
    return Inspected(seconds, code_bytes, tuple(loops) if asking and asked.exit.ok else None)


def _code_bytes(product: Path) -> int | None:
    with product.open("rb") as stream:
        try:
            sections = list(ELFFile(stream).iter_sections())
        except ELFError:
            return None
    code = (each for each in sections if each["sh_flags"] & SH_FLAGS.SHF_EXECINSTR)
    return sum(each["sh_size"] for each in code) or None
