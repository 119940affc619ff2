"""`dashboard`, `report` and `reader`."""

import contextlib
import os
import secrets
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from orchestrator.cli.destination import write_text
from orchestrator.cli.output import RunName
from orchestrator.dashboard.page import Source
from orchestrator.dashboard.report import run_report, write_site
from orchestrator.model.listener import listen, url_of
from orchestrator.model.settings import (
    DASHBOARD_PORT,
    DASHBOARD_TOKEN,
    DASHBOARD_WRITE_TOKEN,
    Settings,
)
from orchestrator.model.terminal import say
from orchestrator.store.database import open_store
from orchestrator.store.queries import find_run
from orchestrator.store.readers import add_reader
from workers.errors import InputError
from workers.process.artifacts import Artifacts


def dashboard(
    *,
    host: Annotated[str, Parameter(help="The name to listen on.", show_default=True)] = "127.0.0.1",
    port: Annotated[
        int,
        Parameter(
            help="0 takes a free one.",
            show_default=True,
            validator=validators.Number(gte=0, lt=2**16),
        ),
    ] = DASHBOARD_PORT,
) -> None:
    from orchestrator.dashboard.access import Tokens
    from orchestrator.dashboard.server import serve

    given, given_to_write = (
        os.environ.get(name, "").strip() for name in (DASHBOARD_TOKEN, DASHBOARD_WRITE_TOKEN)
    )
    if given and given == given_to_write:
        problem = f"{DASHBOARD_WRITE_TOKEN} is the token that readers have"
        raise InputError(problem, "give it another value")
    token = given or secrets.token_urlsafe(24)
    made_to_write = "" if given or given_to_write else secrets.token_urlsafe(24)
    with listen(host, port, "--port") as listener, contextlib.suppress(KeyboardInterrupt):
        url = url_of(host, listener.getsockname()[1])
        link = f"{url}/, with the token in {DASHBOARD_TOKEN}" if given else f"{url}/?token={token}"
        to_act = f"\nTo triage and start runs, sign in with {made_to_write}" * bool(made_to_write)
        print(link + to_act, flush=True)
        tokens = Tokens(token, given_to_write or made_to_write)
        serve(Settings.from_environment(), listener, tokens)


def report(
    run: Annotated[RunName | None, Parameter(help="By default, the last.")] = None,
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o", help="By default, RUN.html.")] = None,
    site: Annotated[
        Path | None, Parameter(help="Write the overview and histories into this folder instead.")
    ] = None,
) -> None:
    if site and (run or output):
        raise InputError(
            "--site writes every campaign into its folder", "give no run and no --output"
        )
    settings = Settings.from_environment()
    with open_store(settings) as store:
        source = Source(store, Artifacts.in_home(settings.home))
        if not site:
            run_id = find_run(store, run or "last").id
            output = output or Path(f"{run_id}.html")
            write_text(output, run_report(source, run_id, settings.home))
            print(output)
            return
        try:
            say(f"{write_site(source, site.resolve(), settings.home):,} pages")
        except OSError as error:
            raise InputError(f"cannot write {site}: {error.strerror}", "check the path") from None
    print(site / "index.html")


def reader(name: Annotated[str, Parameter(show_default=True)] = "sweepyard_reader", /) -> None:
    with open_store() as store:
        print(add_reader(store, name))
