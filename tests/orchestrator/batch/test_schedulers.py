"""Runs under real schedulers, on two hosts with Postgres.

Each test takes a job or two, so by default it runs under only the schedulers that it names.
With EVERY_SCHEDULER=1 it runs under all that are installed.
"""

import os
import subprocess

import pytest

from tests.support.schedulers import STARTERS, log_in, running_scheduler
from tests.support.waiting import processes_with, wait_until

MPI = r"""
    #include <mpi.h>
    #include <stdio.h>
    #include <unistd.h>
    int main(void) {
        int rank, sum;
        char host[99];
        MPI_Init(0, 0);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        gethostname(host, sizeof host);
        printf("%s has %d\n", host, sum);
    #ifdef HANG
        pause();
    #endif
        return MPI_Finalize();
    }
"""
HELD = "kind: command\nparameters: {n: {from: 1, to: 12}}\ncommand: ./work ${n}\nsecrets: LICENCE\n"
SLOW = '#!/bin/sh\nhostname >> "{0}/../hosts"; [ ! -e "{0}/hold" ] || sleep 5\n'
SHOW_JOB = {
    "slurm": "scontrol -d show job {0}; scontrol write batch_script {0} -",
    "gridengine": "qstat -j {0}",
    "flux": "flux job info {0} jobspec; flux job info --original {0} jobspec",
    "ssh": "ps -eww -o args | grep {0}",
}


def under(*usual, able=STARTERS):
    names = able if os.environ.get("EVERY_SCHEDULER") else usual
    return pytest.mark.parametrize("cluster", names, indirect=True)


@pytest.fixture
def cluster(request):
    with running_scheduler(request.param) as hosts:
        hosts.name = request.param
        yield hosts


@pytest.fixture
def login(alone, cluster, postgres):
    """With a campaign whose trials after the sixth wait for as long as `hold` exists."""
    log_in(alone, cluster, postgres)
    alone.environment |= {"LICENCE": "swordfish", "UNRELATED_TOKEN": "xyzzy"}
    alone.hold = alone.folder / "hold"
    work = f"""
        #!/bin/sh
        [ "$LICENCE" = swordfish ] && hostname >> "{alone.folder}/../hosts" || exit
        while [ $1 -gt 6 -a -e "{alone.hold}" ]; do sleep 0.2; done
    """
    alone.write({"work": work, "hold": "", "campaign.yaml": HELD})
    return alone


def change_site(login, old, new):
    file = login.home / "sites/yard.yaml"
    file.write_text(file.read_text().replace(old, new))


def trials_begun(login):
    """By their hosts."""
    file = login.folder.parent / "hosts"
    return file.read_text().split() if file.exists() else []


def hosts_used(login):
    return set(trials_begun(login))


def log_of(login, number):
    return "".join(file.read_text() for file in login.home.glob(f"logs/*-{number}.log"))


def assert_nothing_is_left(login):
    wait_until(lambda: not processes_with("SWEEPYARD_HOME", str(login.home)), pause=0.5)
    wait_until(lambda: set(login.json("status")["jobs"].values()) == {"ended"}, pause=1)
    assert [path for path in login.home.glob("jobs/*/*") if path.is_file()] == []


@under("gridengine")
def test_a_campaign_uses_both_nodes_and_a_cancelled_job_leaves_nothing(login, cluster):
    assert login.json("run", "campaign.yaml", "--site", "yard")["status"] == "running"
    wait_until(lambda: hosts_used(login) == {"n1", "n2"} and "will follow" in log_of(login, 1))
    (_, running), (second, waiting) = login.json("status")["jobs"].items()
    assert running.startswith("running")
    assert not waiting.startswith(("running", "ended"))
    shown = cluster("sh", "-c", SHOW_JOB[cluster.name].format(second))
    assert "sweepyard" in shown
    assert not [secret for secret in ("hunter2", "swordfish", "xyzzy") if secret in shown]

    login("cancel", "last")
    assert_nothing_is_left(login)
    assert log_of(login, 2) == "" or "Terminated" in log_of(login, 2)
    run = login.json("show")
    assert (run["status"], run["message"]) == ("interrupted", "it was cancelled")
    assert run["outcomes"].keys() <= {"ok"}


@under("ssh")
def test_a_run_outlives_a_job_that_reaches_its_time_limit(login):
    change_site(login, "10m", "1m")
    login("run", "campaign.yaml", "--site", "yard")
    # On a busy machine, a job may spend all of its minute in starting.
    wait_until(lambda: len(trials_begun(login)) > 6, seconds=300, pause=0.5)
    current = max(number for number in (1, 2, 3) if log_of(login, number))
    wait_until(lambda: "will follow" in log_of(login, current + 1), seconds=300, pause=0.5)
    assert login.json("show")["status"] == "running"
    login.hold.unlink()
    wait_until(lambda: "is complete" in login("logs").stdout, pause=3)
    assert_nothing_is_left(login)
    run = login.json("status")
    assert (run["status"], run["outcomes"]) == ("complete", {"ok": 12})
    assert hosts_used(login) == {"n1", "n2"}
    assert 2 * 45 < run["node_hours"] * 3600 < 2 * 60 * len(run["jobs"])
    assert 0.5 < run["idle_share"] < 1  # the trials that the limit cut short count for nothing
    assert "hunter2" not in login("logs").stdout
    assert login.json("verify")["ok"]


@under("slurm")
def test_ranks_span_both_nodes_and_none_outlives_a_time_out(login):
    login.write({"main.c": MPI})
    campaign = """
        kind: sweep
        environment: {SPANNING: 1, OMPI_MCA_btl: 'self,tcp'}
        program: {sources: main.c}
        tests: {t: {command: '${exe}', ranks: 2, nodes: 2, timeout: 15s}}
        baseline: gcc -O0
        variants: [gcc -O1, gcc -DHANG]
        timing: false
    """
    run = login.run(campaign, "--site", "yard", "--wait")
    assert run["outcomes"] == {"equal": 1, "timed_out": 1}
    wait_until(lambda: not processes_with("SPANNING", "1"), seconds=4)
    shown = login("show", "--result", 1).stdout
    assert "n1 has 1" in shown
    assert "n2 has 1" in shown
    estimate = login.json("check", "campaign.yaml", "--site", "yard")["node_hours"]
    assert estimate == pytest.approx(run["node_hours"], rel=0.01)


@under("slurm", able=["slurm", "gridengine", "flux"])
def test_a_run_spreads_over_jobs_and_goes_on_when_the_drivers_is_pre_empted(login, cluster):
    change_site(login, "nodes: 2", "nodes: 1\njobs: 2")
    login.write({"campaign.yaml": HELD.replace("12", "40"), "work": SLOW.format(login.folder)})
    login("run", "campaign.yaml", "--site", "yard")
    wait_until(lambda: hosts_used(login) == {"n1", "n2"})
    (lender,) = (number for number in (1, 2) if "join the driver" in log_of(login, number))
    driver = list(login.json("status")["jobs"])[2 - lender]
    cancel = {"slurm": ["scancel"], "gridengine": ["qdel"], "flux": ["flux", "cancel"]}
    cluster(*cancel[cluster.name], driver)
    wait_until(lambda: "\nrun " in log_of(login, lender))
    login.hold.unlink()
    wait_until(lambda: "is complete" in log_of(login, lender))
    assert_nothing_is_left(login)
    assert login.json("show")["outcomes"] == {"ok": 40}
    assert login.json("verify")["ok"]


@under("slurm", able=["slurm", "gridengine", "flux"])
def test_a_refusal_has_the_schedulers_own_words(login, cluster):
    change_site(
        login, *("batch", "absent") if cluster.name == "slurm" else ("nodes: 2", "nodes: 7")
    )
    said = login("run", "campaign.yaml", "--site", "yard", "--wait", status=None).stderr
    own = {"slurm": "Invalid partition", "gridengine": "suitable queues", "flux": "satisfiable"}
    assert own[cluster.name] in said
    assert login.json("show")["status"] == "interrupted"


@under("ssh")
def test_doctor_passes_a_sound_site_and_names_what_is_wrong_with_another(login, cluster):
    def failures():
        items = login.json("doctor", "--site", "yard", status=1)
        return {each["name"]: each["remedy"] for each in items if not each["found"]}

    assert all(each["found"] for each in login.json("doctor", "--site", "yard"))
    change_site(login, "umask 022", "module load absent")
    assert "module: command not found" in failures()["modules"]

    change_site(login, "module load absent", "export SWEEPYARD_DATABASE_URL=postgresql://login/db")
    login.environment["OMPI_MCA_pml"] = "absent"
    rules = "add table ip t; add chain ip t c { type filter hook input priority 0; }; "
    cluster("nft", f"{rules} add rule ip t c tcp dport > 30000 tcp flags == syn reject", host="n2")
    wrong = failures()
    assert "the database db on login" in wrong["database"]
    assert wrong["clocks"] == "not checked; mend `database` first"
    assert "launcher" in wrong["MPI"]
    assert wrong["ports"].startswith("on n2: the first node cannot reach its port")


@under(able=["slurm"])
def test_a_detached_night_is_told_later_and_its_event_is_bisected_in_jobs(login):
    def commit(subject, value):
        login.write({"value": f"result {value}\n", "subject": subject})
        for words in (["add", "."], [*author, "commit", "--message", subject]):
            subprocess.run(["git", *words], cwd=login.folder, check=True, capture_output=True)

    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    subprocess.run(["git", "init", "--quiet"], cwd=login.folder, check=True)
    change_site(login, "nodes: 2", "nodes: 1")
    campaign = "name: heat\nkind: command\ncommand: grep -q 1 value\ninputs: value\n"
    login.write({"campaign.yaml": campaign})
    commit("first", 1)
    login("run", "campaign.yaml", "--local")
    for subject, value in (("harmless", 1), ("culprit", 2), ("later", 2)):
        commit(subject, value)

    night = ("night", "campaign.yaml", "--site", "yard", "--detach")
    assert login.json(*night)["status"] == "running"
    wait_until(lambda: "is complete" in log_of(login, 1))
    assert "1 changed" in login(*night).stdout
    assert "nothing new" in login(*night).stdout
    answer = login.json("bisect-commits", 1, "--site", "yard")
    assert answer["subject"] == "culprit"
    assert [run["node_hours"] > 0 for run in login.json("runs")[:-1]] == [True] * (
        1 + answer["runs"]
    )
