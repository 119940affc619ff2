"""Numbers and sentences, as pages show them."""

import itertools
import json
import math
import re
from collections.abc import Iterable, Mapping

from markupsafe import Markup, escape

from orchestrator.model.phrases import figure
from orchestrator.model.result import Parameter
from orchestrator.model.terminal import printable

_FLAG = re.compile(r"(?<!\S)(-\S{1,30})(?!\S)")
WORTH_SHORTENING = 16
"""Characters."""


def number(value: float | None) -> str:
    if value is None:
        return ""
    if isinstance(value, int):
        return f"{value:,}"
    if not math.isfinite(value):
        return json.dumps(value)
    return re.sub(r"^-?\d{4,}", lambda whole: f"{int(whole[0]):,}", figure(value))


def prose(text: str) -> Markup:
    """Render text, with what stands between backticks as code."""
    parts = (text := printable(text)).strip().split("`")
    if len(parts) % 2 == 0:
        return escape(text.strip())
    code = Markup("<code>{}</code>")
    return Markup().join(
        code.format(unbroken(part)) if i % 2 else unbroken(part) for i, part in enumerate(parts)
    )


def unbroken(text: str) -> Markup:
    """Keep a line from breaking at a flag's hyphens."""
    parts = _FLAG.split(printable(text))
    whole = Markup('<span class="whole">{}</span>')
    return Markup().join(whole.format(part) if i % 2 else part for i, part in enumerate(parts))


def sentence(message: object) -> str:
    text = str(message)
    return text[:1].upper() + text[1:] + "." * (not text.endswith(("?", ")")))


def briefly(parameters: Mapping[str, Parameter]) -> dict[str, Parameter]:
    """Drop parameters that only spell another out, as toolchain and flags do a variant."""
    texts = {name: value for name, value in parameters.items() if isinstance(value, str)}
    spelled = {
        name
        for (first, start), (second, end) in itertools.pairwise(texts.items())
        if start
        and end
        and any(f"{start} {end}" == texts[other] for other in texts.keys() - {first, second})
        for name in (first, second)
    }
    return {name: value for name, value in parameters.items() if name not in spelled}


def told_apart(names: Iterable[str]) -> tuple[str, dict[str, str]]:
    """Take from long names the words that all of them have. Return those, and each one's rest."""
    words = {name: name.split() for name in names}
    first = next(iter(words.values()), [])
    shared = " ".join(word for word in first if all(word in each for each in words.values()))
    rests = {
        name: " ".join(["…", *(word for word in own if word not in shared.split())])
        for name, own in words.items()
    }
    is_telling = len(set(rests.values())) == len(rests) > 1  # not if only their order differs
    if is_telling and len(shared) >= WORTH_SHORTENING:
        return shared, {name: "… alone" if rest == "…" else rest for name, rest in rests.items()}
    return "", {name: name for name in words}


def is_web_address(text: str) -> bool:
    return bool(re.fullmatch(r"https?://\S+", text, re.IGNORECASE))


def with_unit(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name
