"""Which lines get findings, what those say, and that their counts are an execution's."""

import re
from pathlib import Path

import pytest

from tests.workers.divergence.kernels import ptx
from workers.divergence import toolkit
from workers.divergence.analysis.transfer import Mode
from workers.divergence.checking.transactions import check_counts
from workers.divergence.ptx.reader import read
from workers.divergence.report.kernel import Reporter
from workers.divergence.selection import one_kernel, short_name
from workers.divergence.simulation import walk
from workers.divergence.simulation.lanesets import LaneSet
from workers.process.attempt import attempt_here

SOURCE = Path(__file__).with_name("findings.cu")
TILE = ".shared .align 4 .b8 tile[8192];"


def compiled(source, home):
    with attempt_here(home) as attempt:
        module = toolkit.load(source, "sm_90", [], source.parent, attempt)
    return module, Reporter(module, Mode.SOUND, str(source.parent))


@pytest.fixture(scope="module")
def findings(shared_home):
    module, reporter = compiled(SOURCE, shared_home)
    reports = (reporter.report(kernel, (256, 1, 1)) for kernel in module.kernels)
    return {short_name(report.signature): report.findings for report in reports}


def report_on(body, shape):
    module = read(ptx(body, before=TILE))
    return Reporter(module, Mode.SOUND, "/").report(module.kernels[0], shape)


def test_each_line_gets_the_findings_that_its_mark_names(findings):
    lines = enumerate(SOURCE.read_text().splitlines(), 1)
    marks = {number: line.partition("//=")[2].split() for number, line in lines if "//=" in line}
    found = {
        (each.line, "~" * each.minor + each.trouble)
        for of_kernel in findings.values()
        for each in of_kernel
        if each.line in marks or not each.minor
    }
    assert found == {(line, word) for line, words in marks.items() for word in words}


@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        ("few_lanes", "8-way bank conflict in a shared load: 8 active lanes are 128 bytes apart"),
        ("reduce_modulo", "8 warps busy with 128 threads; give that work to consecutive threads"),
        (
            "scan_plain",
            "pad `tree` so that each 32 elements take 33 (element i moves to i + i / 32)",
        ),
        ("row_each", "a multiple of kernel parameter 3 apart, and unless that is small, touch 32"),
        ("half_arrives", "names lanes 16 to 31, which do not arrive; move it out of the branch"),
        ("not_in_own_mask", "leaves out lanes 16 to 31, which execute it"),
        ("others_have_exited", "names lanes 16 to 31, which have exited, and it reads from them"),
        ("own_bins", "an array of up to 256 bytes lies in local memory"),
        ("powers", "give the loops that index it constant bounds"),
        ("hoisted", "the compiler moved it and lost its line, and this line uses its result"),
        ("in_both_sides", "the compiler moved it and lost its line"),
        ("either", "the compiler may have moved it here from the sides of a branch"),
        ("in_rows", "lanes are 64 bytes apart, in rows a multiple of kernel parameter 2 apart"),
        ("diagonal", "lanes are a distance that depends on kernel parameter 2 apart"),
    ],
)
def test_what_a_finding_says(findings, kernel, words):
    assert words in findings[kernel][0].text


def test_a_remedy_mends_the_kernel_when_it_is_carried_out(tmp_path, shared_home):
    source = tmp_path / "k.cu"
    source.write_text("""
        template <int PITCH> __global__ void flip(double *out, const double *in) {
          __shared__ double tile[16][PITCH];
          int x = threadIdx.x, y = threadIdx.y;
          tile[y][x] = in[y * 16 + x];
          __syncthreads();
          out[y * 16 + x] = tile[x][y];
        }
        template <bool SWAP> __global__ void add(float *out, const float *in, int n) {
          int row = SWAP ? threadIdx.y : threadIdx.x, column = SWAP ? threadIdx.x : threadIdx.y;
          out[row * n + column] += in[row * n + column];
        }
        __global__ void transpose(float *out, const float *in, int n) {
          out[threadIdx.x * n + threadIdx.y] = in[threadIdx.y * n + threadIdx.x];
        }
        void *used[] = {(void *)flip<16>, (void *)flip<17>, (void *)add<false>, (void *)add<true>};
    """)
    module, reporter = compiled(source, shared_home)

    def remedies(name):
        report = reporter.report(one_kernel(module, name, ""), (16, 16, 1))
        return [re.split(r" \(|:", each.remedy)[0] for each in report.findings]

    assert remedies("flip<16>") == ["pad `tile` so that each 16 elements take 17"]
    assert remedies("add<false>") == ["swap the roles of threadIdx.x and threadIdx.y in the kernel"]
    assert remedies("flip<17>") == remedies("add<true>") == []
    assert remedies("transpose")[0].startswith("pass the data through a tile in shared memory")


def test_a_finding_in_a_header_names_the_call_and_the_file_of_its_test(tmp_path, shared_home):
    (tmp_path / "next.cuh").write_text(
        "__device__ inline float next(float x) { return __shfl_down_sync(~0u, x, 1); }"
    )
    (tmp_path / "k.cu").write_text("""#include "next.cuh"
        __global__ void k(float *a, int n) {
          if (threadIdx.x < n)
            a[threadIdx.x] = next(a[threadIdx.x]);
          a[threadIdx.x + 64] = 0;
        }""")
    module, reporter = compiled(tmp_path / "k.cu", shared_home)
    (finding,) = reporter.report(module.kernels[0], (64, 1, 1)).findings
    assert (finding.file, finding.line) == ("next.cuh", 1)
    assert finding.message.endswith("if they disagree at the test at k.cu:3")
    assert [(each.file, each.line, each.what) for each in finding.chain] == [
        ("k.cu", 4, "inlined here")
    ]


def test_notes_and_remedies_count_only_lanes_that_can_be_active(tmp_path, shared_home):
    (tmp_path / "k.cu").write_text("""\
        __global__ void halo(float *a) {
            __shared__ float tile[33][16];
            int i = threadIdx.x + 64 * threadIdx.y;
            tile[threadIdx.x][threadIdx.y] = a[i];
            if (threadIdx.x > 30) tile[threadIdx.x + 1][threadIdx.y] = a[i + 1];
            __syncthreads();
            a[i] = tile[threadIdx.x + 1][threadIdx.y];
        }
        __global__ void odd(float *a) {
            if (threadIdx.x % 2) for (int k = 0; k < 64; k++) a[threadIdx.x * 64 + k] += k;
        }
    """)
    module, reporter = compiled(tmp_path / "k.cu", shared_home)
    halo, odd = (
        next(each for each in reporter.report(kernel, None).findings if not each.minor)
        for kernel in module.kernels
    )
    assert [each.line for each in halo.chain] == [7]
    assert odd.remedy.endswith("4 sectors")


def test_a_store_without_a_line_takes_that_of_its_address():
    body = """.loc 1 5 1
        mad.wide.u32 %w, %x, 64, %data;
        .loc 1 6 1
        add.u32 %r0, %x, 1;
        .loc 1 0 1
        st.global.u32 [%w], %n;"""
    module = read(ptx(body) + '.file 1 "/k.cu"')
    (finding,) = Reporter(module, Mode.SOUND, "/").report(module.kernels[0], None).findings
    assert finding.line == 5
    assert finding.message.endswith("this line computes its operand")


def test_copies_of_a_line_make_one_finding_and_a_loop_ranks_first():
    store = "mad.wide.u32 %w, %x, 64, %data; st.global.u32 [%w], %n;"
    loop = "mov.u32 %r1, tile; mad.lo.u32 %v, %x, 128, %r1; L: st.shared.u32 [%v], %n;"
    body = f"{store * 3}\n{loop} sub.u32 %n, %n, 1; setp.ne.u32 %p0, %n, 0; @%p0 bra L;"
    found = report_on(body, (64, 1, 1)).findings
    assert [(each.trouble, each.cost) for each in found] == [
        ("bank_conflict", 4 * 8 * 31),
        ("uncoalesced", 4 * 3 * 28),
    ]


def test_a_conflict_behind_an_unknown_bound_states_its_condition():
    body = """setp.ge.u32 %p0, %x, %n; @%p0 ret;
        mov.u32 %r1, tile; mad.lo.u32 %v, %x, 128, %r1; st.shared.u32 [%v], %n;"""
    (finding,) = report_on(body, (64, 1, 1)).findings
    assert finding.message.endswith("(if the lanes agree at the test on line 11)")


def test_idle_lanes_in_a_block_of_unknown_shape_state_the_shape_that_was_taken():
    work = "st.global.u32 [%own], %n;" * 9
    body = f"and.b32 %v, %x, 1; setp.eq.u32 %p0, %v, 0; @%p0 bra END;\n{work} END:"
    (finding,) = (each for each in report_on(body, None).findings if "branch" in each.trouble)
    assert finding.message.endswith("8 warps busy with 128 threads (if blockDim.x is 256)")


def test_a_pattern_that_changes_only_in_late_iterations_is_not_taken_for_the_first():
    body = """mov.u32 %r0, 0; mov.u32 %v, 0;
        L: add.u32 %v, %v, %x; add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 33; @%p0 bra L;
        mov.u32 %r1, tile; mad.lo.u32 %v, %v, 4, %r1; st.shared.u32 [%v], %n;"""
    report = report_on(body, (32, 1, 1))
    assert [each.transactions for each in report.accesses] == [None]
    assert [each.trouble for each in report.findings] == ["irregular"]


def test_a_uniform_address_that_was_not_tracked_is_irregular_without_a_cause():
    body = """mov.u32 %r0, %ctaid.x; mad.lo.u32 %r1, %r0, 32, %x; shr.u32 %v, %r1, 10;
        mad.wide.u32 %w, %v, 4, %data; st.global.u32 [%w], %n;"""
    (finding,) = report_on(body, (32, 1, 1)).findings
    assert (finding.trouble, finding.chain) == ("irregular", ())


def test_a_mask_of_the_top_bit_of_64_is_followed():
    body = """and.b64 %w, %data, 0x8000000000000000; setp.eq.u64 %p0, %w, 0;
        @%p0 st.global.u32 [%own], %n;"""
    assert [each.transactions for each in report_on(body, (32, 1, 1)).accesses] == [4]


def test_a_kernel_past_the_limits_says_so_and_keeps_its_barrier(monkeypatch):
    monkeypatch.setattr(walk, "MAX_STEPS", 8)
    body = "setp.lt.u32 %p0, %x, 3; @%p0 bra END; bar.sync 0; END: st.global.u32 [%own], %n;"
    report = report_on(body, (64, 1, 1))
    assert report.cut_short == "it takes over 8 steps to follow"
    assert report.gravest_fault == "divergent_barrier"


def test_counts_are_those_of_an_execution_on_generated_kernels():
    checks = [check_counts(seed) for seed in range(40)]
    assert [fault for check in checks for fault in check.faults] == []
    assert sum(check.uncounted for check in checks) == 0
    assert sum(check.partial for check in checks) > 60


def test_that_check_notices_if_guards_are_ignored(monkeypatch):
    monkeypatch.setattr(LaneSet, "fullest", property(lambda _: 2**20 - 1))
    assert any(check_counts(seed).faults for seed in range(10))
