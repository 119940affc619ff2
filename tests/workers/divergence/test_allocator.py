import pytest

from tests.workers.divergence.kernels import launch, ptx
from workers.divergence.allocator.compare import Candidate, Candidates, Comparison
from workers.divergence.allocator.machine import (
    MachineCode,
    RefusedError,
    assemble,
    costs_of,
    measure,
)
from workers.divergence.allocator.rewrite import Allocator, LeftAloneError, Policy
from workers.divergence.checking.interpreter import interpret
from workers.divergence.checking.launch import same_outputs
from workers.divergence.ptx.reader import read
from workers.divergence.ptx.writer import with_function, write
from workers.divergence.toolkit import find_tool

FILLER = "add.u32 %r39, %r39, 0;" * 12
"""Keeps a use far from its definition."""
ONE_OF_EACH = f"""
    mov.u32 %r39, 0;
    mad.lo.u32 %r0, %x, 3, 7; ld.global.u32 %r1, [%data+1000];
    mad.lo.u32 %r2, %x, 5, %r1; ld.global.u32 %r3, [%own];
    {FILLER}
    add.u32 %v, %r0, %r1; add.u32 %v, %v, %r2; add.u32 %v, %v, %r3;
    st.global.u32 [%own], %v;
"""


def summing(bound, extra=""):
    return f"""
        mov.u32 %r39, 0; mov.u32 %v, 0; ld.global.u32 %r1, [%data+1000]; {extra}
        LOOP: add.u32 %r1, %r1, 1; {FILLER} mad.lo.u32 %v, %r1, %x, %v;
        setp.lt.u32 %p0, %r1, {bound}; @%p0 bra LOOP;
        st.global.u32 [%own], %v;
    """


def rewritten(body, policy=Policy.PAPER, shape=None, budget=0, dynamic_bytes=0, **more):
    module = read(ptx(body, **more))
    allocator = Allocator(module, module.kernels[0], shape, dynamic_bytes)
    return write(with_function(module, allocator.rewrite(budget, policy).kernel))


def output(text, seed=None):
    return interpret(read(text).kernels[0], launch(n=9), seed)


def test_each_class_goes_to_its_own_sort_of_spill_slot():
    text = rewritten(ONE_OF_EACH)
    assert "mov.b32 %r0, 0x7;" in text
    assert "ld.volatile.shared.b32 %r1," in text
    assert "ld.volatile.shared.b32 %r2," in text
    assert "mad.lo.u32 %r2, %sweepyard_tid32, 0x5, %r2;" in text
    assert "ld.local.b32 %r3," in text
    assert not any(f"ld.local.b32 %r{number}," in text for number in range(3))


def test_the_baseline_has_only_local_slots_and_demotion_has_none():
    baseline = rewritten(ONE_OF_EACH, Policy.LOCAL)
    assert all(f"ld.local.b32 %r{number}," in baseline for number in range(4))
    assert ".shared" not in baseline
    assert ".local" not in rewritten(ONE_OF_EACH, Policy.DEMOTE)


def test_a_kernel_within_its_budget_is_unchanged():
    assert rewritten(ONE_OF_EACH, budget=32) == write(read(ptx(ONE_OF_EACH)))


def test_a_slot_written_in_a_loop_needs_its_barrier_though_lockstep_hides_it():
    original, text = output(ptx(summing("%n"))), rewritten(summing("%n"))
    careless = text.replace("bar.warp.sync -1;", "")
    assert all(same_outputs(original, output(text, seed)) for seed in range(5))
    assert same_outputs(original, output(careless))
    assert not all(same_outputs(original, output(careless, seed)) for seed in range(5))


@pytest.mark.parametrize(
    "body",
    [
        summing("%x"),
        summing(
            "%n",
            "SPIN: atom.global.cas.b32 %r2, [%data], 0, 1; setp.ne.u32 %p1, %r2, 0; @%p1 bra SPIN;",
        ),
    ],
    ids=["in a divergent loop", "behind a lock"],
)
def test_no_barrier_goes_where_some_lanes_could_not_reach_it(body):
    text = rewritten(body)
    assert "bar.warp.sync" not in text
    assert "ld.local.b32 %r1," in text


def test_a_product_that_ptxas_may_fuse_is_not_stored():
    body = f"mov.u32 %r39, 0; ld.global.f32 %f0, [%data]; MUL %f1, %f0, %f0; {FILLER}"
    body += "add.f32 %f2, %f1, %f0; st.global.f32 [%own], %f2;"
    assert "], %f1;" not in rewritten(body.replace("MUL", "mul.f32"))
    assert "], %f1;" in rewritten(body.replace("MUL", "mul.rn.f32"))


@pytest.mark.parametrize(
    "product",
    [
        "div.approx.f32 %f3, %f0, %f1;",
        "div.full.f32 %f3, %f0, %f1;",
        "rcp.approx.f32 %f3, %f0;",
        "mul.f32 %f4, %f0, %f1; mov.b64 %w, {%f4, %f0}; mov.b64 {%f3, %f5}, %w;",
        """mov.u32 %r1, 0;
        LOOP: mul.f32 %f4, %f0, %f1; ld.volatile.global.f32 %f0, [%own];
        add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 2; @%p0 bra LOOP;
        mov.f32 %f3, %f4;""",
    ],
    ids=["div.approx", "div.full", "rcp.approx", "repacked", "out of a loop"],
)
def test_what_ptxas_does_fuse_is_not_stored(attempt, product):
    body = f"mov.u32 %r39, 0; ld.global.v2.f32 {{%f0, %f1}}, [%data]; {product} {FILLER}"
    body += "add.f32 %f6, %f3, %f1; st.global.f32 [%own], %f6;"
    cubin, _ = assemble(ptx(body), "sm_90", attempt)
    listing = attempt.run([find_tool("nvdisasm", attempt), cubin.name], timeout=60).log
    assert "FFMA" in listing
    assert "FADD" not in listing
    assert "], %f1;" in rewritten(body)
    assert "], %f3;" not in rewritten(body)


def test_a_kernel_that_relies_on_a_shape_requires_it():
    text = rewritten(ONE_OF_EACH, shape=(64, 2, 1), directives=".maxntid 256")
    assert read(text).kernels[0].directives == {"reqntid": (64, 2, 1)}


@pytest.mark.parametrize(
    ("extra", "dynamic_bytes", "reason"),
    [
        ("new.thing %v;", 0, "`new.thing` at line 11 of the PTX is an unknown instruction"),
        ("wgmma.fence.sync.aligned;", 0, "manages registers by itself"),
        (".shared .b8 big[49100]; mov.u32 %v, big;", 0, "would exceed the 49152 bytes"),
        ("mov.u32 %v, %total_smem_size;", 0, "reads the size of its shared memory"),
        ("mov.u32 %v, %aggr_smem_size;", 0, "reads the size of its shared memory"),
        ("", 49100, "would exceed the 49152 bytes"),
    ],
)
def test_a_kernel_is_left_alone_with_the_reason(extra, dynamic_bytes, reason):
    with pytest.raises(LeftAloneError, match=reason):
        rewritten(extra + ONE_OF_EACH, dynamic_bytes=dynamic_bytes)


def test_a_kernel_is_not_rewritten_twice():
    module = read(rewritten(ONE_OF_EACH))
    with pytest.raises(LeftAloneError, match="already"):
        Allocator(module, module.kernels[0], None)


def test_our_local_slots_survive_ptxas_and_are_counted_though_it_reports_no_spill(attempt):
    code = measure(rewritten(summing("%n"), Policy.LOCAL), "k", "sm_90", attempt)
    assert code.spill_bytes == 0
    assert code.local_traffic > 4 * code.local_accesses > 0


def test_traffic_counts_bytes_and_weighs_loops():
    listing = """
        /*0000*/  STL.64 [R1], R2 ;
.L_x_0:
        /*0010*/  @!P0 LDL.LU R3, [R1] ;
        /*0020*/  @P1 BRA `(.L_x_0) ;
        /*0030*/  LDL.U8 R4, [R1+0x8] ;
    """
    assert costs_of(listing) == (3, 8 + 4 * 8 + 1, 2 * 8 + 8 * 8 + 1 + 8)


def test_the_slow_path_of_a_warp_barrier_makes_no_loop():
    listing = """
        /*0000*/  BRA.DIV UR4, `(.L_x_0) ;
.L_x_1:
        /*0010*/  LDL R4, [R1] ;
        /*0020*/  EXIT ;
.L_x_0:
        /*0030*/  WARPSYNC.COLLECTIVE R15, `(.L_x_2) ;
        /*0040*/  ENDCOLLECTIVE ;
.L_x_2:
        /*0050*/  BRA `(.L_x_1) ;
        /*0060*/  STL [R1], R4 ;
    """
    assert costs_of(listing) == (2, 4 + 4, 1 + 8 + 1 + 8)


def candidate(method, traffic, occupancy=0.5, work=1000, **timing):
    code = MachineCode(32, 0, 0, 0, 0, traffic, work)
    return Candidate(method, 32, None, None, code, occupancy, **timing)


@pytest.mark.parametrize(
    ("others", "kept"),
    [
        ([candidate("same", 40), candidate("crowded", 0, 0.25)], "first"),
        ([candidate("lighter", 8), candidate("crowded", 0, 0.25)], "lighter"),
        ([candidate("roomier", 40, 0.75)], "roomier"),
        ([candidate("lighter", 0), candidate("roomier", 0, 0.75)], "roomier"),
        ([candidate("roomier but spilling", 44, 1.0)], "first"),
        ([candidate("lighter but busier", 0, work=1200)], "first"),
    ],
)
def test_untimed_a_version_must_gain_without_paying_elsewhere(others, kept):
    assert Candidates([candidate("first", 40), *others], []).best.method == kept


def test_timed_only_a_clear_gain_wins():
    first, unclear = candidate("ptxas", 40, speedup=1.0), candidate("a", 0, speedup=1.3)
    assert Candidates([first, unclear], []).best is first
    clear = candidate("b", 80, speedup=1.1, is_faster=True)
    assert Candidates([first, unclear, clear], []).best is clear


def crowded(count, address="%own"):
    """Keep some loaded values live at once."""
    loads = [f"ld.volatile.global.u32 %q{n}, [{address}];" for n in range(count)]
    stores = [f"st.volatile.global.u32 [%own], %q{n};" for n in range(count)]
    return "".join([f".reg .b32 %q<{count}>;", *loads, *stores])


def compared(attempt, text, shape=None, dynamic_bytes=None):
    module = read(text)
    return Comparison(module, module.kernels[0], shape, dynamic_bytes, module.target, attempt)


@pytest.mark.parametrize(
    ("live", "directives", "shape", "cap"),
    [
        (90, ".maxntid 1024", None, 64),
        (90, ".maxntid 1024", (256, 1, 1), 64),
        (90, ".maxntid 256 .minnctapersm 6", None, 40),
        (90, "", (32, 27, 1), 72),
        (20, "", None, 64),
        (90, "", None, 80),
    ],
)
def test_a_cap_never_allows_more_registers_than_the_launch(attempt, live, directives, shape, cap):
    comparison = compared(attempt, ptx(crowded(live), directives=directives), shape)
    candidates = comparison.some_methods([Policy.DEMOTE], 80)
    assert [each.cap for each in candidates.versions] == [cap, cap]
    assert all(each.code.registers <= cap for each in candidates.versions)
    assert any(f"the cap is {cap} and not 80" in each for each in candidates.remarks) == (cap < 80)


@pytest.mark.parametrize(("dynamic_bytes", "has_slots"), [(None, False), (1024, True)])
def test_slots_need_to_know_how_much_dynamic_shared_memory_there_is(
    attempt, dynamic_bytes, has_slots
):
    body = crowded(40, "%data").replace("ld.volatile", "ld") + "st.shared.u32 [stage], %x;"
    text = ptx(body, before=".extern .shared .align 4 .b8 stage[];")
    comparison = compared(attempt, text, dynamic_bytes=dynamic_bytes)
    ours = comparison.some_methods([Policy.PAPER], 32).versions[-1]
    assert (ours.method, ours.code.shared_bytes > 0) == ("paper", has_slots)


def test_a_kernel_with_wgmma_keeps_its_registers(attempt):
    sums = ", ".join(f"%a{n}" for n in range(64))
    body = f""".reg .f32 %a<64>; wgmma.fence.sync.aligned;
        wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {{{sums}}}, %data, %data, 0, 1, 1, 0, 0;
        wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"""
    body += "".join(f"st.volatile.global.f32 [%own], %a{n};" for n in range(64))
    comparison = compared(attempt, ptx(body).replace("sm_90", "sm_90a"))
    for cap in (None, 32):
        candidates = comparison.all_methods(cap)
        assert [each.method for each in candidates.versions] == ["original"]
        assert "manages registers by itself" in candidates.remarks[0]


def test_a_refusal_has_the_words_of_ptxas(attempt):
    with pytest.raises(RefusedError, match=r"'wgmma\.fence' not supported on \.target 'sm_90'"):
        compared(attempt, ptx("wgmma.fence.sync.aligned;"))
