"""Serves the dashboard until a signal comes."""

import gc
import socket

import uvicorn

from orchestrator.dashboard import assets, render
from orchestrator.dashboard.access import Tokens
from orchestrator.dashboard.application import Dashboard
from orchestrator.dashboard.tones import tones_of
from orchestrator.model.settings import Settings
from orchestrator.plugin.registry import installed_kinds

OBJECTS_BETWEEN_COLLECTIONS = 100_000
"""A page makes tens of thousands, and frees them without the collector."""


def serve(settings: Settings, listener: socket.socket, tokens: Tokens) -> None:
    application = Dashboard(settings, tokens).application()
    # Connections wait in the listener's backlog meanwhile, and no page then pays for these.
    assets.asset("vega.js", settings.home)
    render.compile_templates()
    for kind in installed_kinds().names:
        tones_of(kind)
    gc.freeze()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    # An access log would hold the token of every link.
    config = uvicorn.Config(
        application,
        log_level="warning",
        access_log=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=5,
    )
    uvicorn.Server(config).run([listener])
