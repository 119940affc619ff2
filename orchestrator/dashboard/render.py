"""Draws a page with its template, for a server or for files."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import jinja2

from orchestrator import __version__
from orchestrator.dashboard.access import Visitor
from orchestrator.dashboard.drawing import blocks, grid, results, text
from orchestrator.dashboard.filters import Filter
from orchestrator.dashboard.page import Page
from orchestrator.dashboard.pages.code import LINES_AT_ONCE
from orchestrator.dashboard.routes import address
from orchestrator.dashboard.tones import tone
from orchestrator.model.phrases import counted
from orchestrator.model.result import text_of
from orchestrator.model.terminal import printable
from orchestrator.reporting.describe import command_line

_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
    finalize=lambda value: printable(value) if type(value) is str else value,
)
_templates.filters.update(
    number=text.number,
    prose=text.prose,
    unbroken=text.unbroken,
    sentence=text.sentence,
    briefly=text.briefly,
    counted=counted,
    text_of=text_of,
    quoted=shlex.quote,
    is_web_address=text.is_web_address,
    shape=lambda block: type(block).__name__,
)
_templates.globals.update(
    chart_of=blocks.chart_of,
    history_chart=results.history_chart,
    together_chart=results.together_chart,
    plot_chart=results.plot_chart,
    sparkline=results.sparkline,
    tiling=grid.tiling,
    tone=tone,
    source_lines=LINES_AT_ONCE,
    command_line=command_line,
    version=__version__,
)


@dataclass(frozen=True)
class PageSite:
    """Where pages are read."""

    url: Callable[..., str]
    """From a path and filters to a link, or to nothing if that page is not to be had there."""
    served: bool
    inline: Callable[[str], str] | None = None
    """Gives an asset's text, where it cannot be linked to."""
    visitor: Visitor = Visitor()  # noqa: RUF009 (it is frozen)
    allows_writing: bool = False


def render(page: Page, site: PageSite, path: str, asked: Filter) -> str:
    def here(**changes: Any) -> str:
        return site.url(path, **asked.query(**changes))

    surroundings = {**vars(site), "here": here, "path": path, "asked": asked, "title": page.title}
    surroundings["this_page"] = address(path, **asked.query(page=getattr(asked, "page", 1)))
    surroundings["now"] = datetime.now(UTC)
    template = _templates.get_template(f"{page.template}.html")
    return template.render({**page.document, **page.extras, **surroundings})


def compile_templates() -> None:
    for name in _templates.list_templates():
        _templates.get_template(name)
