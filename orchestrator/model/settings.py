"""Where Sweepyard keeps things."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self


@dataclass(frozen=True)
class Settings:
    home: Path
    database_url: str = field(default="", repr=False)

    @classmethod
    def from_environment(cls) -> Self:
        data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
        home = Path(os.environ.get("SWEEPYARD_HOME") or data / "sweepyard")
        return cls(
            home.expanduser().resolve(), os.environ.get("SWEEPYARD_DATABASE_URL", "").strip()
        )
