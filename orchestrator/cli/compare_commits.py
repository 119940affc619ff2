"""`compare-commits`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from orchestrator.campaign.campaign import Campaign
from orchestrator.cli.bisect import Test, Variant
from orchestrator.cli.changes import Junit, write_junit
from orchestrator.cli.destination import check_output, write_text
from orchestrator.cli.output import FailOn, Json, Where
from orchestrator.cli.run import conclude, start_run
from orchestrator.kinds.change.view import Comparison, view_of
from orchestrator.model.codec import decode
from orchestrator.model.event import Change, Verdict, counts_of
from orchestrator.model.site import ANYWHERE
from orchestrator.model.view import Code
from orchestrator.reporting.describe import answer_document
from orchestrator.reporting.markdown import markdown_of


def compare_commits(
    file: Path,
    base: Annotated[str, Parameter(help="The branch that this one is to be merged into.")],
    head: Annotated[str | None, Parameter(help="By default, the working tree.")] = None,
    /,
    *,
    variant: Variant = None,
    test: Test = None,
    markdown: Annotated[Path | None, Parameter(help="Also write a pull request's comment.")] = None,
    junit: Junit = None,
    json: Json = False,
    fail_on: FailOn = (),
    where: Where = ANYWHERE,
) -> int:
    for output, suffixes in ((markdown, (".md", ".markdown", "")), (junit, (".xml",))):
        if output:
            check_output(output, suffixes, [file])
    commits = {"kind": "compare-commits", "base": base, "head": head}
    campaign = Campaign(file, commits | {"variant": variant, "test": test})
    state, verdicts = start_run(campaign, fail_on, where)
    document = answer_document(state)
    changes = [Change({"run": state.id}, "", Verdict.CHANGED, message=state.message)]
    text = markdown_of([Code("The commits could not be compared", state.message)])
    if state.summary:
        comparison = decode(state.summary, Comparison)
        changes, text = comparison.changes, markdown_of(view_of(comparison))
        document["verdicts"] = counts_of(changes)
    if markdown:
        write_text(markdown, text)
    if junit:
        write_junit(junit, state.name, changes)
    return conclude(state, verdicts, json, document)
