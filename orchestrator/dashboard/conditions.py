"""From a filter box's text, as people type it, to conditions on a run's results."""

import re
from collections.abc import Iterator, Sequence

from orchestrator.campaign.fields import suggest
from orchestrator.dashboard.filters import MAX_CONDITIONS, ResultFilter, bad_filter
from orchestrator.dashboard.tones import tones_of
from orchestrator.model.result import text_of
from orchestrator.model.run import RunState
from orchestrator.store import selection
from orchestrator.store.database import Store
from orchestrator.store.selection import CONTAINS, Column, Condition, Group

MAX_WORDS = 100
VALUES_SHOWN = 8
_SIGNS = str.maketrans({"≤": "<=", "≥": ">=", "≠": "!=", "\xa0": " ", "“": '"', "”": '"'})
_NAME = r"[^\W\d][\w.-]*"
_SEPARATORS = re.compile(r"(?i)(?:[\s,;&]|and(?=\s|$))*")
_UNSUPPORTED = re.compile(r"(?i)(?:or|not|in|\|\|?)(?=\s)")
_BOUND = re.compile(rf"([-+]?\.?\d[\w.+-]*) *(<=|>=|<|>) *(?=({_NAME}))")
_COMPARISON = re.compile(rf"({_NAME}) *(<=|>=|=<|=>|!=|<>|==?|<|>|~) *")
_QUOTED = re.compile(r"""(["'])(.*?)\1""")
_WORD_END = re.compile(rf"[,;]?(?=\s|$)|[,;&](?=&?{_NAME} *[<>=!~])")
_SPELLINGS = {"==": "=", "<>": "!=", "=<": "<=", "=>": ">="}
_ATTEMPT = re.compile(rf"[(\[!]*({_NAME})[:=<>]")
_MIRRORED = str.maketrans("<>", "><")


class Columns:
    def __init__(self, store: Store, run: RunState) -> None:
        self._store, self._run = store, run
        self.parameters = selection.column_names(store, run, Group.PARAMETERS)
        self.metrics = selection.column_names(store, run, Group.METRICS)
        metrics = {name: Column(Group.METRICS, name) for name in self.metrics}
        parameters = {name: Column(Group.PARAMETERS, name) for name in self.parameters}
        own = {each.value: Column(each) for each in (Group.RESULT, Group.OUTCOME)}
        self._plain = metrics | parameters | own
        prefixed = {f"{e.group}.{e.name}": e for e in (*metrics.values(), *parameters.values())}
        self._named = self._plain | prefixed

    def where(self, asked: ResultFilter) -> list[Condition]:
        if sum(len(text.split()) for text in asked.where) > MAX_WORDS:
            raise bad_filter("where", f"it has over {MAX_WORDS} words")
        conditions = [each for text in asked.where for each in self._conditions(text)]
        if len(conditions) > MAX_CONDITIONS:
            raise bad_filter("where", f"it has over {MAX_CONDITIONS} conditions")
        return conditions

    def named(self, text: str, filter_name: str) -> Column:
        """Find a column by name. A prefix of `parameters.` or `metrics.` settles a clash."""
        if column := self._find(text):
            return column
        problem = f"run {self._run.id} has no parameter or metric `{text}`"
        as_text = " (~ before it looks for that text)" if filter_name == "where" else ""
        raise bad_filter(filter_name, problem, suggest(text, self._plain) + as_text)

    def outcome(self, text: str, filter_name: str) -> str:
        known = {each.lower(): each for each in (*tones_of(self._run.kind), *self._run.outcomes)}
        if text.lower() not in known:
            problem = f"kind `{self._run.kind}` has no outcome `{text}`"
            raise bad_filter(filter_name, problem, suggest(text, known))
        return known[text.lower()]

    def why_none(self, conditions: Sequence[Condition]) -> str:
        """Say which of these conditions, that nothing meets together, nothing meets alone."""
        for each in conditions:
            if len(conditions) > 1 and selection.some_matches(self._store, self._run, [each], 1):
                continue
            advice = f"There is no result where {in_words(each)}."
            if each.column and each.column.group == Group.PARAMETERS:
                values = selection.first_values(self._store, self._run, each.column, VALUES_SHOWN)
                advice += f" Its values include {', '.join(f'`{value}`' for value in values)}."
            elif each.column and each.column.group == Group.METRICS and each.comparison == "=":
                advice += " The table rounds its numbers, so give a range."
            return advice
        return "Each condition has results, but no result meets them all."

    def _find(self, text: str) -> Column | None:
        alike = [column for name, column in self._named.items() if name.lower() == text.lower()]
        return self._named.get(text) or (alike[0] if len(alike) == 1 else None)

    def _conditions(self, text: str) -> Iterator[Condition]:
        if (text := text.translate(_SIGNS)).startswith(CONTAINS):
            yield Condition(None, CONTAINS, text[1:].strip())
            return
        while text := _SEPARATORS.sub("", text, count=1):
            if word := _UNSUPPORTED.match(text):
                remedy = "every condition must hold; use `!=` to leave some out, or quote the word"
                raise bad_filter("where", f"`{word[0]}` is not understood", remedy)
            if bound := _BOUND.match(text):
                yield self._condition(bound[3], bound[2].translate(_MIRRORED), bound[1])
                text = text[bound.end() :]
                text = text if _COMPARISON.match(text) else text.removeprefix(bound[3])
            elif (start := _COMPARISON.match(text)) and self._is_a_verdict(start[1], start[2]):
                value, text = self._value(None, text[start.end() :])
                yield Condition(Column(Group.VERDICTS), CONTAINS, f'"{start[1]}":"{value}"')
            elif start:
                comparison = _SPELLINGS.get(start[2], start[2])
                value, text = self._value(self.named(start[1], "where"), text[start.end() :])
                yield self._condition(start[1], comparison, value)
            elif (attempt := _ATTEMPT.match(text)) and self._find(attempt[1]):
                remedy = f"write `{attempt[1]}=VALUE` with no brackets, or put text in quotes"
                raise bad_filter("where", f"`{text.split()[0]}` is not understood", remedy)
            else:
                value, text = self._value(None, text)
                yield Condition(None, CONTAINS, value)

    def _is_a_verdict(self, name: str, comparison: str) -> bool:
        """Tell whether it asks for a further answer, such as `rounding=within`."""
        if self._find(name) or comparison not in ("=", "=="):
            return False
        has_it = Condition(Column(Group.VERDICTS), CONTAINS, f'"{name}":')
        return bool(selection.some_matches(self._store, self._run, [has_it], 1))

    def _value(self, column: Column | None, text: str) -> tuple[str, str]:
        """Split off a quotation, the most words that are a value of the column, or one word."""
        if quoted := _QUOTED.match(text):
            return quoted[2], text[quoted.end() :]
        first, *later = (each.start() for each in _WORD_END.finditer(text))
        if column and column.group == Group.PARAMETERS:
            for end in reversed(later):
                if selection.has_value(self._store, self._run, column, text[:end]):
                    return text[:end], text[end:]
        return text[:first], text[first:]

    def _condition(self, name: str, comparison: str, value: str) -> Condition:
        column, is_equality = self.named(name, "where"), comparison in ("=", "!=")
        if column.group == Group.OUTCOME and is_equality:
            return Condition(column, comparison, self.outcome(value, "where"))
        is_text = column.group in (Group.OUTCOME, Group.PARAMETERS)
        if is_text and (is_equality or comparison == CONTAINS):
            return Condition(column, comparison, value)
        is_stray_nan = "nan" in value.lower() and not (
            is_equality and column.group == Group.METRICS
        )
        if column.group == Group.OUTCOME or comparison == CONTAINS or is_stray_nan:
            raise bad_filter("where", f"`{name}{comparison}{value}` has no meaning", "use = or !=")
        try:
            return Condition(column, comparison, float(value))
        except ValueError:
            raise bad_filter("where", f"`{value}` is not a number, as `{name}` needs") from None


def in_words(condition: Condition) -> str:
    column, value = condition.column, text_of(condition.value)
    if column is None:
        return f"the text `{value}` is somewhere in it"
    if column.group == Group.VERDICTS:
        return "{} is `{}`".format(*value.replace('"', "").split(":", 1))
    verb = {CONTAINS: "contains", "=": "is", "!=": "is not"}.get(condition.comparison)
    return f"{column.name or column.group} {verb or condition.comparison} `{value}`"
