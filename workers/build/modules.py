"""Tells a compiler where to find the modules that a file uses, and where to write its own.

Each variant compiles its own modules, so none lies in the tree, which all variants share.
"""

from pathlib import Path

from workers.build.families import Family
from workers.build.includes import Modules

USED = "used"
"""The folder of the modules that a step uses, inside the one that it writes to."""
SUFFIXES = (".mod", ".smod", ".gcm", ".pcm")


def fortran_module_flags(family: Family, folder: Path) -> list[str]:
    return [
        f"-I{folder / USED}",
        *(w.replace("{}", str(folder)) for w in family.module_flag.split()),
    ]


def cxx_module_flags(family: Family, own: Modules, folder: Path) -> list[str]:
    if not (own.provided or own.used):
        return []
    if family.name != "gcc":
        outputs = [f"-fmodule-output={folder / name}.pcm" for name in own.provided]
        language = "c++-module" if outputs else "c++"
        return [f"-fprebuilt-module-path={folder / USED}", *outputs, "-x", language]
    files = [*(folder / USED).iterdir(), *(folder / f"{name}.gcm" for name in own.provided)]
    mapper = folder / "mapper"
    mapper.write_text("".join(f"{file.stem.replace('-', ':')} {file}\n" for file in files))
    return ["-fmodules-ts", f"-fmodule-mapper={mapper}", "-x", "c++"]
