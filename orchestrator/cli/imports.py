"""`import`."""

import zipfile
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from orchestrator.cli.output import ExitStatus, Json, print_json
from orchestrator.model.phrases import counted
from orchestrator.model.settings import Settings
from orchestrator.model.terminal import printable, say
from orchestrator.nightly.imports import Origin, records_in, store_records
from orchestrator.store.database import open_store
from orchestrator.store.merge import merge
from workers.errors import InputError
from workers.history.benchmark_files import read_date


def import_(
    *file: Annotated[Path, Parameter(help="A result file, a backup, or a home folder.")],
    name: Annotated[str, Parameter(help="The campaign that result files belong to.")] = "",
    commit: Annotated[str, Parameter(help="In place of the files' own.")] = "",
    date: Annotated[str, Parameter(help="In place of the files' own, like 2025-01-31.")] = "",
    node_type: Annotated[str, Parameter(help="Of the machine that measured them.")] = "imported",
    higher: Annotated[tuple[str, ...], Parameter(help="A metric of which more is better.")] = (),
    json: Json = False,
) -> int:
    if not file:
        raise InputError("no file is named", "give the ones to import")
    stores = [each for each in file if each.is_dir() or zipfile.is_zipfile(each)]
    origin = Origin(
        name.strip(), node_type, commit.strip(), read_date(date) if date else None, higher
    )
    records = [record for each in file if each not in stores for record in records_in(each, origin)]
    if records and not origin.campaign:
        raise InputError("these results belong to no campaign yet", "name one with --name")
    settings = Settings.from_environment()
    with open_store(settings) as store:
        new, known = store_records(store, records, origin)
        merged = [merge(store, settings.home, each) for each in stores]
    new += sum(each.runs for each in merged)
    unreadable = [path for each in merged for path in each.unreadable]
    if json:
        print_json({"runs": new, "unreadable": unreadable})
    else:
        print(printable(f"Added or updated {counted(new, 'run')}; {known} were as they are."))
    if unreadable:
        say(f"{counted(len(unreadable), 'artifact')} could not be read, such as {unreadable[0]}")
    return ExitStatus.FOUND if unreadable else ExitStatus.FINISHED
