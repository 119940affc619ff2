"""What schedulers' commands are told, and how their replies are read, by stand-ins.

For PBS and LSF this is all that is tested. Their stand-ins reply in the forms of OpenPBS's manual
pages and LSF 10.1's command reference. test_schedulers has the real commands of the others.
"""

import os
import subprocess
import time

import pytest

from orchestrator.batch.registry import SCHEDULERS, enclosing_allocation
from orchestrator.batch.scheduler import BusyError, Host, Job, Queued
from orchestrator.dispatch import launch
from tests.support.command import write_files
from workers.errors import InputError

QSTAT = """
Job Id: 41.pbs01.example.org
    Job_Name = sweepyard-0123abcd-1
    job_state = R
    exec_host = n1/0*8+n2/0*8
    Resource_List.walltime = 02:00:00
    stime = {stime}
    Variable_List = PBS_O_HOME=/home/u,PBS_O_PATH=/usr/local/bin:/usr/bin:/opt/
\tpbs/bin,PBS_O_QUEUE=workq

"""
QSTAT_HELD = """Job Id: 42.pbs01.example.org
    Job_Name = sweepyard-0123abcd-2
    job_state = H
    depend = afterany:41.pbs01.example.org@pbs01.example.org
"""


@pytest.fixture
def with_commands(tmp_path, shared_home, monkeypatch):
    """Each stand-in also leaves its arguments, standard input and variables in a file."""

    def install(name, variables=(), site=None, **scripts):
        for command, body in scripts.items():
            note = f'{{ echo "$@"; cat; env; }} > "{tmp_path}/{command}.told"'
            (tmp_path / command).write_text(f"#!/bin/sh\n{note}\n{body}")
            (tmp_path / command).chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
        for variable, value in dict(variables).items():
            monkeypatch.setenv(variable, value)
        return SCHEDULERS[name](shared_home, site)

    install.told = lambda command: (tmp_path / f"{command}.told").read_text().splitlines()
    return install


@pytest.fixture
def job(tmp_path):
    return Job("sweepyard-0123abcd-2", "#!/bin/bash\nwork\n", 5400, tmp_path / "2.log", "41")


def test_rays_step_is_told_of_the_job_and_not_of_its_tasks(with_commands):
    job = {"SLURM_JOB_ID": "7", "SLURM_JOB_NODELIST": "n[1-2]", "SLURM_MPI_TYPE": "pmi2"}
    tasks = {"SLURM_CPUS_PER_TASK": "4", "SRUN_CPUS_PER_TASK": "4", "SLURM_EXACT": "1"}
    slurm = with_commands(
        "slurm",
        job | tasks | {"SINFO_PARTITION": "another"},
        sinfo='[ "$SINFO_PARTITION" ] || printf "n1 first\\nn2 second\\n"',
        srun="",
    )
    hosts = slurm.hosts()
    assert hosts == [Host("n1", "first"), Host("n2", "second")]
    subprocess.run(*slurm.start_on_each(hosts, ["true"]), check=True, stdin=subprocess.DEVNULL)
    arguments, *variables = with_commands.told("srun")
    assert {"--whole", "--chdir=/"} <= set(arguments.split())
    assert "SLURM_JOB_ID=7" in variables
    assert not [line for line in variables if line.startswith(tuple(tasks))]
    assert job.items() <= slurm.launcher_variables().items()


def test_sbatch_keeps_the_users_defaults_but_not_those_that_would_lose_the_job(
    with_commands, site, job
):
    defaults = {"SBATCH_ACCOUNT": "mine", "SBATCH_CLUSTERS": "elsewhere", "SBATCH_WAIT": "1"}
    slurm = with_commands("slurm", defaults, sbatch='echo "7;yard"; echo "Your bank is low"')
    assert slurm.submit(site(), job) == "7"
    arguments, *rest = with_commands.told("sbatch")
    assert [line for line in rest if line.startswith("SBATCH")] == ["SBATCH_ACCOUNT=mine"]
    assert "--export=NONE" in arguments.split()


def test_a_login_to_a_jobs_node_is_no_allocation(tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.delenv("SLURM_JOB_NODELIST", raising=False)
    assert enclosing_allocation(tmp_path) is None


def test_pbs_is_asked_for_chunks_and_shown_no_variable_of_ours(with_commands, site, job):
    pbs = with_commands("pbs", {"LICENCE": "swordfish"}, qsub="echo 42.pbs01.example.org")
    cluster = site("scheduler: pbs\ntime: 2h\nnodes: 2\ncores: 8\ngpus: 1\npartition: workq")
    assert pbs.submit(cluster, job) == "42.pbs01.example.org"
    arguments, *rest = with_commands.told("qsub")
    assert arguments == (
        "-N sweepyard-0123abcd-2 -q workq -o 2.log -W depend=afterany:41 -S /bin/bash -r n -j oe "
        "-k oed -l select=2:ncpus=8:mpiprocs=8:ngpus=1 -l place=scatter -l walltime=5400"
    )
    assert rest[:2] == ["#!/bin/bash", "work"]
    assert "LICENCE=swordfish" not in rest


def test_pbs_lists_whole_ids_and_names(with_commands):
    ids = ["41.pbs01.example.org", "42.pbs01.example.org"]
    qstat = f"cat <<END{QSTAT}{QSTAT_HELD}END"
    pbs = with_commands("pbs", qselect=f"echo {' '.join(ids)}", qstat=qstat, qdel="")
    assert list(pbs.queue().values()) == [
        Queued(ids[0], "sweepyard-0123abcd-1", "running"),
        Queued(ids[1], "sweepyard-0123abcd-2", "held"),
    ]
    pbs.cancel(ids)
    assert with_commands.told("qdel")[0].split() == ids
    assert with_commands("pbs", qselect="").queue() == {}


def test_a_pbs_job_knows_its_nodes_and_its_time(with_commands, tmp_path, shared_home):
    write_files(tmp_path, {"nodes": f"{os.uname().nodename}\n" * 3 + "n2.example.org\n" * 2})
    variables = {"PBS_JOBID": "41.pbs01.example.org", "PBS_NODEFILE": str(tmp_path / "nodes")}
    qstat = f"cat <<END{QSTAT.format(stime=time.ctime(time.time() - 600))}END"
    with_commands("pbs", variables, qstat=qstat, pbsdsh="")
    pbs = enclosing_allocation(shared_home)
    assert pbs.start_on_each(pbs.hosts(), ["node"]) == [
        ["node", os.uname().nodename, "3"],
        ["pbsdsh", "-n", "3", "--", "node", "n2.example.org", "2"],
    ]
    assert pbs.seconds_left() == pytest.approx(6600, abs=120)
    assert variables.items() <= pbs.launcher_variables().items()


def test_lsf_is_given_its_script_on_standard_input(with_commands, site, job):
    reply = "Cannot connect to LSF. Please wait ...\nJob <42> is submitted to queue <normal>."
    lsf = with_commands("lsf", {"BSUB_QUIET": "1"}, bsub=f"echo '{reply}'")
    assert lsf.submit(site("scheduler: lsf\ntime: 2h\nnodes: 2\naccount: heat"), job) == "42"
    arguments, *rest = with_commands.told("bsub")
    assert arguments == (
        "-J sweepyard-0123abcd-2 -n 2 -R span[ptile=1] -P heat -W 90 -o 2.log -w ended(41) "
        "-env none -rn -x"
    )
    assert rest[:3] == ["#!/bin/bash", f"exec >> {job.log} 2>&1", "work"]
    assert "BSUB_QUIET=1" not in rest


def test_lsf_lists_jobs_that_have_not_ended(with_commands):
    listing = "LSF is down. Please wait ...\n41|RUN|a\n42|PEND|b|c\n43|UNKWN|d\n40|DONE|e"
    queue = with_commands("lsf", bjobs=f"echo '{listing}'").queue()
    states = {"41": "running", "42": "pending", "43": "out of touch"}
    assert {job: each.state for job, each in queue.items()} == states
    for status in (0, 255):
        bjobs = f"echo 'No unfinished job found' >&2; exit {status}"
        assert with_commands("lsf", bjobs=bjobs).queue() == {}


def test_an_lsf_job_knows_its_nodes_and_its_time(with_commands, shared_home):
    variables = {"LSB_JOBID": "41", "LSB_MCPU_HOSTS": f"{os.uname().nodename} 4 n2 4 "}
    with_commands("lsf", variables, bjobs="echo '00:10:00|02:00:00'", blaunch="")
    lsf = enclosing_allocation(shared_home)
    assert lsf.start_on_each(lsf.hosts(), ["node"]) == [
        ["node", os.uname().nodename, "4"],
        ["blaunch", "-no-shell", "n2", "node", "n2", "4"],
    ]
    assert lsf.seconds_left() == 6600
    assert with_commands("lsf", bjobs="echo '00:10:00|-'").seconds_left() is None


POLICY = "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"
COMMANDS = ("sbatch", "squeue", "qsub", "qselect", "qstat", "bsub", "bjobs", "flux", "ssh")


@pytest.mark.parametrize(
    ("name", "reason", "error"),
    [
        ("slurm", f"QOSMaxSubmitJobPerUserLimit; {POLICY}", BusyError),
        ("slurm", f"QOSMaxWallDurationPerJobLimit; {POLICY}", InputError),
        ("slurm", "Rate limit exceeded, please retry later", BusyError),
        ("slurm", "Slurm backup controller in standby mode", BusyError),
        ("slurm", "Zero Bytes were transmitted or received", BusyError),
        ("pbs", "qsub: cannot connect to server pbs01 (errno=111)", BusyError),
        ("pbs", "qsub: would exceed queue workq's per-user limit", BusyError),
        ("pbs", "qsub: Unknown queue", InputError),
        ("lsf", "Pending job threshold reached. Retrying in 60 seconds...", BusyError),
        ("lsf", "absent: No such queue. Job not submitted.", InputError),
        ("gridengine", "error: commlib error: got select error (Connection refused)", BusyError),
        ("flux", "flux: Unable to connect to Flux: Connection refused", BusyError),
        ("ssh", "ssh: connect to host n1 port 22: No route to host", BusyError),
        ("ssh", "n1: Permission denied (publickey).", InputError),
    ],
)
def test_only_a_refusal_that_passes_is_waited_out_and_none_ends_a_job(
    with_commands, site, job, name, reason, error
):
    cluster = site(f"scheduler: {name}\ntime: 1h\ncores: 1\n" + "hosts: n1" * (name == "ssh"))
    refusals = dict.fromkeys(COMMANDS, f'echo "{reason}" >&2; exit 1')
    scheduler = with_commands(name, site=cluster, **refusals)
    with pytest.raises(error) as caught:
        scheduler.submit(cluster, job)
    assert reason in str(caught.value)
    with pytest.raises(BusyError):
        scheduler.queue()


@pytest.mark.parametrize("name", SCHEDULERS)
def test_a_list_that_cannot_be_read_is_not_an_empty_one(with_commands, site, name):
    cluster = site("time: 1h\nhosts: n1")
    with pytest.raises(BusyError):
        with_commands(name, site=cluster, **dict.fromkeys(COMMANDS, "echo Closed today")).queue()


def test_ray_is_not_shown_the_variable_that_it_refuses(monkeypatch):
    monkeypatch.setattr(os, "environ", {"ROCR_VISIBLE_DEVICES": "0,1"})
    launch.keep_quiet()
    assert os.environ == launch.QUIET
