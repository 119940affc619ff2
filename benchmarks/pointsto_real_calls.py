"""Runs real programs, and looks for every indirect call that they make in the analysis's answer.

    python -m benchmarks.pointsto_real_calls FOLDER [NAME...]

lua's package has no tests, so it runs the script below, and the others their own tests. The linked
bitcode is compiled with clang's hook on indirect calls. A call counts as found only if its very
line and column list its very target.

The hook also sees direct calls through an alias or a cast, and those have to be direct edges of
the call graph.
"""

import ctypes
import functools
import re
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.figures import report
from benchmarks.pointsto import source_name, svf_targets, targets_of
from benchmarks.pointsto_programs import PROGRAMS, bitcode_of, executable_of, source_of
from workers.pointsto.analysis import Options, analyse

# Each call is written at once, since a shell's processes fork, and end without their destructors.
RECORDER = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>
static struct { void *site, *target; } seen[1 << 16];
void __sanitizer_cov_trace_pc(void) {}
void __sanitizer_cov_trace_pc_indir(void *target) {
    void *site = (char *)__builtin_return_address(0) - 1;
    unsigned short at = (unsigned long)site * 31 + (unsigned long)target;
    while (seen[at].site && (seen[at].site != site || seen[at].target != target)) at++;
    if (seen[at].site) return;
    seen[at].site = site, seen[at].target = target;
    int error = errno, file = open(CALLS, O_WRONLY | O_APPEND | O_CREAT, 0600);
    Dl_info library;
    int is_named = dladdr(target, &library) && library.dli_sname;
    dprintf(file, "%p %p %s\n", site, target, is_named ? library.dli_sname : "-");
    close(file);
    errno = error;
}
"""
LUA = """
local shape = setmetatable({}, {__index = function(_, key) return #key end, __gc = print})
local words = {}
for word in ("to be or not to be"):gmatch("%a+") do table.insert(words, word:upper()) end
table.sort(words, function(a, b) return a > b end)
print(table.concat(words), shape.side, ("x"):rep(5000):gsub("x", string.byte):len(), "2" + 3)
local counter = coroutine.wrap(function() pcall(coroutine.yield, 1) error({}) end)
print(counter(), pcall(counter), xpcall(error, debug.traceback, "on purpose"))
debug.sethook(function() end, "l")
local file <close> = io.tmpfile()
file:write(string.pack("i4z", 7, "text")):seek("set");
print(string.unpack("i4z", file:read("a")), load(string.dump(function() return 1 end))())
debug.sethook()
for _, library in ipairs({math, utf8, string, table}) do
    for _, each in pairs(library) do pcall(each, 1, 2) end
end
warn("@on") warn("one", "two")
print(pcall(require, "absent"), os.date(), os.time(), io.write(""), collectgarbage())
"""
# SQLite's tests are Tcl scripts for a program of their own. Their SQL is given to its shell.
SQLITE = r"""
import pathlib, re, subprocess, sys, tempfile
for test in sorted(pathlib.Path("test").glob("*.test")):
    text = test.read_text(errors="replace")
    blocks = re.findall(r"(?:exec|catch)sql(?:_test \S+)? +\{([^{}]*)\}", text)
    with tempfile.TemporaryDirectory(dir=".") as folder:
        shell = ["timeout", "-s", "KILL", "1", sys.argv[1], "test.db"]
        script = "\n;\n".join(["pragma synchronous = off", *blocks])
        subprocess.run(shell, input=script.encode(), cwd=folder, stdout=subprocess.DEVNULL)
"""
BASH = """
for helper in recho zecho printenv xcase; do
    cc -w -I.. -I../include -DHAVE_CONFIG_H ../support/$helper.c -o $helper
done
export THIS_SH=$1 PATH=.:$PATH TMPDIR=$PWD HOME=$PWD
for test in *.tests; do
    # These wait for a terminal, or for long.
    case $test in jobs* | read* | trap* | coproc* | exec* | procsub* | redir*) continue;; esac
    timeout -s KILL 20 $1 ./$test < /dev/null
done
"""
RUNS = {
    "lua": (False, '"$1" -', LUA),
    "sqlite": (True, f'{sys.executable} - "$1"', SQLITE),
    "bash": (True, f"cd tests; {BASH}", ""),
    "tinyxml2": (True, 'mkdir -p resources/out; "$1"', ""),
    "muparser": (False, '"$1"', ""),
    "gawk": (True, 'cp "$1" gawk; touch gawk; timeout 100 make -C test -k basic', ""),
    "ninja": (False, '"$1"', ""),
}
"""For each program: whether it runs in a copy of its source, a shell's command, and its input."""


@functools.cache
def identity(function):
    """The C library has several names for one function."""
    found = getattr(ctypes.CDLL("libc.so.6"), function.removeprefix("__vdso_"), None)
    return ctypes.cast(found, ctypes.c_void_p).value if found else function


def traced_run(name, folder):
    """Return the folder that holds the program `traced`, and the `calls` that it made."""
    needs_source, command, script = RUNS[name]
    work = folder / f"{name}.traced"
    shutil.rmtree(work, ignore_errors=True)
    if needs_source:
        tree = source_of(PROGRAMS[name], folder)
        shutil.copytree(tree, work, symlinks=True, ignore=shutil.ignore_patterns("*.[oa]"))
    work.mkdir(exist_ok=True)
    (work / "recorder.c").write_text(f'#define CALLS "{work}/calls"\n{RECORDER}')
    hooks = "-fsanitize-coverage=func,trace-pc,indirect-calls"
    compile_it = ["clang", "-c", hooks, bitcode_of(name, folder), "-o", "traced.o"]
    subprocess.run(compile_it, cwd=work, check=True)
    loaded = subprocess.check_output(["ldd", executable_of(name, folder)], text=True)
    libraries = re.findall(r"=> (/\S+)", loaded)
    link = ["clang", "-no-pie", "traced.o", "recorder.c", *libraries, "-o", "traced"]
    subprocess.run(link, cwd=work, check=True)
    with (work / "output").open("w") as log:
        streams = {"input": script.encode(), "stdout": log, "stderr": log}
        run = ["sh", "-c", command, "sh", work / "traced"]
        subprocess.run(run, cwd=work, start_new_session=True, **streams)
    return work


def real_calls(work):
    """Yield the file, line, column and target of each call that was made, with its caller."""
    calls = [line.split() for line in set((work / "calls").read_text().splitlines())]
    ask = ["llvm-symbolizer", "--no-inlines", "--no-demangle", "-e", "traced"]
    addresses = "\n".join(address for call in calls for address in call[:2])
    told = subprocess.check_output(ask, cwd=work, text=True, input=addresses).splitlines()
    named = zip(calls, told[::6], told[1::6], told[3::6], strict=True)
    for (*_, library_name), caller, place, symbol in named:
        path, line, column = place.rsplit(":", 2)
        target = source_name(symbol if library_name == "-" else library_name)
        yield (Path(path).name, int(line), int(column), identity(target)), source_name(caller)


def by_identity(targets):
    return {(*place, identity(name)) for *place, name in targets}


def check(name, folder):
    real = set(real_calls(traced_run(name, folder)))
    for file in (executable_of(name, folder), bitcode_of(name, folder)):
        compare(real, file, folder / f"{name}.svf", folder / "home")


def compare(real, file, svf_output, home):
    analysis = analyse(file, Options(names=False), home=home)
    ours, graph = by_identity(targets_of(analysis)), analysis.call_graph()
    names = {each.id: source_name(each.name) for each in graph.functions}
    direct = {(names[e.caller], identity(names[e.callee])) for e in graph.calls if not e.indirect}
    sites = {(Path(c.file).name, c.line, c.column, c.caller) for c in analysis.indirect_calls()}
    ran = {
        call
        for call, caller in real
        if (*call[:3], caller) in sites or (caller, call[3]) not in direct
    }
    print(f"{file.name}: {len(ours):,} targets, of which {len(ran):,} ran")
    report("  missing", len(ran - ours), at_most=0)
    for missed in sorted(ran - ours, key=str):
        print("   ", *missed)
    if svf_output.exists():
        theirs = by_identity(svf_targets(svf_output.read_text()))
        print(f"  SVF has {len(theirs):,} targets, and misses {len(ran - theirs):,} that ran")
        report("  our targets", len(ours), at_most=len(theirs | ran))


if __name__ == "__main__":
    for each in sys.argv[2:] or RUNS:
        check(each, Path(sys.argv[1]).resolve())
