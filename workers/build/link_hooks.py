"""The small objects of ours that go into a link, where a preloaded library cannot reach."""

import re
import shutil
from pathlib import Path

from workers.build.families import Language
from workers.build.flags import Flags
from workers.build.recipe import Step
from workers.build.toolchain import Toolchain
from workers.process.native import compiled

BLOCK_HOOK_FLAG = "-fsanitize-coverage=trace-pc"

_WRAPPED = (
    "BeginUnformattedOutput",
    "EndIoStatement",
    "OutputDescriptor",
    *(f"Output{kind}{bits}" for kind in ("Real", "Complex") for bits in (32, 64)),
)
_RUNTIME = re.compile(r"FortranRuntime|flang_rt")


def _links_flang_runtime(link: Step, toolchain: Toolchain) -> bool:
    fortran = toolchain.compilers.get(Language.FORTRAN)
    if not (fortran and re.search(r"flang(-new)? version", fortran.version)):
        return False
    return link.language == Language.FORTRAN or any(map(_RUNTIME.search, link.words))


def hooks_for(
    link: Step, toolchain: Toolchain, flags: Flags, home: Path, folder: Path
) -> list[str]:
    """Return the words to begin a link with. The objects are put in `folder`."""

    def placed(source: str) -> str:
        path = Path(__file__).with_name(source)
        built = compiled(path, home, ("-c", "-fPIC"), toolchain.cross_compiler)
        return str(shutil.copy(built, folder / f"{path.stem}.o"))

    words = [placed("block_hook.c")] if BLOCK_HOOK_FLAG in flags.added else []
    if _links_flang_runtime(link, toolchain):
        words += (placed("flang_output.c"), *(f"-Wl,--wrap=_FortranAio{n}" for n in _WRAPPED))
    return words


def block_hook_flags(toolchain: Toolchain) -> tuple[str, ...]:
    """Return the flags under which each basic block calls block_hook.c."""
    if all(each.family == "gcc" for each in toolchain.compilers.values()):
        return (BLOCK_HOOK_FLAG,)
    return BLOCK_HOOK_FLAG, "-fsanitize-coverage=bb,no-prune", "-fno-sanitize-link-runtime"
