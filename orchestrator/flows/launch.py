"""Starts a private Prefect server. Imports no Prefect, which reads these settings once."""

import os
import secrets
from pathlib import Path

from workers.process.service import Service

QUIET = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_SERVER_ALLOW_EPHEMERAL_MODE": "false",
    "PREFECT_LOGGING_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_INTERNAL_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_TO_API_ENABLED": "false",
    "PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED": "false",
    "PREFECT_CLIENT_MAX_RETRIES": "2",
}
PRIVATE_SERVER = {
    "PREFECT_SERVER_UI_ENABLED": "false",
    # It has no automations, and their service would build the whole API a second time.
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
}


def point_at(url: str, home: Path) -> None:
    (home / "prefect").mkdir(exist_ok=True)
    os.environ.update(QUIET, PREFECT_API_URL=url, PREFECT_HOME=str(home / "prefect"))
    # A proxy must not come between us and a server on this machine.
    others = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    direct = f"127.0.0.1,localhost,{os.uname().nodename},{others}" if others != "*" else others
    os.environ.update(no_proxy=direct, NO_PROXY=direct)


def is_reachable(url: str) -> bool:
    import httpx  # slow to import

    try:
        return httpx.get(f"{url.rstrip('/')}/health", timeout=10, trust_env=False).is_success
    except (httpx.HTTPError, httpx.InvalidURL):
        return False


def start_prefect(home: Path) -> Service:
    """Start a server for this process alone, and give this process the password to it."""
    for name in [name for name in os.environ if name.startswith("PREFECT_")]:
        del os.environ[name]
    service = Service("Prefect", home)
    password = f"sweepyard:{secrets.token_hex(32)}"
    os.environ["PREFECT_API_AUTH_STRING"] = password
    own = {"PREFECT_HOME": str(service.folder), "PREFECT_SERVER_API_AUTH_STRING": password}
    environment = {**os.environ, **QUIET, **PRIVATE_SERVER, **own}
    service.start("orchestrator.flows.server", [str(home / "prefect")], environment)
    return service
