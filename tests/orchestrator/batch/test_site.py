import pytest

from orchestrator.batch.estimate import estimate
from orchestrator.campaign.campaign import Campaign
from orchestrator.engine.prepare import prepare_new
from orchestrator.model.codec import encode
from orchestrator.model.run import Status
from orchestrator.model.settings import Settings
from orchestrator.model.trial import Needs, Order, Record
from orchestrator.setup.site_probe import NodeReport, judge
from orchestrator.store.database import open_store
from orchestrator.store.writer import Writer, create_run
from tests.support.command import write_files
from workers.errors import InputError
from workers.process.machine import this_machine


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("node: 2", ":2: `node` is not a key"),
        ("scheduler: slurm\noptions:\n- qos=low", ":4: `qos=low` is not an option"),
        ("scheduler: slurm\noptions: [--time=5]", ":3: `--time=5` is Sweepyard's to set"),
        ("launcher: srun -n ${rank}", ":2: `${rank}` is not known"),
        ("scheduler: slurn", ":2: `slurn` is not a scheduler; did you mean `slurm`?"),
        ("scheduler: pbs\noptions: -V", ":3: `-V` is Sweepyard's to set"),
        ("scheduler: pbs\noptions: -l mem=1gb,walltime=9", ":3: `mem=1gb,walltime=9` is Sweep"),
        ("scheduler: lsf\noptions: -env all", ":3: `-env` is Sweepyard's to set"),
        ("scheduler: SGE\ncores: 2", ":3: more than one core needs a parallel environment"),
        ("scheduler: Grid Engine", "add `cores`"),
        ("scheduler: flux\nhosts: a", ":3: `hosts` means nothing to flux"),
        ("scheduler: ssh", "list the machines under `hosts`"),
        ("hosts: [a, -oProxyCommand=b]", ":2: `-oProxyCommand=b` is not a host's name"),
        ("hosts: a, b a", ":2: `a` is repeated"),
        ("hosts: [a, b]\njobs: 2", ":3: jobs on plain hosts take turns"),
        ("jobs: 1000", ":2: 1000 jobs are too many"),
    ],
)
def test_a_wrong_site_file_is_refused_with_its_line(site, text, said):
    with pytest.raises(InputError) as caught:
        site(f"time: 1h\n{text}")
    assert said in str(caught.value)


def test_a_time_needs_its_unit(site):
    with pytest.raises(InputError, match=":2: `90` could be seconds or minutes"):
        site("nodes: 2\ntime: 90")


@pytest.mark.parametrize(
    ("commands", "scheduler"),
    [("qsub pbsnodes", "pbs"), ("bsub bjobs", "lsf"), ("qsub pbsnodes sbatch srun", "slurm")],
)
def test_the_scheduler_is_known_by_its_commands(site, tmp_path, monkeypatch, commands, scheduler):
    write_files(tmp_path, dict.fromkeys(commands.split(), "#!/bin/sh"))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert site("time: 1h").scheduler == scheduler


def test_node_hours_are_estimated_from_earlier_trials_scaled_to_the_work(
    site, tmp_path, shared_home
):
    def prepared(trials):
        text = f"kind: command\nparameters: {{n: {{from: 1, to: {trials}}}}}\ncommand: echo ${{n}}"
        write_files(tmp_path, {"project/campaign.yaml": text})
        return prepare_new(Campaign(tmp_path / "project/campaign.yaml"), shared_home)

    cluster = site("scheduler: slurm\ntime: 1h\ncores: 8")
    with open_store(Settings(tmp_path / "home")) as store:
        assert estimate(store, prepared(10), cluster).node_hours is None
        for hours in (4, 8, 80):
            writer = Writer(store, create_run(store, prepared(10).definition))
            record = Record(b"", "", encode([]), "", 0, hours * 3600, this_machine())
            writer.add_trial("", Order.of("", b"", Needs(cores=2), 0), record)
            writer.close(Status.COMPLETE)
        found = estimate(store, prepared(30), cluster)
    assert found.node_hours == 6
    assert "3 earlier runs, which give 3 node-hours to 60 node-hours" in found.basis


def test_doctor_names_the_node_that_is_silent_or_whose_clock_is_wrong():
    reports = {"n1": NodeReport("", "", "", 0.1), "n2": NodeReport("", "", "", -95.0)}
    wrong = {e.name: e.remedy for e in judge(["n1", "n2", "n3"], reports, "no route") if e.remedy}
    assert wrong.keys() == {"nodes", "clocks"}
    assert wrong["nodes"].startswith("on n3: nothing came back (no route)")
    assert wrong["clocks"].startswith("on n2: the clock is -95 s from the database's")
