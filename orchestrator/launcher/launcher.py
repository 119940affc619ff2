"""Has a prepared run carried out where its placement says: here, on Ray, or in batch jobs."""

import os
import re
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Any, Self

from orchestrator.batch.allocation import Granted
from orchestrator.batch.chain import Chain
from orchestrator.batch.registry import enclosing_allocation
from orchestrator.batch.site import read_site
from orchestrator.campaign.campaign import Campaign
from orchestrator.dispatch.local_executor import LocalExecutor
from orchestrator.engine.driver import Backend, drive
from orchestrator.engine.prepare import Prepared, check_whole, prepare_again, prepare_new
from orchestrator.launcher.cluster import ClusterBackend
from orchestrator.launcher.progress import showing_progress
from orchestrator.model.run import RunState, Status
from orchestrator.model.settings import Settings
from orchestrator.model.site import ANYWHERE, Placement
from orchestrator.model.terminal import say
from orchestrator.store import queries
from orchestrator.store.database import open_store
from orchestrator.store.writer import create_run
from workers.errors import InputError


class Launcher:
    """Opens the store. Services start with the first run, serve later ones, and end with this."""

    def __init__(
        self,
        where: Placement = ANYWHERE,
        wait: bool = True,
        unattended: bool = False,
        patience: float = 0,
    ) -> None:
        """`wait` is for a run in batch jobs, and `patience` for a database that is away."""
        self._settings = Settings.from_environment()
        self._where = _with_defaults(where)
        self._unattended = unattended
        self._backend: Backend | None = None
        self.wait = wait
        self.granted: Granted | None = None
        """The allocation to use. By default, any that the user has made around this process."""
        self.home = self._settings.home
        self._stack = ExitStack()
        self.store = self._stack.enter_context(open_store(self._settings, patience))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def start(self, campaign: Campaign) -> RunState:
        if self._where.local:
            self._ready_backend()  # its first worker starts up meanwhile
        return self.launch(prepare_new(campaign, self.home))

    def resume(self, state: RunState) -> RunState:
        if state.status == Status.RUNNING and not state.driven:
            self.chain(state.id).reconcile()
            state = queries.find_run(self.store, state.id)
        if state.status == Status.RUNNING:
            remedy = "if its driver has died, try again in half a minute"
            raise InputError(f"run {state.id} is still running", remedy)
        if state.status == Status.COMPLETE:
            return state
        check_whole(state)
        return self.relaunch(state.id)

    def relaunch(self, run_id: str, last_check: Callable[[], None] = lambda: None) -> RunState:
        def checked() -> str:
            last_check()
            return run_id

        prepared = prepare_again(queries.definition_of(self.store, run_id), self.home)
        return self.launch(prepared, checked)

    def launch(self, prepared: Prepared, run_id: Callable[[], str] | None = None) -> RunState:
        """Carry a run out. `run_id` is called last, so no run is made for what cannot start."""
        run_id = run_id or (lambda: create_run(self.store, prepared.definition))
        if self._where.site:
            return self._submit(run_id)
        with showing_progress() as observer:
            driven = drive(self.store, prepared, run_id, self._ready_backend(), observer)
        return queries.find_run(self.store, driven)

    def chain(self, run_id: str) -> Chain:
        return Chain(self.store, run_id, self.home)

    def _ready_backend(self) -> Backend:
        if self._backend is None and self._where.local:
            self._backend = Backend(self._stack.enter_context(closing(LocalExecutor())))
        if self._backend is None:
            if not (self.granted or self._where.ray) and (own := enclosing_allocation(self.home)):
                self.granted = Granted(own, self.home)
            self._backend = ClusterBackend(
                self.home, self._where, self._unattended, self.granted, self._stack
            )
        return self._backend

    def _submit(self, run_id: Callable[[], str]) -> RunState:
        site = read_site(self._where.site, self.home)
        if not self._settings.database_url:
            remedy = "set SWEEPYARD_DATABASE_URL, or start one with `sweepyard up --host NAME`"
            raise InputError("a run on a cluster needs Postgres", remedy)
        if re.search(r"[@/](localhost|127\.[\d.]+)[:/]", self._settings.database_url):
            say("the database is at a loopback address, which other nodes cannot reach")
        chain = self.chain(run := run_id())
        jobs = chain.begin(site, say)
        say(f"run {run} is job{'s' * (len(jobs) > 1)} {', '.join(jobs)}")
        return chain.wait() if self.wait else queries.find_run(self.store, run)


def _with_defaults(where: Placement) -> Placement:
    """Fill it in from the environment. What the user named wins over a variable."""
    elsewhere = [name for name in ("site", "ray", "prefect") if getattr(where, name)]
    if where.local and elsewhere:
        raise InputError(f"--local and --{elsewhere[0]} do not go together", "give one of them")
    wish = os.environ.get("SWEEPYARD_LOCAL", "").strip().lower()
    if wish not in ("", "0", "false", "no", "1", "true", "yes"):
        raise InputError(f"SWEEPYARD_LOCAL is `{wish}`", "set it to 1 or 0")
    by_default = wish in ("1", "true", "yes") and not elsewhere
    return Placement(
        by_default if where.local is None else where.local,
        where.site,
        where.ray or os.environ.get("RAY_ADDRESS", ""),
        where.prefect or os.environ.get("PREFECT_API_URL", ""),
    )
