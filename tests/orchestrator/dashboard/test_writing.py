"""Who may change what, and what happens when two do, on Postgres."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from starlette.testclient import TestClient

from orchestrator.dashboard.access import READER_SECONDS, WRITER_SECONDS, Tokens
from orchestrator.dashboard.application import Dashboard
from orchestrator.model.event import Change, Event, Evidence, Verdict
from orchestrator.model.result import Measurement, Result
from orchestrator.model.run import Status
from orchestrator.model.settings import Settings
from orchestrator.store import history
from orchestrator.store.database import open_store
from orchestrator.store.schema import runs
from tests.support.browser import WRITE_TOKEN, serving
from tests.support.postgres import running_postgres
from tests.support.proxy import PREFIX, proxying
from tests.support.stored import new_run

TOKENS = Tokens("open sesame", WRITE_TOKEN)
JSON = {"Accept": "application/json"}


def store_nights(settings, sizes):
    """Each night but the first begins an event of this size."""
    with open_store(settings) as store:
        last = None
        for night, size in enumerate([None, *sizes]):
            writer = new_run(store, "heat")
            writer.add_result(1, result := Result({"n": 1}, "ok", {"time": Measurement(night)}))
            writer.close(Status.COMPLETE)
            created = datetime.now(UTC) - timedelta(len(sizes) - night)
            with store.begin() as connection:
                connection.execute(
                    runs.update().where(runs.c.id == writer.id).values(created=created)
                )
            if size:
                change = Change(
                    {"n": 1}, "time", Verdict.REGRESSION, 1, size, "", result.series("heat")
                )
                evidence = Evidence.SUSPECTED if size == 9 else Evidence.HISTORY
                event = Event("heat", change, last, writer.id, writer.id, evidence=evidence)
                history.record_events(store, [event])
            last = writer.id


@pytest.fixture
def settings(tmp_path, postgres):
    return Settings(tmp_path, postgres.new_database())


@pytest.fixture
def application(settings):
    store_nights(settings, [1.5, 2])
    return Dashboard(settings, TOKENS).application()


def signed_in(application, name, token=WRITE_TOKEN):
    client = TestClient(application)
    client.post("/sign-in", data={"token": token, "author": name}).raise_for_status()
    return client


def form_of(client, event=1):
    page = client.get(f"/events/{event}").text
    return dict(re.findall(r'type="hidden" name="(nonce|back|event|seen)" value="([^"]*)"', page))


def notes(client, event=1):
    found = client.get(f"/events/{event}", headers=JSON).json()["notes"]
    return [(each["by"], each["action"], each["text"]) for each in found]


def test_only_the_right_token_from_our_own_page_writes(application, settings):
    editor, reader = (
        signed_in(application, "first-editor"),
        signed_in(application, "reader", TOKENS.read),
    )
    form = form_of(editor) | {"action": "acknowledge"}
    stranger, other_sign_in = TestClient(application), signed_in(application, "first-editor")
    read_only = TestClient(Dashboard(settings, Tokens(TOKENS.read)).application())
    refusals = [
        (stranger, {}, 401),
        (stranger, {"Authorization": "Bearer "}, 401),
        (stranger, {"Authorization": f"Bearer {TOKENS.read}"}, 403),
        (reader, {}, 403),
        (other_sign_in, {}, 403),
        (editor, {"Sec-Fetch-Site": "same-site"}, 403),
        (read_only, {"Authorization": f"Bearer {WRITE_TOKEN}"}, 401),
        (read_only, {"Authorization": f"Bearer {TOKENS.read}"}, 403),
    ]
    for client, headers, status in refusals:
        for address, action in (("/events", "acknowledge"), ("/runs/heat/results/1", "rerun")):
            sent = {"nonce": form["nonce"], "action": action, "author": "reader"}
            sent |= {"event": 1} if address == "/events" else {}
            assert client.post(address, data=sent, headers=headers).status_code == status
    assert stranger.post("/events", params={"token": WRITE_TOKEN}, data=form).status_code == 401
    assert "<form" not in reader.get("/events/1").text
    assert notes(editor) == []
    assert len(editor.get("/runs", headers=JSON).json()["runs"]) == 3

    assert editor.post("/events", data=form | {"author": "reader"}).url.path == "/events/1"
    script = {"Authorization": f"Bearer {WRITE_TOKEN}", **JSON}
    sent = {"event": [1, 2], "action": "comment", "text": "seen", "author": "a script"}
    assert stranger.post("/events", data=sent, headers=script).json() == {"events": [1, 2]}
    assert notes(editor) == [("first-editor", "acknowledge", ""), ("a script", "comment", "seen")]


def test_a_form_names_only_what_is_stored(application):
    editor = signed_in(application, "first-editor")
    form = form_of(editor)
    for bad in ({"action": "sh"}, {"action": "rerun", "variant": "sh"}, {"action": "bisect"}):
        assert (
            editor.post("/runs/heat/results/1", data={"nonce": form["nonce"], **bad}).status_code
            == 400
        )
    sent = form | {"action": "expected", "event": [1, 99]}
    assert (editor.post("/events", data=sent).status_code, notes(editor)) == (404, [])
    for back in ("//example.invalid", "https://example.invalid", "/%2e%2e/elsewhere"):
        sent = form | {"action": "comment", "text": "x", "back": back}
        answer = editor.post("/events", data=sent, follow_redirects=False)
        assert answer.headers["Location"] in ("./", ".//example.invalid")
    ticket = form | {"action": "ticket", "text": "javascript:alert(1)"}
    assert 'href="javascript' not in editor.post("/events", data=ticket).text


def test_of_two_who_decide_one_event_the_second_is_told(application):
    people = [signed_in(application, name) for name in ("first-editor", "second-editor")]
    forms = [form_of(each) for each in people]

    def send(client, form, action):
        return client.post("/events", data=form | {"action": action, "text": f"for {action}"})

    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(send, people, forms, ("expected", "false_alarm")))
    assert sorted(each.status_code for each in answers) == [200, 409]
    ((winner, _, reason),) = notes(people[0])
    told = max(answers, key=lambda each: each.status_code).text
    assert winner in told and "for expected" in told and "for false_alarm" in told
    assert send(people[0], forms[0], "comment").is_success
    assert send(people[1], forms[1], "assign").is_success
    event = people[0].get("/events/1", headers=JSON).json()
    assert (event["acknowledged"]["reason"], event["assignee"]) == (reason, "for assign")


def test_a_cause_is_decided_as_its_page_showed_it(application, settings):
    def add_series(n):
        with open_store(settings) as store:
            first = history.find_event(store, 1)
            change = replace(first.change, parameters={"n": n}, series=f"other {n}", after=1.2)
            history.record_events(store, [replace(first, change=change)])

    def rows(query=""):
        listed = editor.get(f"/events?{query}", headers=JSON).json()["events"]
        return [[each["event"], *(other["event"] for other in each["also"])] for each in listed]

    add_series(3), add_series(4)
    editor, colleague = (signed_in(application, name) for name in ("first-editor", "second-editor"))
    stale = form_of(editor)
    colleague.post(
        "/events", data=form_of(colleague, 3) | {"action": "assign", "text": "second-editor"}
    )
    assert rows("assignee=second-editor") == [[1, 3, 4]]
    assert (
        editor.post(
            "/events", data=stale | {"action": "assign", "text": "first-editor"}
        ).status_code
        == 409
    )
    colleague.post("/events", data=form_of(colleague, 3) | {"action": "false_alarm"})
    add_series(5)
    editor.post("/events", data=stale | {"action": "expected"}).raise_for_status()
    assert sorted(rows("show=all")) == [[1, 4], [2], [3], [5]]


def test_cookies_expire_whatever_the_browser_does(application, monkeypatch):
    editor, now = signed_in(application, "first-editor"), time.time()
    form = form_of(editor) | {"action": "comment", "text": "a long thought"}
    kept = {"Cookie": "; ".join(f"{name}={value}" for name, value in editor.cookies.items())}
    monkeypatch.setattr(time, "time", lambda: now + WRITER_SECONDS + 60)
    refused = editor.post("/events", data=form, headers=kept)
    assert (refused.status_code, "a long thought" in refused.text) == (403, True)
    assert editor.get("/events/1", headers=kept).is_success
    monkeypatch.setattr(time, "time", lambda: now + READER_SECONDS + 60)
    locked = editor.get("/events/1", headers=kept)
    assert (locked.status_code, "has expired" in locked.text) == (401, True)
    assert 'name="back" value="/events/1"' in locked.text


def test_a_frozen_database_is_named_and_nothing_is_written_behind_it(tmp_path):
    with running_postgres() as server:
        store_nights(settings := Settings(tmp_path, server.new_database()), [2])
        editor = signed_in(Dashboard(settings, TOKENS).application(), "first-editor")
        form = form_of(editor) | {"action": "comment", "text": "unheard"}
        with server.frozen():
            answers = [editor.get("/"), editor.post("/events", data=form)]
        assert [each.status_code for each in answers] == [503, 503]
        assert all("has stopped answering" in each.text for each in answers)
        assert notes(editor) == []


def test_a_large_old_event_leads_the_overview_and_shows_its_own_period(settings):
    store_nights(settings, [3, *[1.1] * 40, 9])
    client = signed_in(Dashboard(settings, TOKENS).application(), "", TOKENS.read)
    topics = client.get("/", headers=JSON).json()["topics"]
    assert (topics["confirmed"]["count"], topics["confirmed"]["events"][0]["event"]) == (41, 1)
    assert [each["after"] for each in topics["suspected"]["events"]] == [9]
    around = client.get("/events/1", headers=JSON).json()["history"]
    assert [each["metrics"]["time"]["value"] for each in around] == list(range(31))


def test_it_works_behind_a_tls_proxy_under_a_sub_path(team, browser, tmp_path):
    store_nights(Settings(team.home, team.environment["SWEEPYARD_DATABASE_URL"]), [2])
    with serving(team) as link, proxying(link, tmp_path) as public:
        browser.open(public)
        assert browser.follow(".events a") == ["time"]
        browser.sign_in("first-editor")
        browser.follow("button:text('Acknowledge')")
        assert "first-editor acknowledged it" in browser.text
        browser.follow(".plot .mark-symbol path")
        browser.follow(".trail a >> nth=1")
        browser.page.fill("[name=where]", "n=1")
        browser.follow("text=Add filter")
        assert browser.page.locator(".results tbody tr").count() == 1
    assert all(PREFIX in each for each in browser.requests)
    assert {(each["path"], each["secure"]) for each in browser.page.context.cookies()} == {
        (PREFIX, True)
    }
