"""How each of a team's daemons is started."""

import os
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from orchestrator.flows import launch
from orchestrator.model.listener import is_loopback, listen, url_of
from orchestrator.model.settings import (
    DASHBOARD_TOKEN,
    DASHBOARD_WRITE_TOKEN,
    Settings,
    save_variables,
    saved_variables,
)
from orchestrator.store.database import open_store
from orchestrator.store.server import PostgresServer, room_for_prefect
from workers.errors import InputError
from workers.process.service import START_LIMIT, Service

DATABASE_URL = "SWEEPYARD_DATABASE_URL"


@dataclass(frozen=True)
class Addresses:
    host: str
    postgres_port: int
    prefect_port: int
    dashboard_port: int

    @property
    def prefect(self) -> str:
        return f"{url_of(self.host, self.prefect_port)}/api"


def start_postgres(
    home: Path, server: PostgresServer, addresses: Addresses, take_over: bool
) -> None:
    """Start the home folder's own, or make one if there is no database."""
    # Another node may have saved one since this command began.
    saved = saved_variables(home).get(DATABASE_URL) if server.exists else None
    url = before = Settings.from_environment().database_url or saved
    if server.exists:
        if not url:
            problem = "the password of the home folder's Postgres is lost"
            raise InputError(problem, f"set {DATABASE_URL}")
        server.check_stopped_elsewhere(is_known=take_over)
        if url == saved and (server.was_last_elsewhere or not is_loopback(addresses.host)):
            url = server.move(url, addresses.host)
    url = url or server.create(addresses.host, addresses.postgres_port)
    if url != before:
        save_variables(home, {DATABASE_URL: url})
    os.environ[DATABASE_URL] = url
    if server.exists:
        server.start()


def starters_of(home: Path, addresses: Addresses) -> dict[str, Callable[[], Service]]:
    settings = Settings.from_environment()
    with open_store(settings) as store:
        database = room_for_prefect(store, settings.database_url)
    password = os.environ.get("PREFECT_API_AUTH_STRING") or f"sweepyard:{secrets.token_hex(24)}"
    os.environ["PREFECT_API_AUTH_STRING"] = password
    launch.point_at(addresses.prefect, home)
    own_home = ["env", f"HOME={Path.home()}"]  # runs need it, for ssh keys and the like

    def prefect() -> Service:
        own = {
            "PREFECT_SERVER_API_AUTH_STRING": password,
            **database,
            "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "prefect" / "ui"),
            "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        }
        where = [
            f"--host={addresses.host}",
            f"--port={addresses.prefect_port}",
            "--log-level=error",
        ]
        listen(addresses.host, addresses.prefect_port, "--prefect-port").close()
        service = Service("Prefect", home)
        service.start(
            "uvicorn",
            ["--factory", "prefect.server.api.server:create_app", *where],
            os.environ | own,
        )
        deadline = time.monotonic() + START_LIMIT
        while not launch.is_reachable(addresses.prefect) and time.monotonic() < deadline:
            service.check()
            time.sleep(0.5)
        save_variables(
            home, {"PREFECT_API_URL": addresses.prefect, "PREFECT_API_AUTH_STRING": password}
        )
        return service

    def runner() -> Service:
        service = Service("The schedule runner", home)
        environment = os.environ | {"SWEEPYARD_HOME": str(home)}
        service.start("orchestrator.flows.runner", [], environment, own_home)
        return service

    def dashboard() -> Service:
        listen(addresses.host, addresses.dashboard_port, "--dashboard-port").close()
        for name in (DASHBOARD_TOKEN, DASHBOARD_WRITE_TOKEN):
            if not os.environ.get(name):
                os.environ[name] = secrets.token_urlsafe(24)
                save_variables(home, {name: os.environ[name]})
        service = Service("The dashboard", home)
        where = [f"--host={addresses.host}", f"--port={addresses.dashboard_port}"]
        environment = os.environ | {"SWEEPYARD_HOME": str(home)}
        service.start("sweepyard", ["dashboard", *where], environment, own_home)
        return service

    return {"The dashboard": dashboard, "Prefect": prefect, "The schedule runner": runner}
