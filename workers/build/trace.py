"""From the recorder's notes to the steps that lead to the executables.

It walks back from each executable, matching every input to the command that made those bytes.
Configuration probes and unrelated targets are never reached.
"""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from workers.build.arguments import (
    CompilerCall,
    Option,
    absolute,
    flattened,
    is_input,
    read_call,
    relocatable,
)
from workers.build.builder import BuildError
from workers.build.copy import ELF, SOURCE_TIME, start_of
from workers.build.elf import is_executable, soname
from workers.build.families import Language
from workers.build.recipe import Role, Step
from workers.build.recorder import CONFIGURATION_PROBE, Note
from workers.process.artifacts import Artifacts, file_digest

HIDDEN_COMPILER = (
    "if its compiler runs in a container or behind a server such as sccache's, have it call "
    "$CC, $CXX or $FC, and describe a compiler of an unusual name under `toolchains:`"
)


class Tracer:
    def __init__(self, notes: Sequence[Note], root: Path, kept: Artifacts, artifacts: Artifacts):
        """`kept` has the inputs as the recorder saw them."""
        self.steps: list[Step] = []
        self._root = root
        self._kept = kept
        self._artifacts = artifacts
        self._makers: dict[str, dict[str, Note]] = {}
        self._last_maker: dict[str, Note] = {}
        self._indices: dict[Step, int] = {}
        self._traced: dict[tuple[str, str], int] = {}
        self._headers: dict[Path, str] = {}
        self._has_generated = False
        self._loaders: list[Path] = []
        self._names: dict[int, str] = {}
        """Of the executables, by the identity of their links' notes."""
        self._shared_names: set[str] = set()
        for note in notes:
            for path, digest in note["outputs"].items():
                self._makers.setdefault(digest, {})[path] = self._last_maker[path] = note

    def add_executable(self, name: str) -> None:
        path = absolute(name, self._root)
        linked = sorted(
            os.path.relpath(each, self._root)
            for each, note in self._last_maker.items()
            if "-c" not in note["arguments"] and os.path.exists(each) and "CMakeFiles" not in each
        )
        made = (
            f"it linked {', '.join(linked[:8])}"
            if linked
            else f"it ran no compiler to link; {HIDDEN_COMPILER}"
        )
        if not path.is_file():
            raise BuildError(f"the build made no `{name}`: {made}")
        maker = self._maker(str(path.resolve()), file_digest(path))
        if maker is None:
            raise BuildError(f"no compiler linked `{name}`: {made}")
        self._link(maker[1], Role.EXECUTABLE, path.name)
        self._loaders.append(path)

    def add_programs(self, files: Iterable[Path]) -> dict[str, str]:
        """Add every executable that the build linked and left, and return names by path."""
        programs = [
            path for path in files if start_of(path).startswith(ELF) and is_executable(path)
        ]
        folders: dict[str, set[str]] = {}
        for path in programs:
            folders.setdefault(path.name, set()).add(file_digest(path))
        self._shared_names = {name for name, digests in folders.items() if len(digests) > 1}
        names = {path: self.add_program(path, file_digest(path)) for path in programs}
        self._loaders += (path for path, name in names.items() if name)
        return {os.path.relpath(path, self._root): name for path, name in names.items() if name}

    def add_program(self, path: Path, digest: str) -> str:
        """Return a name that no other program has, or nothing if the build did not link it."""
        maker = self._maker(str(path), digest)
        if not maker or CONFIGURATION_PROBE.search(str(path)):
            return ""
        if id(note := maker[1]) not in self._names:
            name = path.name
            if name in self._shared_names:
                name = os.path.relpath(path, self._root).replace("/.libs/", "/").replace("/", "_")
            while name in self._names.values():
                name += "+"
            self._names[id(note)] = name
            self._link(note, Role.EXECUTABLE, name)
        return self._names[id(note)]

    def add_libraries(self, files: Iterable[Path]) -> dict[str, str]:
        """Add every shared library likewise, since a test may load any."""
        places = {}
        for path in (each for each in files if ".so" in each.suffixes):
            maker = self._maker(str(path), file_digest(path))
            if maker and "-shared" in maker[1]["arguments"]:
                name = places[os.path.relpath(path, self._root)] = soname(path) or path.name
                if not any(step.role == Role.LIBRARY and step.name == name for step in self.steps):
                    self._link(maker[1], Role.LIBRARY, name)
        return places

    def add_plug_ins(self) -> tuple[int, ...]:
        """Return the shared libraries that nothing links to, if the program may open any."""
        linked = {step.name for step in self.steps if step.role == Role.LIBRARY}
        unlinked = [
            (Path(path), note)
            for path, note in self._last_maker.items()
            if "-shared" in note["arguments"] and os.path.isfile(path) and "CMakeFiles" not in path
            if (soname(Path(path)) or Path(path).name) not in linked
        ]
        if not (unlinked and any(b"dlopen" in path.read_bytes() for path in self._loaders)):
            return ()
        return tuple(self._link(note, Role.LIBRARY, path.name) for path, note in unlinked)

    def generators(self, ran: Iterable[Path]) -> list[str]:
        """Return those of these that the build compiled, if it also generated something."""
        tools = [
            path
            for path in ran
            if str(path) in self._last_maker and not CONFIGURATION_PROBE.search(str(path))
        ]
        return [f"what {path.name} wrote" for path in tools if self._has_generated]

    def _maker(self, path: str, digest: str) -> tuple[str, Note] | None:
        """Find the call that made a file: by content or, if it was stripped where it lay,
        by path."""
        if makers := self._makers.get(digest):
            alike = [made for made in makers if Path(made).name == Path(path).name]
            made = path if path in makers else (alike or list(makers))[-1]
            return made, makers[made]
        return (path, self._last_maker[path]) if path in self._last_maker else None

    def _input(self, path: str, digest: str, members: Sequence[tuple[str, str]] = ()) -> int:
        if (path, digest) not in self._traced:
            self._traced[path, digest] = self._trace(path, digest, members)
        return self._traced[path, digest]

    def _trace(self, path: str, digest: str, members: Sequence[tuple[str, str]]) -> int:
        name, content = Path(path).name, self._kept.path(digest)
        if any(member in self._makers for _, member in members):
            objects = tuple(self._input(*member) for member in members)
            return self._add(Step(Role.ARCHIVE, name, arguments=objects))
        if maker := self._maker(os.path.realpath(path), digest):
            made, note = maker
            call = _call(note)
            if not call.compiles_only:
                self._loaders.append(content)
                return self._link(note, Role.LIBRARY, soname(content) or name)
            for source in call.sources:
                if str(absolute(call.object_of(source), Path(note["directory"]))) == made:
                    return self._object(note, call, source)
            for given in note["inputs"].values():
                if given["path"].endswith(".pcm"):  # clang can compile a module in two steps
                    return self._input(given["path"], given["digest"])
        kept = self._artifacts.keep_file(content)
        return self._add(Step(Role.GIVEN, soname(content) or name, digest=kept))

    def _object(self, note: Note, call: CompilerCall, source: str) -> int:
        directory = Path(note["directory"])
        path = absolute(source, directory)
        if noted := note["inputs"].get(source):
            path = self._as_compiled(path, noted["digest"])
        for header, digest in note["generated"].items():
            self._restore(Path(header), digest)
        language = call.sources[source]
        if language == Language.C and note["language"] == Language.CXX:
            language = Language.CXX  # a C++ driver compiles even a .c file as C++
        name = os.path.relpath(path, self._root) if self._is_ours(path) else str(path)
        options = (
            relocatable(self._without_precompiling(option, directory), directory, self._is_ours)
            for option in call.compile_options
        )
        place, rule = self._place(note), tuple(note["make_rule"])
        return self._add(
            Step(Role.OBJECT, name, language, place, flattened(options), make_rule=rule)
        )

    def _without_precompiling(self, option: Option, directory: Path) -> Option:
        """Name the header itself, since a precompiled one holds the flags that it was made with."""
        is_precompiled = option[0] == "-include-pch"
        if not (
            is_precompiled and (note := self._last_maker.get(str(absolute(option[-1], directory))))
        ):
            return option
        header = next(filter(is_input, _call(note).options))[0]
        return "-include", os.path.relpath(absolute(header, Path(note["directory"])), directory)

    def _as_compiled(self, source: Path, digest: str) -> Path:
        """Find a source as it was when compiled.

        A build may delete a source that it has generated, or use its name again.
        """
        if source.exists() and file_digest(source) != digest:
            source = source.with_stem(f"{source.stem}-{digest[:8]}")
        if not source.exists():
            self._kept.copy(digest, source)
        self._has_generated |= source.stat().st_mtime > SOURCE_TIME
        return source

    def _restore(self, header: Path, digest: str) -> None:
        self._has_generated = True
        if self._headers.setdefault(header, digest) != digest:
            name = header.relative_to(self._root)
            raise BuildError(
                f"the build rewrites {name} between the parts that it compiles, and only one "
                "version can be kept; name one executable, or give each version its own file"
            )
        if not header.exists() or file_digest(header) != digest:
            header.unlink(missing_ok=True)
            self._kept.copy(digest, header)

    def _link(self, note: Note, role: Role, name: str) -> int:
        call = _call(note)
        sources = call.sources
        words: list[str | int] = []
        for option in call.options:
            if option[0] in sources:
                words.append(self._object(note, call, option[0]))
            elif found := note["inputs"].get("".join(option)):
                words.append(self._input(found["path"], found["digest"], found["members"]))
            elif option[0] != "-x":
                words += relocatable(option, Path(note["directory"]), self._is_ours)
        language, rule = Language(note["language"]), tuple(note["make_rule"])
        return self._add(
            Step(role, name, language, self._place(note), tuple(words), make_rule=rule)
        )

    def _place(self, note: Note) -> str:
        directory = Path(note["directory"])
        if not self._is_ours(directory):
            raise BuildError(f"the build compiles in {directory}, outside its copy of the tree")
        directory.mkdir(parents=True, exist_ok=True)
        return os.path.relpath(directory, self._root)

    def _is_ours(self, path: Path) -> bool:
        return path.is_relative_to(self._root)

    def _add(self, step: Step) -> int:
        if step not in self._indices:
            self._indices[step] = len(self.steps)
            self.steps.append(step)
        return self._indices[step]


def _call(note: Note) -> CompilerCall:
    return read_call(note["arguments"], Path(note["directory"]))
