"""Every page in Chromium, over what real campaigns have stored."""

import json
import os
import subprocess
from pathlib import Path
from unittest import mock

from tests.stores.campaigns import CAMPAIGNS
from tests.stores.keep import STORES, unpack
from tests.support.browser import serving
from tests.support.postgres import running_postgres
from tests.support.waiting import wait_until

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


def run_nights(sweepyard, count, cost, image):
    sweepyard.write({"solve": f'echo cost $(($1 * {cost})).$(($$ % 3)) image {image} "$2"'})
    return [sweepyard.run(NIGHTLY)["run"] for _ in range(count)]


def test_a_regression_is_followed_charted_and_compared(sweepyard, postgres, browser):
    sweepyard.environment["SWEEPYARD_DATABASE_URL"] = postgres.new_database()
    good = run_nights(sweepyard, 4, cost=100, image=1)
    bad = run_nights(sweepyard, 3, cost=130, image="nan")
    sweepyard("events", "last")
    page = browser.page
    with serving(sweepyard) as link:
        browser.open(link)
        assert "token" not in page.url
        assert HOSTILE in browser.text and "Something needs a look" in browser.text
        assert browser.follow(".events a:has-text('cost')") == ["cost"]
        assert "solve" in browser.text
        assert page.locator("form[method=post]").count() == 0
        assert browser.follow("text=On one chart") == ["cost"]
        assert page.locator(".plot .mark-line path").count() == 4
        browser.check_accessible()
        page.go_back()
        browser.follow("text=Result and logs >> nth=1")
        assert f"sweepyard replay {bad[0]} " in browser.text
        assert "cost 130." in browser.text or "cost 260." in browser.text

        assert {"cost", "image"} <= set(browser.follow("text=Its history"))
        assert page.locator(".plot text", has_text="NaN").count() == 3
        browser.follow(".trail a")
        assert page.locator(".spark").count() == 4
        browser.check_accessible()
        page.check("[name=series] >> nth=0")
        page.check("[name=series] >> nth=3")
        browser.follow("text=Chart the ticked")
        assert page.locator(".plot .mark-line path").count() == 2
        page.go_back()
        assert browser.follow("text=Newest run") == ["cost against n"]
        assert "/runs/flow-run/" in page.locator("text=Open in Prefect").get_attribute("href")
        page.select_option("[name=x]", "method")
        assert browser.follow("text=Draw") == ["cost against method"]
        with page.expect_navigation():
            page.keyboard.press("/")
            page.keyboard.type("200 < cost < 300 AND method=cg\n")
        assert page.locator(".results tbody tr").count() == 1
        light = page.locator(".plot .role-mark path").first.get_attribute("fill")
        page.locator("#theme").press("Enter")
        page.locator(f".plot .role-mark path:not([fill='{light}'])").first.wait_for()

        browser.follow("text=Compare with the run before")
        page.click("summary")
        page.fill("[name=find]", good[0][:6])
        browser.follow("button:text('Search all runs')")
        page.check(f"[name=before][value='{bad[-1]}']")
        page.check(f"[name=after][value='{good[0]}']")
        assert browser.follow("button:text('Compare')") == ["The largest changes"]
        assert f"From run {good[0][:8]}" in browser.text
        browser.check_accessible()
        for name in ("Events", "History", "Runs", "Compare"):
            browser.follow(f"nav >> text={name}")
            assert page.locator("h1").inner_text() == name

        browser.follow("nav >> text=Events")
        browser.sign_in("first-editor")
        page.check("[data-all]")
        page.select_option("[name=action]", "assign")
        page.fill("[name=text]", HOSTILE)
        browser.follow("text=Apply to the ticked")
        assert browser.text.count("assigned to </script>") == page.locator(".events li").count() > 1
        browser.check_accessible()

    sweepyard("report", "--site", "site")
    browser.open((sweepyard.folder / "site/index.html").as_uri())
    assert browser.follow(".events a:has-text('cost')") == ["cost"]
    assert "image" in browser.follow("text=Whole history")


def test_results_appear_as_they_are_stored_and_a_stale_page_says_so(serviceless, browser):
    campaign = r"""
        kind: command
        parameters: {n: [1, 2]}
        command: sh step ${n}
        files: [field.bin]
        metrics: {ratio: 'ratio (\S+)'}
    """
    step = rf"""
        while [ ! -e '{serviceless.folder}/go'$1 ]; do sleep 0.1; done
        printf '\033[31mred\033[0m ratio 1.000012\n'; printf 'a\000b' > field.bin
    """
    serviceless.write({"campaign.yaml": campaign, "step": step})
    page = browser.page
    with (
        running_postgres() as server,
        mock.patch.dict(serviceless.environment, SWEEPYARD_DATABASE_URL=server.new_database()),
        serving(serviceless) as link,
        serviceless.start("run", "campaign.yaml") as running,
    ):
        try:
            wait_until(lambda: serviceless.json("runs"))
            browser.open(link.replace("/?", "/runs/last?"))
            serviceless.write({"go1": ""})
            page.locator("td.number", has_text="1.000012").wait_for()
            with server.frozen():
                browser.wait_for("seconds old")
                assert "has stopped answering" in browser.text
            page.locator("#stale").wait_for(state="hidden")
            browser.errors[:] = [each for each in browser.errors if "503" not in each]
        finally:
            serviceless.write({"go1": "", "go2": ""})
        browser.wait_for("complete")
        assert running.wait() == 0
        browser.follow(".results tbody a")
        assert "red ratio" in browser.text and "[31m" not in browser.text
        with page.expect_download() as saved:
            page.click(".files >> text=field.bin")
        assert saved.value.suggested_filename == "field.bin"
        assert saved.value.path().read_bytes() == b"a\0b"
        pasted = page.locator("details .command code").first.inner_text()
        folders = f"{Path(serviceless.program).parent}:{os.environ['PATH']}"
        environment = serviceless.environment | {"PATH": folders}
        assert "ratio 1.000012" in subprocess.check_output(
            pasted, shell=True, cwd="/", env=environment, text=True
        )


def test_each_kind_draws_its_own_view_on_a_page_and_in_a_file(sweepyard, browser):
    assert KINDS.keys() == CAMPAIGNS.keys()
    unpack(max(STORES.glob("*.tar.xz")), sweepyard.home)
    with serving(sweepyard) as link:
        for run, (titles, text) in KINDS.items():
            drawn = browser.open(link.replace("/?", f"/runs/{run}?"))
            assert {each.partition(",")[0] for each in drawn} == set(titles)
            assert text in browser.text
            browser.follow(".results tbody a")
            assert "Trials and logs" in browser.text

    sweepyard("report", run, "-o", "report.html")
    browser.requests.clear()
    assert browser.open((sweepyard.folder / "report.html").as_uri()) == titles
    assert len(browser.requests) == 1
    browser.page.fill("[placeholder='Search the rows']", "transpose_padded")
    assert browser.page.locator(".results tbody tr:visible").count() == 1
