"""The program that summarises modules, which `summaries.py` starts.

It is a process of its own because LLVM answers some damaged input by ending the process, and
because `walk.cpp` binds to the one libLLVM that is loaded globally. It writes a marshalled
`Summary` for each module, and stops at one that it cannot read. It imports next to nothing, since
that would take longer than reading a small module.
"""

import codecs
import ctypes
import marshal
import os
import resource
import sys

_Give = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t)


def main(llvm_path: str, version: str, walker_path: str, names: bool, modules: list[bytes]) -> None:
    # Damaged bitcode may also send LLVM into an endless loop. Sound IR takes 0.1 s for a MiB.
    seconds = 10 + 5 * sum(map(len, modules)) // 2**20
    if resource.getrlimit(resource.RLIMIT_CPU)[1] == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
    llvm, walker = ctypes.CDLL(llvm_path, ctypes.RTLD_GLOBAL), ctypes.CDLL(walker_path)
    llvm.LLVMContextCreate.restype = walker.summarise.restype = ctypes.c_void_p
    major, given = int(version.partition(".")[0]), list[bytes]()
    take = _Give(lambda start, size: given.append(ctypes.string_at(start, size)))
    for number, content in enumerate(modules, 1):
        context = ctypes.c_void_p(llvm.LLVMContextCreate())
        text = content.removeprefix(codecs.BOM_UTF8)
        size = ctypes.c_size_t(len(text))
        if not (module := walker.summarise(context, text, size, major, names, take)):
            sys.exit("LLVM cannot read it")
        numbers, texts, declarations, *tables = given
        given.clear()
        members = []
        if names:
            from workers.llvm.library import Library
            from workers.pointsto.summary.members import members_of

            members = members_of(Library(llvm_path, version), module, declarations)
        word, is_optimised, variables, declared = memoryview(numbers).cast("i")
        summary = (word, is_optimised, variables, declared, texts, tables, members)
        marshal.dump(marshal.dumps(summary), sys.stdout.buffer)
        sys.stdout.buffer.flush()
        if number == len(modules):
            os._exit(0)  # Freeing a large module takes a fifth as long as reading it.
        llvm.LLVMContextDispose(context)


if __name__ == "__main__":
    try:
        main(*marshal.load(sys.stdin.buffer))
    except RecursionError:
        sys.exit("a type is nested hundreds deep")
