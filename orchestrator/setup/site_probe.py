"""The job of `doctor --site`. With more arguments, the part of it that runs on each node."""

import contextlib
import os
import shutil
import socket
import socketserver
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from orchestrator.batch.allocation import Granted
from orchestrator.batch.registry import scheduler_of
from orchestrator.dispatch.launch import address_towards
from orchestrator.dispatch.survey import localised
from orchestrator.model.codec import decode, encode
from orchestrator.model.settings import Settings, load_saved_variables
from orchestrator.model.site import ClusterSite
from orchestrator.setup.dependencies import Item
from orchestrator.store.database import clock_offset, open_store
from workers.errors import InputError
from workers.process import template
from workers.process.artifacts import file_digest
from workers.process.attempt import attempt_here
from workers.process.files import published

CHECKS = {
    "scheduler": "`--site`",
    "shared folder": "artifacts and builds that all nodes use",
    "modules": "the same compilers here and there",
    "nodes": "trials on every node",
    "database": "storing results",
    "ports": "Ray, between nodes",
    "clocks": "true times in provenance and node-hours",
    "MPI": "tests that span nodes",
}
"""Each with what it enables."""
REQUEST, REPORT = "request", "report"
STEP_SECONDS, CONNECT_SECONDS = 25.0, 4.0
MAX_CLOCK_OFFSET = 2.0


@dataclass(frozen=True)
class Request:
    site: ClusterSite
    compilers: dict[str, str]
    """The digests of the login node's, by path."""


@dataclass(frozen=True)
class NodeReport:
    """Each text is a problem, or empty."""

    compilers: str
    database: str
    ports: str
    clock_offset: float | None


def verdict(name: str, found: str, problem: str = "") -> Item:
    return Item(name, CHECKS[name], None if problem else found, problem)


def probe_allocation(folder: Path) -> None:
    home = Settings.from_environment().home
    site = decode((folder / REQUEST).read_bytes(), Request).site
    granted = Granted(scheduler_of(site, home), home)
    items = list(judge([host.name for host in granted.hosts], *_ask_nodes(granted, folder)))
    _write(folder / REPORT, items)  # in case the ranks hang until the job's end
    _write(folder / REPORT, [*items, _try_ranks(granted, home, folder)])


def judge(hosts: list[str], reports: dict[str, NodeReport], said: str) -> Iterator[Item]:
    def each_node(name: str, found: str, problems: dict[str, str], remedy: str) -> Item:
        failed = [host for host, problem in problems.items() if problem]
        problem = failed and f"on {', '.join(failed)}: {problems[failed[0]]}; {remedy}"
        return verdict(name, found, problem or "")

    silent = dict.fromkeys(hosts - reports.keys(), f"nothing came back ({said or 'no message'})")
    remedy = (
        "see that it mounts the home folder and Sweepyard, and that a job may start tasks there"
    )
    yield each_node("nodes", ", ".join(hosts), dict(sorted(silent.items())), remedy)
    if not reports:
        return
    yield verdict("shared folder", f"read and written by {', '.join(reports)}")
    problems = {host: each.compilers for host, each in reports.items()}
    remedy = "put compilers that every node has first on PATH, as with `module load`"
    yield each_node("modules", "`setup` runs, and the compilers are the same", problems, remedy)
    problems = {host: each.database for host, each in reports.items()}
    remedy = "nodes need a Postgres that they reach, as from `sweepyard up --host NAME`"
    yield each_node("database", "reached from each node", problems, remedy)
    problems = {host: each.ports for host, each in reports.items()}
    remedy = "have the firewall let all TCP ports through between nodes, or use `nodes: 1`"
    yield each_node("ports", "open both ways", problems, remedy)
    offsets = {host: e.clock_offset for host, e in reports.items() if e.clock_offset is not None}
    if len(offsets) == len(reports):
        problems = {
            host: f"the clock is {offset:+.0f} s from the database's"
            for host, offset in offsets.items()
            if abs(offset) > MAX_CLOCK_OFFSET
        }
        found = f"within {max(map(abs, offsets.values())):.2f} s of the database's"
        yield each_node("clocks", found, problems, "have both follow NTP")


def _ask_nodes(granted: Granted, folder: Path) -> tuple[dict[str, NodeReport], str]:
    address = address_towards(granted.hosts[-1].address)
    with socketserver.ThreadingTCPServer((address, 0), _CallBack) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        port = str(server.server_address[1])
        command = [sys.executable, "-P", "-m", __spec__.name, str(folder), address, port]
        deadline = time.monotonic() + STEP_SECONDS
        with granted.start_on_each(command, {}) as nodes:
            while nodes.is_alive and time.monotonic() < deadline:
                time.sleep(0.1)
            said = nodes.last_words[-400:]
        server.shutdown()
    files = sorted(folder.glob("from-*"))
    return {f.name.removeprefix("from-"): decode(f.read_bytes(), NodeReport) for f in files}, said


class _CallBack(socketserver.StreamRequestHandler):
    """Connects to the port that a node names, and says how that went."""

    timeout = CONNECT_SECONDS

    def handle(self) -> None:
        with contextlib.suppress(OSError, ValueError, OverflowError):
            theirs = (self.client_address[0], int(self.rfile.readline(10)))
            socket.create_connection(theirs, CONNECT_SECONDS).close()
            self.wfile.write(b"reached")


def _try_ranks(granted: Granted, home: Path, folder: Path) -> Item:
    if not shutil.which("mpicc"):
        return verdict("MPI", "", "there is no mpicc; load an MPI in `setup`, if tests need one")
    span, program = localised(granted.span), str(folder / "ranks")
    count = str(len(span.hosts))
    values = {"ranks": count, "nodes": count, "hosts": ",".join(span.hosts)}
    launcher = template.parse(span.launcher).arguments(values)
    with attempt_here(home) as attempt:
        source = str(Path(__file__).with_name("ranks.c"))
        built = attempt.run(["mpicc", source, "-o", program], timeout=STEP_SECONDS)
        if not built.exit.ok:
            return verdict("MPI", "", f"mpicc failed: {built.complaint}; load another in `setup`")
        ran = attempt.run(
            [*launcher, program], timeout=STEP_SECONDS, folder=folder, environment=span.environment
        )
    counted = [line for line in ran.text.splitlines() if line.startswith("ranks: ")]
    if ran.exit.ok and counted == [f"ranks: {count}"]:
        return verdict("MPI", f"a rank on each node, by `{launcher[0]}`")
    what = "each rank ran alone" if ran.exit.ok else ran.complaint
    remedy = "set the site's `launcher`, or `launcher_options` such as `--mpi=pmix`"
    return verdict("MPI", "", f"`{' '.join(launcher)}`: {what}; {remedy}")


def probe_node(folder: Path, first: tuple[str, int], name: str) -> None:
    compilers = decode((folder / REQUEST).read_bytes(), Request).compilers
    unlike = [
        f"{path} is {'not the same as on the login node' if os.path.exists(path) else 'missing'}"
        for path, digest in compilers.items()
        if not os.path.exists(path) or file_digest(Path(path)) != digest
    ]
    database, offset = "", None
    try:
        if not (settings := Settings.from_environment()).database_url:
            raise InputError("SWEEPYARD_DATABASE_URL is not set")
        with open_store(settings) as store:
            offset = clock_offset(store)
    except InputError as error:
        database = error.problem
    report = NodeReport(", ".join(unlike), database, _port_problem(first), offset)
    _write(folder / f"from-{name}", report)


def _port_problem(first: tuple[str, int]) -> str:
    try:
        with (
            socket.create_connection(first, CONNECT_SECONDS) as outgoing,
            socket.create_server((outgoing.getsockname()[0], 0)) as own,
        ):
            outgoing.settimeout(2 * CONNECT_SECONDS)
            outgoing.sendall(f"{(port := own.getsockname()[1])}\n".encode())
            return "" if outgoing.recv(10) else f"the first node cannot reach its port {port}"
    except OSError as error:
        return f"it cannot reach port {first[1]} of {first[0]} ({error})"


def _write(file: Path, value: object) -> None:
    with published(file) as draft:
        draft.write_bytes(encode(value))


if __name__ == "__main__":
    load_saved_variables()
    match sys.argv[1:]:
        case [folder]:
            probe_allocation(Path(folder))
        case [folder, address, port, _, name, _]:
            probe_node(Path(folder), (address, int(port)), name)
