"""A signal against time, drawn in characters that any terminal has."""

import numpy as np
from rich.text import Text

from kbrun.records.record import Floats
from kbrun.report.terminal import plain

ROWS = 11
LABEL_WIDTH = 10


def strip_chart(
    title: str, time: Floats, values: Floats, marks: list[tuple[float, str]], width: int
) -> Text:
    """Each column spans the lowest to the highest value in it, so no peak is lost.

    `marks` are single letters to put on the time axis; a later one covers an earlier one.
    """
    known = np.isfinite(values)
    if not known.any():
        return plain(f"{title}: no finite value on any frame")
    low, high = float(values[known].min()), float(values[known].max())
    rows = 1 if low == high else 2 if np.isin(values[known], (0, 1)).all() else ROWS
    columns = max(width - LABEL_WIDTH - 3, 20)

    def column_of(at: Floats) -> Floats:
        return np.interp(at, (time[0], time[-1]), (0, columns - 1)).round()

    places = column_of(time[known]).astype(int)
    levels = np.interp(values[known], (low, high), (0, rows - 1)).round()
    bottom, top = np.full(columns, np.inf), np.full(columns, -np.inf)
    np.minimum.at(bottom, places, levels)
    np.maximum.at(top, places, levels)
    lines = [title]
    for row, level in reversed(list(enumerate(np.linspace(low, high, rows)))):
        label = f"{level:.4g}" if row in (0, rows // 2, rows - 1) else ""
        trace = "".join(np.where((bottom <= row) & (row <= top), "*", " "))
        lines.append(f"{label:>{LABEL_WIDTH}} |{trace}".rstrip())
    axis = ["-"] * columns
    for at, letter in marks:
        axis[int(column_of(np.array([at]))[0])] = letter
    start, end = f"{time[0]:.3f} s", f"{time[-1]:.3f} s"
    lines.append(f"{'':{LABEL_WIDTH}} +{''.join(axis)}")
    lines.append(f"{'':{LABEL_WIDTH}}  {start}{end:>{columns - len(start)}}")
    return plain("\n".join(lines))
