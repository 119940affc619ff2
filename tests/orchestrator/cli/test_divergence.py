"""`divergence` and `allocate`, as a user runs them."""

import json
import shutil

import numpy as np
import pytest

from tests.support.command import REPOSITORY
from tests.workers.divergence.kernels import ptx
from workers.divergence.checking.interpreter import interpret
from workers.divergence.checking.launch import Launch, same_outputs
from workers.divergence.ptx.reader import read_file

EXAMPLES = REPOSITORY / "examples/divergence"


def test_cuda_source_is_reported_by_its_own_lines(alone):
    alone.write(
        {
            "my headers/step.h": "#define STEP (2 * SCALE)\n",
            "k é.cu": """
                #include "step.h"
                __global__ void scale(volatile float *a, int n) {
                  int i = blockIdx.x * blockDim.x + threadIdx.x;
                  if (i < n)
                    a[STEP * i] = 1;
                }
            """,
        }
    )
    flags = ("--flags", "-I'my headers' -DSCALE=3", "--fail-on", "uncoalesced")
    (kernel,) = alone.json("divergence", "k é.cu", "--block", "128,1,1", *flags, status=1)[
        "kernels"
    ]
    assert (kernel["name"], kernel["file"]) == ("_Z5scalePVfi", "k é.cu")
    assert [(each["line"], each["divergent"]) for each in kernel["branches"]] == [(4, True)]
    assert [(a["line"], a["space"], a["stride"]) for a in kernel["accesses"]] == [(5, "global", 24)]


def test_text_is_in_the_compiler_s_form_and_states_its_assumptions(alone):
    alone.write(
        {
            "k.ptx": ptx(
                "add.u32 %v, %x, %n; mad.wide.u32 %w, %v, 64, %data; st.global.u32 [%w], %v;"
            )
        }
    )
    text = alone("divergence", "k.ptx").stdout
    assert "k.ptx:11: warning: uncoalesced global store: lanes are 64 bytes apart" in text
    assert "assume that the block's width is a multiple of 32, no index overflows" in text
    assert "compile with -lineinfo" in text


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("divergence bad.ptx", "bad.ptx:11: `add` takes 3 operands, not 1; "),
        ("divergence bad.cu", "bad.cu(1): error"),
        ("divergence k.ptx --block 2048", "no GPU runs a block of 2048,1,1"),
        ("divergence k.ptx --kernel other", "there is no kernel `other`; it has k"),
        ("divergence k.txt", "this was read as PTX: CUDA source needs a name such as .cu"),
        ("divergence k.ptx --baseline k.txt", "k.txt:1: this is not JSON; give a file that"),
        ("divergence k.ptx --sarif bad.cu", "bad.cu is no name for this output"),
        ("divergence .", "the folder . has no compile_commands.json; name the CUDA files"),
        ("divergence", "no file is named"),
        ("allocate .", "takes neither a folder nor a build"),
        ("allocate k.ptx --arch sm_80", "PTX for sm_90 cannot be assembled for the older sm_80"),
        ("allocate k.ptx -o k.ptx", "k.ptx is the input"),
        ("allocate k.ptx --registers 8", "ask for 24 to 255"),
    ],
)
def test_bad_input(alone, words, message):
    alone.write({"k.ptx": ptx(""), "bad.ptx": ptx("add.u32 %v;"), "bad.cu": "__global__ oops"})
    alone.write({"k.txt": "__global__ void k() {}"})
    assert message in alone(*words.split(), status=2).stderr


def test_allocate_removes_spills_and_keeps_the_output(alone):
    shutil.copy(EXAMPLES / "crowded.cu", alone.folder)
    options = ("--registers", 32, "--block", 64, "--kernel", "evolve", "--method", "demote")
    (kernel,) = alone.json("allocate", "crowded.cu", *options, "-o", "out.ptx")["kernels"]
    plain, ours = kernel["candidates"]
    assert (kernel["kept"], ours["registers"]) == ("demote", 32)
    assert ours["local_accesses"] < plain["local_accesses"]

    chance = np.random.default_rng(0)
    states, matrix = chance.random((6, 64), np.float32), chance.random((6, 6), np.float32)
    launch = Launch((1, 1, 1), (64, 1, 1), (states, matrix, np.int32(2)))
    evolve = read_file(alone.folder / "out.ptx").kernels[1]
    outputs = interpret(evolve, launch)
    assert np.allclose(outputs[0].reshape(6, 64), matrix @ matrix @ states / 9)
    assert same_outputs(outputs, interpret(evolve, launch, seed=1))


def test_allocate_keeps_an_original_that_does_not_spill(alone):
    alone.write({"k.ptx": ptx("st.global.u32 [%own], %n;")})
    assert "Kept original" in alone("allocate", "k.ptx", "-o", "out.ptx").stdout
    assert "maxnreg" not in (alone.folder / "out.ptx").read_text()


@pytest.mark.parametrize(
    ("command", "directive", "takes"),
    [
        ("divergence", ".maxntid 128", "at most 128 threads"),
        ("allocate", ".reqntid 8, 8", "only blocks of 8,8,1"),
    ],
)
def test_a_shape_that_the_kernel_overrules_is_not_dropped_in_silence(
    alone, command, directive, takes
):
    alone.write({"k.ptx": ptx("", directives=directive)})
    done = alone(command, "k.ptx", "--block", 256)
    assert f"--block is ignored for k: it takes {takes}." in done.stderr
    assert "--block" not in done.stdout


def test_ptx_cut_between_two_kernels_gets_a_warning(alone):
    cut = ptx(".loc 1 2 3\nst.global.u32 [%own], %n;")
    alone.write({"cut.ptx": cut, "whole.ptx": f'{cut}.file 1 "k.cu"\n'})
    assert "may have been cut short" in alone("divergence", "cut.ptx").stderr
    assert not alone("divergence", "whole.ptx").stderr


def test_allocate_says_when_no_block_fits(alone):
    alone.write({"k.ptx": ptx("")})
    (kernel,) = alone.json("allocate", "k.ptx", "--shared", 999_999)["kernels"]
    assert "it cannot be launched" in kernel["remarks"][-1]


COLUMNS = """
    #include "pitch.h"
    __global__ void columns(float *a) {
      a[threadIdx.x * PITCH] = FILL;
    }
"""


def write_build(alone):
    """Write a compilation database in the form that CMake gives it for nvcc."""
    command = (
        "/opt/nvcc -forward-unknown-to-host-compiler -DFILL=1 --options-file includes.rsp -G"
        ' "--generate-code=arch=compute_80,code=[compute_80,sm_80]"'
        " -gencode arch=compute_86,code=sm_86 -MD -MT k.o -MF k.d -x cu -c ../src/k.cu -o k.o"
    )
    entries = [
        {"directory": ".", "file": "../src/k.cu", "command": command},
        {"directory": ".", "file": "../src/main.c", "arguments": ["cc", "-c", "../src/main.c"]},
    ]
    alone.write(
        {
            "src/k.cu": COLUMNS,
            "my include/pitch.h": "#define PITCH 16\n",
            "build/includes.rsp": '-I"../my include"\n',
            "build/compile_commands.json": json.dumps(entries),
        }
    )


def test_in_ci_the_build_gives_the_flags_and_only_a_new_finding_fails(alone):
    write_build(alone)
    first = alone.json("divergence", "build", "--fail-on", "warning", status=1)
    (finding,) = first["kernels"][0]["findings"]
    assert (first["target"], finding["file"], finding["line"]) == ("sm_86", "src/k.cu", 3)
    assert len(list((alone.folder / "build").iterdir())) == 2
    alone.write({"old.json": json.dumps(first)})

    source = alone.folder / "src/k.cu"
    added = "__global__ void rows(float *a) { a[threadIdx.x * 8] = 0; }\n"
    source.write_text(added + source.read_text())
    words = ("divergence", "build/compile_commands.json", "--baseline")
    text = alone(*words, "old.json", "--sarif", "new.sarif", status=1).stdout
    assert [line.partition(": ")[0] for line in text.splitlines() if "(new)" in line] == [
        "src/k.cu:1"
    ]
    results = json.loads((alone.folder / "new.sarif").read_text())["runs"][0]["results"]
    assert [each["baselineState"] for each in results] == ["new", "unchanged"]
    assert "(new)" not in alone(*words, "new.sarif").stdout


def test_a_source_is_reported_for_each_way_in_which_the_build_compiles_it(alone):
    commands = [
        ["clang++", "-std=gnu++17", "-x", "cuda", f"-DPITCH={pitch}", f"-DTARGET={target}", "k.cu"]
        for target, pitch in enumerate((1, 1, 16))
    ]
    entries = [{"directory": ".", "file": "k.cu", "arguments": each} for each in commands]
    source = "__global__ void k(float *a) { a[threadIdx.x * PITCH] = 0; }"
    alone.write({"k.cu": source, "compile_commands.json": json.dumps(entries)})
    kernels = alone.json("divergence", ".")["kernels"]
    assert [[each["stride"] for each in kernel["accesses"]] for kernel in kernels] == [[4], [64]]


def test_of_several_files_only_the_kernels_with_warnings_are_printed(alone):
    strided = ptx("mad.wide.u32 %w, %x, 64, %data; st.global.u32 [%w], %n;")
    alone.write({"fine.ptx": ptx("st.global.u32 [%own], %n;"), "slow.ptx": strided})
    text = alone("divergence", "fine.ptx", "slow.ptx").stdout
    assert "slow.ptx:11: warning" in text
    assert "Kernels: 2. Warnings: 1.\n" in text
    assert "fine.ptx" not in text


def test_minor_findings_are_printed_only_on_request(alone):
    gather = "ld.global.u32 %v, [%own]; mad.wide.u32 %w, %v, 4, %data; st.global.u32 [%w], %n;"
    alone.write({"k.ptx": ptx(gather)})
    assert "[irregular]" not in alone("divergence", "k.ptx", "--fail-on", "warning").stdout
    assert "[irregular]" in alone("divergence", "k.ptx", "--all").stdout
    assert "[irregular]" in alone("divergence", "k.ptx", "--fail-on", "irregular", status=1).stdout
