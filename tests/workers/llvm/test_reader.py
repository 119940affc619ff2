import shutil
import subprocess

import pytest

from workers.errors import InputError
from workers.llvm import debug
from workers.llvm.codes import Opcode
from workers.llvm.library import library_of
from workers.llvm.reader import Reader, producer_of

CLANGS = [name for name in ("clang", "clang-19") if shutil.which(name)]
SUM = """
typedef struct { char tag; double *rows[3]; union { int *a; long b; }; } table;
table first = {1};
double scale(double);
static double total(int count) {
    double sum = 0.5;
    for (int i = 0; i < count; i++) sum += scale(first.rows[1][i]);
    return sum;
}
int main(void) { return total(4); }
"""
SCALE = "static int total(void) { return 2; }\ndouble scale(double x) { return x * total(); }\n"


def bitcode(clang, source):
    command = [clang, "-g", "-c", "-emit-llvm", "-xc", "-", "-o", "-"]
    return subprocess.run(command, input=source.encode(), capture_output=True, check=True).stdout


@pytest.fixture(params=CLANGS)
def clang(request):
    return request.param


@pytest.fixture
def reader(clang):
    with Reader(library_of(clang)) as opened:
        yield opened


def test_a_linked_program_is_walked_in_source_terms(reader, clang):
    unit = reader.link(
        [reader.read(bitcode(clang, each), "", trusted=True) for each in (SUM, SCALE)]
    )
    unit.run_passes("mem2reg")
    defined = [each for each in unit.functions if not each.is_declaration]
    assert sorted(map(debug.source_name, defined)) == ["main", "scale", "total", "total"]

    (first,) = unit.variables
    assert first.value_type.size == 40
    assert set(first.value_type.offsets) - {1} == {0, 8, 32}  # newer clangs spell out padding
    members = [each[:3] for each in debug.global_variable(first).members()]
    assert members == [(".tag", 0, ()), (".rows[]", 8, ((8, 3),)), (".a", 32, ()), (".b", 32, ())]

    total = next(each for each in defined if each.name == "total")
    body = [each for block in total.blocks for each in block.instructions]
    assert Opcode.ALLOCA not in [each.opcode for each in body]
    calls = [each for each in body if each.opcode is Opcode.CALL]
    bound = [debug.binding(each) for each in calls if each.callee.name == "llvm.dbg.value"]
    assert {(v.function, v.name) for _, v in bound} == {("total", n) for n in ("count", "sum", "i")}
    assert 0.5 in [value.real for value, _ in bound]
    assert [debug.location(each).line for each in calls if each.callee.name == "scale"] == [7]

    (test,) = (each for each in body if each.opcode is Opcode.ICMP)
    assert (test.predicate, test.operand(1)) == ("slt", total.parameters[0])
    start, entry = test.operand(0).incoming[0]
    assert (start.integer, entry.terminator.successors) == (0, [test.block])


def test_a_symbol_defined_twice_is_named(reader, clang):
    units = [reader.read(bitcode(clang, SCALE), "", trusted=True) for _ in range(2)]
    with pytest.raises(InputError, match=r"'scale'.*multiply defined"):
        reader.link(units)


def test_damaged_bitcode_names_both_versions(reader, clang):
    whole, version = bitcode(clang, SCALE), reader.library.version
    assert producer_of(whole) == version
    with pytest.raises(InputError, match=f"a.bc: LLVM {version} cannot .* from LLVM {version}"):
        reader.read(whole[:1000], "a.bc")


def test_later_bitcode_names_both_versions():
    old, new = library_of(CLANGS[0]), library_of(CLANGS[-1])
    if old.major >= 15 or new.major < 15:
        pytest.skip("it takes a clang with typed pointers and one without")
    expected = f"LLVM {old.version} cannot .* from LLVM {new.version}"
    with Reader(old) as reader, pytest.raises(InputError, match=expected):
        reader.read(bitcode(CLANGS[-1], SUM), "a.bc")


def test_text_on_which_llvm_aborts_is_an_error(reader):
    broken = b"""define i32 @f() {\n %a = add i32 %b, 1\n %b = add i32 1, 1\n ret i32 %a\n}
        !llvm.module.flags = !{!0}\n!0 = !{i32 2, !"Debug Info Version", i32 3}"""
    with pytest.raises(InputError, match="does not dominate"):
        reader.read(broken, "a.ll")
    with pytest.raises(InputError, match=r"a\.ll:2: "):
        reader.read(b"\nnonsense", "a.ll")
