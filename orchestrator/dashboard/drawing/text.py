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

SHORT_NAME = 32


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
    return Markup().join(code.format(part) if i % 2 else part for i, part in enumerate(parts))


def sentence(message: object) -> str:
    text = str(message)
    return text[:1].upper() + text[1:] + "." * (not text.endswith("?"))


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
    if len(words) < 2 or max(map(len, words)) <= SHORT_NAME:
        return "", {name: name for name in words}
    shared = [w for w in next(iter(words.values())) if all(w in each for each in words.values())]
    rests = {
        n: " ".join(w for w in own if w not in shared) or "no more" for n, own in words.items()
    }
    if len(set(rests.values())) < len(rests):  # they differ in the order of their flags
        return "", {name: name for name in words}
    return " ".join(shared), rests


def is_web_address(text: str) -> bool:
    return bool(re.fullmatch(r"https?://\S+", text, re.IGNORECASE))


def with_unit(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name
