"""Toolchains: finding their compilers, and telling exactly which those are."""

import contextlib
import dataclasses
import os
import platform
import re
import shlex
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from workers.build.families import Dialect, Family, Language, driver_name, families, family_behind
from workers.errors import InputError
from workers.process.artifacts import digest_of, installed_digest
from workers.process.attempt import Attempt
from workers.process.environment import is_secret
from workers.registry import trial_function

PROBE_SECONDS = 120.0

_PROBE_SOURCE = {Language.C: "probe.c", Language.CXX: "probe.cpp", Language.FORTRAN: "probe.f90"}
_TRIPLE = re.compile(r"\w+(-[\w.]+){1,3}")
_MACHINES = {"powerpc64le": "ppc64le", "powerpc64": "ppc64", "arm64": "aarch64"}
"""As the kernel and QEMU name them, where a target's triple does otherwise."""
_SHELLS_OWN = re.compile(r"_|PWD|OLDPWD|SHLVL|BASH_FUNC_.*")
# `module` is a shell function, which a shell that is not a login shell has to be given.
LOAD_MODULES = '[ ! -r "$MODULESHOME/init/bash" ] || . "$MODULESHOME/init/bash"'

_environments: dict[str, dict[str, str]] = {}
_confirmed: set[tuple[str, str]] = set()


@dataclass(frozen=True)
class ToolchainRequest:
    """What the campaign says. Drivers that it does not name follow from `name`."""

    name: str
    drivers: dict[Language, str] = field(default_factory=dict)
    setup: tuple[str, ...] = ()
    like: str = ""
    """The family to treat its compilers as, whatever they call themselves."""
    dialect: Dialect = field(default_factory=Dialect)
    emulator: tuple[str, ...] = ()
    node_type: str = ""


@dataclass(frozen=True)
class Compiler:
    path: str
    real_path: str
    """The compiler that does the work, when `path` is a wrapper or a link."""
    version: str
    family: str
    digest: str
    """Changes when anything does that could change the generated code."""
    banners: tuple[str, ...] = ()
    """How a program that it has compiled may print its name and version."""


@dataclass(frozen=True)
class Toolchain:
    name: str
    setup: tuple[str, ...]
    compilers: dict[Language, Compiler]
    archiver: str
    dialect: Dialect = field(default_factory=Dialect)
    """What the campaign says of its flags, beyond what its family does."""
    target: str = ""
    """A cross compiler's, such as `aarch64-linux-gnu`."""
    emulator: tuple[str, ...] = ()
    sysroot: str = ""
    """Where the emulator finds the target's loader and libraries."""
    node_type: str = ""
    """Where its programs run, if not where the baseline's do."""

    @property
    def machine(self) -> str:
        first = self.target.partition("-")[0]
        return _MACHINES.get(first, first) or platform.machine()

    @property
    def cross_compiler(self) -> str:
        """What compiles C for its programs to load, unless this node's own compiler does."""
        return self.compiler(Language.C).path if self.machine != platform.machine() else ""

    def binutil(self, name: str) -> str:
        return f"{self.target}-{name}" if self.target else name

    def family(self, language: Language) -> Family:
        family, own = families()[self.compiler(language).family], self.dialect
        return dataclasses.replace(
            family,
            module_flag=own.module_flag or family.module_flag,
            switches=own.switches or family.switches_on(self.machine),
            umbrellas=family.umbrellas | own.umbrellas,
        )

    def compiler(self, language: Language) -> Compiler:
        if language not in self.compilers:
            remedy = f"install one, or name it as `{language}:` under `toolchains: {self.name}:`"
            raise InputError(f"`{self.name}` has no {language.title_name} compiler here", remedy)
        return self.compilers[language]


def setup_environment(setup: tuple[str, ...], attempt: Attempt) -> dict[str, str]:
    """Return the variables that these set-up lines change. Each process runs them once."""
    if not setup:
        return {}
    before = attempt.workplace.environment
    key = repr((setup, before))
    if key not in _environments:
        script = "\n".join([LOAD_MODULES, "set -e", "{", *setup, "} >&2", "env -0"])
        shell = attempt.run(["bash", "-c", script], timeout=PROBE_SECONDS, record=False)
        if not shell.exit.ok:
            log = shell.stderr.decode(errors="replace")
            raise InputError("the set-up lines failed", "try them in bash", log=log)
        after = (entry.partition("=") for entry in shell.text.split("\0") if entry)
        _environments[key] = {
            name: value
            for name, _, value in after
            if before.get(name) != value
            and name not in attempt.workplace.secrets
            and not _SHELLS_OWN.fullmatch(name)
        }
    return dict(_environments[key])


@trial_function("build.setup_variables")
def setup_variables(toolchain: Toolchain, attempt: Attempt) -> dict[str, str]:
    """Return a toolchain's variables as a trial's answer, which is stored and so holds nothing
    secret."""
    variables = setup_environment(toolchain.setup, attempt)
    return {name: value for name, value in variables.items() if not is_secret(name, value)}


def search_path(setup: tuple[str, ...], attempt: Attempt) -> str:
    return {**attempt.workplace.environment, **setup_environment(setup, attempt)}.get("PATH", "")


def find_toolchain(request: ToolchainRequest, attempt: Attempt) -> Toolchain:
    path = search_path(request.setup, attempt)
    remedy = "install it, or describe it under `toolchains:`, with any set-up lines that it needs"
    named = list(request.drivers.values())
    if not named or (driver_name(request.name) and shutil.which(request.name, path=path)):
        named.insert(0, request.name)
    for driver in named:
        if not shutil.which(driver, path=path):
            raise InputError(f"there is no compiler `{driver}`", remedy)

    name = driver_name(named[0])
    compilers = {}
    for language in Language:
        if language in request.drivers:
            candidates = [request.drivers[language]]
        elif name:
            candidates = [name.sibling(driver) for driver in name.family.drivers[language]]
        else:
            candidates = [] if request.drivers else named  # a wrapper that may take any language
        if found := next(filter(None, (shutil.which(c, path=path) for c in candidates)), None):
            compiler = _identify(found, language, request.setup, attempt)
            compilers[language] = dataclasses.replace(
                compiler, family=request.like or compiler.family
            )
    own_archiver = name and name.family.archiver and name.sibling(name.family.archiver)
    archiver = shutil.which(own_archiver or "ar", path=path) or "ar"
    toolchain = Toolchain(
        request.name,
        request.setup,
        compilers,
        archiver,
        request.dialect,
        node_type=request.node_type,
    )
    return _with_target(toolchain, request.emulator, attempt)


def _with_target(toolchain: Toolchain, emulator: tuple[str, ...], attempt: Attempt) -> Toolchain:
    """Ask which architecture it compiles for, and find what runs such programs."""

    def ask(flag: str) -> str:
        driver = next(iter(toolchain.compilers.values())).path
        environment = setup_environment(toolchain.setup, attempt)
        said = attempt.run(
            [driver, flag], timeout=PROBE_SECONDS, environment=environment, record=False
        )
        return said.text.strip() if said.exit.ok else ""

    triple = ask("-dumpmachine")
    machine = dataclasses.replace(toolchain, target=triple).machine
    if _TRIPLE.fullmatch(triple) and machine != platform.machine():
        libc = Path(os.path.normpath(ask("-print-file-name=libc.so.6")))
        sysroot = ask("-print-sysroot").rstrip("/") or str(libc.parent.parent)
        toolchain = dataclasses.replace(toolchain, target=triple, sysroot=sysroot)
        emulator = emulator or (() if toolchain.node_type else (f"qemu-{machine}",))
    if emulator:
        if not (found := shutil.which(emulator[0], path=search_path(toolchain.setup, attempt))):
            raise InputError(
                f"programs of `{toolchain.name}` need `{emulator[0]}`, which is not on PATH",
                "install it (Debian's package is qemu-user), or give the toolchain another "
                "`emulator:` or a `node_type:` to run on",
            )
        emulator = (os.path.abspath(found), *emulator[1:])
    return dataclasses.replace(toolchain, emulator=emulator)


def check_all_unchanged(toolchains: Iterable[Toolchain], attempt: Attempt) -> None:
    for toolchain in toolchains:
        for language in toolchain.compilers:
            check_unchanged(toolchain, language, attempt)


def check_unchanged(toolchain: Toolchain, language: Language, attempt: Attempt) -> None:
    """Refuse to go on with another compiler than the one that the run began with."""
    expected = toolchain.compiler(language)
    if (expected.path, expected.digest) in _confirmed:
        return
    found = "missing"
    if os.path.exists(expected.path):
        actual = _identify(expected.path, language, toolchain.setup, attempt)
        if actual.digest == expected.digest:
            _confirmed.add((expected.path, expected.digest))
            return
        found = "another build of it" if actual.version == expected.version else actual.version
    raise InputError(
        f"the compiler {expected.path} has changed: the run began with {expected.version}, "
        f"and on {os.uname().nodename} it is now {found}",
        "put the old one back, or start a new run",
    )


def _identify(path: str, language: Language, setup: tuple[str, ...], attempt: Attempt) -> Compiler:
    environment = setup_environment(setup, attempt)
    tools = search_path(setup, attempt)
    folder = attempt.fresh_folder("identify")
    (folder / _PROBE_SOURCE[language]).touch()

    def ask(*arguments: str) -> str:
        answer = attempt.run(
            [path, *arguments],
            timeout=PROBE_SECONDS,
            folder=folder,
            environment=environment,
            record=False,
        )
        return answer.log.replace(str(folder), ".")

    named = driver_name(path)
    version = ask(named.family.version_flag if named else "--version")
    # The commands that the driver would run show through any wrapper, with the flags it adds.
    commands = ask("-###", "-S", _PROBE_SOURCE[language], "-o", "probe.s")
    backends = [path for path in _programs_in(commands) if os.path.isfile(path)]
    gcc = re.search(r"^COLLECT_GCC=(.+)$", commands, re.MULTILINE)
    real = (gcc and shutil.which(gcc[1], path=tools)) or next(iter(backends), path)
    parts = [
        path,
        real,
        *backends,
        *filter(None, (shutil.which(t, path=tools) for t in ("as", "ld"))),
    ]
    for backend in backends:
        from workers.build.elf import loaded_libraries  # slow to import, and most runs need none

        libraries = loaded_libraries(Path(backend), environment, attempt)
        parts += (str(each) for each in libraries if re.match("lib(LLVM|clang)", each.name))
    digests = [installed_digest(Path(part)) for part in parts]
    return Compiler(
        path=os.path.abspath(path),
        real_path=os.path.realpath(real),
        version=version.strip().partition("\n")[0],
        family=family_behind(version).name,
        digest=digest_of(repr((version, commands, digests))),
        banners=_banners(
            version,
            ask(
                "-dM",
                "-E",
                "-cpp" if language == Language.FORTRAN else "-w",
                _PROBE_SOURCE[language],
            ),
        ),
    )


def _banners(version: str, macros: str) -> tuple[str, ...]:
    defined = dict(re.findall(r'^#define (\w+) "?(.*?) ?"?$', macros, re.MULTILINE))
    first_line = version.strip().partition("\n")[0]
    names = [
        first_line,
        first_line.partition(" ")[2],  # after the name that it was called by
        *re.findall(r"\d+\.\d+\.\d+", first_line)[-1:],
        defined.get("__VERSION__", ""),
        defined.get("__clang_version__", ""),
    ]
    parts = [defined.get(f"__GNUC{part}__") for part in ("", "_MINOR", "_PATCHLEVEL")]
    if all(parts):
        names.append(".".join(filter(None, parts)))
    return tuple(sorted({name for name in names if re.search(r"\d\.\d+\.\d", name)}))


def _programs_in(commands: str) -> list[str]:
    programs = []
    for line in commands.splitlines():
        with contextlib.suppress(ValueError):
            programs += shlex.split(line)[:1] if line.startswith((" /", ' "/')) else []
    return programs
