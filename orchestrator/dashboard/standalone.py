"""A view that belongs to no run, as HTML that needs no other file."""

import functools
from collections.abc import Sequence
from pathlib import Path

from orchestrator.dashboard import assets
from orchestrator.dashboard.filters import Filter
from orchestrator.dashboard.page import Page
from orchestrator.dashboard.render import PageSite, render
from orchestrator.model.view import Block


def page_of(title: str, blocks: Sequence[Block], home: Path) -> str:
    site = PageSite(lambda path, /, **query: "", False, functools.partial(assets.asset, home=home))
    return render(Page("standalone", title, {"blocks": blocks}), site, "/", Filter())
