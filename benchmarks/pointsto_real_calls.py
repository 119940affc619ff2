"""Runs lua and sqlite, and looks for every indirect call that they make in the analysis's answer.

    python -m benchmarks.pointsto_real_calls FOLDER

The bitcode that is analysed is also compiled with clang's hook on indirect calls. A call counts as
found only if its very line and column list its very target. The hook also sees direct calls that
linking has wrapped in a cast, and those have to be direct edges of the call graph.
"""

import ctypes
import functools
import subprocess
import sys
from pathlib import Path

from benchmarks.figures import report
from benchmarks.pointsto_programs import bitcode_of
from workers.pointsto.analysis import Options, analyse

RECORDER = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
static struct { void *site, *target; } seen[1 << 16];
void __sanitizer_cov_trace_pc(void) {}
void __sanitizer_cov_trace_pc_indir(void *target) {
    void *site = (char *)__builtin_return_address(0) - 1;
    unsigned short at = (unsigned long)site * 31 + (unsigned long)target;
    while (seen[at].site && (seen[at].site != site || seen[at].target != target)) at++;
    seen[at].site = site, seen[at].target = target;
}
__attribute__((destructor)) static void write_calls(void) {
    FILE *file = fopen("calls", "w");
    Dl_info library;
    for (int at = 0; at < 1 << 16; at++) {
        if (!seen[at].site) continue;
        int is_named = dladdr(seen[at].target, &library) && library.dli_sname;
        const char *name = is_named ? library.dli_sname : "-";
        fprintf(file, "%p %p %s\n", seen[at].site, seen[at].target, name);
    }
    fclose(file);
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
SQL = """
pragma journal_mode = wal;
create table t(id integer primary key, name text collate nocase, amount real, notes blob);
create index by_name on t(name);
create table log(what);
create trigger noted after update on t begin insert into log values (new.name); end;
create view large as select * from t where amount > 10;
insert into t select value, printf('n%d', value % 97), value * 0.5, randomblob(300)
    from generate_series(1, 20000);
begin; savepoint s; update t set name = upper(name) where id < 50; rollback to s; commit;
select name, count(*), sum(amount), avg(id), max(id), length(group_concat(id)) from large
    group by name order by 3 desc limit 3;
select rank() over w, lag(id) over w, sum(id) over w from t window w as (order by name) limit 3;
with recursive n(i) as (values (1) union select i + 1 from n where i < 9) select total(i) from n;
select json_group_array(key), date('now'), hex(sha3('a')), 'ab' regexp 'a.', abs(-2)
    from json_each('{"a": [1, 2]}');
select count(*) from t a join t b using (id) where a.name like 'n1%' and b.name glob '*2';
alter table t rename column notes to remarks;
delete from t where id % 3 = 0;
analyze; vacuum; pragma integrity_check; select name from pragma_table_info('t');
attach ':memory:' as other; create table other.copy as select * from t order by remarks;
.schema
.backup copy.db
.dump log
"""
RUNS = {"lua": (["-"], LUA), "sqlite": (["test.db"], SQL)}


@functools.cache
def identity(function):
    """The C library has several names for one function."""
    found = getattr(ctypes.CDLL("libc.so.6"), function, None)
    return ctypes.cast(found, ctypes.c_void_p).value if found else function


def real_calls(file, work, arguments, script):
    """As file, line, column, caller and target."""
    for old in work.glob("*.db*"):
        old.unlink()
    (work / "recorder.c").write_text(RECORDER)
    hooks = "-fsanitize-coverage=func,trace-pc,indirect-calls"
    subprocess.run(["clang", "-c", hooks, file, "-o", "traced.o"], cwd=work, check=True)
    link = ["clang", "-no-pie", "traced.o", "recorder.c", "-lm", "-o", "traced"]
    subprocess.run(link, cwd=work, check=True)
    subprocess.run(
        ["./traced", *arguments], cwd=work, input=script.encode(), capture_output=True, check=True
    )
    calls = [line.split() for line in (work / "calls").read_text().splitlines()]
    ask = ["llvm-symbolizer", "--no-inlines", "--functions=short", "-e", "traced"]
    ask += [address for call in calls for address in call[:2]]
    told = subprocess.check_output(ask, cwd=work, text=True).splitlines()
    named = zip(calls, told[::6], told[1::6], told[3::6], strict=True)
    for (*_, library_name), caller, place, name in named:
        path, row, column = place.rsplit(":", 2)
        yield (
            Path(path).name,
            int(row),
            int(column),
            caller,
            identity(library_name if name == "??" else name),
        )


def main(folder):
    for name, (arguments, script) in RUNS.items():
        (work := folder / f"{name}.traced").mkdir(exist_ok=True)
        file = bitcode_of(name, folder)
        real = set(real_calls(file, work, arguments, script))
        for fields in (True, False):
            analysis = analyse([file], Options(fields, names=False))
            calls, graph = analysis.indirect_calls(), analysis.call_graph()
            found = {
                (Path(c.file).name, c.line, c.column, c.caller, identity(t))
                for c in calls
                for t in c.targets
            }
            sites = {(Path(c.file).name, c.line, c.column) for c in calls}
            direct = {
                (each.caller, identity(each.callee)) for each in graph.calls if not each.indirect
            }
            cast = {call for call in real if call[:3] not in sites and call[3:] in direct}
            ran = real - cast
            print(
                f"{name}: {len(ran)} targets ran at {len({call[:3] for call in ran})} calls, "
                f"and {len(cast)} direct calls through casts"
            )
            report(f"{name}, fields {fields}: missing", len(ran - found), at_most=0)
            for missed in sorted(ran - found, key=str):
                print("   ", *missed)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
