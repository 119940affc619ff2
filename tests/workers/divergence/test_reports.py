"""Reports on what real compilers emit. Lines are found by the comments that mark them."""

import os
import subprocess
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from workers.divergence import toolkit
from workers.divergence.allocator.machine import assemble
from workers.divergence.analysis.transfer import Mode
from workers.divergence.ptx.reader import read_file
from workers.divergence.ptx.writer import write
from workers.divergence.report.kernel import Reporter
from workers.divergence.selection import one_kernel
from workers.process.attempt import attempt_here

SOURCE = Path(__file__).with_name("patterns.cu")
LINES = {
    text.partition("//= ")[2]: number
    for number, text in enumerate(SOURCE.read_text().splitlines(), 1)
}


@pytest.fixture(scope="module")
def compiled(tmp_path_factory, shared_home):
    folder = tmp_path_factory.mktemp("ptx")
    with attempt_here(shared_home) as attempt:
        made = toolkit.compile_to_ptx(SOURCE, "sm_80", [], folder, attempt)
        (folder / "nvcc.ptx").write_bytes(made.read_bytes())
    device_only = ["--cuda-device-only", "--cuda-gpu-arch=sm_80", "-nocudainc", "-nocudalib"]
    flags = [
        "-O2",
        "-S",
        "-gline-tables-only",
        "-w",
        "-Xclang",
        "-target-feature",
        "-Xclang",
        "+ptx70",
    ]
    subprocess.run(
        ["clang-19", *device_only, *flags, SOURCE, "-o", folder / "clang.ptx"], check=True
    )
    return folder


@pytest.fixture(scope="module", params=["nvcc", "clang"])
def file(request, compiled):
    return compiled / f"{request.param}.ptx"


@pytest.fixture(scope="module")
def report(file):
    module = read_file(file)
    reporter = Reporter(module, Mode.SOUND, os.fspath(SOURCE.parent))
    return lambda name, shape=None: reporter.report(one_kernel(module, name, ""), shape)


def on(mark, entries, field):
    return {getattr(each, field) for each in entries if each.line == LINES[mark]}


def test_what_is_written_back_assembles_to_the_same_code(file, attempt):
    def code(text):
        with assemble(text, "sm_80", attempt)[0].open("rb") as cubin:
            sections = ELFFile(cubin).iter_sections()
            return {each.name: each.data() for each in sections if each.name.startswith(".text")}

    assert code(write(read_file(file))) == code(file.read_text()) != {}


def test_strides(report):
    strided = report("strides")
    marks = ("unit", "fields", "broadcast", "backwards", "run time", "gather")
    found = [on(mark, strided.accesses, "stride") for mark in marks]
    assert found == [{4}, {12}, {0}, {-4}, {None}, {None}]
    troubles = [on(mark, strided.findings, "trouble") for mark in marks]
    assert troubles == [set(), {"uncoalesced"}, set(), set(), {"uncoalesced"}, {"irregular"}]
    assert {each.file for each in strided.accesses} == {"patterns.cu"}


def test_a_stride_survives_unrolling_but_not_a_divergent_loop(report):
    looping = report("loops").accesses
    assert on("over the grid", looping, "stride") == {4}
    assert on("after a search", looping, "stride") == {None}


def test_a_stride_says_whether_it_is_assumed(report):
    assert on("unit", report("strides").accesses, "assumed") == {True}
    assert on("unit", report("strides", (128, 1, 1)).accesses, "assumed") == {False}


def test_bank_conflicts(report):
    banks = report("banks", (256, 1, 1))
    marks = ("column", "padded", "every other", "doubles", "halves", "swizzled")
    assert [on(mark, banks.accesses, "transactions") for mark in marks] == [
        {32}, {1}, {2}, {2}, {16}, {1}
    ]  # fmt: skip
    conflicts = {each.line for each in banks.findings if each.trouble == "bank_conflict"}
    assert conflicts == {LINES[mark] for mark in ("column", "every other", "halves")}


def test_a_branch_s_chain_leads_back_to_the_thread_index(report):
    branching = report("branches")
    assert on("by parameter", branching.branches, "divergent") == {False}
    (chain,) = on("by data", branching.branches, "chain")
    assert (chain[-1].what, chain[-1].file) == ("reads threadIdx.x", "patterns.cu")
    assert LINES["loaded"] in {step.line for step in chain if "loaded" in step.what}


def test_the_block_s_shape_settles_a_branch_on_the_warp(report):
    verdicts = [
        on("by warp", report("branches", shape).branches, "divergent")
        for shape in (None, (128, 1, 1), (48, 2, 1))
    ]
    assert verdicts == [{True}, {False}, {True}]


def test_a_barrier_needs_the_whole_block_not_just_the_warp(report):
    barriers = report("barriers", (32, 8, 1)).barriers
    marks = ("after a join", "in a uniform loop", "for one row", "in a callee")
    assert [on(mark, barriers, "divergent") for mark in marks] == [{False}, {False}, {True}, {True}]


def test_a_device_function_knows_what_its_callers_pass(report):
    calling = report("calls")
    assert on("passed index", calling.accesses, "stride") == {8}
    assert on("passed flag", calling.branches, "divergent") == {False}


def test_a_header_s_code_counts_for_the_line_that_called_it(compiled):
    module = read_file(compiled / "nvcc.ptx")
    atomics = Reporter(module, Mode.SOUND, "/").report(one_kernel(module, "counts", ""), None)
    assert on("atomic", atomics.accesses, "operation") == {"atomic"}
