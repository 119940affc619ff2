"""Writes pages as files, for sites that allow no server."""

import functools
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from orchestrator.dashboard import assets
from orchestrator.dashboard.page import Page, Source
from orchestrator.dashboard.render import PageSite, render
from orchestrator.dashboard.routes import RESULT_PAGE, ROUTES, address
from orchestrator.model.codec import short_digest
from orchestrator.store import queries
from workers.process.files import published

MAX_ROWS, MAX_DIFFS = 5000, 50
_ALL_IN_ONE_FILE = ("metric", "last", "topic")


class _Draft:
    """A page whose data is read when it is first needed."""

    def __init__(self, source: Source, pattern: str, parts: dict[str, Any], **query: str) -> None:
        route = ROUTES[pattern]
        self.path = re.sub(r":\w+", "", pattern).format(**parts)
        self.address = address(self.path, **query)
        whole = dict.fromkeys(route.filter.model_fields.keys() & {"size", "last"}, MAX_ROWS)
        self.asked = route.filter.read(query.items()).model_copy(update=whole)
        self.read: Callable[[], Page] = functools.partial(route.make, source, self.asked, **parts)

    def html(self, site: PageSite) -> str:
        return render(self.read(), site, self.path, self.asked)


def run_report(source: Source, run_id: str, home: Path) -> str:
    """Render a run's page as HTML that needs no other file."""
    site = PageSite(lambda path, /, **query: "", False, functools.partial(assets.asset, home=home))
    return _Draft(source, "/runs/{name:path}", {"name": run_id}).html(site)


def write_site(source: Source, folder: Path, home: Path) -> int:
    """Write the overview, the open events with what they lead to, and each campaign's histories."""
    drafts = {each.address: each for each in _drafts(source)}
    files = {
        each: f"{each[1:].split('/')[0].split('?')[0]}-{short_digest(each)}.html" for each in drafts
    }
    files |= {"/": "index.html"} | {f"/static/{name}": name for name in assets.TYPES}

    def url(path: str, /, **query: object) -> str:
        query = {name: each for name, each in query.items() if name not in _ALL_IN_ONE_FILE}
        return files.get(address(path, **query), "")

    for name in assets.TYPES:
        _write(folder / name, assets.asset(name, home))
    for draft in reversed(drafts.values()):  # the index comes last, and so links to what is there
        _write(folder / files[draft.address], draft.html(PageSite(url, served=False)))
    return len(drafts)


def _drafts(source: Source) -> list[_Draft]:
    def draft(pattern: str, **parts: Any) -> _Draft:
        return _Draft(source, pattern, parts)

    drafts = [draft("/"), events := draft("/events"), campaigns := draft("/history")]
    for event in events.read().document["events"]:
        drafts.append(page := draft("/events/{number:int}", number=event["event"]))
        drafts += _leads(source, page.read().document)
    for run in campaigns.read().document["campaigns"]:
        drafts.append(draft("/runs/{name:path}", name=run["run"]))
        drafts.append(campaign := _Draft(source, "/history", {}, campaign=run["name"]))
        followed = (row for row in campaign.read().document["results"] if len(row["recent"]) != 1)
        drafts += (draft("/history/{key}", key=row["series"]) for row in followed)
    return drafts


def _leads(source: Source, event: Mapping[str, Any]) -> Iterator[_Draft]:
    if event["history"]:  # a failed night has none
        yield _Draft(source, "/history/{key}", {"key": event["series"]})
    for run in (*event["sides"], *event["follow_ups"]):
        yield _Draft(source, "/runs/{name:path}", {"name": run["run"]})
        if number := run.get("result"):
            yield _Draft(source, RESULT_PAGE, {"name": run["run"], "number": number})
        if run["commit"]:
            yield _Draft(source, "/commits/{commit}", {"commit": run["commit"]})
    if culprit := event["culprit"]:
        yield _Draft(source, "/commits/{commit}", {"commit": culprit.commit})
    pair = {"before": event["last_good"], "after": event["first_bad"]}
    cut = (each for each in event["patches"][:MAX_DIFFS] if not (each.is_whole or each.problem))
    yield from (_Draft(source, "/diff", {}, **pair, path=each.path) for each in cut)
    blamed = {event["found_in"]: event["functions"]}
    for run, places in (blamed | {e["run"]: e["findings"] for e in event["follow_ups"]}).items():
        kept = queries.definition_of(source.store, run).provenance.sources
        paths = {each.file for each in places} & kept.keys()
        yield from (_Draft(source, "/source", {}, run=run, path=each) for each in paths)


def _write(file: Path, text: str) -> None:
    with published(file) as draft:
        draft.write_text(text, encoding="utf-8")
