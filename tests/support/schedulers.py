"""Real schedulers on the hosts of hosts.py. Each starter returns the lines of its site file."""

import shutil
from contextlib import contextmanager

import pytest

from tests.support import hosts as network
from tests.support.command import write_files
from tests.support.waiting import wait_until

NODES = ("n1", "n2")
SLURM = """
ClusterName=test
SlurmctldHost=login
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
TmpFS={folder}/tmp-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MailProg=/bin/true
KillWait=10
NodeName=n[1-2] CPUs=1
PartitionName=batch Nodes=n1,n2 Default=YES MaxTime=600
"""
SSHD = """
HostKey {folder}/key
AuthorizedKeysFile {folder}/key.pub
StrictModes no
PasswordAuthentication no
UsePAM yes
PidFile none
SetEnv HOME={folder}
"""
SSH = """
IdentityFile {folder}/key
UserKnownHostsFile {folder}/known
"""
GRID_ENGINE = """
set -e
mkdir -p $SGE_ROOT/default/common spool/qmaster spool/db spool/execd
for each in bin lib util utilbin; do ln -s /var/lib/gridengine/$each $SGE_ROOT; done
sed "s|/var/spool/gridengine|$PWD/spool|; s/spooldb/db/; s/sgeadmin/none/" \
    /usr/share/gridengine/default-bootstrap > $SGE_ROOT/default/common/bootstrap
echo login > $SGE_ROOT/default/common/act_qmaster
sed -E "s|/var/spool/gridengine|$PWD/spool|; s/^(min_.id).*/\\1 0/; s/^(login_shells).*/\\1 none/;
    s/^(load_report_time).*/\\1 00:00:02/; s/^(mailer).*/\\1 \\/bin\\/true/" \
    /usr/share/gridengine/default-configuration > global
tools=/usr/lib/gridengine resources=/usr/share/gridengine/util/resources
$tools/spoolinit berkeleydb libspoolb $PWD/spool/db init
$tools/spooldefaults configuration global
$tools/spooldefaults complexes $resources/centry
$tools/spooldefaults usersets $resources/usersets
$tools/spooldefaults managers root
"""
GRID_ENGINE_QUEUE = """
set -e
for host in login n1 n2; do qconf -ah $host || true; qconf -as $host; done
# The hosts share their processes and /tmp, so each needs its own ids and folder for jobs.
for n in 1 2; do mkdir tmp-n$n; echo "gid_range 6${n}000-6${n}100" > n$n; qconf -Aconf n$n; done
cat > pe <<END
pe_name two
slots 99
user_lists NONE
xuser_lists NONE
start_proc_args NONE
stop_proc_args NONE
allocation_rule 2
control_slaves TRUE
job_is_first_task FALSE
urgency_slots min
accounting_summary FALSE
qsort_args NONE
END
qconf -Ap pe
qconf -sq | sed -E 's/^(qname).*/\\1 batch/; s/^(hostlist).*/\\1 n1 n2/; s/^(slots).*/\\1 2/;
    s/^(pe_list).*/\\1 two/; s/^(load_thresholds).*/\\1 NONE/' |
    sed -E "s|^(tmpdir).*|\\1 $PWD/tmp-n1,[n2=$PWD/tmp-n2]|" > queue
qconf -Aq queue
qconf -ssconf | sed -E 's/^(schedule_interval).*/\\1 0:0:1/' > scheduler
qconf -Msconf scheduler
"""
FLUX = """
[bootstrap]
curve_cert = "{folder}/curve"
default_port = 8050
default_bind = "tcp://192.0.2.10:%p"
default_connect = "tcp://192.0.2.10:%p"
hosts = [{{host = "login"}}, {{host = "n[1-2]"}}]
[resource]
exclude = "0"
"""


def _slurm(hosts):
    write_files(hosts.folder, {"slurm.conf": SLURM.format(folder=hosts.folder)})
    hosts.variables["SLURM_CONF"] = str(hosts.folder / "slurm.conf")
    hosts("sh", "-c", "mkdir tmp-n1 tmp-n2; umask 077; head -c 128 /dev/urandom > munge.key")
    files = [f"--{name}-file=munge.{name}" for name in ("key", "pid", "log", "seed")]
    hosts("munged", "--force", f"--socket={hosts.folder}/munge.socket", *files)
    hosts.start("slurmctld", "-D")
    for node in NODES:
        hosts.start("slurmd", "-D", host=node)
    wait_until(lambda: hosts("sinfo", "-h", "-o", "%D %T", check=False) == "2 idle\n", pause=0.3)
    return "nodes: 2\npartition: batch\nlauncher_options: --mpi=pmix\n"


def _ssh(hosts):
    folder = hosts.folder
    hosts("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
    known = f"n1,n2 {(folder / 'key.pub').read_text()}"
    files = {"sshd.conf": SSHD.format(folder=folder), "ssh.conf": SSH.format(folder=folder)}
    write_files(folder, files | {"known": known})
    hosts("mkdir", "/run/sshd")
    for node in NODES:
        hosts(shutil.which("sshd", path=network.PATH), "-f", folder / "sshd.conf", host=node)
    return f"hosts: [n1, n2]\ncores: 1\noptions: -F {folder}/ssh.conf\n"


def _gridengine(hosts):
    ports = {"SGE_QMASTER_PORT": "6444", "SGE_EXECD_PORT": "6445"}
    hosts.variables |= {"SGE_ROOT": str(hosts.folder / "sge"), "SGE_CELL": "default", **ports}
    hosts("bash", "-c", GRID_ENGINE)
    hosts.start("env", "SGE_ND=1", "sge_qmaster")
    wait_until(lambda: hosts("qconf", "-sm", check=False) == "root\n", pause=0.3)
    hosts("bash", "-c", GRID_ENGINE_QUEUE)
    for node in NODES:
        hosts.start("env", "SGE_ND=1", "sge_execd", host=node)
    wait_until(lambda: hosts("qstat", "-f").count(" lx-") == 2, pause=0.5)
    return "nodes: 2\ncores: 2\npartition: batch\nparallel_environment: two\n"


def _flux(hosts):
    write_files(hosts.folder, {"flux/system.toml": FLUX.format(folder=hosts.folder)})
    hosts("flux", "keygen", "curve")
    for host in ("login", *NODES):
        (own := hosts.folder / f"run-{host}").mkdir()
        options = [f"--config-path={hosts.folder}/flux", f"-Srundir={own}", "sleep", "infinity"]
        hosts.start("flux", "broker", *options, host=host)
    hosts.variables["FLUX_URI"] = f"local://{hosts.folder}/run-login/local-0"
    free = ("flux", "resource", "list", "-s", "free", "-no", "{nnodes}")
    wait_until(lambda: hosts(*free, check=False).strip() == "2", pause=0.5)
    return "nodes: 2\n"


STARTERS = {
    "slurm": ("slurmctld", _slurm),
    "gridengine": ("sge_qmaster", _gridengine),
    "ssh": ("sshd", _ssh),
    "flux": ("flux", _flux),
}


@contextmanager
def running_scheduler(name):
    """The hosts, with the start of a site file for both nodes as their `site`."""
    program, start = STARTERS[name]
    if not shutil.which(program, path=network.PATH):
        pytest.skip(f"{program} is not installed")
    if reason := network.why_not():
        pytest.skip(reason)
    with network.running_hosts() as hosts:
        hosts.site = f"scheduler: {name}\n{start(hosts)}"
        yield hosts


@contextmanager
def slurm_allocation(hosts):
    """Both nodes, as the variables that `salloc` would set."""
    wrap = ("--output=/dev/null", "--wrap=sleep 7200")
    job = hosts("sbatch", "--parsable", "--nodes=2", *wrap).strip()
    try:
        wait_until(lambda: hosts("squeue", "-h", "-j", job, "-o", "%T") == "RUNNING\n", pause=0.2)
        yield {"SLURM_JOB_ID": job, "SLURM_JOB_NODELIST": "n[1-2]", "SLURM_MPI_TYPE": "pmix"}
    finally:
        hosts("scancel", job)


def log_in(sweepyard, hosts, postgres):
    """Puts the command on the login node, with a Postgres and the site `yard`."""
    home = sweepyard.folder.parent / "home"  # tests that span nodes need a path with no space
    sweepyard.home, sweepyard.prefix = home, hosts.entering(sweepyard.folder)
    sweepyard.environment |= hosts.variables | {
        "SWEEPYARD_DATABASE_URL": f"{postgres.new_database()}&password=hunter2",
        "SWEEPYARD_HOME": str(home),
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    }
    sweepyard.write({"../home/sites/yard.yaml": f"{hosts.site}time: 10m\nsetup: umask 022\n"})
    for cache in ("native", "prefect"):
        (home / cache).symlink_to((home.with_name("my home") / cache).resolve())
    return sweepyard
