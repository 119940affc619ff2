"""`init`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from orchestrator.cli.destination import write_text
from orchestrator.cli.output import Json, print_json
from orchestrator.model.settings import Settings
from orchestrator.model.terminal import printable
from orchestrator.setup.draft import Checkout
from orchestrator.setup.starter import starter_text
from orchestrator.setup.survey import survey_tree
from workers.errors import InputError


def init(
    directory: Path = Path(),
    /,
    *,
    output: Annotated[
        Path, Parameter(alias="-o", help="The file to write.", show_default=True)
    ] = Path("sweepyard.yaml"),
    arguments: Annotated[
        str, Parameter(help="The program's arguments for the test.", allow_leading_hyphen=True)
    ] = "",
    kind: Annotated[Literal["sweep", "inject"], Parameter(show_default=True)] = "sweep",
    json: Json = False,
) -> None:
    if not directory.is_dir():
        raise InputError(f"{directory} is not a folder", "name the top of the source tree")
    if output.exists():
        raise InputError(f"{output} exists", "remove it, or give another --output")
    if not output.parent.is_dir():
        raise InputError(f"there is no folder {output.parent}", "give another --output")
    file = output.parent.resolve() / output.name
    checkout = Checkout(directory.resolve(), file, Settings.from_environment().home)
    draft = survey_tree(checkout, arguments, with_own_tests=kind == "sweep" and not arguments)
    text = starter_text(draft, checkout, kind)
    write_text(output, text)
    if json:
        print_json({"file": str(output), "remarks": checkout.remarks})
    else:
        print(printable(f"Wrote {output}. Look it over, then: sweepyard run {output}"))
