"""What the server answers, over a small store and with no browser."""

import codecs
import csv
import io
import math
from datetime import UTC, datetime, timedelta

import pytest
from starlette.testclient import TestClient

import sweepyard as notebook
from orchestrator.dashboard.access import Tokens
from orchestrator.dashboard.application import Dashboard
from orchestrator.dashboard.drawing.text import number
from orchestrator.model.night import Cron, Night, Schedule
from orchestrator.model.result import Measurement, Result
from orchestrator.model.run import Progress, Status
from orchestrator.model.settings import Settings
from orchestrator.nightly.digest import tell
from orchestrator.store.database import open_store
from orchestrator.store.nights import claim, put_schedule
from tests.support.postgres import running_postgres
from tests.support.stored import new_run
from workers.process.artifacts import Artifacts

TOKEN, WRITE_TOKEN = "open sesame", "mightier"
TIMES = {"=1+1": 3.0, "<b>cg</b>": math.nan, "lu": math.inf, "qr": 1.0}


def client_of(settings):
    application = Dashboard(settings, Tokens(TOKEN, WRITE_TOKEN)).application()
    return TestClient(application, headers={"Authorization": f"Bearer {TOKEN}"})


@pytest.fixture
def run(tmp_path):
    with open_store(Settings(tmp_path)) as store:
        writer = new_run(store, "heat")
        for place, (method, time) in enumerate(TIMES.items(), 1):
            outcome = "ok" if math.isfinite(time) else "failed"
            writer.add_result(
                place, Result({"method": method}, outcome, {"time": Measurement(time)})
            )
        writer.close(Status.COMPLETE)
    return writer.id


@pytest.fixture
def client(tmp_path):
    return client_of(Settings(tmp_path))


def test_nothing_is_served_without_the_token(client, run):
    del client.headers["Authorization"]
    for address in ("/", f"/runs/{run}?format=json", "/static/page.js", "/nowhere", "/?token=%ff"):
        answer = client.get(address, headers={"Authorization": "Bearer wrong"})
        assert (answer.status_code, "heat" in answer.text) == (401, False)
    linked = client.get("/runs", params={"token": TOKEN})
    assert "sesame" not in linked.text + linked.headers["Set-Cookie"]
    assert "HttpOnly" in linked.headers["Set-Cookie"]
    assert client.get("/runs").status_code == 200
    assert client.post("/runs").status_code == 405


@pytest.mark.parametrize(
    ("query", "numbers"),
    [
        ("sort=-time", [3, 1, 4, 2]),
        ("outcome=OK&sort=time", [4, 1]),
        ("where=time+>=+3e0&where=", [1, 3]),
        ("where=method==lu", [3]),
        ("where=~CG<", [2]),
        ("size=3&page=2&utm_source=chat", [4]),
        ("where=Method='LU', outcome=FAILED and time≥2", [3]),
        ("where=QR  ok time<2", [4]),
        ("where=time=nan&sort=time", [2]),
        ("where=time!=NaN", [1, 3, 4]),
        ("where=method=qr ok", [4]),
        ("where=method=qr lu", []),
        ("where=ok AND qr", [4]),
        ("where=1<time<=3", [1]),
        ("where=2>time", [4]),
        ("where=time=>3", [1, 3]),
        ("where=time>0,time<2", [4]),
        ("where=method<>lu; outcome=failed", [2]),
    ],
)
def test_filters_choose_the_results(client, run, query, numbers):
    answer = client.get(f"/runs/{run}?{query}", headers={"Accept": "application/json"}).json()
    assert [each["result"] for each in answer["results"]] == numbers


def test_a_bad_filter_is_named_and_what_is_unknown_is_not_found(client, run):
    bad = ["page=0", "size=many", "sort=speed", "where=time>soon", "where=a%00", "outcome=fine"]
    bad += ["where=method=qr tmie<2", "where=qr OR lu", "where=1<tmie<3", "where=method:qr"]
    for query in [*bad, "where=outcome=okk", "x=n", "sotr=time", "format=pdf", "page=1&page=2"]:
        answer = client.get(f"/runs/{run}?{query}")
        assert answer.status_code == 400
        assert f"Filter <code>{query.partition('=')[0]}</code>" in answer.text
    missing = ["/runs/nothing", "/runs/%00", f"/runs/{run}/results/5", "/history?campaign=cold"]
    missing += ["/events?campaign=cold", "/events?first_bad=nothing"]
    for address in [
        *missing,
        f"/events/{10**30}",
        "/history/0",
        "/artifacts/..%2Fsweepyard.sqlite",
    ]:
        answer = client.get(address)
        assert (answer.status_code, "Not found" in answer.text) == (404, True), address


def test_text_stays_text_and_special_values_keep_their_names(client, run, tmp_path):
    page = client.get(f"/runs/{run}?y=time").text
    assert "<b>cg" not in page
    assert all(text in page for text in ("&lt;b&gt;cg", ">NaN</td>", ">Infinity</td>"))
    rows = csv.DictReader(io.StringIO(client.get(f"/runs/{run}?outcome=ok&format=csv").text))
    assert [row["method"] for row in rows] == ["'=1+1", "qr"]
    digest = Artifacts.in_home(tmp_path).keep(b"<html><script>alert(1)</script>")
    headers = client.get(f"/artifacts/{digest}").headers
    assert headers["Content-Type"].startswith("text/plain")
    assert headers["X-Content-Type-Options"] == "nosniff"


def test_counts_follow_the_filter_and_columns_cover_the_run(client, tmp_path):
    with open_store(Settings(tmp_path)) as store:
        writer = new_run(store, "mesh")
        for n in range(1, 1101):
            late = {"late": Measurement(1.000012)} if n == 1100 else {}
            flags = "gcc -O2" if n % 2 else "gcc -O2 -g \N{MICRO SIGN}"
            writer.add_result(
                n, Result({"n": n, "with": flags}, "ok" if n % 10 else "failed", late)
            )
        writer.close(Status.COMPLETE)
    found = client.get("/runs/mesh?where=n>50&outcome=failed&format=json").json()
    assert (found["matching"], found["matching_outcomes"]) == (105, {"ok": 945, "failed": 105})
    assert client.get("/runs/mesh?where=with=gcc -O2 n<5&format=json").json()["matching"] == 2
    assert "n is <code>1,2</code>. Its values include" in client.get("/runs/mesh?where=n=1,2").text
    assert ">late</a>" in client.get("/history?campaign=mesh").text
    assert ">1.000012<" in client.get("/runs/mesh?sort=-late").text
    assert client.get("/runs/mesh?format=csv").content.startswith(codecs.BOM_UTF8)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (1.000012, "1.000012"),
        (0.99999, "0.99999"),
        (2.50003, "2.500"),
        (2.5, "2.5"),
        (1 + 2**-52, "1.0000000000000002"),
        (1000.02, "1,000.02"),
        (12345.67, "12,346"),
        (-1.23456e-9, "-1.235e-09"),
    ],
)
def test_no_number_passes_for_a_rounder_one(value, text):
    assert number(value) == text


def test_an_empty_store_says_what_to_run(client):
    for address in ("/", "/runs", "/events", "/history", "/compare"):
        assert "<code>sweepyard " in client.get(address).text


def test_the_overview_has_missed_nights_and_progress(client, tmp_path):
    with open_store(Settings(tmp_path)) as store:
        added = datetime.now(UTC) - timedelta(days=2, hours=1)
        put_schedule(store, Schedule("heat", "heat.yaml", Cron("0 3 * * *", "UTC"), "", added))
        writer = new_run(store, "mesh")
        writer.progress = Progress("build", 3, 8)
        writer.flush()
        overview = client.get("/?format=json").json()
        assert "build: 3 of 8 trials" in client.get("/").text
        writer.close(Status.COMPLETE)
    assert [each["campaign"] for each in overview["missed"]] == ["heat"] * 2
    assert [each["name"] for each in overview["running"]] == ["mesh"]
    assert client.get("/?format=json").json()["running"] == []


def test_a_missed_night_that_is_an_event_is_not_listed_again(client, run, tmp_path):
    now = datetime.now(UTC)
    with open_store(Settings(tmp_path)) as store:
        claim(store, Night("heat", now, None, "it was skipped", "", now))
        assert len(client.get("/?format=json").json()["missed"]) == 1
        tell(store, "heat")
    overview = client.get("/?format=json").json()
    assert (overview["missed"], overview["topics"]["nights"]["count"]) == ([], 1)


def test_it_says_when_the_database_is_down_and_recovers(tmp_path):
    with running_postgres() as server:
        client = client_of(Settings(tmp_path, server.new_database()))
        for _ in ("before its first page", "and after"):
            server.stop()
            answer = client.get("/runs")
            assert (answer.status_code, "The database is down" in answer.text) == (503, True)
            server.start()
            assert client.get("/runs").status_code == 200


def test_a_run_is_a_data_frame(run, tmp_path, monkeypatch):
    monkeypatch.setenv("SWEEPYARD_HOME", str(tmp_path))
    frame = notebook.results("heat")
    assert list(frame["method"]) == list(TIMES)
    assert (frame["time"].dtype, frame.loc[3, "time"]) == (float, math.inf)
    assert notebook.runs().loc[run, "results"] == 4
