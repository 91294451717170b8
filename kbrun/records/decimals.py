"""Whether a table's points and commas mark decimals or thousands."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from kbrun.kb.diagnostics import InputError

SAMPLED_CELLS = 50  # of a column
_SPACERS = " '’\xa0\u202f"  # which can only part thousands
GROUPED = {  # by the thousands mark
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{mark}{_SPACERS}]\d{{3}})+(?:[{decimal}]\d*)?")
    for mark, decimal in (",.", ".,")
}
_FRACTION = {  # by the decimal mark. That of a time stamp's seconds tells too
    mark: re.compile(rf"(?:[-+]?[\d{thousands}{_SPACERS}]*|.*:\d\d)[{mark}]\d+(?:[eE][-+]?\d+)?")
    for mark, thousands in (",.", ".,")
}
DOUBTFUL = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_HUNDREDS = re.compile(r"[-+]?[1-9]\d\d")
EXCEL = "Excel"


class DecimalMarks:
    """Each column's mark. Once told, it holds for all the rows that follow."""

    def __init__(self, names: Sequence[str], where: str, delimiter: str = "") -> None:
        """`delimiter` may be EXCEL."""
        self.marks: list[str | None] = [None] * len(names)
        self._names, self._where, self._delimiter = names, where, delimiter

    def learn(self, columns: Mapping[int, Iterable[str | None]]) -> None:
        """A column tells by its own cells, or else the other columns tell."""
        cells = {n: [*filter(None, one)] for n, one in columns.items() if not self.marks[n]}
        samples = {number: _marked_sample(one) for number, one in cells.items()}
        for number, sample in samples.items():
            self.marks[number] = _plain_mark(sample)
        in_use = {mark for mark in self.marks if mark}
        for number, sample in samples.items():
            doubtful = next(filter(None, map(DOUBTFUL.fullmatch, sample)), None)
            if doubtful and not self.marks[number]:
                self.marks[number] = self._decide(doubtful[1], in_use, number, cells[number])

    def _decide(self, mark: str, in_use: set[str], column: int, cells: list[str]) -> str:
        """For a column in which `mark` is only ever followed by three digits."""
        # Excel's numbers come with a point, whatever it shows.
        if mark in in_use or (mark == "." and self._delimiter == EXCEL):
            return mark
        may_be_continental = self._delimiter in (";", EXCEL)
        if in_use and not (mark == "," and may_be_continental):
            return "," if mark == "." else "."
        if (mark == "," or may_be_continental) and any(map(_HUNDREDS.fullmatch, cells)):
            message = f"in '{self._names[column]}', a '{mark}' could mark decimals or thousands"
            raise InputError(message, self._where, "save no thousands marks, or more decimals")
        return mark


def _marked_sample(cells: list[str]) -> list[str]:
    marked = [cell for cell in cells if "." in cell or "," in cell]
    return [cell.strip() for cell in marked[:: 1 + len(marked) // SAMPLED_CELLS]]


def _plain_mark(cells: list[str]) -> str | None:
    """By the cells that can be read only one way: not by 1,249 or 1.249."""
    votes = Counter(
        mark
        for cell in cells
        for mark in ".,"
        if mark in cell and _FRACTION[mark].fullmatch(cell) and not GROUPED[mark].fullmatch(cell)
    )
    return max(".,", key=votes.__getitem__) if votes else None
