from orchestrator.kinds.command.summary import CommandSummary, view_of
from orchestrator.model.result import Finding, Result
from orchestrator.model.view import Table


def test_no_failure_hides_behind_remarks_or_a_commoner_failure():
    summary = CommandSummary({})
    for n, outcome in enumerate(["ok"] * 40 + ["failed"] * 50 + ["timed_out"]):
        summary.add(Result({"n": n}, outcome, findings=(Finding("something"),)))
    (problems,) = (e for e in view_of(summary) if isinstance(e, Table) and e.title == "Problems")
    assert {row[2] for row in problems.rows} == {"failed", "timed_out"}
    assert "30 of 50 failed, 1 timed_out" in problems.caption
