"""Where Sweepyard keeps things."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from workers.process.home import home_folder

SAVED_VARIABLES = "environment"
SQLITE_FILE = "sweepyard.sqlite"
DASHBOARD_TOKEN = "SWEEPYARD_DASHBOARD_TOKEN"
DASHBOARD_WRITE_TOKEN = "SWEEPYARD_DASHBOARD_WRITE_TOKEN"
DASHBOARD_PORT = 8470
OWN_COMMAND = (sys.executable, "-P", "-m", "sweepyard")
"""For crontabs and job scripts, which have no PATH of ours, and may start in any folder."""


@dataclass(frozen=True)
class Settings:
    home: Path
    database_url: str = field(default="", repr=False)

    @classmethod
    def from_environment(cls) -> Self:
        return cls(home_folder(), os.environ.get("SWEEPYARD_DATABASE_URL", "").strip())


def load_saved_variables() -> None:
    """Load the saved variables that the shell does not set, as cron and batch jobs need."""
    if os.path.isfile(file := home_folder() / SAVED_VARIABLES):
        import dotenv  # slow to import, and most homes have no such file

        dotenv.load_dotenv(file, interpolate=False, encoding="utf-8-sig")


def saved_variables(home: Path) -> dict[str, str | None]:
    import dotenv

    return dotenv.dotenv_values(home / SAVED_VARIABLES, interpolate=False, encoding="utf-8-sig")


def save_variables(home: Path, variables: Mapping[str, str | None]) -> None:
    """Save variables in the home folder. None removes one."""
    import dotenv

    (file := home / SAVED_VARIABLES).touch(mode=0o600)
    for name, value in variables.items():
        if value is not None:
            dotenv.set_key(file, name, value)
        elif name in saved_variables(home):
            dotenv.unset_key(file, name)
