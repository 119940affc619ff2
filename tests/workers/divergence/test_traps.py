"""Each way in which an analysis of today's GPUs goes wrong, beside the case that is safe."""

import numpy as np
import pytest

from tests.workers.divergence.kernels import analysed, last_value, launch
from workers.divergence.analysis.transfer import Mode
from workers.divergence.checking.claims import check

USE = "st.global.u32 [%own], %v;"
INDEX = "mov.u32 %r1, %ctaid.x; mov.u32 %r2, %ntid.x; mad.lo.s32 %r3, %r1, %r2, %x;"
BY_LANE = "setp.lt.u32 %p0, %x, 5;"
BY_PARAMETER = "setp.lt.u32 %p0, %n, 5;"


def classed(body, name="%v", **more):
    return last_value(analysed(body, **more), name).classed


def test_the_four_classes_and_their_coefficients():
    body = "mov.u32 %r0, 6; mul.lo.s32 %r1, %r0, %n; mad.lo.s32 %r2, %x, -3, %r1;"
    analysis = analysed(body + "mul.lo.s32 %r3, %x, %x;")
    values = [last_value(analysis, f"%r{number}") for number in range(4)]
    assert [value.classed for value in values] == ["constant", "uniform", "affine", "divergent"]
    assert values[2].factors == (-3, 0, 0)


def test_equal_strides_cancel_but_the_plain_analysis_cannot_see_it():
    body = "add.s32 %r1, %x, %n; setp.eq.s32 %p1, %r1, %x;"
    assert classed(body, "%p1") == "uniform"
    assert classed(body, "%p1", mode=Mode.PLAIN) == "divergent"


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        (None, "affine"),
        ((16, 16, 1), "affine"),
        ((65, 2, 1), "affine"),
        ((64, 2, 1), "uniform"),
        ((48, 1, 1), "constant"),
    ],
)
def test_tid_y_is_uniform_only_if_rows_are_whole_warps(shape, expected):
    assert classed("mov.u32 %v, %tid.y;", shape=shape) == expected


def test_a_kernel_s_own_directives_overrule_the_given_shape():
    body = "mov.u32 %v, %tid.y;"
    assert classed(body, shape=(32, 8, 1), directives=".reqntid 16, 16") == "affine"
    assert classed(body, shape=(32, 8, 1), directives=".maxntid 64") == "affine"


def test_the_warp_s_number_is_uniform_only_if_rows_are_whole_warps():
    assert classed(INDEX + "shr.u32 %v, %r3, 5;", shape=(128, 1, 1)) == "uniform"
    assert classed(INDEX + "shr.u32 %v, %r3, 5;", shape=(48, 1, 1)) == "divergent"
    assert classed("shr.u32 %v, %x, 5;") == "divergent"


@pytest.mark.parametrize(
    ("body", "name", "n", "assumed"),
    [
        ("add.s32 %r1, %x, %n; cvt.s64.s32 %w, %r1;", "%w", 2**31 - 9, "affine"),
        ("add.s32 %r1, %x, %n; mul.wide.u32 %w, %r1, 4;", "%w", 2**32 - 9, "affine"),
        ("add.s32 %r1, %x, %n; setp.lt.s32 %p1, %x, %r1;", "%p1", 2**31 - 9, "uniform"),
    ],
)
def test_widening_and_ordering_need_a_proof_of_no_wrap(body, name, n, assumed):
    sound, paper = analysed(body, (64, 1, 1)), analysed(body, (64, 1, 1), Mode.PAPER)
    assert (last_value(sound, name).classed, last_value(paper, name).classed) == (
        "divergent",
        assumed,
    )
    assert not check([sound], launch(n=n)).false
    assert name in {claim.register.name for claim in check([paper], launch(n=n)).false}


def test_a_range_or_an_alignment_is_such_a_proof():
    widen = "mul.wide.s32 %w, %r3, 4;"
    assert classed("and.b32 %r1, %n, 4095; add.s32 %r3, %r1, %x;" + widen, "%w") == "affine"
    assert classed(INDEX + widen, "%w", shape=(128, 1, 1)) == "affine"
    assert classed(INDEX + widen, "%w") == "divergent"


def test_a_narrow_range_is_no_proof_if_the_coefficients_themselves_wrapped():
    body = "mov.u32 %r1, %laneid; shl.b32 %r2, %r1, 26; cvt.s64.s32 %w, %r2;"
    assert not check([analysed(body, (65, 2, 1))], launch((65, 2, 1))).false


@pytest.mark.parametrize("mode", [Mode.SOUND, Mode.PAPER])
@pytest.mark.parametrize(
    "body",
    [
        "sub.s32 %r1, %x, 9; abs.s32 %v, %r1;",
        "cvt.rn.f32.s32 %f1, %x; mov.b32 %v, %f1;",
        "add.s32 %r1, %x, 250; cvt.u32.u8 %v, %r1;",
        "add.sat.s32 %v, %x, %n;",
        "atom.global.add.u32 %v, [%data], 1;",
        ".local .b32 mine; ld.local.u32 %v, [mine];",
        "ld.u32 %v, [%data];",
        "ld.volatile.global.u32 %v, [%data];",
        "ld.global.cv.u32 %v, [%data];",
        "ld.acquire.gpu.global.u32 %v, [%data];",
        "mov.u32 %v, %clock;",
        "mov.u32 %v, %warpid;",
        "activemask.b32 %v;",
        "never.heard.of.b32 %v, %n;",
        "add.cc.u32 %r1, %x, %n; addc.u32 %v, 0, 0;",
        "add.s32 %v, %r9, 1;",
    ],
)
def test_sources_of_divergence(body, mode):
    assert classed(body, mode=mode) == "divergent"


def test_a_load_is_as_uniform_as_its_address():
    assert classed("ld.global.u32 %v, [%data];") == "uniform"
    assert classed("ld.global.u32 %v, [%own];") == "divergent"


@pytest.mark.parametrize("argument", ["%x", "%n"])
def test_what_a_call_returns_is_divergent(argument):
    call = f"{{ .param .b32 p; .param .b32 r; st.param.b32 [p], {argument}; call (r), f, (p);"
    callee = ".extern .func (.param .b32 r) f(.param .b32 p);"
    assert classed(call + "ld.param.b32 %v, [r]; }", before=callee) == "divergent"


def test_what_a_call_returns_may_hide_a_parameter():
    body = "{ .param .b32 n; call (n), f, (); ld.param.b32 %v, [n]; }"
    assert classed(body, before=".extern .func (.param .b32 r) f();") == "divergent"


def test_any_number_but_zero_is_a_true_predicate():
    body = BY_LANE + "mov.pred %p1, {}; @%p0 mov.pred %p1, 2;"
    assert classed(body.format(0), "%p1") == "divergent"
    assert classed(body.format(-1), "%p1") == "constant"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("shfl.sync.idx.b32 %v, %x, 0, 31, -1;", "uniform"),
        ("shfl.sync.idx.b32 %v, %x, 0, 4127, -1;", "divergent"),
        ("shfl.sync.idx.b32 %v, %x, %x, 31, -1;", "divergent"),
        ("shfl.sync.idx.b32 %v, %x, 0, 31, %n;", "divergent"),
        ("shfl.sync.down.b32 %v, %x, 1, 31, -1;", "divergent"),
        (BY_LANE + "vote.sync.ballot.b32 %v, %p0, -1;", "uniform"),
        (BY_LANE + "activemask.b32 %r1; vote.sync.ballot.b32 %v, %p0, %r1;", "divergent"),
    ],
)
def test_shuffles_and_votes_depend_on_their_mask(body, expected):
    assert classed(body) == expected


@pytest.mark.parametrize(
    ("meeting", "middle"),
    [
        ("vote.sync.ballot.b32 %r1, %p0, -1;", "vote.sync.ballot.b32 %v, %p1, -1;"),
        ("@%p0 st.global.u32 [%data], 1; bar.warp.sync -1;", "ld.global.u32 %v, [%data];"),
    ],
)
def test_lanes_that_meet_from_different_instructions_see_different_results(meeting, middle):
    """Some lanes meet twice before the middle, and the others twice after it."""
    twice = f"{meeting.split('; ')[-1]} {meeting}"
    body = f"""
        {BY_LANE} setp.lt.u32 %p1, %x, 99;
        @!%p0 bra MIDDLE; {twice}
        MIDDLE: {middle}
        @%p0 bra END; {twice}
        END:
    """
    sound, paper = analysed(body, (32, 1, 1)), analysed(body, (32, 1, 1), Mode.PAPER)
    assert last_value(sound, "%v").classed == "divergent"
    assert check([paper], launch((32, 1, 1))).false


def test_a_barrier_for_the_whole_block_cannot_pair_with_one_for_a_warp():
    body = f"{BY_LANE} @%p0 bar.warp.sync 31; ld.global.u32 %v, [%data];"
    assert classed(body + "barrier.sync 0;") == "uniform"
    assert classed(body + "bar.warp.sync -1;") == "divergent"


def if_else(test, one, other):
    return f"{test} @%p0 bra ELSE; {one} bra END; ELSE: {other} END: {USE}"


def test_a_phi_under_a_divergent_branch_survives_only_as_one_function():
    assert classed(if_else(BY_LANE, "mov.u32 %v, 1;", "mov.u32 %v, 2;")) == "divergent"
    assert classed(if_else(BY_PARAMETER, "mov.u32 %v, 1;", "mov.u32 %v, 2;")) == "uniform"
    assert classed(if_else(BY_LANE, "add.u32 %v, %x, %x;", "shl.b32 %v, %x, 1;")) == "affine"
    assert classed(if_else(BY_LANE, "add.u32 %v, %x, %n;", "sub.u32 %v, %x, %n;")) == "divergent"
    assert classed(if_else(BY_LANE, "mov.u32 %v, %n;", "mov.u32 %v, %n;")) == "uniform"


def test_a_guard_is_a_branch():
    assert classed(f"{BY_LANE} mov.u32 %v, 1; @%p0 mov.u32 %v, 2;") == "divergent"
    assert classed(f"{BY_PARAMETER} mov.u32 %v, 1; @%p0 mov.u32 %v, 2;") == "uniform"


def counting_to(bound):
    return f"""
        mov.u32 %v, 0;
        LOOP: add.u32 %v, %v, 1; add.u32 %r1, %v, 0; setp.lt.u32 %p0, %v, {bound}; @%p0 bra LOOP;
        {USE}
    """


def test_a_counter_is_uniform_within_a_divergent_loop_but_not_after_it():
    assert classed(counting_to("%x"), "%r1") == "uniform"
    assert classed(counting_to("%x")) == "divergent"
    assert classed(counting_to("%n")) == "uniform"


def test_a_phi_at_the_exits_of_a_divergent_loop():
    body = f"""
        mov.u32 %r1, 0;
        LOOP: mov.u32 %v, 1; setp.eq.u32 %p0, %r1, 3; @%p0 bra END;
        add.u32 %r1, %r1, 1; mov.u32 %v, 2; setp.lt.u32 %p1, %r1, %x; @%p1 bra LOOP;
        END: {USE}
    """
    assert classed(body) == "divergent"


def test_a_cycle_with_two_entries():
    body = f"""
        mov.u32 %v, 0; {BY_LANE} @%p0 bra SECOND;
        FIRST: add.u32 %v, %v, 3;
        SECOND: add.u32 %v, %v, 1; setp.lt.u32 %p1, %v, 6; @%p1 bra FIRST;
        {USE}
    """
    analysis = analysed(body)
    verdict = check([analysis], launch())
    assert last_value(analysis, "%v").classed == "divergent"
    assert not verdict.false
    assert set(np.unique(verdict.outputs[0][:64])) == {8, 9}


def test_lanes_that_return_early_spoil_nothing():
    body = f"""
        mov.u32 %v, 0;
        LOOP: add.u32 %v, %v, 1; setp.eq.u32 %p1, %v, %x; @%p1 ret;
        setp.lt.u32 %p0, %v, %n; @%p0 bra LOOP;
        {USE}
    """
    assert classed(body) == "uniform"
