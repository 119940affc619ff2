import random

import pytest

from tests.workers.divergence.kernels import HEAD, analysed, last_value, ptx
from workers.divergence.allocator.rewrite import Allocator, LeftAloneError, Policy
from workers.divergence.analysis.transfer import Mode
from workers.divergence.checking.generator import generate
from workers.divergence.ptx.reader import read, read_file
from workers.divergence.ptx.syntax import Address, Number
from workers.divergence.ptx.writer import alone, write
from workers.divergence.report.kernel import Reporter
from workers.errors import InputError

FIRST_LINE = ptx("HERE").splitlines().index("HERE") + 1


def last(body):
    return read(ptx(body)).kernels[0].instructions[-2]


def names(registers):
    return [register.name for register in registers]


@pytest.mark.parametrize(
    ("line", "written", "reads"),
    [
        ("shfl.sync.down.b32 %v|%p1, %x, 1, 31, -1;", ["%v", "%p1"], ["%x"]),
        ("ld.global.v2.u32 {%r1, %r2}, [%data+-8];", ["%r1", "%r2"], ["%data"]),
        ("st.global.v2.u32 [%data], {%r1, %r2};", [], ["%data", "%r1", "%r2"]),
        ("@!%p1 add.s32 %v, %x, 1;", ["%v"], ["%v", "%x", "%p1"]),
        ("tex.1d.v4.f32.s32 {%f0,%f1,_,_}, [%w, {%x}];", ["%f0", "%f1"], ["%w", "%x"]),
        ("bar.red.popc.u32 %v, 0, !%p1;", ["%v"], ["%p1"]),
        ("bar.warp.sync %v;", [], ["%v"]),
        ("addc.cc.u32 %v, %x, 0;", ["%v", "the carry flag"], ["%x", "the carry flag"]),
        ("call.uni (%v),\n f,\n (\n %x,\n %n\n );", ["%v"], ["%x", "%n"]),
    ],
)
def test_what_an_instruction_writes_and_reads(line, written, reads):
    assert (names(last(line).written), names(last(line).read)) == (written, reads)


@pytest.mark.parametrize(
    ("text", "number"),
    [("0x1F", 31), ("017", 15), ("0b11", 3), ("-5", -5), ("7U", 7), ("0f3F800000", 0x3F800000)],
)
def test_number_spellings(text, number):
    assert last(f"mov.b32 %v, {text};").operands[1] == Number(number)


@pytest.mark.parametrize("text", ["%data+-8", "%data-8", "%data + -0x8"])
def test_negative_offsets(text):
    load = last(f"ld.global.u32 %v, [{text}];")
    assert load.operands[1] == Address(load.read[0], -8)


def test_an_inner_scope_hides_registers_and_labels():
    block = "{ .reg .b32 %v; mov.u32 %v, %x; bra DONE; DONE: }"
    analysis = analysed(f"mov.u32 %v, 7; {block} {block} st.global.u32 [%own], %v;")
    assert last_value(analysis, "%v").number == 7


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = generate(3).text
    (tmp_path / "k.ptx").write_bytes(f"\ufeff// é\n\n{text}".replace("\n", "\r\n").encode())
    assert write(read_file(tmp_path / "k.ptx")) == write(read(text))


def test_writing_is_a_fixed_point_that_keeps_every_instruction():
    module = read(generate(5).text)
    again = read(write(module))
    assert write(again) == write(module)
    texts = [[each.text for each in m.kernels[0].instructions] for m in (module, again)]
    assert texts[0] == texts[1]


def test_a_kernel_alone_keeps_the_kernels_that_it_names():
    others = "".join(f".entry {name}() {{ ret; }}\n" for name in ("child", "stranger"))
    module = read(ptx("mov.u64 %w, child;", before=others))
    assert [each.name for each in alone(module, module.kernels[-1]).kernels] == ["child", "k"]


def test_an_unknown_instruction_is_divergent_listed_and_written_back():
    line = "frobnicate.new.b32   %v, <%n ? 3>;"
    module = read(ptx(line))
    report = Reporter(module, Mode.SOUND, "/").report(module.kernels[0], None)
    assert [(each.opcode, each.line) for each in report.unknown] == [
        ("frobnicate.new.b32", FIRST_LINE)
    ]
    assert last_value(analysed(line), "%v").classed == "divergent"
    assert line in write(module)


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("add.s32 %v, %x;", "takes 3 operands, not 2"),
        ("add.s32 %v, %x, %r40;", "%r40 is not declared"),
        ("add.s32 %v, %x, 1\nmov.u32 %v, 1;", "`;` is missing"),
        ("add.s32 %v, %x, 1 mov.u32 %v, 1;", "cannot read the operand"),
        ("bra NOWHERE;", "no label NOWHERE"),
        ("A: A:", "defined twice"),
        ("@%x ret;", "not a declared predicate"),
        ("ld.global.u32 %v, [%data;", "cannot read the operand"),
        ("ld.global.u32 %v, [nowhere];", "nowhere is not declared"),
        ("add %v, %x, 1;", "has no type"),
        ("= 3;", "cannot read"),
        (".reg .b32 3;", "cannot read the declaration"),
        ("{" * 200, "nest more than 100"),
        (f"mov.b32 %v, {'{' * 50}%x{'}' * 50};", "nest more than 8"),
    ],
)
def test_malformed_ptx_is_refused_with_its_line(body, problem):
    with pytest.raises(InputError) as raised:
        read(ptx(body), "k.ptx")
    assert problem in raised.value.problem
    assert raised.value.place == f"k.ptx:{FIRST_LINE}"


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "empty"),
        ("__global__ void k() {}", "cannot read"),
        (".target sm_90", "must start with `.version`"),
        (HEAD + ".entry k() {\nret;\n", "ends inside k"),
    ],
)
def test_what_is_not_a_module_is_refused(text, problem):
    with pytest.raises(InputError, match=problem):
        read(text)


def test_damaged_ptx_is_refused_or_handled_but_never_crashes():
    chance = random.Random(0)
    refused = 0
    for seed in range(250):
        words = generate(seed % 10).text.split(" ")
        words[chance.randrange(len(words))] = chance.choice(words)
        try:
            module = read(" ".join(words))
            Reporter(module, Mode.SOUND, "/").report(module.kernels[0], None)
            Allocator(module, module.kernels[0], None).rewrite(0, Policy.PAPER)
        except (InputError, LeftAloneError):
            refused += 1
    assert 100 < refused < 250
