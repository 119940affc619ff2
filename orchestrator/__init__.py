"""What runs once per campaign: it decides, dispatches, stores and shows."""

__version__ = "0.1.0"
