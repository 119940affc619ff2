"""A campaign file: the keys that every kind has, and errors that point into it."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError, field_validator
from pydantic_core import ErrorDetails

from orchestrator.campaign import document
from orchestrator.campaign.document import Key
from orchestrator.campaign.fields import Many, Section, mistake
from workers.errors import InputError
from workers.process.environment import is_secret

_EXPECTED = {
    "string_type": "text",
    "list_type": "a list",
    "dict_type": "a mapping",
    "model_type": "a mapping",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
}


class CampaignSection(Section):
    """The top of the file. A kind's section extends it."""

    kind: str
    name: str = ""
    environment: dict[str, str] = {}
    secrets: Many[str] = []

    @field_validator("environment")
    @classmethod
    def _storable(cls, environment: dict[str, str]) -> dict[str, str]:
        for name, value in environment.items():
            if not re.fullmatch(r"[A-Za-z_]\w*", name):
                raise mistake(f"`{name}` is not a variable's name", "use letters and _", name)
            if is_secret(name, value):
                remedy = f"export it in your shell, and write `secrets: [{name}]`"
                raise mistake(f"{name} looks secret, and this file gets stored", remedy, name)
        return environment


Model = TypeVar("Model", bound=Section)


class Campaign:
    def __init__(self, file: Path, options: Mapping[str, str] | None = None) -> None:
        """`options` come from the command line, and take the place of the keys of their names."""
        self.file = file
        self.options = dict(options or {})
        self.folder = Path(os.path.realpath(file.parent))
        """What the file's paths are relative to."""
        self.text = document.read_text(file)
        self._root = document.parse(self.text, str(file))
        if not isinstance(self._root.value, dict):
            remedy = "`sweepyard init DIR` writes one to start from"
            raise InputError("this is not a campaign", remedy, self.place())
        kinds = [node.value for key, node in self._root.value.items() if key.lower() == "kind"]
        own_kind = str(kinds[0] or "").strip().lower() if kinds else ""
        self.kind = self.options.get("kind", own_kind)

    def place(self, *keys: Key) -> str:
        named = next((key for key in keys if key != ""), None)
        if named in self.options:
            return f"--{named}"
        return f"{self.file}:{self._root.line_of(*keys)}"

    @contextmanager
    def at(self, *keys: Key) -> Iterator[None]:
        """Give the line of these keys to any InputError that has none."""
        try:
            yield
        except InputError as error:
            raise error.at(self.place(*keys)) from None

    def validate(self, model: type[Model]) -> Model:
        given = {k: v for k, v in self._root.plain().items() if k.lower() not in self.options}
        try:
            return model.model_validate(given | self.options)
        except ValidationError as error:
            raise self._explain(error.errors()[0]) from None

    def _explain(self, error: ErrorDetails) -> InputError:
        keys = error["loc"]
        name = next((key for key in reversed(keys) if isinstance(key, str)), "the campaign")
        context = error.get("ctx", {})
        if error["type"] == "mistake":
            place = self.place(*keys, context["key"])
            return InputError(context["problem"], context["remedy"], place)
        if error["type"] == "missing":
            return InputError(f"`{name}` is missing", "add it", self.place(*keys))
        expected = _EXPECTED.get(error["type"]) or context.get("expected")
        if expected is None:
            return InputError(f"`{name}`: {error['msg'].lower()}", "correct it", self.place(*keys))
        remedy = f"write {expected}"
        if expected == "text" and error["input"] is not None:
            remedy += ", in quotes if it holds `: ` or starts with a bracket"
        found = {dict: "a mapping", list: "a list", type(None): "empty"}.get(type(error["input"]))
        problem = f"`{name}` is {found or repr(error['input'])}"
        return InputError(problem, remedy, self.place(*keys))
