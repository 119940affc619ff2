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


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("sources: '*.cu'", "campaign.yaml:2: no file matches `*.cu`"),
        ("sources: k.ptx\nblocks:\n  k: wide", "campaign.yaml:4: `wide` is not a block's shape"),
    ],
)
def test_mistakes_name_their_line(sweepyard, lines, message):
    sweepyard.write({"k.ptx": ptx(""), "campaign.yaml": f"kind: divergence\n{lines}\n"})
    assert message in sweepyard("check", "campaign.yaml", status=2).stderr
