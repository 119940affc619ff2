import json
import shutil

import pytest

from tests.workers.divergence.kernels import ptx


def test_a_suite_gives_a_result_for_each_kernel(sweepyard):
    sweepyard.write(
        {
            "../include/tile.cuh": """
                __device__ float column(float (*tile)[32]) {
                  return tile[threadIdx.x][threadIdx.y];
                }
            """,
            "src/tiles.cu": """
                #include <tile.cuh>
                __global__ void flip(float *a) {
                  __shared__ float tile[32][32];
                  tile[threadIdx.y][threadIdx.x] = a[threadIdx.y * 32 + threadIdx.x];
                  __syncthreads();
                  a[threadIdx.y * 32 + threadIdx.x] = column(tile);
                }
            """,
            "src/fine.ptx": ptx("st.global.u32 [%own], %n;"),
            "src/torn.ptx": ptx("add.u32 %v;"),
        }
    )
    campaign = """
        kind: divergence
        sources: [src/*.cu, src/*.ptx]
        flags: -I ../include
        blocks: {flip: [32, 32], flop: 64}
    """
    run = sweepyard.run(campaign, "--fail-on", "bank_conflict", status=1)
    assert run["outcomes"] == {"bank_conflict": 1, "ok": 1, "build_failed": 1}
    assert (run["summary"]["kernels"], run["summary"]["unused_blocks"]) == (2, ["flop"])
    flip, _, torn = sweepyard.results()
    assert flip["parameters"] == {"file": "src/tiles.cu", "kernel": "flip(float*)"}
    assert flip["metrics"]["bank_conflicts"] == 1
    assert [(f["file"], f["line"]) for f in flip["findings"]] == [("../include/tile.cuh", 2)]
    assert torn["findings"][0]["message"].startswith("src/torn.ptx:11: ")
    assert "32-way bank conflict" in sweepyard("show").stdout


def write_build(sweepyard):
    """As CMake writes it: absolute paths, a generated header, and a source in three targets."""
    top = sweepyard.folder
    start = f"nvcc --options-file includes.rsp -include config.h -arch=sm_80 -c {top}/src"
    commands = [("k.cu", "-DPITCH=1"), ("k.cu", "-DPITCH=1 -DSHARED"), ("k.cu", "-DPITCH=16")]
    entries = [
        {
            "directory": f"{top}/build",
            "file": f"../src/{name}",
            "command": f"{start}/{name} {flags}",
        }
        for name, flags in [*commands, ("other.cu", "")]
    ]
    sweepyard.write(
        {
            "src/k.cu": "#include <put.cuh>\n__global__ void k(float *a) { put(a); }",
            "src/other.cu": "__global__ void other(float *a) { *a = FILL * SCALE; }",
            "my include/put.cuh": "__device__ void put(float *a) { a[threadIdx.x * PITCH] = 1; }",
            "build/made/config.h": "#define FILL 1",
            "build/includes.rsp": f'-I"{top}/my include" -isystem=made',
            "build/compile_commands.json": json.dumps(entries),
        }
    )


def test_a_build_gives_the_files_and_flags_and_its_headers_are_frozen(serviceless):
    write_build(serviceless)
    run = serviceless.run("kind: divergence\ncompile_commands: build\nflags: -DSCALE=2")
    results = serviceless.results()
    assert [(each["parameters"], each["outcome"]) for each in results] == [
        ({"file": "src/k.cu", "kernel": "k(float*)"}, "ok"),
        ({"file": "src/k.cu", "kernel": "k(float*)", "compilation": 3}, "uncoalesced"),
        ({"file": "src/other.cu", "kernel": "other(float*)"}, "ok"),
    ]
    assert [(f["file"], f["line"]) for f in results[1]["findings"]] == [("my include/put.cuh", 1)]

    for folder in ("src", "my include", "build"):
        shutil.rmtree(serviceless.folder / folder)
    assert "exit status 0" in serviceless("replay", run["run"], 2).stdout


def test_sources_choose_among_the_files_of_a_build(serviceless):
    write_build(serviceless)
    keys = "compile_commands: build/compile_commands.json\nsources: src/o*.cu\nflags: -DSCALE=2"
    assert serviceless.run(f"kind: divergence\n{keys}")["outcomes"] == {"ok": 1}


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("sources: '*.cu'", "campaign.yaml:2: no file matches `*.cu`"),
        ("compile_commands: build", "campaign.yaml:2: cannot read"),
        ("block: 32", "there are no sources; list CUDA or PTX files under `sources`, or give"),
        ("sources: k.ptx\nblocks:\n  k: wide", "campaign.yaml:4: `wide` is not a block's shape"),
    ],
)
def test_mistakes_name_their_line(sweepyard, lines, message):
    sweepyard.write({"k.ptx": ptx(""), "campaign.yaml": f"kind: divergence\n{lines}\n"})
    assert message in sweepyard("check", "campaign.yaml", status=2).stderr
