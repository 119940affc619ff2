"""Stored runs as pandas data frames, for notebooks.

The store is the one that the `sweepyard` command would use. pandas comes with the `pandas` extra.
"""

from orchestrator import __version__
from orchestrator.reporting.frames import results, runs
from workers.errors import InputError

__all__ = ["InputError", "__version__", "results", "runs"]
