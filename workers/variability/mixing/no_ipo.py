"""Compiles a file to assembly in which every function keeps to the calling convention.

Only then can one version of a function call the other version of the next. The price is inlining,
which can change a result, so whoever mixes these has to check both ends.
"""

import re

from workers.build.builder import Builder, BuildError
from workers.llvm.emit import compiled, gives_ir, ir_of
from workers.llvm.module import NAME, Module, symbol
from workers.variability.mixing.instruction_sets import instruction_set


def as_assembly(builder: Builder, index: int) -> tuple[str, ...]:
    """Return the flags for assembly that can be read, and joined with another version's."""
    instructions = instruction_set(builder.toolchain.machine)
    family = builder.toolchain.compiler(builder.recipe.steps[index].language).family
    own = (*instructions.syntax_flags, *instructions.separate_data_flags.get(family, ()))
    return "-S", "-g1", *own, "-fno-verbose-asm", "-fno-lto"


def check_readable(builder: Builder, index: int) -> None:
    step = builder.recipe.steps[index]
    instruction_set(builder.toolchain.machine)
    if not gives_ir(builder, index) and not _gcc_like_flags(builder, index):
        raise BuildError(f"{step.name} is not source that gcc, gfortran or clang compiles")


def _gcc_like_flags(builder: Builder, index: int) -> list[str]:
    step = builder.recipe.steps[index]
    if step.compiler or step.name.lower().endswith(".s"):
        return []
    return builder.toolchain.family(step.language).no_ipo


def assembly_without_ipo(builder: Builder, index: int) -> bytes:
    check_readable(builder, index)
    if gives_ir(builder, index):
        return lowered_without_ipo(builder, index, ir_without_inlining(builder, index))
    return builder.translate(
        index, [*as_assembly(builder, index), *_gcc_like_flags(builder, index)]
    )


def ir_without_inlining(builder: Builder, index: int) -> Module:
    module = ir_of(builder, index, ["-fno-inline"])
    for function in module.functions:
        place = module.location(function.header)
        # The compiler's and the system's own wrappers may not work unless they are inlined.
        if (
            place
            and not place.file.startswith("/")
            and "available_externally" not in function.header
        ):
            module.change_attributes(
                function, lambda words: words.replace("alwaysinline", "noinline")
            )
    return module


def lowered_without_ipo(builder: Builder, index: int, module: Module) -> bytes:
    """Lower a module to assembly.

    clang has no flag that keeps it from reshaping what is static, so it is not told what is.
    """
    internal = re.compile(
        rf"^(?:define|@{NAME} =) internal (?!.*\bconstant\b)(?!.*@sweepyard)", re.M
    )
    lifted = set()

    def lift(text: str) -> str:
        for found in internal.finditer(text):
            lifted.add(symbol(re.findall(rf"@({NAME})", text[found.start() :][:4096])[0]))
        return internal.sub(lambda found: found[0].replace(" internal ", " hidden "), text)

    module.rest = lift(module.rest)
    for function in module.functions:
        function.header = lift(function.header)
    text = compiled(builder, index, module, as_assembly(builder, index)).decode("latin-1")

    def static_again(found: re.Match[str]) -> str:
        return "" if found[1] in lifted else found[0]

    return re.sub(r"^\s\.(?:globl|hidden)\s+(\S+).*\n", static_again, text, flags=re.M).encode(
        "latin-1"
    )
