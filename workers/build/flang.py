"""What a link needs for the bits behind flang's output to be seen; see flang_output.c."""

import re
from pathlib import Path

from workers.build.families import Language
from workers.build.recipe import Step
from workers.build.toolchain import Toolchain
from workers.process.native import compiled

_SOURCE = Path(__file__).with_name("flang_output.c")
_WRAPPED = (
    "BeginUnformattedOutput",
    "EndIoStatement",
    "OutputDescriptor",
    *(f"Output{kind}{bits}" for kind in ("Real", "Complex") for bits in (32, 64)),
)
_RUNTIME = re.compile(r"FortranRuntime|flang_rt")


def links_flang_runtime(link: Step, toolchain: Toolchain) -> bool:
    fortran = toolchain.compilers.get(Language.FORTRAN)
    if not (fortran and re.search(r"flang(-new)? version", fortran.version)):
        return False
    return link.language == Language.FORTRAN or any(map(_RUNTIME.search, link.words))


def output_wrappers(toolchain: Toolchain, home: Path, folder: Path) -> list[str]:
    """Return the words to begin the link with."""
    wrappers = folder / "flang_output.o"
    wrappers.write_bytes(
        compiled(_SOURCE, home, ("-c", "-fPIC"), toolchain.cross_compiler).read_bytes()
    )
    return [str(wrappers), *(f"-Wl,--wrap=_FortranAio{name}" for name in _WRAPPED)]
