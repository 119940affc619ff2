"""The filters in a page's address. A bad one is an error that names it."""

from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from orchestrator.campaign.fields import suggest
from workers.errors import InputError

MAX_CONDITIONS = 12
MAX_PAGE_ROWS = 1000

RunSearch = Annotated[str, Field(max_length=200)]


def bad_filter(name: str, problem: str, remedy: str = "") -> InputError:
    return InputError(problem, remedy, place=f"filter `{name}`")


class Filter(BaseModel):
    model_config = ConfigDict(frozen=True)
    noun: ClassVar[str] = "filter"

    format: Literal["html", "json"] = "html"

    @classmethod
    def read(cls, pairs: Iterable[tuple[str, str]]) -> Self:
        """Parse a query's pairs. A blank value, as a form sends, is no value."""

        def bad(name: str, problem: str, remedy: str = "") -> InputError:
            return InputError(problem, remedy, place=f"{cls.noun} `{name}`")

        given: dict[str, Any] = {}
        for name, value in ((name, value.strip()) for name, value in pairs):
            if name.startswith("utm_"):  # chat and mail programs add these to links
                continue
            if name not in cls.model_fields:
                remedy = suggest(name, cls.model_fields)
                raise bad(name, "this page takes none of that name", remedy)
            if "\0" in value:
                raise bad(name, "it holds a NUL character")
            if value and cls.model_fields[name].default == ():
                given.setdefault(name, []).append(value)
            elif value and given.setdefault(name, value) != value:
                raise bad(name, "it is given twice", "give one value")
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            first = error.errors()[0]
            problem = first["msg"].replace("Input", f"`{first['input']}`", 1)
            raise bad(str(first["loc"][0]), problem) from None

    def query(self, **changes: Any) -> dict[str, Any]:
        """Return these filters with some changed, back on the first page."""
        values = {**dict(self), "page": 1, **changes}
        fields = type(self).model_fields
        return {n: values[n] for n, each in fields.items() if values[n] != each.default}


class Paged(Filter):
    page: Annotated[int, Field(ge=1, le=10**9)] = 1
    size: Annotated[int, Field(ge=1, le=MAX_PAGE_ROWS)] = 50

    @property
    def offset(self) -> int:
        return (self.page - 1) * self.size


class ResultFilter(Paged):
    outcome: str = ""
    where: Annotated[tuple[str, ...], Field(max_length=MAX_CONDITIONS)] = ()
    sort: str = "result"
