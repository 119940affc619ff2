"""The folder for state, artifacts and compiled helpers."""

import os
from pathlib import Path


def home_folder() -> Path:
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    return Path(os.environ.get("SWEEPYARD_HOME") or data / "sweepyard").expanduser().resolve()
