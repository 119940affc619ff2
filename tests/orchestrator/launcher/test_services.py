import ipaddress
import re
import socket
import subprocess
import sys

import httpx
import pytest

from tests.support.waiting import wait_until

ONE_TRIAL = {"campaign.yaml": "kind: command\ncommand: 'true'\n"}
MPI_SWEEP = {
    "main.c": "#include <mpi.h>\nint main(void) { MPI_Init(0, 0); return MPI_Finalize(); }",
    "campaign.yaml": """
        kind: sweep
        program: {sources: main.c}
        tests: {t: {command: '${exe}', ranks: 2, cores: 1}}
        baseline: gcc -O0
        variants: gcc -O1
        timing: false
    """,
}
UNSHARE = ["unshare", "--net", "--map-root-user"]
LOOPBACK_ONLY = 'ip link set lo up && ip address add 127.0.0.2/8 dev lo && exec "$@"'


def test_a_whole_run_attempts_no_address_but_loopback(alone):
    if subprocess.run([*UNSHARE, "true"], capture_output=True).returncode != 0:
        pytest.skip("network namespaces are not allowed here")
    alone.write(MPI_SWEEP)
    calls = "trace=execve,connect,bind,sendto,sendmsg,sendmmsg"
    strace = ["strace", "--follow-forks", "--seccomp-bpf", "-s", "0", "-e", calls, "-o", "trace"]
    alone("run", "campaign.yaml", prefix=[*UNSHARE, "sh", "-c", LOOPBACK_ONLY, "sh", *strace])
    trace = (alone.folder / "trace").read_text()
    # Open MPI's launcher listens on every interface, and has no setting against it.
    launchers = "|".join(re.findall(r'^(\d+) +execve\("[^"]*/mpirun"', trace, re.MULTILINE))
    trace = re.sub(rf"^({launchers}) +bind\(.*", "", trace, flags=re.MULTILINE)
    spellings = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', trace))
    addresses = {ipaddress.ip_address(each.removeprefix("::ffff:")) for each in spellings}
    assert addresses
    assert [address for address in addresses if not address.is_loopback] == []
    assert "htons(53)" not in trace


def test_a_run_is_a_flow_with_a_task_for_each_stage(sweepyard, services):
    sweepyard.write({"main.c": "int main(void) { return 0; }"})
    run = sweepyard.run("""
        kind: sweep
        program: {sources: main.c}
        tests: {t: '${exe}'}
        baseline: gcc -O0
        variants: gcc -O1
        timing: {budget: 10ms}
    """)

    def ask(what):
        return httpx.post(
            f"{services['PREFECT_API_URL']}/{what}/filter",
            json={"flow_runs": {"name": {"any_": [run["run"]]}}},
            auth=tuple(services["PREFECT_API_AUTH_STRING"].split(":")),
            trust_env=False,
        ).json()

    assert [flow["state_type"] for flow in ask("flow_runs")] == ["COMPLETED"]
    stages = {"baseline", "check", "rounding", "time"}
    wait_until(lambda: {task["name"] for task in ask("task_runs")} == stages, seconds=30)


def test_the_private_prefect_wants_its_password(sweepyard):
    sweepyard.write(ONE_TRIAL)
    sweepyard.warm = False
    del sweepyard.environment["PREFECT_API_AUTH_STRING"]
    assert "401" in sweepyard("run", "campaign.yaml", status=2).stderr
    assert sweepyard.json("runs") == []


def test_the_private_ray_wants_its_token(services):
    program = "import os, ray; ray._raylet.GcsClient(os.environ['RAY_ADDRESS']).get_all_node_info()"

    def join(token):
        environment = services | {"RAY_AUTH_TOKEN": token, "RAY_py_gcs_connect_timeout_s": "3"}
        return subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True)

    assert join(services["RAY_AUTH_TOKEN"]).returncode == 0
    assert b"Authentication" in join("0" * 64).stderr


@pytest.mark.parametrize(("option", "form"), [("--ray", "{}"), ("--prefect", "http://{}/api")])
def test_a_service_that_is_down_is_named_before_a_run_exists(sweepyard, option, form):
    sweepyard.write(ONE_TRIAL)
    sweepyard.warm = False
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # held, and not listening
        address = form.format(f"127.0.0.1:{ours.getsockname()[1]}")
        assert address in sweepyard("run", "campaign.yaml", option, address, status=2).stderr
    assert sweepyard.json("runs") == []


def test_a_module_in_the_users_folder_does_not_hide_ours_from_rays_workers(sweepyard):
    sweepyard.write(ONE_TRIAL | {"workers.py": ""})
    assert sweepyard.json("run", "campaign.yaml")["outcomes"] == {"ok": 1}
