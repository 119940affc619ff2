import json
import shutil

import pytest

from tests.support.command import REPOSITORY
from workers.errors import InputError

EXAMPLES = REPOSITORY / "examples/predict"
FILES = {name: (EXAMPLES / name).read_text() for name in ("heat.c", "infiniband.xml")}
needs_simgrid = pytest.mark.skipif(not shutil.which("smpirun"), reason="SimGrid is not installed")


@needs_simgrid
def test_a_campaign_sets_predictions_beside_real_and_simulated_runs(sweepyard):
    sweepyard.write(FILES)
    ran = sweepyard.run("""
        kind: predict
        program: {sources: heat.c}
        compiler: gcc -O1
        arguments: ${size} 10
        sizes: 600
        repeats: 1
        platforms:
          here: {ranks: 3, calibration_ranks: 1, quick: true}
          cluster: {simgrid: infiniband.xml, calibration_ranks: [4, 8], ranks: 6, quick: true}
    """)
    real, simulated = sweepyard.results()
    assert real["parameters"] == {"platform": "here", "ranks": 3, "size": 600}
    assert real["metrics"]["predicted_bytes"] == real["metrics"]["counted_bytes"] == 192_000
    assert simulated["outcome"] == "agrees"
    metrics = simulated["metrics"]
    assert metrics["predicted_seconds"] == pytest.approx(metrics["simulated_seconds"], rel=0.25)
    assert "measured_seconds" not in metrics
    assert "c_60*n**2*steps/p" in ran["summary"]["model"]["formulas"]["formula"]
    terms = ran["summary"]["model"]["formulas"]["terms"]
    in_table = ran["summary"]["comparisons"][-1]["whole"]
    assert sum(each["seconds"] for each in terms) == pytest.approx(in_table, rel=0.002)


@needs_simgrid
def test_a_stored_calibration_gives_the_command_its_seconds(sweepyard):
    sweepyard.write(FILES)
    options = ("--simgrid", "infiniband.xml", "--ranks", "2", "--quick", "-o", "kept.json")
    assert set(sweepyard.json("calibrate", *options)["outcomes"]) == {"measured", "simulated"}
    stored = json.loads((sweepyard.folder / "kept.json").read_text())
    # Two links of 0.6 µs, times SimGrid's factor for small messages.
    assert stored["messages"]["pair"]["seconds"][0] == pytest.approx(2.42e-6, rel=0.05)

    options = ("--ranks", "4", "--platform", "InfiniBand", "--efficiency", "99.9%", "--json")
    shown = sweepyard(
        "predict", "heat.c", *options, "--no-confirm", "--html", "page.html", "--", "900", "10"
    )
    found = json.loads(shown.stdout)
    assert found["platform"] == "infiniband"
    assert found["seconds"] == found["strong"]["steps"][-1]["times"]["seconds"] > 0
    assert found["times"]["time_limit"] == 120
    page = (sweepyard.folder / "page.html").read_text()
    assert "<h3>Strong scaling: predicted time</h3>" in page
    assert "<script src" not in page


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ("", "`ranks` is missing"),
        ("ranks: 2\nsizes: [1]", r"`sizes` and `\$\{size\}` go together"),
        ("ranks: 2\nplatforms: {a: {simgrid: a.xml, mpi: mpich}}", "4: `mpi` has no meaning"),
        ("ranks: 2\nplatforms: {a: {calibration_ranks: 99999}}", "only measure their crowding"),
        ("ranks: 2\nplatforms: {a: {calibration: heat.c}}", "this is not a calibration"),
    ],
)
def test_a_mistake_is_named(local, keys, complaint):
    local.write(FILES)
    with pytest.raises(InputError, match=complaint):
        local(f"kind: predict\nprogram: {{sources: heat.c}}\n{keys}\n")
