"""A team's resident services: Postgres, a Prefect server on it, the schedule runner and the
dashboard."""

import contextlib
import fcntl
import os
import secrets
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import psutil

from orchestrator.flows import launch
from orchestrator.model.listener import listen, url_of
from orchestrator.model.settings import DASHBOARD_TOKEN, Settings, save_variables
from orchestrator.store.database import open_store
from orchestrator.store.server import PREFECT_SCHEMA, PostgresServer, room_for_prefect
from workers.errors import InputError, UnfinishedError
from workers.process.service import START_LIMIT, Service

RESTART_SECONDS = 5.0


@dataclass(frozen=True)
class Addresses:
    host: str
    postgres_port: int
    prefect_port: int
    dashboard_port: int

    @property
    def prefect(self) -> str:
        return f"{url_of(self.host, self.prefect_port)}/api"


def supervisor_of(home: Path) -> str:
    """`HOST PROCESS` of the process that keeps the services up, if one does."""
    with (home / "services.lock").open("a+") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.seek(0)
            return lock.read()
    return ""


def bring_up(home: Path, addresses: Addresses) -> None:
    """Leave a supervisor behind, once its services answer."""
    log = home / "logs" / "services.log"
    log.parent.mkdir(exist_ok=True)
    options = [f"--{name.replace('_', '-')}={value}" for name, value in vars(addresses).items()]
    with log.open("wb") as stream:
        command = [sys.executable, "-m", "orchestrator.cli", "up", "--foreground", *options]
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=stream,
            stderr=stream,
            cwd="/",
            start_new_session=True,
        )
    while not supervisor_of(home).endswith(" ready"):
        if process.poll() is not None:
            raise InputError("the services did not start", log=log.read_text(errors="replace"))
        time.sleep(0.2)


def bring_down(home: Path) -> None:
    if supervisor := supervisor_of(home):
        host, number, *_ = supervisor.split()
        if host != os.uname().nodename:
            raise InputError(f"the services run on {host}", "run this there")
        with contextlib.suppress(psutil.NoSuchProcess):
            psutil.Process(int(number)).terminate()
        while supervisor_of(home):
            time.sleep(0.2)
    PostgresServer(home).stop()
    save_variables(home, {"PREFECT_API_URL": None})


def supervise(home: Path, addresses: Addresses, say: Callable[[str], None]) -> None:
    """Until a signal comes. A service that dies is started again."""
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    with (home / "services.lock").open("a", buffering=1) as lock, contextlib.ExitStack() as stack:
        fcntl.flock(lock, fcntl.LOCK_EX)
        lock.truncate(0)
        print(os.uname().nodename, os.getpid(), end="", file=lock, flush=True)
        postgres = _postgres(home, addresses)
        stack.callback(postgres.stop)
        stack.callback(save_variables, home, {"PREFECT_API_URL": None})
        starters = _starters(home, addresses)
        services: dict[str, Service] = {}
        for name, start in starters.items():
            services[name] = start()
            stack.callback(lambda each: services[each].stop(), name)
        print(" ready", end="", file=lock, flush=True)
        while not stopping.wait(RESTART_SECONDS):
            try:
                if postgres.exists:
                    postgres.start()
                for name, service in services.items():
                    if not service.is_alive:
                        say(f"{name} has stopped, and is started again")
                        service.stop()
                        services[name] = starters[name]()
            except (InputError, UnfinishedError) as error:
                say(str(error))


def _postgres(home: Path, addresses: Addresses) -> PostgresServer:
    server = PostgresServer(home)
    if not Settings.from_environment().database_url:
        if server.exists:
            raise InputError(
                "the password of the home folder's Postgres is lost", "set SWEEPYARD_DATABASE_URL"
            )
        variables = {
            "SWEEPYARD_DATABASE_URL": server.create(addresses.host, addresses.postgres_port)
        }
        save_variables(home, variables)
        os.environ.update(variables)
    if server.exists:
        server.start()
    return server


def _starters(home: Path, addresses: Addresses) -> dict[str, Callable[[], Service]]:
    settings = Settings.from_environment()
    with open_store(settings) as store:
        database = room_for_prefect(store, settings.database_url)
    password = os.environ.get("PREFECT_API_AUTH_STRING") or f"sweepyard:{secrets.token_hex(24)}"
    os.environ["PREFECT_API_AUTH_STRING"] = password
    launch.point_at(addresses.prefect, home)

    def prefect() -> Service:
        schemas = f"{PREFECT_SCHEMA},public"
        own = {
            "PREFECT_SERVER_API_AUTH_STRING": password,
            "PREFECT_SERVER_DATABASE_CONNECTION_URL": database,
            "PREFECT_SERVER_DATABASE_SQLALCHEMY_CONNECT_ARGS_SEARCH_PATH": schemas,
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
        # Nights need the user's own HOME, for ssh keys and the like.
        service = Service("The schedule runner", home)
        environment = os.environ | {"SWEEPYARD_HOME": str(home)}
        service.start("orchestrator.flows.runner", [], environment, ["env", f"HOME={Path.home()}"])
        return service

    def dashboard() -> Service:
        listen(addresses.host, addresses.dashboard_port, "--dashboard-port").close()
        if not os.environ.get(DASHBOARD_TOKEN):
            os.environ[DASHBOARD_TOKEN] = secrets.token_urlsafe(24)
            save_variables(home, {DASHBOARD_TOKEN: os.environ[DASHBOARD_TOKEN]})
        service = Service("The dashboard", home)
        where = [f"--host={addresses.host}", f"--port={addresses.dashboard_port}"]
        environment = os.environ | {"SWEEPYARD_HOME": str(home)}
        service.start("orchestrator.cli", ["dashboard", *where], environment)
        return service

    return {"The dashboard": dashboard, "Prefect": prefect, "The schedule runner": runner}
