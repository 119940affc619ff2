"""`up`, `down` and `gc`."""

import os
from typing import Annotated

from cyclopts import Parameter, validators
from pydantic_core import PydanticCustomError

from orchestrator.campaign.fields import seconds_in
from orchestrator.cli.output import Json, print_json
from orchestrator.model.listener import url_of
from orchestrator.model.phrases import counted
from orchestrator.model.settings import (
    DASHBOARD_PORT,
    DASHBOARD_TOKEN,
    DASHBOARD_WRITE_TOKEN,
    SAVED_VARIABLES,
    SQLITE_FILE,
    Settings,
)
from orchestrator.model.terminal import say
from orchestrator.services import supervisor as team
from orchestrator.services.daemons import Addresses
from orchestrator.services.ownership import Ownership
from orchestrator.store.claim import is_shared
from orchestrator.store.collect import QUOTA, bytes_in, collect, over_quota
from orchestrator.store.database import open_store
from workers.errors import InputError

Port = Annotated[int, Parameter(show_default=True, validator=validators.Number(gt=0, lt=2**16))]


def up(
    *,
    host: Annotated[
        str,
        Parameter(
            help="The name to listen on. Nodes need one that they reach. By default it is this "
            "node's if the home folder is on a shared file system, and otherwise 127.0.0.1."
        ),
    ] = "",
    postgres_port: Port = 5439,
    prefect_port: Port = 4200,
    dashboard_port: Port = DASHBOARD_PORT,
    foreground: Annotated[bool, Parameter(help="Stay, as systemd wants.")] = False,
    take_over: Annotated[
        bool, Parameter(help="Start them though they belong to another node, which is off.")
    ] = False,
) -> None:
    settings = Settings.from_environment()
    home = settings.home
    home.mkdir(parents=True, exist_ok=True)
    host = host or (os.uname().nodename if is_shared(home) else "127.0.0.1")
    addresses = Addresses(host, postgres_port, prefect_port, dashboard_port)
    if not settings.database_url and (home / SQLITE_FILE).exists():
        say(f"Postgres starts empty. Earlier runs stay in {SQLITE_FILE}, which commands open")
        say("when SWEEPYARD_DATABASE_URL is set to nothing.")
    ownership = Ownership(home)
    while not ownership.take(take_over):
        if other := ownership.await_other():
            say(f"the services are up already, on {other.host}")
            return
    if foreground:
        team.supervise(home, ownership, addresses, take_over, say)
    else:
        team.bring_up(home, ownership, addresses, take_over)
        print(f"Prefect is at {addresses.prefect.removesuffix('/api')}.")
        print(f"The dashboard is at {url_of(host, dashboard_port)}.")
        print(f"Its tokens are {DASHBOARD_TOKEN} and, to act, {DASHBOARD_WRITE_TOKEN}.")
        print(f"Commands find the services, and their passwords, in {home / SAVED_VARIABLES}.")


def down() -> None:
    if (home := Settings.from_environment().home).is_dir():
        team.bring_down(home)


def gc(
    *,
    older_than: Annotated[str | None, Parameter(help="Free what is older, such as 30d.")] = None,
    keep_size: Annotated[
        str | None, Parameter(help="Free the oldest down to this, such as 200G.")
    ] = None,
    quota: Annotated[
        str | None,
        Parameter(
            env_var=QUOTA,
            help="Keep artifacts, builds, logs and the database within this, such as 1T. The "
            "oldest runs lose their trials' commands and logs too.",
        ),
    ] = None,
    interrupted: Annotated[
        bool, Parameter(help="Free interrupted runs too, which then cannot be resumed.")
    ] = False,
    dry_run: Annotated[bool, Parameter(help="Only say what would go.")] = False,
    json: Json = False,
) -> None:
    if older_than is None and keep_size is None and not quota:
        raise InputError("nothing is to be freed", "give --older-than, --keep-size or --quota")
    try:
        age = None if older_than is None else seconds_in(older_than)
    except PydanticCustomError as error:
        raise InputError(f"--older-than: {error}", "write it like 30d") from None
    if older_than and age and older_than.strip().isdigit():
        raise InputError(
            f"--older-than: `{older_than}` has no unit", f"write {older_than}d for days"
        )
    size = None if keep_size is None else bytes_in(keep_size, "--keep-size")
    whole = bytes_in(quota, "--quota") if quota else None
    settings = Settings.from_environment()
    with open_store(settings) as store:
        freed = collect(store, settings.home, age, size, dry_run, interrupted, whole)
    if whole is not None and freed.bytes_left > whole:
        say(over_quota(freed))
    if json:
        print_json(freed)
        return
    files = f"{counted(freed.files, 'file')} of {freed.bytes / 2**20:,.1f} MiB"
    what = f"{files}, with the artifacts of {counted(len(freed.runs), 'run')}"
    print(
        f"{'Would free' if dry_run else 'Freed'} {what}; {freed.bytes_left / 2**20:,.1f} MiB stay."
    )
