"""Find a table's headings below any title, and split each into a name and a unit."""

import re
from collections import Counter
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from kbrun.records.cells import NOT_A_NUMBER, as_typed, is_value
from kbrun.records.recording import known_unit

STATUS_UNIT = "bit"
NO_UNIT = {"", "-", "none"}
_UNIT_FORMS = (r"(.*?)\s*\[([^][]*)\]", r"(.*?)\s*\(([^()]*)\)", r"(.+) in (\S+)", r"(.+?) / (\S+)")
_POWERFACTORY_VARIABLE = re.compile(r"[a-z]:\w+")
_POWERFACTORY_CLASS = re.compile(r"\.(Elm|Sta|Rel)\w+$")
_UNIT_LIKE = re.compile(r"[^\s\d]\S{0,11}")
TYPED_BY_ROWS = 3


class Header(NamedTuple):
    headings: list[tuple[str, str]]  # name and unit
    first_row: int  # of the data
    cells: list[str]  # as written, to know the header if it comes again


@lru_cache(maxsize=4096)
def split_heading(heading: str) -> tuple[str, str]:
    """ "G1.v [kV]" is ("G1.v", "kV"). The brackets of "VOLT 1 [BUS 1 230]" hold no unit."""
    heading = " ".join(as_typed(heading.strip()).split())
    for index, form in enumerate(_UNIT_FORMS):
        if len(heading) < 500 and (match := re.fullmatch(form, heading)) and match[1]:
            unit = match[2].strip()
            if unit.lower() in NO_UNIT:
                return match[1], ""
            is_phase = index > 0 and unit.upper() == "A" and not re.search("(?i)i|cur", match[1])
            is_known = known_unit(unit) and not unit.isdigit() and not is_phase
            if is_known or (index == 0 and _UNIT_LIKE.fullmatch(unit)):
                return match[1], unit
    return heading, ""


def find_header(rows: list[list[str]], expected: Collection[str] = ()) -> Header:
    """`rows` are the table's first, with their cells stripped; at least one is not blank."""
    filled = {index: sum(map(bool, row)) for index, row in enumerate(rows) if any(row)}
    typical = Counter(reversed(filled.values())).most_common(1)[0][0]
    wide = [index for index, count in filled.items() if 2 * count > typical]
    found = _heading_rows(rows, wide, expected)
    if not found:
        width = max(len(rows[index]) for index in wide)
        return Header([(f"column {n}", "") for n in range(1, width + 1)], wide[0], [])
    first_row = found[-1] + 1
    *above, names = (rows[index] for index in found)
    units = None
    if above and _are_units(names):
        units, names = names, above.pop()
    headings = [split_heading(name.removeprefix("# ")) for name in names]
    if units:
        units = [unit.strip("[]() ") for unit in units] + [""] * len(names)
        headings = [
            (name, own if unit.lower() in NO_UNIT else unit)
            for (name, own), unit in zip(headings, units, strict=False)
        ]
    if above and _needs_owners(headings) and 1 < len(above[-1]) <= len(headings):
        headings = _with_owners(headings, above[-1])
    return Header(headings, first_row, rows[found[-1]])


def _heading_rows(rows: list[list[str]], wide: list[int], expected: Collection[str]) -> list[int]:
    """The first run of rows that have words where the rows at the end have values."""
    last = [rows[index] for index in wide[1:][-TYPED_BY_ROWS:] or wide]
    typed = (
        column
        for column in range(max(map(len, last)))
        if 2 * sum(is_value(row[column]) for row in last if column < len(row)) > len(last)
    )
    column = next(typed, None)
    if column is None:  # all words, so only a heading that is expected tells it from a title
        named = [index for index in wide if any(cell.lower() in expected for cell in rows[index])]
        return (named or wide)[:1]
    found: list[int] = []
    values_seen = 0
    for index in wide:
        row = rows[index]
        cell = row[column] if column < len(row) else ""
        if is_value(cell):
            values_seen += 1
            if found or values_seen > TYPED_BY_ROWS:
                break
        elif any(map(is_value, row)):
            if not found and cell.lower() not in NOT_A_NUMBER:
                found.append(index)  # headings may be numbers, but only the first row's
        elif found and _is_data(row, column, rows[found[-1]]):
            break
        else:
            found.append(index)
    return found


def _is_data(row: list[str], column: int, above: list[str]) -> bool:
    """Whether a row with a word or a blank in the typed column is data all the same."""
    if _are_units(row):
        return False
    return column > 0 and sum(map(bool, above)) >= sum(map(bool, row)) and all(above[1:column])


def _are_units(row: list[str]) -> bool:
    units = [cell.strip("[]() ") for cell in row if cell.lower() not in NO_UNIT]
    if units and all(cell[0] + cell[-1] in ("[]", "()") for cell in row if cell):
        return True
    known = [unit for unit in units if known_unit(unit) and not unit.isdigit()]
    return bool(units) and 3 * len(known) >= 2 * len(units)


def _needs_owners(headings: list[tuple[str, str]]) -> bool:
    names = [name for name, _ in headings if name]
    return len(set(names)) < len(names) or all(map(_POWERFACTORY_VARIABLE.match, names))


def _with_owners(headings: list[tuple[str, str]], owners: list[str]) -> list[tuple[str, str]]:
    """Two header rows: "Grid\\G1.ElmSym" over "s:phi" is "G1:s:phi"."""
    joined, owner = [], ""
    for (name, unit), cell in zip(headings, owners + [""] * len(headings), strict=False):
        owner = _POWERFACTORY_CLASS.sub("", cell.rpartition("\\")[2]) or owner  # merged cells
        joined.append((f"{owner}:{name}" if owner and name else name, unit))
    return joined
