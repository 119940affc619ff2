"""Starts a private Ray. Imports no Ray, which reads these settings once."""

import os
import secrets
from pathlib import Path

from workers.process.service import Service

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Ray posts one report even when told not to.
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
PRIVATE = {
    # Despite its name, this is what keeps Ray on loopback; without it Ray probes for an address.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_worker_niceness": "0",
}


def keep_quiet() -> None:
    os.environ.update(QUIET)


def start_ray(home: Path) -> Service:
    """Start a one-node cluster, and give this process the token to it."""
    os.environ.update(QUIET | PRIVATE, RAY_AUTH_TOKEN=secrets.token_hex(32))
    service = Service("Ray", home)
    # With no such file in its HOME, Ray asks cloud metadata addresses where it is running.
    (service.folder / "ray_bootstrap_config.yaml").write_text("{}")
    service.start("orchestrator.dispatch.head", [], os.environ)
    return service
