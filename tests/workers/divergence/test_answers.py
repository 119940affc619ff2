"""What `divergence` answers for everyday indices, and for kernels' names as people type them."""

import pytest

from tests.workers.divergence.kernels import ptx
from workers.divergence.analysis.transfer import Mode
from workers.divergence.ptx.reader import read
from workers.divergence.report.kernel import Reporter
from workers.divergence.selection import chosen_kernels
from workers.errors import InputError

TEMPLATE = "_ZN1a1b4tileIfLj4EL4Side1EEEvPT_"  # void a::b::tile<float, 4u, (Side)1>(float*)
HIDDEN = "_ZN12_GLOBAL__N_16hiddenEPFvfE"  # (anonymous namespace)::hidden(void (*)(float))


def report(body, shape):
    module = read(ptx(body, before=".shared .align 4 .b8 tile[4096];"))
    return Reporter(module, Mode.SOUND, "/").report(module.kernels[0], shape)


def named(symbol):
    return read(ptx("").replace(".entry k(", f".entry {symbol}("))


@pytest.mark.parametrize(
    ("index", "width", "sectors"),
    [
        ("shr.s32 %v, %r2, 1;", 256, (16, 2)),
        ("and.b32 %v, %r2, 7;", 256, (8, 1)),
        ("and.b32 %r3, %r2, -8; sub.s32 %v, %r2, %r3;", 256, (8, 1)),
        ("xor.b32 %v, %r2, 1;", 256, (32, 4)),
        ("or.b32 %v, %r2, 3;", 256, (8, 1)),
        ("add.s32 %r3, %r2, 1; shr.s32 %v, %r3, 1;", 256, (17, 3)),
        ("add.s32 %r3, %r2, %n; shr.s32 %v, %r3, 1;", 256, (None, None)),
        ("shr.s32 %v, %r2, 2;", 34, (None, None)),
        ("and.b32 %v, %r2, 7;", 34, (None, None)),
    ],
)
def test_shifts_and_masks_of_a_global_index_are_judged_if_its_low_bits_are_known(
    index, width, sectors
):
    body = f"""
        mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mad.lo.s32 %r2, %r0, %r1, %x;
        {index}
        mad.wide.s32 %w, %v, 32, %data; st.global.u32 [%w], %n;
    """
    (access,) = report(body, (width, 1, 1)).accesses
    assert (access.transactions, access.fewest) == sectors


def test_a_conflict_between_rows_gives_their_distance():
    body = """
        mov.u32 %r0, %tid.y; mov.u32 %r1, tile; mad.lo.s32 %r2, %r0, 128, %r1;
        mad.lo.s32 %v, %x, 4, %r2; st.shared.u32 [%v], %n;
    """
    (finding,) = report(body, (16, 16, 1)).findings
    assert finding.message == (
        "2-way bank conflict in a shared store: lanes are 4 bytes apart, in rows 128 bytes apart"
    )


@pytest.mark.parametrize(
    "name", ["tile", "b::tile", "a::b::tile", "tile<float,4,1>", "b::tile<float, 4u, (Side)1>"]
)
def test_a_template_is_found_with_any_part_of_its_name(name):
    assert [each.name for each in chosen_kernels(named(TEMPLATE), [name], "k.ptx")] == [TEMPLATE]


@pytest.mark.parametrize(
    ("symbol", "listed"), [(TEMPLATE, "a::b::tile<float, 4u, (Side)1>"), (HIDDEN, "hidden")]
)
def test_a_wrong_name_lists_names_that_work(symbol, listed):
    with pytest.raises(InputError) as caught:
        chosen_kernels(named(symbol), ["tile<float,8,1>"], "k.ptx")
    assert caught.value.remedy == f"it has {listed}"
    assert chosen_kernels(named(symbol), [listed], "k.ptx")[0].name == symbol
