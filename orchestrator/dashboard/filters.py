"""The filters in a page's address. A bad one is an error that names it."""

import math
import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from orchestrator.campaign.fields import suggest
from orchestrator.model.run import RunState
from orchestrator.store.database import Store
from orchestrator.store.selection import CONTAINS, Column, Condition, Group, Selection, has_column
from workers.errors import InputError

MOST_CONDITIONS = 12
LARGEST_PAGE = 1000

_CONDITION = re.compile(r"([^\W\d][\w.-]*)? *(<=|>=|!=|==?|<|>|~) *(.*)", re.DOTALL)


def bad_filter(name: str, problem: str, remedy: str = "") -> InputError:
    return InputError(problem, remedy, place=f"filter `{name}`")


class Filter(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: Literal["html", "json"] = "html"

    @classmethod
    def read(cls, pairs: Iterable[tuple[str, str]]) -> Self:
        """A blank value, as a form sends, is no value."""
        given: dict[str, Any] = {}
        for name, value in ((name, value.strip()) for name, value in pairs):
            if name not in cls.model_fields:
                raise bad_filter(name, "this page has no such", suggest(name, cls.model_fields))
            if value and cls.model_fields[name].default == ():
                given.setdefault(name, []).append(value)
            elif value and given.setdefault(name, value) != value:
                raise bad_filter(name, "it is given twice", "give one value")
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            first = error.errors()[0]
            problem = first["msg"].replace("Input", f"`{first['input']}`", 1)
            raise bad_filter(str(first["loc"][0]), problem) from None

    def query(self, **changes: Any) -> dict[str, Any]:
        """These filters with some changed, which goes back to the first page."""
        values = {**dict(self), "page": 1, **changes}
        fields = type(self).model_fields
        return {n: values[n] for n, each in fields.items() if values[n] != each.default}


class Paged(Filter):
    page: Annotated[int, Field(ge=1, le=10**9)] = 1
    size: Annotated[int, Field(ge=1, le=LARGEST_PAGE)] = 50

    @property
    def offset(self) -> int:
        return (self.page - 1) * self.size


class ResultFilter(Paged):
    outcome: str = ""
    where: Annotated[tuple[str, ...], Field(max_length=MOST_CONDITIONS)] = ()
    sort: str = "result"

    def selection(self, store: Store, run: RunState) -> Selection:
        conditions = [_condition(store, run, text) for text in self.where]
        if self.outcome:
            conditions.append(Condition(Column(Group.OUTCOME), "=", self.outcome.lower()))
        order = column_named(store, run, self.sort.removeprefix("-"), "sort")
        return Selection(conditions, order, self.sort.startswith("-"))


def column_named(store: Store, run: RunState, text: str, filter_name: str) -> Column:
    """`parameters.` or `metrics.` before a name settles which is meant."""
    if text in (Group.RESULT, Group.OUTCOME):
        return Column(Group(text))
    for group in (Group.PARAMETERS, Group.METRICS):
        if has_column(store, run, column := Column(group, text.removeprefix(f"{group}."))):
            return column
    remedy = "name a column of its results, or begin with ~ to look for text"
    raise bad_filter(filter_name, f"run {run.id} has no parameter or metric `{text}`", remedy)


def _condition(store: Store, run: RunState, text: str) -> Condition:
    name, comparison, value = found.groups() if (found := _CONDITION.fullmatch(text)) else ("",) * 3
    if not name:
        return Condition(None, CONTAINS, value if comparison == CONTAINS else text)
    column, comparison = column_named(store, run, name, "where"), comparison.replace("==", "=")
    is_text = column.group in (Group.OUTCOME, Group.PARAMETERS)
    if is_text and comparison in ("=", "!=", CONTAINS):
        return Condition(column, comparison, value)
    if column.group == Group.OUTCOME or comparison == CONTAINS:
        raise bad_filter("where", f"`{name}` cannot be compared with {comparison}", "use = or !=")
    try:
        number = float(value)
    except ValueError:
        raise bad_filter("where", f"`{value}` in `{text}` is not a number") from None
    if math.isnan(number):
        raise bad_filter("where", f"nothing compares with `{value}`", "a sort puts those last")
    return Condition(column, comparison, number)
