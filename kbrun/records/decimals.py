"""Whether a table's points and commas mark decimals or thousands."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from kbrun.kb.diagnostics import InputError

SAMPLED_CELLS = 50  # of a column
GROUPED = {  # by the thousands mark
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:[{mark} '’\xa0\u202f]\d{{3}})+(?:[{decimal}]\d*)?")
    for mark, decimal in (",.", ".,")
}
_FRACTION = {  # by the decimal mark
    mark: re.compile(rf"[-+]?[\d{thousands} ]*[{mark}]\d+(?:[eE][-+]?\d+)?")
    for mark, thousands in (",.", ".,")
}
_DOUBTFUL = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_HUNDREDS = re.compile(r"[-+]?[1-9]\d\d")


class DecimalMarks:
    """Each column's mark. Once told, it holds for all the rows that follow."""

    def __init__(self, names: Sequence[str], where: str, is_excel: bool = False) -> None:
        self.marks: list[str | None] = [None] * len(names)
        self._names, self._where, self._is_excel = names, where, is_excel

    def learn(self, columns: Mapping[int, Iterable[str | None]]) -> None:
        """A column tells by its own cells, or else the other columns tell."""
        samples = {n: _sample(cells) for n, cells in columns.items() if not self.marks[n]}
        for number, cells in samples.items():
            self.marks[number] = _plain_mark(cells)
        usual = max(".,", key=self.marks.count) if any(self.marks) else None
        for number, cells in samples.items():
            self.marks[number] = self.marks[number] or self._in_doubt(number, cells, usual)

    def _in_doubt(self, column: int, cells: list[str], usual: str | None) -> str | None:
        """With nothing else to go by, 1,249 has three decimals, unless it stands beside 987."""
        mark = next((found[1] for found in map(_DOUBTFUL.fullmatch, cells) if found), None)
        if self._is_excel and mark != ",":  # its numbers come with a point, whatever it shows
            return mark
        if mark == "," and not usual and any(map(_HUNDREDS.fullmatch, cells)):
            message = f"in '{self._names[column]}', a comma could mark decimals or thousands"
            raise InputError(message, self._where, "save no thousands marks, or more decimals")
        return usual or mark


def _sample(cells: Iterable[str | None]) -> list[str]:
    filled = [cell for cell in cells if cell]
    return [cell.strip() for cell in filled[:: 1 + len(filled) // SAMPLED_CELLS]]


def _plain_mark(cells: list[str]) -> str | None:
    """By the cells that can be read only one way: not by 1,249 or 1.249."""
    votes = Counter(
        mark
        for cell in cells
        for mark in ".,"
        if mark in cell and _FRACTION[mark].fullmatch(cell) and not GROUPED[mark].fullmatch(cell)
    )
    return max(".,", key=votes.__getitem__) if votes else None
