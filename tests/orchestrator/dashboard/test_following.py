"""From the overview to a changed line and a decision, in Chromium, over two real nights."""

import itertools
import subprocess

from tests.support.browser import serving

CAMPAIGN = """
    name: heat
    kind: sweep
    program: {sources: '*.c', link: -lm}
    tests: {short: '${exe} 100', long: '${exe} 100000'}
    baseline: gcc -O0
    variants:
      - gcc -O2 -fno-math-errno -fomit-frame-pointer
      - gcc -O2 -fno-math-errno -fomit-frame-pointer -ffast-math
    tolerance: {relative: 1e-15}
    timing: {budget: 0.1s}
    confirm: false
"""
MAIN = r"""
    #include <stdio.h>
    #include <stdlib.h>
    double total(int count);
    int main(int one, char **words) { printf("total %.17g\n", total(atoi(words[1]))); }
"""
PLAIN = """
    double total(int count) { return count; }
"""
COMPENSATED = """
    double total(int count) {
        double sum = 0, lost = 0;
        for (int i = 0; i < count; i++) {
            double term = 0.1 - lost, next = sum + term;
            lost = (next - sum) - term;
            sum = next;
        }
        return sum;
    }
"""
NEW_FILES = {f"added{n}.c": f"int unused{n};" for n in range(8)}


def commit(team, subject, files):
    team.write(files)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", subject]):
        subprocess.run([*git, *words], cwd=team.folder, check=True)


def two_nights(team):
    commit(team, "count", {"campaign.yaml": CAMPAIGN, "main.c": MAIN, "total.c": PLAIN})
    team("run", "campaign.yaml")
    commit(team, "add up", {**NEW_FILES, "total.c": COMPENSATED})
    team("run", "campaign.yaml")
    return team.json("events", "heat")


def overprints(page):
    texts = page.locator("figure:has-text('Test long: speed-up') .role-mark text").all()
    return [
        (a, b)
        for a, b in itertools.combinations([each.bounding_box() for each in texts], 2)
        if a["width"] and b["width"]
        if all(
            a[s] < b[s] + b[n] and b[s] < a[s] + a[n] for s, n in (("x", "width"), ("y", "height"))
        )
    ]


def test_a_changed_result_is_followed_to_its_line_repaired_and_closed(team, browser):
    two_nights(team)
    team.write({"total.c": "the working tree has moved on"})
    page = browser.page
    with serving(team) as link:
        browser.open(link)
        browser.check_accessible()
        browser.follow("#campaigns + section a")
        chart = page.locator("figure:has-text('Test long: speed-up')")
        assert chart.locator("text=tolerance 1e-15").count() == 1
        assert chart.locator("text=rounding noise").count() == 1
        assert "-ffast-math" not in chart.locator(".command code").inner_text()
        assert overprints(page) == []
        point = chart.locator(".role-mark path[aria-label*='differs']")
        tile = page.locator("figure:has-text('Tests by variants') td:has-text('differs')").first
        tone = tile.evaluate("cell => getComputedStyle(cell).getPropertyValue('--tone')")
        assert point.get_attribute("fill") == tone
        assert "… -ffast-math" in browser.text and "significant digits" in browser.text
        browser.check_accessible()

        page.fill("[name=where]", "rounding=beyond test=long")
        browser.follow("text=Add filter")
        assert page.locator(".results tbody tr").count() == 1
        browser.follow("figure:has-text('Tests by variants') a:has-text('differs')")
        result = page.url
        assert page.locator("text=Bisect to the line").count() == 0
        browser.sign_in("first-editor")
        browser.follow("text=Bisect to the line")
        assert "started by first-editor" in browser.text
        browser.wait_for("Blame in")
        browser.follow("button:text('Repair')")
        browser.wait_for("once it is taken back on total.c")
        browser.follow(".trail a")
        browser.follow(".trail a:has-text('result')")
        assert page.url == result
        browser.follow("text=Run again")
        browser.wait_for("complete")
        assert page.locator(".results tbody tr", has_text="differs").count() == 1

        browser.open(result)
        assert page.locator("#follow-ups li").count() == 3
        browser.check_accessible()
        browser.follow("#follow-ups li:has-text('bisect') a:has-text('total.c:')")
        assert page.locator(":target").get_attribute("class") == "remarked"
        browser.check_accessible()
        browser.follow(":target a:has-text('bisect result')")
        browser.follow(".trail a:has-text('result')")
        browser.follow("h2:text('Events in its history') + ul a")
        diffs = page.locator("main > section h3 .mono").all_inner_texts()
        assert diffs[:2] == ["total.c", "added0.c"]
        browser.follow(".files a:text('added7.c')")
        assert "+int unused7;" in browser.text
        page.go_back()
        browser.follow("dd:has-text('commit') >> nth=1 >> a.mono >> nth=1")
        browser.follow("h2:text('Events first seen at it') + p + ul a")

        event = page.url
        page.fill("[placeholder^='Ticket']", "https://tracker.invalid/7")
        page.fill("textarea", "half a thought")
        browser.follow("button:text('Link')")
        assert page.input_value("textarea") == "half a thought"
        assert page.locator("a[href='https://tracker.invalid/7']").count() == 1
        for button, state in (("False alarm", "false alarm"), ("Reopen", "open")):
            page.fill("textarea", f"since <b>{button}</b>")
            browser.follow(f"button:text('{button}')")
            assert page.locator(".triage dd").first.inner_text() == state
        assert (
            "first-editor reopened it" in browser.text
            and "since <b>False alarm</b>" in browser.text
        )
        browser.check_accessible()

        team("report", "--site", "site")
        browser.open((team.folder / "site/index.html").as_uri())
        browser.follow(".events a")
        assert "first-editor reopened it" in browser.text
        assert page.locator("form, textarea").count() == 0
        browser.follow("text=Result and logs >> nth=1")
        assert page.locator("form").count() == 0

        browser.open(event)
        browser.follow("button:text('Expected')")
        browser.follow("nav >> text=Overview")
        still_open = page.locator(".events a.title").evaluate_all("all => all.map(a => a.href)")
        assert len(still_open) == 1 and event not in still_open


def test_a_search_and_significant_digits_have_their_pictures(team, browser):
    main = MAIN.replace("{ printf", "{ usleep(30000); printf")
    team.write({"main.c": f"#include <unistd.h>\n{main}", "total.c": COMPENSATED})
    subject = "program: {sources: '*.c'}\ntests: {t: '${exe} 99'}\nbaseline: gcc -O1\n"
    tuned = team.run(f"kind: tune\n{subject}budget: 4 builds\ntiming: {{budget: 1s}}")
    digits = team.run(f"kind: digits\n{subject}biggest: 1")
    with serving(team) as link:
        assert "The search" in browser.open(link.replace("/?", f"/runs/{tuned['run']}?"))
        browser.check_accessible()
        drawn = browser.open(link.replace("/?", f"/runs/{digits['run']}?"))
        assert drawn == ["The outputs with the fewest"]
