"""How long pages take: python -m benchmarks.dashboard [--database URL]

The store is a year of three nightly campaigns, with 10,000 series in all, and one further run
of 1,000,000 results. The results are made up, and stored by the real writer. A database that
is given is filled only if it is empty.
"""

import argparse
import contextlib
import math
import os
import random
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
from sqlalchemy import text

from benchmarks.figures import print_machine, report
from orchestrator.kinds.command.summary import CommandSummary
from orchestrator.model.codec import encode
from orchestrator.model.event import Change, Event, Verdict
from orchestrator.model.result import Direction, Measurement, Metric, Result
from orchestrator.model.run import Status
from orchestrator.model.settings import Settings
from orchestrator.store import history, listings, queries
from orchestrator.store.database import open_store
from orchestrator.store.schema import runs
from tests.support.browser import serving
from tests.support.command import Sweepyard
from tests.support.postgres import running_postgres
from tests.support.stored import add_trial, new_run

NIGHTS = 365
NIGHTLY = {"solver": 5000, "kernels": 3000, "mesh": 2000}
LARGE = 1_000_000
WIDE_EVENT = 1000
"""Series that the last night slows down. No event is ever closed."""
METRICS = {"seconds": Metric("s", Direction.LOWER), "residual": Metric()}
METHODS = ("cg", "gmres", "bicgstab", "minres")
REQUESTS = 60
CLIENTS = 10


def store_run(store, name, size, draw):
    writer = new_run(store, name, METRICS, commit=draw.randbytes(20).hex())
    summary = CommandSummary(METRICS)
    for index in range(size):
        samples = tuple((1 + index % 97) * draw.gauss(1, 0.01) for _ in range(5))
        seconds = Measurement(sorted(samples)[2], (min(samples), max(samples)), samples)
        result = Result(
            {"n": index // len(METHODS), "method": METHODS[index % len(METHODS)]},
            "failed" if index % 499 == 498 else "ok",
            {"seconds": seconds, "residual": Measurement(1 / (1 + index))},
            trials=(add_trial(writer, index),),
        )
        writer.add_result(index + 1, result)
        summary.add(result)
        writer.flush_if_due()
    writer.close(Status.COMPLETE, encode(summary))
    return writer.id


def slow_down(store, last_good, run, numbers):
    state, events = queries.find_run(store, run), []
    for result in queries.results_numbered(store, state, numbers).values():
        figures = (1, 1.1, "+10%", result.series(state.name))
        slower = Change(result.parameters, "seconds", Verdict.REGRESSION, *figures)
        events.append(Event(state.name, slower, last_good, run, run))
    history.record_review(store, run, events)


def fill(store, draw):
    last = {}
    for night in range(NIGHTS):
        for name, size in NIGHTLY.items():
            run = store_run(store, name, size, draw)
            when = datetime.now(UTC) - timedelta(NIGHTS - night)
            with store.begin() as connection:
                connection.execute(runs.update().where(runs.c.id == run).values(created=when))
            count = WIDE_EVENT if (night, name) == (NIGHTS - 1, "solver") else 3 * (night % 7 == 6)
            slow_down(store, last.get(name), run, draw.sample(range(1, size), count))
            last[name] = run
    store_run(store, "large", LARGE, draw)
    with store.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.execute(text("VACUUM ANALYZE"))  # as Postgres would soon do by itself


def pages(store, draw):
    """For each page, a function that gives another address of it each time."""
    nightly = [run for run in listings.runs_like(store, 0, None) if run.name in NIGHTLY]
    events = history.list_events(store)
    newest = [(name, queries.find_run(store, name)) for name in NIGHTLY]
    series = [r.series(name) for name, run in newest for _, r in queries.results_of(store, run)]

    def tables(title, run, size):
        page = lambda: f"page={draw.randint(1, size // 50)}"  # noqa: E731
        return {
            f"{title}": lambda: f"/runs/{run()}?{page()}",
            f"{title}, sorted by a metric": lambda: f"/runs/{run()}?sort=-seconds&{page()}",
            f"{title}, sorted by a parameter": lambda: f"/runs/{run()}?sort=method&{page()}",
            f"{title}, by outcome": lambda: f"/runs/{run()}?outcome=failed",
            f"{title}, filtered and sorted": lambda: (
                f"/runs/{run()}?where=method={draw.choice(METHODS)}"
                f"&where=seconds>{draw.randint(1, 90)}&sort=seconds"
            ),
            f"{title}, searched for text": lambda: f"/runs/{run()}?where={draw.choice(METHODS)}",
            f"{title}, one result": lambda: f"/runs/{run()}/results/{draw.randint(1, size)}",
        }

    return {
        "overview": lambda: "/",
        "runs": lambda: f"/runs?page={draw.randint(1, 20)}",
        "events": lambda: f"/events?page={draw.randint(1, 3)}",
        "all events": lambda: f"/events?show=all&page={draw.randint(1, 3)}",
        "a commit": lambda: f"/commits/{draw.choice(nightly).commit}",
        "an event": lambda: f"/events/{draw.choice(events).number}",
        "campaigns": lambda: "/history",
        "a campaign's series": lambda: f"/history?campaign=solver&page={draw.randint(1, 100)}",
        "a year of one series": lambda: f"/history/{draw.choice(series)}",
        "a year of eight series": lambda: (
            f"/chart?series={'&series='.join(draw.sample(series, 8))}"
        ),
        "the run picker": lambda: f"/compare?find={draw.choice(nightly).created.date()}",
        "compare": lambda: f"/compare?after={draw.choice(nightly[:-3]).id}",
        **tables("a night's run", lambda: draw.choice(nightly).id, min(NIGHTLY.values())),
        **tables("the large run", lambda: "large", LARGE),
    }


def measure(link, addresses, draw):
    with httpx.Client(base_url=link.partition("/?")[0], timeout=60, trust_env=False) as client:
        client.get(link)

        def milliseconds(address):
            start = time.perf_counter()
            client.get(address).raise_for_status()
            return 1000 * (time.perf_counter() - start)

        print("Milliseconds at the 95th percentile, for one client:")
        for name, address in addresses.items():
            times = [milliseconds(address()) for _ in range(REQUESTS)]
            report(f"  {name}", percentile_95(times), "ms", at_most=300)

        print(f"For {CLIENTS} clients at once, each asking for any page with no pause:")
        asked = [
            (name, address()) for name, address in addresses.items() for _ in range(REQUESTS // 2)
        ]
        draw.shuffle(asked)
        with ThreadPoolExecutor(CLIENTS) as clients:
            times = list(clients.map(milliseconds, (address for _, address in asked)))
        for name in addresses:
            own = [taken for (each, _), taken in zip(asked, times, strict=True) if each == name]
            report(f"  {name}", percentile_95(own), "ms", at_most=1000)
        report("  the median of all", statistics.median(times), "ms")


def percentile_95(times):
    return sorted(times)[math.ceil(0.95 * len(times)) - 1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database")
    parser.add_argument("--only", default="", help="pages whose names have this text")
    options, draw = parser.parse_args(), random.Random(0)
    print_machine()
    with contextlib.ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = None if options.database else stack.enter_context(running_postgres())
        url = options.database or server.new_database()
        with open_store(Settings(home, url)) as store:
            if not listings.runs_like(store, 0, 1):
                fill(store, draw)
            addresses = {n: each for n, each in pages(store, draw).items() if options.only in n}
        variables = {"SWEEPYARD_HOME": str(home), "SWEEPYARD_DATABASE_URL": url}
        with serving(
            Sweepyard(home, os.environ | variables | {"SWEEPYARD_DASHBOARD_TOKEN": ""})
        ) as link:
            measure(link, addresses, draw)
            if server:
                with server.frozen():
                    answer = httpx.get(link, timeout=60, trust_env=False)
                assert answer.status_code == httpx.codes.SERVICE_UNAVAILABLE
                report(
                    "Saying that the database is frozen",
                    answer.elapsed.total_seconds(),
                    "s",
                    at_most=5,
                )


if __name__ == "__main__":
    main()
