"""`compare`."""

from orchestrator.cli.changes import Junit, changes_table, write_junit
from orchestrator.cli.draw import draw
from orchestrator.cli.output import ExitStatus, FailOn, Json, RunName, failing, print_json
from orchestrator.model.event import Verdict, counts_of
from orchestrator.model.run import Status
from orchestrator.model.view import Block, Note, Table
from orchestrator.store import queries
from orchestrator.store.database import open_store
from orchestrator.trends.origins import differences
from orchestrator.trends.pair import compare_runs
from workers.errors import InputError

DIFFERENCES_SHOWN = 30


def compare(
    before: RunName,
    after: RunName,
    /,
    *,
    json: Json = False,
    fail_on: FailOn = (),
    junit: Junit = None,
) -> int:
    verdicts = failing(fail_on, Verdict)
    with open_store() as store:
        first, second = (queries.find_run(store, each) for each in (before, after))
        for each in (first, second):
            if each.status != Status.COMPLETE:
                raise InputError(f"run {each.id} is {each.status}", "compare complete ones")
        old, new = (
            (result for _, result in queries.results_of(store, each)) for each in (first, second)
        )
        changes = compare_runs(old, new, queries.definition_of(store, second.id).metrics)
        unlike = differences(store, first.id, second.id)
    counts = counts_of(changes)
    if junit:
        write_junit(junit, second.name, changes)
    if json:
        print_json(
            {
                "before": first.id,
                "after": second.id,
                "verdicts": counts,
                "changes": changes,
                "provenance": unlike,
            }
        )
    else:
        told = ", ".join(f"{count} {verdict}" for verdict, count in counts.items()) or "no results"
        rows = [(each.what, each.before, each.after) for each in unlike[:DIFFERENCES_SHOWN]]
        tables = [changes_table(changes), Table("What else differs", ("", "before", "after"), rows)]
        blocks: list[Block] = [Note(f"From run {first.id} to {second.id}: {told}.")]
        draw([*blocks, *(table for table in tables if table.rows)])
    return ExitStatus.FOUND if verdicts & counts.keys() else ExitStatus.FINISHED
