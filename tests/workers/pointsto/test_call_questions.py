import json

import pytest

from workers.errors import InputError
from workers.pointsto.report import Request, make_report, report_sarif

SOURCE = """#include <stdlib.h>
#include <string.h>
typedef void (*action)(void);
static void work(void) {} static void idle(void) { work(); } static void last(void) {}
static struct { const char *name; action run; } table[] = {{"work", work}, {"", 0}};
action spare = idle;
static void run(action given) {
    given(); }
static void (*runner)(action) = run;
int main(int count, char **words) {
    action *kept = malloc(sizeof *kept), copy;
    *kept = table[count].run;
    memcpy(&copy, kept, sizeof copy);
    runner(copy);
    return atexit(last);
}
__attribute__((constructor)) static void early(void) {}
"""


def test_a_target_is_explained_by_its_assignments(analysed):
    analysis = analysed(SOURCE)
    reason = analysis.why("a.c:8", "work")
    assert [(step.line, step.what) for step in reason.steps] == [
        (5, "stored in table[].run"),
        (12, "read from table[].run"),
        (12, "stored in malloc() (a.c:11)"),
        (13, "read from malloc() (a.c:11)"),
        (13, "stored in main:copy"),
        (14, "read from main:copy"),
        (14, "passed to run"),
        (8, "called by run"),
    ]
    assert reason.reaches
    assert analysis.why("run", "work").steps == reason.steps
    assert not analysis.why("run", "idle").reaches
    with pytest.raises(InputError, match=r"no indirect call at `a\.c:9`; the nearest .* `a\.c:8`"):
        analysis.why("a.c:9", "work")


def test_callers_paths_and_dead_functions(analysed):
    analysis = analysed(SOURCE)
    assert [(each.caller, each.indirect) for each in analysis.callers("a.c:work")] == [
        ("idle", False),
        ("run", True),
    ]
    assert [each.callee for each in analysis.path("main", "work")] == ["run", "work"]
    assert analysis.path("main", "idle") is analysis.path("main", "main") is None
    assert [each.name for each in analysis.dead_functions()] == ["idle"]
    with pytest.raises(InputError, match="did you mean `work`"):
        analysis.callers("wrok")


def test_a_path_prefers_calls_whose_signatures_fit(analysed):
    analysis = analysed("""static void work(void) {} void (*plain)(void) = work;
        static void run(void) { plain(); } static void cast(void) { ((void (*)(int))plain)(1); }
        int main(void) { ((void (*)(int))plain)(1); run(); cast(); }""")
    assert [each.callee for each in analysis.path("main", "work")] == ["run", "work"]
    assert [each.callee for each in analysis.path("cast", "work")] == ["work"]


def test_a_function_that_unknown_code_can_reach_is_not_dead(analysed):
    source = "extern void (*hook)(void); static void f(void) {} int main() { hook = f; }"
    assert analysed(source).dead_functions() == []


def test_a_call_with_no_place_has_no_location_in_sarif(analysed):
    analysis = analysed({"a.ll": "define void @f(void ()* %g) { call void %g()\n ret void }"})
    (run,) = json.loads(report_sarif(make_report(analysis, Request(), False), analysis))["runs"]
    assert [each["locations"] for each in run["results"]] == [[]]
