"""A small campaign of every kind."""

import shutil
import textwrap

from tests.support.projects import C_FILES

PROGRAM = "program: {sources: src/*.c}\ntests: {t: '${exe}'}\n"
VARIANT = f"{PROGRAM}baseline: gcc -O0\nvariant: gcc -O2 -ffast-math"
CAMPAIGNS = {
    "command": """
        parameters: {n: [1, 2, 4], x: ['-0.0', nan]}
        command: echo size ${n} image ${x} > out; cat out
        files: out
        metrics: {size: 'size (\\S+)', image: 'image (\\S+)'}
    """,
    "sweep": f"{PROGRAM}baseline: gcc -O0\nvariants: [gcc -O2, gcc -O2 -ffast-math]\n"
    "timing: {budget: 1ms}",
    "bisect": VARIANT,
    "repair": VARIANT,
    "inject": f"{PROGRAM}baseline: clang -O2\nsample: 4",
    "sparse": """
        variants: [gcc -O1, gcc -O2]
        kernels: spmatvec
        layouts: [shuffled, compressed]
        matrices: {generate: random, rows: 50}
        timing: {budget: 1ms}
    """,
    "pointsto": "program: {sources: events.c}\nsolvers: [cpu, emulator]\nrepeats: 1",
    "calibrate": "simgrid: infiniband.xml\nranks: [2, 4]\nquick: true",
    "predict": """
        program: {sources: heat.c}
        compiler: gcc -O1
        arguments: ${size} 10
        sizes: [400, 800]
        platforms:
          cluster: {simgrid: infiniband.xml, calibration_ranks: [4, 8], ranks: [6, 12], quick: true}
    """,
    "divergence": "sources: pitfalls.cu\nblock: 256",
}


def run_every_kind(sweepyard):
    """Each run is named after its kind."""
    sweepyard.write(C_FILES)
    for example in ("pointsto", "predict", "divergence"):
        sweepyard("example", example)
        shutil.copytree(sweepyard.folder / example, sweepyard.folder, dirs_exist_ok=True)
    for kind, keys in CAMPAIGNS.items():
        run = sweepyard.run(f"name: {kind}\nkind: {kind}\n{textwrap.dedent(keys)}")
        assert run["outcomes"].keys().isdisjoint({"failed", "build_failed", "abandoned"}), run
