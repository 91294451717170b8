"""What a table's cell holds: a number, a word, or nothing."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import SchemaValidator, core_schema

from kbrun.kb.diagnostics import InputError
from kbrun.kb.encoding import code_page_hint
from kbrun.records.clock import DATE, parse_stamp
from kbrun.records.decimals import DOUBTFUL, GROUPED, DecimalMarks
from kbrun.records.record import Floats

BLANKS = {"", "nan", "na", "n/a", "#n/a", "null", "<na>", "nat"}
NOT_A_NUMBER = BLANKS | {"none", "nil", "-", "--", "---", "—", "–", "?", ".", "missing", "bad"}
TRUTH = {"true": 1.0, "false": 0.0, "wahr": 1.0, "falsch": 0.0, "vrai": 1.0, "faux": 0.0}
_ERROR_VALUE = re.compile(r"#[\w/]+[!?]|#nv|[-+]?(1\.#\w+|nan\(\w+\)|[qs]nan)|\*{3,}")
# It reads numbers three times as fast as NumPy, and Polars is slow to import.
_FLOATS = SchemaValidator(core_schema.list_schema(core_schema.float_schema(), fail_fast=True))
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def number(cell: str, decimal: str = ".") -> float | None:
    """The cell's number, NaN for the ways of saying that there is none, or None for a word."""
    text = cell.strip().lower().replace("−", "-")
    if text in NOT_A_NUMBER or _ERROR_VALUE.fullmatch(text):
        return math.nan
    if GROUPED["," if decimal == "." else "."].fullmatch(text):
        text = re.sub(rf"[^-\d{decimal}]", "", text)
    try:
        if text.startswith("0x"):
            return float(int(text, 16))
        return None if "_" in text else float(text.replace(decimal, "."))
    except (ValueError, OverflowError):
        return TRUTH.get(text)


def is_value(cell: str) -> bool:
    """Whether the cell is a number, date or time, as no heading is."""
    if not any(map(str.isdigit, cell[:12])) or cell.endswith("]"):
        return cell.lower() in TRUTH
    if number(cell) is not None or number(cell, ",") is not None:
        return True
    return bool(parse_stamp(cell) or DATE.fullmatch(cell))


def plain_numbers(lines: Sequence[str], delimiter: str, width: int) -> Floats | None:
    """A row for each line that is not blank, if all hold `width` numbers and nothing else."""
    lines = [line for line in lines if not line.isspace()]
    text = ",".join(lines).replace(delimiter, ",")
    if {line.count(delimiter) + 1 for line in lines} != {width} or "_" in text:
        return None
    try:
        try:
            cells = _FLOATS.validate_json(f"[{text}]", strict=True)
        except ValueError:  # JSON, the quickest, has no "+1", ".5" or "nan"
            cells = _FLOATS.validate_python(text.split(","))
        return np.fromiter(cells, np.float64, len(cells)).reshape(len(lines), width)
    except ValueError:
        return None


def column_values(cells: Sequence[str], decimal: str) -> NDArray[Any]:
    """Numbers if every cell is one or is blank, and else words."""
    joined = "".join(cells)
    if "_" not in joined and not (decimal == "," and "." in joined):
        plain = [cell.replace(",", ".") for cell in cells] if decimal == "," else cells
        try:
            return np.array([cell or "nan" for cell in plain], dtype=np.float64)
        except ValueError:
            pass
    numbers = []
    for cell in cells:
        if (value := number(cell, decimal)) is None:
            return words(_without_thousands(cell, decimal) for cell in cells)
        numbers.append(value)
    return np.array(numbers, dtype=np.float64)


def _without_thousands(cell: str, decimal: str) -> str:
    """`numbers_among_words` no longer sees the other columns, which told what 1,249 is."""
    found = DOUBTFUL.fullmatch(cell.strip())
    return cell.replace(found[1], "") if found and found[1] != decimal else cell


def words(cells: Iterable[str]) -> NDArray[Any]:
    stripped = (as_typed(cell.strip()) for cell in cells)
    return np.array([None if cell.lower() in BLANKS else cell for cell in stripped], dtype=object)


def as_typed(text: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it as a formula."""
    return text[1:] if text.startswith("'") and text[1:].startswith(FORMULA_STARTS) else text


def numbers_among_words(cells: NDArray[Any], name: str, where: str) -> Floats:
    """A measured column in which words such as "Comm Fail" stand for missing values."""
    decimals = DecimalMarks([name], where)
    decimals.learn({0: cells})
    decimal = decimals.marks[0] or "."
    numbers = np.full(len(cells), np.nan)
    switch = {"yes": 1.0, "no": 0.0, "on": 1.0, "off": 0.0}
    first_word = None
    for row, cell in enumerate(cells):
        value = switch.get(cell.lower(), number(cell, decimal)) if cell else math.nan
        if value is not None:
            numbers[row] = value
        elif any(map(str.isdigit, cell)):
            message = f"'{name}' holds '{cell[:40]}' in data row {row + 1}, which is not a number"
            raise InputError(message, where, code_page_hint(cell))
        else:
            first_word = first_word or cell
    if first_word and np.isnan(numbers).all():
        raise InputError(f"'{name}' holds words such as '{first_word[:40]}', not numbers", where)
    numbers[np.isinf(numbers)] = np.nan
    return numbers
