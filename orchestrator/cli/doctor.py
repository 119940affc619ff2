"""`doctor`."""

from typing import Annotated

from cyclopts import Parameter

from orchestrator.batch.site import read_site
from orchestrator.cli.draw import draw
from orchestrator.cli.output import ExitStatus, Json, print_json
from orchestrator.model.settings import Settings
from orchestrator.model.terminal import say
from orchestrator.model.view import Table
from orchestrator.setup.dependencies import check_dependencies
from orchestrator.setup.site_check import check_site


def doctor(
    *,
    site: Annotated[str, Parameter(help="Check this cluster's site, by a one-minute job.")] = "",
    json: Json = False,
) -> int:
    settings = Settings.from_environment()
    if site:
        items = check_site(read_site(site, settings.home), settings.home, say)
    else:
        items = list(check_dependencies(settings))
    found = [(each.name, each.enables, each.found) for each in items if each.found]
    missing = [(each.name, each.enables, each.remedy) for each in items if not each.found]
    if json:
        print_json(items)
    else:
        tables = [
            Table("Found", ("", "enables", "what"), found),
            Table("Missing", ("", "would enable", "to get it"), missing),
        ]
        draw(table for table in tables if table.rows)
    return ExitStatus.FOUND if site and missing else ExitStatus.FINISHED
