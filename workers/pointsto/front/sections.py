"""Tables that the linker builds from the variables of a section, and the symbols that mark them."""

from workers.pointsto.constraints import ANYWHERE, STAY, Step
from workers.pointsto.front.linker import Linked
from workers.pointsto.front.tables import Table
from workers.pointsto.summary.tables import Linkage


def is_section_marker(symbol: str) -> bool:
    """Tell whether every linker defines the symbol, at one end of the section that it names."""
    return symbol.startswith(("__start_", "__stop_"))


def entries_at(symbol: str, linked: Linked) -> tuple[list[int], Step]:
    """Return the variables that an undefined symbol may lead to, and where in each it may stand.

    A linker script can put any other symbol before any section.
    """
    symbols = linked["symbols"]
    entries = symbols[(symbols["section"] != 0) & (symbols["linkage"] != Linkage.DECLARED)]
    if not is_section_marker(symbol):
        return entries["pointer"].tolist(), ANYWHERE
    section = symbol.removeprefix("__").partition("_")[2]
    entries = entries[[linked.texts[each] == section for each in entries["section"]]]
    return entries["pointer"].tolist(), STAY if _are_alike(entries, linked.word) else ANYWHERE


def _are_alike(entries: Table, word: int) -> bool:
    """Tell whether a step from one into another ends at the field that it would in either."""
    periods = entries["fields"] * word
    return len(set(periods.tolist())) == 1 and not (entries["size"] % periods).any()
