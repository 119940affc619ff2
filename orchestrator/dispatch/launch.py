"""Starts a private Ray, here or across an allocation. Imports no Ray, which reads settings once."""

import ipaddress
import os
import secrets
import socket
from collections.abc import Sequence
from pathlib import Path

from workers.process.service import Service

LOOPBACK = "127.0.0.1"
QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Ray posts one report even when told not to.
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
PRIVATE = {"RAY_AUTH_MODE": "token", "RAY_worker_niceness": "0"}
# Despite its name, this is what keeps Ray on loopback; without it Ray probes for an address.
ON_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
# Ray kills workers once a node's memory is 95% full, whoever filled it. It would kill a pool.
POOLED = {"RAY_memory_monitor_refresh_ms": "0"}
SHARED_WITH_NODES = {*PRIVATE, *ON_LOOPBACK, *POOLED, "RAY_AUTH_TOKEN"}
MAX_RAY_WORKERS = 64
"""A machine with more cores gets a pool, since Ray would come near a limit of 1,024 open files."""


def keep_quiet() -> None:
    os.environ.update(QUIET)
    # Slurm sets this on a node with AMD GPUs, and then Ray will not start. No trial inherits it.
    os.environ.pop("ROCR_VISIBLE_DEVICES", None)


def needs_pool() -> bool:
    return len(os.sched_getaffinity(0)) > MAX_RAY_WORKERS


def start_ray(home: Path, peers: Sequence[str] = ()) -> Service:
    """Start a head, and give this process the token to it.

    With `peers`, it listens on the network that leads to them, and runs no trials itself.
    """
    address = next((each for each in map(address_towards, peers) if each != LOOPBACK), LOOPBACK)
    os.environ.update(PRIVATE, RAY_AUTH_TOKEN=secrets.token_hex(32))
    os.environ.update(ON_LOOPBACK if address == LOOPBACK else {})
    os.environ.update(POOLED if peers or needs_pool() else {})
    cores = 1 if needs_pool() else len(os.sched_getaffinity(0))  # Ray's own count ignores affinity
    return start_ray_process(home, [address, "0" if peers else str(cores)])


def start_ray_process(home: Path, arguments: list[str]) -> Service:
    keep_quiet()
    service = Service("Ray", home)
    # With no such file in its HOME, Ray asks cloud metadata addresses where it is running.
    (service.folder / "ray_bootstrap_config.yaml").write_text("{}")
    service.start("orchestrator.dispatch.ray_process", arguments, os.environ)
    return service


def address_towards(host: str) -> str:
    """Return our address on the network that leads to that host. Nothing is sent."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.connect((host, 9))
        address = ipaddress.ip_address(probe.getsockname()[0])
    return LOOPBACK if address.is_loopback else str(address)
