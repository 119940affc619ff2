"""Which node runs a home folder's services. Two Postgres on one folder would destroy it."""

import os
import time
from pathlib import Path

from orchestrator.flows.launch import is_reachable
from orchestrator.model.listener import is_loopback
from orchestrator.model.settings import Settings, saved_variables
from orchestrator.services.daemons import Addresses
from orchestrator.store.claim import Claim, Owner
from orchestrator.store.database import UnusableError, open_store
from workers.errors import InputError
from workers.process.files import published
from workers.process.service import START_LIMIT

HANDED_OVER = "SWEEPYARD_CLAIM"
"""By this `up` passes its claim to the supervisor that it leaves behind."""


class Ownership:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._claim = Claim(home / "services.owner")
        self._ready = home / "services.ready"
        self.ours = Owner.this_process()

    def owner(self) -> Owner | None:
        return self._claim.owner()

    @property
    def is_ours(self) -> bool:
        return self.owner() == self.ours

    def take(self, by_force: bool = False) -> bool:
        """`by_force` takes it from another node too, unless its services are seen to be there."""
        last = self.owner()
        if last and last.is_dead and last.table != self.ours.table and self._is_still_served():
            problem = f"Postgres is running on another node that is called {last.host} too"
            raise InputError(problem, "run `sweepyard down` there")
        owner = self._claim.take(self.ours)
        if owner.token == os.environ.pop(HANDED_OVER, ""):
            return self._claim.replace(owner, self.ours)
        if by_force and not owner.is_here:
            if not self.listening_host() and self._age() < START_LIMIT:
                problem = f"{owner.host} is starting the services just now"
                raise InputError(problem, f"if it is off, try again in {START_LIMIT:.0f} s")
            if self._is_still_served():
                problem = f"Postgres is still running on {owner.host}"
                raise InputError(problem, "run `sweepyard down` there")
            return self._claim.replace(owner, self.ours)
        return owner == self.ours

    def release(self) -> None:
        if self.is_ours:
            self._ready.unlink(missing_ok=True)
            self._claim.release(self.ours)

    def announce(self, addresses: Addresses) -> None:
        with published(self._ready) as draft:
            draft.write_text(f"{self.ours.token} {addresses.host}")

    def listening_host(self) -> str:
        """Return the name at which the owner's services answer, once they do."""
        owner = self.owner()
        try:
            token, host = self._ready.read_text().split()
        except FileNotFoundError:
            return ""
        return host if owner and owner.token == token and not owner.is_dead else ""

    def await_other(self) -> Owner | None:
        """Wait until another's services answer here. Return None if it has let them go."""
        while (owner := self.owner()) and not owner.is_dead:
            if host := self.listening_host():
                self._check_reach(owner, host)
                return owner
            if not owner.is_here and self._age() > START_LIMIT:
                raise _silent(owner)
            time.sleep(0.2)
        return None

    def _check_reach(self, owner: Owner, host: str) -> None:
        if owner.is_here:
            return
        if is_loopback(host):
            remedy = f"there, run `sweepyard down` and `sweepyard up --host {owner.host}`"
            raise InputError(f"the services run on {owner.host}, for that node alone", remedy)
        prefect = saved_variables(self._home).get("PREFECT_API_URL")
        if not self._database_answers() or (prefect and not is_reachable(prefect)):
            raise _silent(owner)

    def _is_still_served(self) -> bool:
        return (self._home / "postgres" / "postmaster.pid").exists() and self._database_answers()

    def _database_answers(self) -> bool:
        saved = saved_variables(self._home).get("SWEEPYARD_DATABASE_URL")
        if not (url := saved or Settings.from_environment().database_url):
            return False
        try:
            with open_store(Settings(self._home, url)):
                return True
        except UnusableError:
            return False

    def _age(self) -> float:
        try:
            return time.time() - self._claim.link.lstat().st_mtime
        except FileNotFoundError:
            return 0


def _silent(owner: Owner) -> InputError:
    return InputError(
        f"the services belong to {owner.host}, and do not answer; from here one cannot tell "
        "whether they have stopped",
        f"run `sweepyard up` or `down` there, or `up --take-over` here if {owner.host} is off",
    )
