"""Reads a compiler's command line, in the conventions that Unix compilers share."""

import functools
import itertools
import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from workers.build.families import Language, families, language_of

Option = tuple[str, ...]
"""One flag, with its value if that is a separate word; or one input file."""

_INCLUDE_FOLDERS = ("-I", "-isystem", "-iquote", "-idirafter", "-fintrinsic-modules-path")
_INCLUDE_FILES = ("-include", "-imacros")
_PATH_OPTIONS = (*_INCLUDE_FOLDERS, *_INCLUDE_FILES, "-L")
_READS_A_FILE = re.compile(
    r"(?:-f(?:(?:auto-)?profile(?:-instr|-sample)?(?:-use)?|sanitize-\w+list|(?:pass-)?plugin)"
    r"|--?specs)="
)
_SIDE_OUTPUTS = (
    "-MF",
    "-MT",
    "-MQ",
    "-MJ",
    "-module-dir",
    "-module",
    "-qmoddir=",
    "--serialize-diagnostics",
    "-serialize-diagnostics",
    "-dependency-file",
)
_PLACES_A_MODULE = re.compile(r"-f(module-(mapper|file|output)|prebuilt-module-path|deps-\w+)\b.*")
"""C++ modules are compiled with a variant's flags, so the builder says where they are."""
_OTHERS_WITH_A_VALUE = """
    -o -J -D -U -l -x -u -T -z -e -A -B -b -F -G -R -isysroot --sysroot -target -arch -rpath
    -Xlinker -Xclang -Xassembler -Xpreprocessor -Xcompiler -Xanalyzer -Xflang -Xopenmp-target
    -Xarch_device -Xarch_host -Xcuda-fatbinary -Xcuda-ptxas -Xoffload-linker -mllvm -mmlir -meabi
    --param -specs -wrapper -aux-info -dumpbase -dumpbase-ext -dumpdir -fintrinsic-modules-path
    -imultiarch -imultilib -iprefix -iwithprefix -iwithprefixbefore -iwithsysroot -isystem-after
    -cxx-isystem -stdlib++-isystem -iframework -iframeworkwithsysroot -include-pch -ivfsoverlay
    -vfsoverlay -resource-dir -working-directory -mthread-model -gcc-toolchain
    --config -Tbss -Tdata -Ttext
    --assert --define-macro --undefine-macro --dump --dumpbase --dumpbase-ext --dumpdir --imacros
    --include --include-directory --include-directory-after --include-prefix --include-with-prefix
    --include-with-prefix-after --include-with-prefix-before --output
"""
"""From `gcc --help=separate` and `clang --help-hidden`. Other families list their own."""
_TAKES_VALUE = frozenset([*_PATH_OPTIONS, *_SIDE_OUTPUTS, *_OTHERS_WITH_A_VALUE.split()])
_ONLY_FOR_THE_BUILD_TOOL = frozenset(
    ["-c", "--precompile", "-MD", "-MMD", "-MP", "-Winvalid-pch", "-fpch-preprocess"]
)
_TAKES_NO_VALUE = re.compile(
    r"-[cESw]|-[OgWDUILlo].*|-.*=.*|-shared|-static|-pthread|-fopenmp|-fPI[CE]"
)
_BUILDS_NO_CODE = frozenset(["-E", "-S", "-M", "-MM", "-r", "-fsyntax-only", "-###"])
_IS_LINKED = re.compile(r"-[lL].+|[^-].*\.(o|a|so(\.\d+)*)")
_NAMES_NO_INPUT = re.compile(r"--?(soname|h|o|exclude-libs|out-implib|plugin|R|rpath|f|F)")
_OWN_FLAGS = {
    Language.CXX: re.compile(r"-std=\w+\+\+\w+"),
    Language.C: re.compile(r"-std=(c\d|gnu\d|iso9899).*"),
    Language.FORTRAN: re.compile(
        r"-std=(f\d+|legacy|gnu)|-(no)?cpp|-[ri][48]|-fconvert=.*|-fallow-(argument|invalid)-.*"
        r"|-f(default-(real|double|integer)|(fixed|free)-line-length|real|integer)-.*"
        r"|-f(fixed|free)-form"
        r"|-f(no-)?(automatic|backslash|cray-pointer|implicit-none|range-check|recursive)"
    ),
}
"""Flags that only one language has. Clang refuses another's, and gcc warns."""
_EXPLICIT_LANGUAGES = {
    "c": Language.C,
    "c++": Language.CXX,
    "c++-module": Language.CXX,
    "f77": Language.FORTRAN,
    "f95": Language.FORTRAN,
}


@dataclass(frozen=True)
class CompilerCall:
    options: tuple[Option, ...]
    """In order, inputs included, without what only says where outputs go."""
    output: str | None
    compiles_only: bool
    builds_code: bool

    @property
    def sources(self) -> dict[str, Language]:
        explicit, sources = None, {}
        for option in self.options:
            if option[0].startswith("-x"):
                explicit = _EXPLICIT_LANGUAGES.get(value_of(option, "-x"))
            elif is_input(option) and (language := explicit or language_of(option[0])):
                sources[option[0]] = language
        return sources

    @property
    def compile_options(self) -> list[Option]:
        linking = ("-l", "-L", "-Wl,", "-Xlinker", "-shared", "-rdynamic")
        return [o for o in self.options if not is_input(o) and not o[0].startswith(linking)]

    def object_of(self, source: str) -> str:
        return self.output or f"{Path(source).stem}.o"


def is_for(language: Language, option: Option) -> bool:
    """Tell whether a flag that was given for all of a program's files is meant for this one."""
    own = next((each for each, flags in _OWN_FLAGS.items() if flags.fullmatch(option[0])), language)
    return own == language


def is_input(option: Option) -> bool:
    return not option[0].startswith("-")


def value_of(option: Option, flag: str) -> str:
    return option[1] if len(option) > 1 else option[0].removeprefix(flag).removeprefix("=")


def grouped(words: Iterable[str], with_value: Sequence[str] = ()) -> list[Option]:
    """Join flags to their values. `with_value` adds those of a compiler that no family knows."""
    pair = _flag_and_value(tuple(with_value))
    options: list[Option] = []
    is_open = False
    for word in words:
        if is_open and (
            options[-1][0] in _TAKES_VALUE or pair.fullmatch(f"{options[-1][0]} {word}")
        ):
            options[-1] += (word,)
            is_open = False
        else:
            options.append((word,))
            is_open = True
    return options


@functools.cache
def _flag_and_value(more: tuple[str, ...]) -> re.Pattern[str]:
    patterns = [*(each for family in families().values() for each in family.with_value), *more]
    return re.compile("|".join(each if " " in each else f"{each} .*" for each in patterns))


def flattened(options: Iterable[Option]) -> tuple[str, ...]:
    return tuple(word for option in options for word in option)


def read_call(words: Sequence[str], directory: Path) -> CompilerCall:
    """Parse a compiler's arguments, given without its own name."""
    options = _with_stray_values(grouped(_expanded(words, directory)), directory)
    flags = {option[0] for option in options}
    output = None
    kept: list[Option] = []
    remaining = iter(options)
    for option in remaining:
        flag = option[0]
        if flag.startswith("-o") and not flag.startswith(("-opt", "-openmp")):
            output = value_of(option, "-o")
        elif option == ("-Xclang", "-include-pch"):
            next(remaining, None)  # a precompiled header holds the flags that it was made with
        elif flag.startswith("-J"):  # modules go elsewhere, but it is searched for includes too
            kept.append((f"-I{value_of(option, '-J')}",))
        elif _PLACES_A_MODULE.fullmatch(flag):
            continue
        elif not (flag in _ONLY_FOR_THE_BUILD_TOOL or flag.startswith((*_SIDE_OUTPUTS, "-Wp,-M"))):
            kept.append(option)
    builds_code = not flags & _BUILDS_NO_CODE and any(map(is_input, kept))
    return CompilerCall(tuple(kept), output, bool(flags & {"-c", "--precompile"}), builds_code)


def _with_stray_values(options: list[Option], directory: Path) -> list[Option]:
    """Attach stray words to their flags.

    A word that is no file, after a flag that we do not know, can only be that flag's value.
    """
    joined: list[Option] = []
    for option in options:
        word = option[0]
        follows_flag = joined and len(joined[-1]) == 1 and not is_input(joined[-1])
        looks_like_a_file = language_of(word) or _IS_LINKED.fullmatch(word)
        is_stray = is_input(option) and not looks_like_a_file and not (directory / word).is_file()
        if is_stray and follows_flag and not _TAKES_NO_VALUE.fullmatch(joined[-1][0]):
            joined[-1] += option
        else:
            joined.append(option)
    return joined


def _expanded(words: Sequence[str], directory: Path, depth: int = 8) -> Iterator[str]:
    for word in words:
        if word.startswith("@") and depth and os.path.isfile(directory / word[1:]):
            inner = shlex.split(os.fsdecode((directory / word[1:]).read_bytes()))
            yield from _expanded(inner, directory, depth - 1)
        elif word.startswith("-Wl,"):
            yield from _for_the_linker(word, directory)
        elif word:
            yield word


def _for_the_linker(word: str, directory: Path) -> list[str]:
    """Split a word for the linker, so that its objects and libraries are seen like any others."""
    pieces = list(_expanded(word.split(",")[1:], directory))
    spelled = [
        piece
        if _IS_LINKED.fullmatch(piece) and not _NAMES_NO_INPUT.fullmatch(before)
        else f"-Wl,{piece}"
        for before, piece in itertools.pairwise(["", *pieces])
    ]
    # Alone, a library's name may be the value of the word before, as of -Wl,-soname.
    is_value = len(pieces) == 1 and ".so" in Path(pieces[0]).suffixes and "@" not in word
    return [word] if is_value or all(each.startswith("-Wl,") for each in spelled) else spelled


def _values(options: Iterable[Option], flags: Sequence[str]) -> list[str]:
    return [value_of(o, flag) for o in options for flag in flags if o[0].startswith(flag)]


def include_names(options: Iterable[Option]) -> list[str]:
    return _values(options, _INCLUDE_FOLDERS)


def include_folders(options: Iterable[Option], directory: Path) -> list[Path]:
    return [absolute(name, directory) for name in include_names(options)]


def forced_includes(options: Iterable[Option]) -> list[str]:
    return [option[-1] for option in options if option[0] in _INCLUDE_FILES]


def absolute(path: str, directory: Path) -> Path:
    return Path(os.path.normpath(directory / path))


def named_files(options: Iterable[Option], directory: Path) -> Iterator[Path]:
    """Yield profiles, plug-ins and the like, which a compiler reads and does not list."""
    for option in options:
        if found := _READS_A_FILE.match(option[0]):
            path = absolute(value_of(option, found[0]), directory)
            inside = (each for each in path.rglob("*") if each.suffix in (".gcda", ".profdata"))
            yield from filter(os.path.isfile, [path, *inside])


def _path_flag(option: Option) -> str | None:
    """Return what stands before the path, in an option that holds one."""
    if found := _READS_A_FILE.match(option[0]):
        return found[0]
    if is_input(option):
        return ""
    if len(option) > 1:
        return option[0] if option[0] in _PATH_OPTIONS else None
    flag = next(filter(option[0].startswith, _PATH_OPTIONS), None)
    return f"{flag}=" if flag and option[0].startswith(f"{flag}=") else flag


def anchored(option: Option, directory: Path) -> Option:
    """Spell a path that exists from `directory` in full, so that it holds from anywhere."""
    if option == ("-fprofile-use",):
        return (f"-fprofile-use={directory}",)
    flag = _path_flag(option)
    if flag is None or not os.path.exists(path := absolute(value_of(option, flag), directory)):
        return option
    return (flag, str(path)) if len(option) > 1 else (f"{flag}{path}",)


def relocatable(option: Option, directory: Path, is_ours: Callable[[Path], bool]) -> Option:
    """Spell a path into the project relative to `directory`, so that the project can move."""
    if (flag := _path_flag(option)) is None:
        return option
    path = value_of(option, flag)
    if not os.path.isabs(path) or not is_ours(absolute(path, directory)):
        return option
    relative = os.path.relpath(path, directory)
    relative = f"./{relative}" if relative.startswith("-") else relative
    return (flag, relative) if len(option) > 1 else (flag + relative,)


def linked_file(option: Option, call: CompilerCall, directory: Path) -> Path | None:
    """Return the object or library that this part of a link command stands for, if it can
    be found."""
    if is_input(option):
        candidates = [absolute(option[0], directory)]
    elif option[0].startswith("-l"):
        name = value_of(option, "-l")
        suffixes = [".a"] if ("-static",) in call.options else [".so", ".a"]
        names = [name[1:]] if name.startswith(":") else [f"lib{name}{end}" for end in suffixes]
        folders = [absolute(folder, directory) for folder in _values(call.options, ["-L"])]
        candidates = [folder / name for folder in folders for name in names]
    else:
        return None
    return next(filter(os.path.isfile, candidates), None)
