"""Every page in Chromium, over what real campaigns have stored."""

import json
import shutil

import pytest

from tests.stores.campaigns import CAMPAIGNS
from tests.stores.keep import STORES, unpack
from tests.support.browser import browsing, serving

HOSTILE = "</script><img src=//example.invalid/x onerror=alert(1)>'\\\"]"
NIGHTLY = rf"""
    name: {json.dumps(f"heat {HOSTILE}")}
    kind: command
    parameters: {{n: [1, 2], method: [cg, {json.dumps(HOSTILE)}]}}
    command: sh solve ${{n}} ${{method}}
    metrics:
      cost: {{pattern: 'cost (\S+)', better: lower}}
      image: 'image (\S+)'
"""
KINDS = {
    "command": (["size against n"], "NaN"),
    "sweep": (["Test t: speed-up against error"], "each compiler and flag"),
    "bisect": (
        ["The error that each culprit causes in gcc -O2 -ffast-math"],
        "double sum = 0, lost = 0;",
    ),
    "repair": ([], "sum.c"),
    "inject": (["Outcomes", "Executions to find an injection"], "median effect"),
    "sparse": (["List against array"], "Each kernel and variant"),
    "pointsto": (["Solver times"], "open_disk, open_network"),
    "calibrate": (["Between two ranks", "Collectives on 4 ranks", "Cache lines"], "Linear forms"),
    "predict": (["Predicted and simulated on cluster"], "n**2*steps/p"),
    "divergence": (["The classes of values"], "threadIdx.x"),
}


@pytest.fixture
def browser():
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    with browsing() as browser:
        yield browser
        assert browser.errors == []
        assert all(url.startswith(("http://127.0.0.1:", "file:")) for url in browser.requests)


def run_nights(sweepyard, count, cost, image):
    sweepyard.write({"solve": f'echo cost $(($1 * {cost})).$(($$ % 3)) image {image} "$2"'})
    return [sweepyard.run(NIGHTLY)["run"] for _ in range(count)]


def test_from_the_overview_to_a_regression_and_its_provenance(sweepyard, browser):
    run_nights(sweepyard, 4, cost=100, image=1)
    bad = run_nights(sweepyard, 3, cost=130, image="nan")
    sweepyard("events", "last")
    page = browser.page
    with serving(sweepyard) as link:
        browser.open(link)
        assert "token" not in page.url
        assert HOSTILE in browser.text
        assert browser.follow(".events a:has-text('regression')") == ["cost"]
        assert "solve" in browser.text
        browser.follow("text=Provenance and logs >> nth=1")
        assert f"sweepyard replay {bad[0]} " in browser.text
        assert "cost 130." in browser.text or "cost 260." in browser.text

        assert {"cost", "image"} <= set(browser.follow("text=Its history"))
        assert page.locator(".plot text", has_text="NaN").count() == 3
        browser.follow(".trail a")
        assert page.locator(".spark").count() == 4
        assert browser.follow("text=Newest run") == ["cost against n"]
        assert "/runs/flow-run/" in page.locator("text=Open in Prefect").get_attribute("href")
        page.select_option("[name=x]", "method")
        assert browser.follow("text=Draw") == ["cost against method"]
        with page.expect_navigation():
            page.keyboard.press("/")
            page.keyboard.type("cost > 200\n")
        assert page.locator(".results tbody tr").count() == 2
        light = page.locator(".plot .role-mark path").first.get_attribute("fill")
        page.locator("#theme").press("Enter")
        page.locator(f".plot .role-mark path:not([fill='{light}'])").first.wait_for()
        assert browser.follow("text=Compare with the run before") == ["The largest changes"]
        for name in ("Events", "History", "Runs", "Compare"):
            browser.follow(f"nav >> text={name}")
            assert page.locator("h1").inner_text() == name

    sweepyard("report", "--site", "site")
    browser.open((sweepyard.folder / "site/index.html").as_uri())
    assert browser.follow(".events a:has-text('regression')") == ["cost"]
    assert "image" in browser.follow("text=Whole history")


def test_each_kind_draws_its_own_view_on_a_page_and_in_a_file(sweepyard, browser):
    assert KINDS.keys() == CAMPAIGNS.keys()
    unpack(max(STORES.glob("*.tar.xz")), sweepyard.home)
    with serving(sweepyard) as link:
        for run, (titles, text) in KINDS.items():
            drawn = browser.open(link.replace("/?", f"/runs/{run}?"))
            assert [each.partition(",")[0] for each in drawn] == titles
            assert text in browser.text
            browser.follow(".results tbody a")
            assert "Trials and logs" in browser.text

    sweepyard("report", run, "-o", "report.html")
    browser.requests.clear()
    assert browser.open((sweepyard.folder / "report.html").as_uri()) == titles
    assert len(browser.requests) == 1
    browser.page.fill("[placeholder='Search the rows']", "transpose_padded")
    assert browser.page.locator(".results tbody tr:visible").count() == 1
