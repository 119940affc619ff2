"""The supervisor that keeps a team's daemons up."""

import contextlib
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path

from orchestrator.model.settings import OWN_COMMAND, save_variables
from orchestrator.services.daemons import Addresses, start_postgres, starters_of
from orchestrator.services.ownership import HANDED_OVER, Ownership
from orchestrator.store.collect import QUOTA
from orchestrator.store.server import PostgresServer
from workers.errors import InputError, UnfinishedError
from workers.process.service import Service

RESTART_SECONDS = 5.0
GC_SECONDS = 6 * 3600.0


def bring_up(home: Path, ownership: Ownership, addresses: Addresses, take_over: bool) -> None:
    """Leave a supervisor behind, once its services answer."""
    log = home / "logs" / "services.log"
    log.parent.mkdir(exist_ok=True)
    options = [f"--{name.replace('_', '-')}={value}" for name, value in vars(addresses).items()]
    with log.open("wb") as stream:
        process = subprocess.Popen(
            [*OWN_COMMAND, "up", "--foreground", *options, *["--take-over"] * take_over],
            stdin=subprocess.DEVNULL,
            stdout=stream,
            stderr=stream,
            cwd="/",
            env=os.environ | {HANDED_OVER: ownership.ours.token, "SWEEPYARD_HOME": str(home)},
            start_new_session=True,
        )
    while not ownership.listening_host():
        if process.poll() is not None:
            ownership.release()
            raise InputError("the services did not start", log=log.read_text(errors="replace"))
        time.sleep(0.2)


def bring_down(home: Path) -> None:
    ownership, signalled = Ownership(home), None
    while not ownership.take():
        if (owner := ownership.owner()) and not owner.is_here:
            raise InputError(f"the services run on {owner.host}", "run this there")
        if owner and owner != signalled:
            with contextlib.suppress(ProcessLookupError):
                os.kill(owner.process, signal.SIGTERM)
            signalled = owner
        time.sleep(0.2)
    _stop(home, ownership, PostgresServer(home))


def supervise(
    home: Path,
    ownership: Ownership,
    addresses: Addresses,
    take_over: bool,
    say: Callable[[str], None],
) -> None:
    """Keep the daemons up until a signal comes, restarting any that dies."""
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    postgres = PostgresServer(home)
    with contextlib.ExitStack() as stack:
        stack.callback(_stop, home, ownership, postgres)
        start_postgres(home, postgres, addresses, take_over)
        starters = starters_of(home, addresses)
        services: dict[str, Service] = {}
        for name, start in starters.items():
            services[name] = start()
            stack.callback(lambda each: services[each].stop(), name)
        ownership.announce(addresses)
        if os.environ.get(QUOTA):
            threading.Thread(target=_keep_to_quota, args=(home, stopping, say), daemon=True).start()
        while not stopping.wait(RESTART_SECONDS):
            if not ownership.is_ours:
                postgres.abort()
                raise InputError("another node has taken the services over")
            try:
                if postgres.exists:
                    postgres.start()
                for name, service in services.items():
                    if not service.is_alive:
                        say(f"{service.last_words}\n{name} is started again")
                        service.stop()
                        services[name] = starters[name]()
            except (InputError, UnfinishedError) as error:
                say(str(error))


def _keep_to_quota(home: Path, stopping: threading.Event, say: Callable[[str], None]) -> None:
    """Run `gc` now and then, in a process of its own, so that its memory goes with it."""
    while not stopping.is_set():
        with Service("gc", home) as service:
            service.start("sweepyard", ["gc"], os.environ | {"SWEEPYARD_HOME": str(home)})
            while service.is_alive and not stopping.wait(1):
                pass
            say(service.last_words)
        stopping.wait(GC_SECONDS)


def _stop(home: Path, ownership: Ownership, postgres: PostgresServer) -> None:
    """If Postgres will not stop, the claim stays, and keeps other nodes from starting theirs."""
    if ownership.is_ours:
        save_variables(home, {"PREFECT_API_URL": None})
        postgres.stop()
        ownership.release()
