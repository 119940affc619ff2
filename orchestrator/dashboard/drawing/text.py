"""Numbers and sentences, as pages show them."""

import json
import math

from markupsafe import Markup, escape


def number(value: float | None) -> str:
    if value is None:
        return ""
    if isinstance(value, int):
        return f"{value:,}"
    if not math.isfinite(value):
        return json.dumps(value)
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"


def prose(text: str) -> Markup:
    """What stands between backticks is code."""
    parts = text.strip().split("`")
    if len(parts) % 2 == 0:
        return escape(text.strip())
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(part) if i % 2 else part for i, part in enumerate(parts))


def with_unit(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name
