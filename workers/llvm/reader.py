"""Parses bitcode or textual IR, links it, and runs passes over it.

LLVM answers some damaged input by ending the process. So IR that our own clang did not just make
is first read by a process of its own, which is this module run as a program.
"""

import codecs
import ctypes
import marshal
import os
import re
import string
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

from workers.errors import InputError
from workers.llvm.library import Library
from workers.llvm.values import Value, Values

_BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_SIX_BIT_CHARACTERS = string.ascii_lowercase + string.ascii_uppercase + string.digits + "._"
_RETURN_STATUS = 2
_THE_FUNCTION_ITSELF = 2**32 - 1
_Handler = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)


class Unit:
    """One module of LLVM's. Linking and passes end the life of the values got from it before."""

    def __init__(self, library: Library, handle: int, name: str) -> None:
        self.name = name
        self.handle = handle
        self._llvm = library
        self.refresh()

    @property
    def pointer_size(self) -> int:
        return self.values.types.pointer_size

    @property
    def target(self) -> str:
        return str(self._llvm.GetTarget(self.handle).decode(errors="replace"))

    @property
    def functions(self) -> Iterator[Value]:
        """Yield the functions, declarations too."""
        first = self._llvm.GetFirstFunction(self.handle)
        return self.values.chain(first, self._llvm.GetNextFunction)

    @property
    def variables(self) -> Iterator[Value]:
        return self.values.chain(self._llvm.GetFirstGlobal(self.handle), self._llvm.GetNextGlobal)

    def run_passes(self, pipeline: str) -> None:
        """Run passes, spelled as for `opt -passes=`, even on functions marked `optnone`."""
        llvm = self._llvm
        optnone = llvm.GetEnumAttributeKindForName(b"optnone", 7)
        for function in self.functions:
            llvm.RemoveEnumAttributeAtIndex(function.handle, _THE_FUNCTION_ITSELF, optnone)
        self.hand_back()
        options = llvm.CreatePassBuilderOptions()
        error = llvm.RunPasses(self.handle, pipeline.encode(), None, options)
        llvm.DisposePassBuilderOptions(options)
        if error:
            why = ctypes.string_at(llvm.GetErrorMessage(error)).decode()
            raise InputError(f"LLVM {llvm.version} cannot run `{pipeline}`: {why}")
        self.refresh()

    def bitcode(self) -> bytes:
        llvm = self._llvm
        self.hand_back()
        buffer = llvm.WriteBitcodeToMemoryBuffer(self.handle)
        self.refresh()
        written = ctypes.string_at(llvm.GetBufferStart(buffer), llvm.GetBufferSize(buffer))
        llvm.DisposeMemoryBuffer(buffer)
        return written

    def refresh(self) -> None:
        """Forget all values, and name variables by calls of llvm.dbg.*, as before LLVM 19."""
        self.values = Values(self._llvm, self.handle)
        if self._llvm.major in (19, 20):
            self._llvm.SetIsNewDbgInfoFormat(self.handle, False)
        self._convert("RecordsToCalls")

    def hand_back(self) -> None:
        """Turn those calls into debug records, without which LLVM 21 cannot work on it."""
        self._convert("CallsToRecords")

    def _convert(self, method: str) -> None:
        if self._llvm.major >= 21:
            for function in list(self.functions):
                getattr(self._llvm, method)(function.handle)


class Reader:
    """Owns the units that it reads. They and their values must not be used once it is closed."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self._context = library.ContextCreate()
        self._errors: list[str] = []
        # Without a handler, LLVM prints a link error and exits.
        self._handler = _Handler(self._note)
        library.ContextSetDiagnosticHandler(self._context, self._handler, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.library.ContextDispose(self._context)

    def read(self, content: bytes, name: str, *, trusted: bool = False) -> Unit:
        """Parse IR. `trusted` is for what the library's own clang has just written."""
        if not trusted:
            self.vet([(content, name)])
        module, complaint = _parse(self.library, self._context, content)
        if not module:
            raise self._unreadable(content, name, complaint)
        return Unit(self.library, module, name)

    def vet(self, files: Sequence[tuple[bytes, str]]) -> None:
        """Have one other process read these contents, which can then be trusted."""
        if not files:
            return
        command = [sys.executable, "-m", __name__, self.library.path, self.library.version]
        contents, root = marshal.dumps([content for content, _ in files]), Path(__file__).parents[2]
        tried = subprocess.run(command, input=contents, capture_output=True, cwd=root)
        if tried.returncode != 0:
            why = tried.stderr.decode(errors="replace").strip() or "it crashed LLVM's reader"
            raise self._unreadable(*files[min(len(tried.stdout), len(files) - 1)], why)

    def link(self, units: Sequence[Unit]) -> Unit:
        """Link the units, using them up. It goes by halves, as a link scans all that it adds to."""
        for unit in units:
            unit.hand_back()
        if len(units) == 1:
            return units[0]
        first, second = self.link(units[: len(units) // 2]), self.link(units[len(units) // 2 :])
        if self.library.LinkModules2(first.handle, second.handle):
            problem = f"the files cannot be linked: {self._errors[-1]}"
            raise InputError(problem, "give the files of one program, and each of them once")
        first.refresh()
        return first

    def _note(self, diagnostic: int, _: int) -> None:
        llvm = self.library
        if llvm.GetDiagInfoSeverity(diagnostic) == 0:
            self._errors.append(llvm.take_message(llvm.GetDiagInfoDescription(diagnostic)))

    def _unreadable(self, content: bytes, name: str, why: str) -> InputError:
        ours = f"LLVM {self.library.version}"
        found = re.search(r"(?:(\d+):\d+: )?error: (.*)", why)
        line, reason = found.groups() if found else ("", why.partition("\n")[0])
        reason = re.sub(r" \(Producer: .*", "", reason)[:300]
        if not content.startswith(_BITCODE):
            remedy = "if a later LLVM wrote it, use that version's clang"
            place = f"{name}:{line}" if line else name
            return InputError(f"{ours} cannot read this as IR: {reason}", remedy, place)
        theirs = producer_of(content)
        is_later = theirs and int(theirs.partition(".")[0]) > self.library.major
        remedy = "use the clang that wrote it" if is_later else "it is damaged, so make it again"
        source = f"LLVM {theirs}" if theirs else "an LLVM that it does not name"
        return InputError(f"{ours} cannot read this bitcode from {source}: {reason}", remedy, name)


def producer_of(content: bytes) -> str:
    """Return the version of LLVM that wrote this bitcode, or nothing.

    It stands near the start in characters of six bits, after their number.
    """
    bits = int.from_bytes(content[:96], "little") if content.startswith(_BITCODE) else 0
    for start in range(bits.bit_length()):
        if (bits >> start + 6) & 63 != _SIX_BIT_CHARACTERS.index("L"):
            continue
        length, *codes = ((bits >> at) & 63 for at in range(start, start + 6 * 32, 6))
        text = "".join(_SIX_BIT_CHARACTERS[code] for code in codes[:length])
        if found := re.match(r"LLVM(\d[\d.]*)", text):
            return found[1]
    return ""


def _parse(llvm: Library, context: int, content: bytes) -> tuple[int | None, str]:
    """Return the module, or why there is none."""
    content = content.removeprefix(codecs.BOM_UTF8)
    buffer = llvm.CreateMemoryBufferWithMemoryRangeCopy(content, len(content), b"IR")
    module, message = ctypes.c_void_p(), ctypes.c_void_p()
    llvm.ParseIRInContext(context, buffer, ctypes.byref(module), ctypes.byref(message))
    return module.value, llvm.take_message(message.value)


def _verify_standard_input(path: str, version: str) -> str | None:
    """Write a dot for each sound file, and return what is wrong with the first other."""
    llvm, message = Library(path, version), ctypes.c_void_p()
    for content in marshal.loads(sys.stdin.buffer.read()):
        module, complaint = _parse(llvm, llvm.ContextCreate(), content)
        if not module or llvm.VerifyModule(module, _RETURN_STATUS, ctypes.byref(message)):
            return complaint or llvm.take_message(message.value)
        llvm.DisposeModule(module)
        os.write(sys.stdout.fileno(), b".")
    return None


if __name__ == "__main__":
    sys.exit(_verify_standard_input(*sys.argv[1:]))
