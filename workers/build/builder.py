"""Follows a recipe with one variant's flags.

Any product can be asked for at any time: what it needs comes from the cache or is made on the
spot. Trials for single objects only spread that work, so a purged cache costs time and no more.
"""

import dataclasses
import functools
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from workers.build import modules
from workers.build.arguments import absolute, flattened, grouped, is_for, named_files
from workers.build.cache import BuildCache, CacheEntry, files_read
from workers.build.copy import absent_paths, logging_misses
from workers.build.families import Language
from workers.build.flags import Flags, depend_on_cpu
from workers.build.includes import module_files, tested_names
from workers.build.link_hooks import hooks_for
from workers.build.profiles import with_own_profile
from workers.build.recipe import Role, Step, fortran_needs, load_recipe, modules_of
from workers.build.toolchain import Toolchain, check_unchanged, search_path, setup_environment
from workers.build.tree import ready_tree
from workers.errors import InputError
from workers.process.artifacts import Artifacts, digest_of, installed_digest
from workers.process.attempt import Attempt
from workers.process.machine import this_machine
from workers.process.snapshot import load_snapshot
from workers.process.watcher import Completion

PRODUCT = "product"
"""Among a step's outputs, the object, library or executable. The others are modules."""

_IGNORES_EPOCH = re.compile(r"clang version (\d|1[0-5])\.")
_FIXED_DATE = ("-Wno-builtin-macro-redefined", '-D__DATE__="Jan  1 1970"', '-D__TIME__="00:00:00"')
"""What other compilers make of SOURCE_DATE_EPOCH=0."""
_OWN_LIBRARIES = "-Wl,-rpath,$ORIGIN/../lib"
_STEERS_COMPILERS = re.compile(r"CPATH|C(PLUS)?_INCLUDE_PATH|(LIBRARY|COMPILER|LD_RUN)_PATH")


class BuildError(Exception):
    """A step failed."""

    def __init__(self, problem: str, log: str = "") -> None:
        super().__init__(problem)
        self.log = log


@dataclass(frozen=True)
class Build:
    recipe: str
    toolchain: Toolchain
    flags: Flags
    timeout: float
    lender: "Build | None" = None
    borrowed: tuple[tuple[int, int], ...] = ()
    """Pairs of a step of ours and the lender's step whose object is linked in its place."""
    supplied: tuple[tuple[int, str], ...] = ()
    """Pairs of a step and the artifact that is linked in its place."""
    only: tuple[str, ...] = ()
    """The executables to link, if not all."""


def arguments_of(step: Step, build: Build) -> list[str | int]:
    """Return the step's arguments as this variant has them."""
    if step.compiler or step.role in (Role.ARCHIVE, Role.GIVEN):
        return list(step.arguments)
    # No argument can hold a NUL, so one can stand in for a product while the words are grouped.
    inputs = iter(step.inputs)
    words = [word if isinstance(word, str) else "\0" for word in step.arguments]
    flags, dialect = build.flags, build.toolchain.dialect
    kept = flattened(
        o for o in grouped(words, dialect.with_value) if flags.keeps(o, dialect.replaces)
    )
    # A sanitizer needs debug information to name a line. It changes no code.
    lines = ["-g"] * any(word.startswith("-fsanitize=") for word in (*kept, *flags.added))
    given = grouped(flags.added, dialect.with_value)
    added = flattened(each for each in given if is_for(step.language, each))
    return [*(next(inputs) if word == "\0" else word for word in kept), *added, *lines]


def with_steps(build: Build, change: Callable[[Step], Step], artifacts: Artifacts) -> Build:
    recipe = load_recipe(build.recipe, artifacts)
    changed = dataclasses.replace(recipe, steps=tuple(map(change, recipe.steps)))
    return dataclasses.replace(build, recipe=changed.keep(artifacts))


def is_native(step: Step, build: Build) -> bool:
    return depend_on_cpu(map(str, arguments_of(step, build)))


class Builder:
    def __init__(self, build: Build, attempt: Attempt) -> None:
        self.toolchain = build.toolchain
        self.recipe = load_recipe(build.recipe, attempt.artifacts)
        self.cache = BuildCache(attempt)
        self.commands_run = 0
        self.linked_with: set[str] = set()
        """The names of the installed libraries and start-up files that its links read."""
        self.logs: list[str] = []
        """What the compilers said, of the steps asked for so far."""
        self._build = build
        self._attempt = attempt
        self._root = ready_tree(Path(self.recipe.root), self.recipe.tree, attempt)
        self._environment = setup_environment(build.toolchain.setup, attempt)
        self._made: dict[int, dict[str, str]] = {}
        self._failed: dict[int, BuildError] = {}
        self._lender = build.lender and Builder(build.lender, attempt)
        self._borrowed, self._supplied = dict(build.borrowed), dict(build.supplied)

    @property
    def executables(self) -> list[int]:
        return self.recipe.programs(self._build.only)

    def needed(self, *roles: Role) -> list[int]:
        """Return the steps of these roles that lead to its executables."""
        return sorted(
            self.recipe.needed_for(self._build.only).intersection(self.recipe.having(*roles))
        )

    def product(self, index: int) -> str:
        """Return the digest, in the cache, of what is linked for this step."""
        if digest := self._supplied.get(index) or self.recipe.steps[index].digest:
            return self.cache.files.keep_file(self._attempt.artifacts.existing(digest))
        if self._lender and index in self._borrowed:
            return self._lender.product(self._borrowed[index])
        return self.outputs(index)[PRODUCT]

    def outputs(self, index: int, shown: bool = False) -> dict[str, str]:
        """Build a step, and return its digests in the cache.

        A `shown` one records even a cached command.
        """
        if index in self._failed:
            raise self._failed[index]
        if index not in self._made:
            try:
                entry = self._entry(index, shown)
            except BuildError as error:
                self._failed[index] = error
                raise
            self._made[index] = entry.outputs
            self.logs.append(entry.execution.log)
            if self.recipe.steps[index].role != Role.OBJECT:
                self.linked_with.update(map(os.path.basename, entry.read))
        return self._made[index]

    def translate(
        self, index: int, options: Sequence[str], text: bytes | None = None, quiet: bool = True
    ) -> bytes:
        """Compile an object's source, or `text` in its place, with further options. Not cached."""
        return self._translated(index, options, text, quiet)[0].read_bytes()

    def remarks(self, index: int, flags: Sequence[str]) -> str:
        """Return all that the compiler says of an object's source under these flags."""
        _, completion = self._translated(index, ["-c", "-fno-lto", *flags], None, quiet=False)
        return completion.log

    def _translated(
        self, index: int, options: Sequence[str], text: bytes | None, quiet: bool
    ) -> tuple[Path, Completion]:
        step = self.recipe.steps[index]
        folder = self._attempt.fresh_folder(f"step-{index}")
        source = _source_of(step)
        if text is not None:
            (folder / "text").write_bytes(text)
            source = str(folder / "text")
        rest = [*options, *["-w"] * quiet, source, "-o", str(folder / "translated")]
        # Debug information has to name the real files.
        call = [
            word.replace("-ffile-prefix-map=", "-fmacro-prefix-map=")
            for word in self._compiler_call(step, folder)
            if not word.startswith("-fdebug-prefix-map=")
        ]
        return folder / "translated", self._run(step, [*call, *rest], folder)

    def tool(self, index: int, command: Sequence[str]) -> Completion:
        """Run a program of the toolchain's, such as `ld`, on behalf of a step."""
        return self._run(self.recipe.steps[index], command, self._attempt.folder)

    def disassembly(self, index: int) -> str:
        """Disassemble a product. An object for link-time optimisation has no code yet."""
        path = self.cache.files.path(self.product(index))
        command = [self.toolchain.binutil("objdump"), "-dr", "--no-show-raw-insn", str(path)]
        listing = self._attempt.run(
            command, timeout=600, environment=self._environment, record=False
        )
        return listing.text.partition("Disassembly of")[2]

    def source_name(self, index: int, path: str) -> str:
        """Spell a file that a step's compiler names from the tree's root, if it is in the tree."""
        full = absolute(path, self._root / self.recipe.steps[index].directory)
        return str(full.relative_to(self._root) if full.is_relative_to(self._root) else full)

    def _entry(self, index: int, shown: bool) -> CacheEntry:
        step = self.recipe.steps[index]
        key = self._key(step)
        if self._attempt.workplace.reuse_builds or not shown:
            for entry in self.cache.entries(key, self._root):
                whole = all(map(self.cache.holds, entry.outputs.values()))
                if whole and entry.namesakes == self._namesakes(entry.read):
                    if shown or step.role != Role.OBJECT:
                        self._attempt.executions.append(entry.execution)
                    return entry

        folder = self._attempt.fresh_folder(f"step-{index}")
        make = {Role.OBJECT: self._compile, Role.ARCHIVE: self._archive}.get(step.role, self._link)
        product, paths = make(step, folder)
        if not product.is_file():
            raise BuildError(f"{step.name}: the command made no file")
        files = {PRODUCT: product} | {
            path.name: path for path in sorted(folder.iterdir()) if path.suffix in modules.SUFFIXES
        }
        outputs = {name: self.cache.files.keep_file(path) for name, path in files.items()}
        options = grouped(map(str, arguments_of(step, self._build)))
        paths = [*paths, *named_files(options, self._root / step.directory)]
        read = files_read((path for path in paths if not path.is_relative_to(folder)), self._root)
        execution = dataclasses.replace(self._attempt.executions[-1], whole_log="")
        absent = absent_paths(folder, self._root, self._attempt.scratch)
        entry = CacheEntry(outputs, read, execution, self._namesakes(read), absent)
        self.cache.add(key, entry)
        return entry

    def _key(self, step: Step) -> str:
        arguments = [
            (self.recipe.steps[word].name, self.product(word)) if isinstance(word, int) else word
            for word in arguments_of(step, self._build)
        ]
        used = [
            output
            for other in step.modules_from
            for output in self.outputs(other).items()
            if output[0] != PRODUCT
        ]
        variables = sorted({**self._attempt.workplace.environment, **self._environment}.items())
        known = (
            (step.role.value, step.name, step.directory, arguments, used),
            installed_digest(Path(self._foreign(step))) if step.compiler else self._digest(step),
            [variable for variable in variables if _STEERS_COMPILERS.fullmatch(variable[0])],
            this_machine().node_type if is_native(step, self._build) else "",
            # A linker may read scripts from the tree, and does not say so.
            installed_digest(absolute(step.name, self._root))
            if step.role == Role.OBJECT
            else self.recipe.tree,
        )
        return digest_of(repr(known))

    def _digest(self, step: Step) -> str:
        if step.role == Role.ARCHIVE:
            return self.toolchain.archiver
        return self.toolchain.compiler(step.language).digest

    def _foreign(self, step: Step) -> str:
        path = search_path(self.toolchain.setup, self._attempt)
        if found := shutil.which(step.compiler, path=path):
            return found
        raise InputError(f"{step.name} needs `{step.compiler}`", "install it, or exclude the file")

    def _driver(self, step: Step) -> str:
        if step.compiler:
            return self._foreign(step)
        check_unchanged(self.toolchain, step.language, self._attempt)
        return self.toolchain.compiler(step.language).path

    def _compile(self, step: Step, folder: Path) -> tuple[Path, Iterable[Path]]:
        product, depends = folder / f"{Path(step.name).name}.o", folder / "depends"
        call, rest = self._compiler_call(step, folder), ["-c", _source_of(step), "-o", str(product)]
        is_unknown = not step.compiler and self.toolchain.family(step.language).name == "system"
        if step.language == Language.FORTRAN or is_unknown:  # it may not list what it reads
            self._run(step, [*call, *rest], folder)
            files, found, folders = fortran_needs(step, self._root)
            return product, [*files, *module_files(found.used, folders)]
        self._run(step, [*call, "-MD", "-MF", str(depends), *rest], folder)
        directory = self._root / step.directory
        return product, (absolute(name, directory) for name in _prerequisites(depends))

    def _compiler_call(self, step: Step, folder: Path) -> list[str]:
        """Return all but the input and the output. The modules that it uses are put in place."""
        words = [str(word) for word in arguments_of(step, self._build)]
        if step.compiler:
            return [self._driver(step), *words]
        family = self.toolchain.family(step.language)
        if family.name == "gcc":
            words = with_own_profile(words, step.name, self._root / step.directory, folder)
        (folder / modules.USED).mkdir()
        for other in step.modules_from:
            for name, digest in self.outputs(other).items():
                if name != PRODUCT:
                    self.cache.files.copy(digest, folder / modules.USED / name)
        if step.language == Language.FORTRAN:
            return [self._driver(step), *modules.fortran_module_flags(family, folder), *words]
        if step.language == Language.CXX:
            words += modules.cxx_module_flags(family, modules_of(step, self._root), folder)
        version = self.toolchain.compiler(step.language).version
        return [
            self._driver(step),
            *(_FIXED_DATE if _IGNORES_EPOCH.search(version) else ()),
            *words,
        ]

    def _archive(self, step: Step, folder: Path) -> tuple[Path, Iterable[Path]]:
        product = folder / step.name
        members = [self._placed(index, folder) for index in step.inputs]
        self._run(step, [self.toolchain.archiver, "qcsD", str(product), *members], folder)
        return product, ()

    def _link(self, step: Step, folder: Path) -> tuple[Path, Iterable[Path]]:
        product = folder / "out" / step.name
        product.parent.mkdir()
        shared = (index for index in step.inputs if self.recipe.steps[index].is_shared)
        for index in {n for first in shared for n in (first, *self.recipe.libraries_of(first))}:
            self.cache.files.copy(self.product(index), folder / "lib" / self._name(index))
        words = []
        if (folder / "lib").exists():
            # Ours come first at run time too: a DT_RPATH may name an installed copy.
            words = [f"-L{folder / 'lib'}", f"-Wl,-rpath-link,{folder / 'lib'}", _OWN_LIBRARIES]
        home = self._attempt.workplace.home
        words += hooks_for(step, self.toolchain, self._build.flags, home, folder)
        for word in arguments_of(step, self._build):
            if isinstance(word, str):
                words.append(word)
            elif self.recipe.steps[word].is_shared:
                words.append(f"-l:{self._name(word)}")  # by name, so that no path is recorded
            else:
                words.append(self._placed(word, folder))
        # -t makes the linker name each file that it reads.
        linked = self._run(step, [self._driver(step), *words, "-Wl,-t", "-o", str(product)], folder)
        names = re.findall(r"^\(?(/[^()\n]+)", linked.text, re.MULTILINE)
        return product, (Path(os.path.realpath(name)) for name in names)

    def _name(self, index: int) -> str:
        return self.recipe.steps[index].name

    def _placed(self, index: int, folder: Path) -> str:
        step = self.recipe.steps[index]
        name = f"{Path(step.name).name}.o" if step.role == Role.OBJECT else step.name
        path = folder / "in" / str(index) / name
        self.cache.files.copy(self.product(index), path)
        return str(path)

    def _run(self, step: Step, command: Sequence[str], folder: Path) -> Completion:
        self.commands_run += 1
        # With the date fixed, `__DATE__` and `__TIME__` do not make equal builds differ.
        fixed = {"TMPDIR": str(folder), "SOURCE_DATE_EPOCH": "0", "CCACHE_DISABLE": "1"}
        logging = logging_misses(folder, self._attempt)
        completion = self._attempt.run(
            command,
            timeout=self._build.timeout,
            folder=self._root / step.directory,
            environment=self._environment | fixed | logging,
        )
        record = self._attempt.executions.pop()  # as a user would repeat it
        shown = {name: value for name, value in record.environment.items() if name not in logging}
        self._attempt.executions.append(dataclasses.replace(record, environment=shown))
        if step.role in (Role.LIBRARY, Role.EXECUTABLE):
            self._attempt.replace_log(completion.stderr)
        if not completion.exit.ok:
            raise BuildError(f"{step.name}: {completion.complaint}", self._attempt.last_log)
        return completion

    def _namesakes(self, read: Mapping[str, str]) -> tuple[str, ...]:
        by_name = _files_by_name(self._attempt.artifacts.root, self.recipe.tree)
        names = {os.path.basename(path) for path in read}
        for path, digest in read.items():
            names.update(() if os.path.isabs(path) else tested_names(self._root / path, digest))
        return tuple(sorted(path for name in names for path in by_name.get(name, ())))


def _source_of(step: Step) -> str:
    source = step.name if os.path.isabs(step.name) else os.path.relpath(step.name, step.directory)
    return f"./{source}" if source.startswith("-") else source


@functools.lru_cache(maxsize=16)
def _files_by_name(artifacts: Path, tree: str) -> dict[str, list[str]]:
    by_name = defaultdict(list)
    for path in load_snapshot(tree, Artifacts(artifacts)):
        by_name[os.path.basename(path)].append(path)
    return by_name


def _prerequisites(depends: Path) -> list[str]:
    """Return the files that a make rule names. Plain assembly has no rule."""
    rule = os.fsdecode(depends.read_bytes()) if depends.exists() else ""
    words = re.findall(r"(?:\\[ #]|\S)+", rule.replace("\\\n", " ").partition(": ")[2])
    return [re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words]
