"""Slowdowns that are confirmed by a rerun, and branches that are compared before their merge.

Each planted slowdown is severalfold, so no verdict rests on the machine.
"""

import subprocess
from xml.etree import ElementTree

import pytest

pytestmark = pytest.mark.slow

CAMPAIGN = """
    name: heat
    kind: sweep
    program: {sources: '*.c', link: -lm}
    tests: {'a|b @all <i>': '${exe}'}
    baseline: gcc -O1
    variants: gcc -O3
    timing: {budget: 0.5s}
    confirm: 20s
"""
SOURCE = r"""
    #include <stdio.h>
    unsigned a[4096], b[4096];
    static void prepare(void) {
        for (volatile int i = 0; i < 1000000; i++);
    }
    __attribute__((noinline)) void smooth(void) {
        for (int i = 0; i < 4096; i++) BODY;
    }
    int main(int one, char **words) {
        prepare();
        for (int t = 0; t < 10000; t++) smooth();
        printf("total %.3f\n", TOTAL);
    }
"""
QUICK, SLOW = "a[i] += b[i]", "a[i] += b[i] + a[i / 2] / (b[i] + 3)"


class Project:
    def __init__(self, sweepyard):
        self.sweepyard = sweepyard
        sweepyard.write({"campaign.yaml": CAMPAIGN, ".gitignore": "*.xml\n*.md"})
        self.git("init", "--initial-branch=main")
        self.first = self.commit("first")

    def git(self, *words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        command = ["git", *identity, *words]
        return subprocess.check_output(command, cwd=self.sweepyard.folder, text=True).strip()

    def edit(self, body=QUICK, total="one * 0.1 / 3 + 0.7", comment=""):
        text = SOURCE.replace("BODY", body).replace("TOTAL", total)
        self.sweepyard.write({"heat.c": f"{text}// {comment}"})

    def commit(self, subject, **changes):
        self.edit(**changes, comment=subject)
        self.git("add", ".")
        self.git("commit", "-m", subject)
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def project(serviceless):
    return Project(serviceless)


def test_a_slowdown_is_confirmed_explained_and_traced_on_its_first_night(serviceless, project):
    serviceless("run", "campaign.yaml")
    project.commit("harmless")
    slower = project.commit("divide", body=SLOW)
    project.commit("harmless too", body=SLOW)
    told = serviceless("night", "campaign.yaml", "--fail-on", "regression", status=1).stdout
    (event,) = serviceless.json("events")
    assert (event["verdict"], event["cause"], event["evidence"]) == ("regression", "code", "rerun")
    assert event["culprit"]["commit"] == slower
    function = event["functions"][0]
    assert (function["function"], function["file"]) == ("smooth", "heat.c")
    assert f"+        for (int i = 0; i < 4096; i++) {SLOW};" in function["diff"]
    assert "line 7 is no longer vectorised" in function["remarks"][0]
    assert "confirmed by a rerun" in told and "smooth at heat.c:7" in told
    runs = len(serviceless.json("runs"))
    serviceless("night", "campaign.yaml")
    assert len(serviceless.json("runs")) == runs


def test_a_branch_is_compared_with_its_merge_base(serviceless, project):
    project.git("checkout", "-b", "work")
    project.commit("divide", body=SLOW, total="one * 0.1f / 3 + 0.7")
    project.git("checkout", "main")
    project.commit("meanwhile", total="2.0")
    outputs = ("--markdown", "out.md", "--junit", "out.xml", "--fail-on", "regression")
    found = serviceless.json("compare-commits", "campaign.yaml", "main", "work", *outputs, status=1)
    assert found["before"] == project.first[:12]
    slower, changed = found["changes"]
    assert slower["functions"][0]["function"] == "smooth"
    assert "beyond rounding" in changed["message"]
    assert len(ElementTree.parse(serviceless.folder / "out.xml").findall(".//failure")) == 2
    assert r"test=a\|b @all <i> `" in (serviceless.folder / "out.md").read_text()

    project.edit(total="2.0", comment="uncommitted")
    found = serviceless.json("compare-commits", "campaign.yaml", "HEAD", "--fail-on", "changed")
    assert (found["after"], found["verdicts"]) == ("the working tree", {"unchanged": 2})


def test_commits_that_cannot_be_compared_each_get_their_message(serviceless, project):
    def refusal(*commits):
        return serviceless("compare-commits", "campaign.yaml", *commits, status=2).stderr

    project.commit("broken", body="}")
    assert "the working tree does not build" in refusal("HEAD~1")
    assert "no branch, tag or commit `mian`" in refusal("mian")
    project.git("checkout", "--orphan", "other")
    project.commit("unrelated")
    assert "no common ancestor" in refusal("main")
    project.git("clone", "--depth=1", "--branch=main", f"file://{serviceless.folder}", "shallow")
    serviceless.folder /= "shallow"
    assert "git fetch --unshallow" in refusal("HEAD~1")


def test_a_rewritten_branch_cannot_be_searched(serviceless, project):
    serviceless.write({"campaign.yaml": CAMPAIGN.replace("{budget: 0.5s}", "false")})
    project.commit("soon gone")
    serviceless("run", "campaign.yaml")
    project.git("reset", "--soft", "HEAD~1")
    project.commit("in its place", total="2.0")
    serviceless("run", "campaign.yaml")
    (event,) = serviceless.json("events", "heat")
    assert "has been rewritten" in serviceless("bisect-commits", event["event"], status=2).stderr


@pytest.mark.parametrize("more", ["repository: .", "protect: true"])
def test_the_file_may_name_a_repository_or_its_tree_by_full_path(serviceless, project, more):
    tree = f"directory: '{serviceless.folder}', link"
    campaign = CAMPAIGN.replace("link", tree).replace("{budget: 0.5s}", "false") + f"    {more}"
    serviceless.write({"campaign.yaml": campaign})
    project.edit(total="2.0")
    assert serviceless.json("compare-commits", "campaign.yaml", "HEAD")["verdicts"] == {
        "changed": 1
    }


def test_no_commit_is_blamed_for_a_change_of_flags(serviceless, project):
    project.commit("either", body=f"\n#ifdef SLOW\n{SLOW},\n#endif\n{QUICK}")
    serviceless("run", "campaign.yaml")
    serviceless.write({"campaign.yaml": CAMPAIGN.replace("link", "flags: -DSLOW, link")})
    project.git("commit", "-am", "the campaign alone")
    assert "do not show the change" in serviceless("night", "campaign.yaml").stderr
    assert serviceless.json("events")[0]["culprit"] is None


def test_under_a_tolerance_of_rounding_only_more_is_an_event(serviceless, project):
    campaign = CAMPAIGN.replace("{budget: 0.5s}", "false\n    tolerance: rounding")
    serviceless.write({"campaign.yaml": campaign})
    counts = []
    for total in ("(one * 0.1 + 0.2) + 0.3", "one * 0.1 + (0.2 + 0.3)", "one * 0.1f + 0.2 + 0.3"):
        project.edit(total=total)
        serviceless("run", "campaign.yaml")
        counts.append(len(serviceless.json("events", "heat")))
    assert counts == [0, 0, 1]


def test_each_side_is_built_as_its_own_campaign_file_says(serviceless, project):
    campaign = CAMPAIGN.replace("{budget: 0.5s}", "false").replace("link", "flags: -DN=1.0, link")
    serviceless.write({"campaign.yaml": campaign})
    project.commit("by a flag", total="N")
    serviceless.write({"campaign.yaml": campaign.replace("1.0", "2.0")})
    assert serviceless.json("compare-commits", "campaign.yaml", "HEAD")["verdicts"] == {
        "changed": 1
    }


def test_a_failed_night_is_an_event_that_a_report_can_show(serviceless, project):
    serviceless.write({"campaign.yaml": CAMPAIGN.replace("{budget: 0.5s}", "false")})
    serviceless("run", "campaign.yaml")
    project.commit("broken", body="}")
    serviceless("night", "campaign.yaml", status=2)
    assert [each["verdict"] for each in serviceless.json("events")] == ["night_failed"]
    serviceless("report", "--site", "pages")
    assert (serviceless.folder / "pages/index.html").exists()
