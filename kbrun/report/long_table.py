"""A table of thousands of rows, which Rich's own would take longer to draw than to compute."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style
from rich.text import Text

GUTTER = 2
NARROWEST = 11  # of a column that is folded


def long_table(out: Console, headings: Sequence[str], rows: Sequence[Sequence[Text]]) -> Segments:
    """Cells are folded to fit the console, and those of the first column last."""
    room, line = out.width, "-" if out.options.ascii_only else "─"
    head = [Text(heading, "bold") for heading in headings]
    first, *others = (max(one.cell_len for one in cells) for cells in zip(head, *rows, strict=True))
    gutters = GUTTER * len(others)
    while first + sum(others) + gutters > room and max(others) > NARROWEST:
        others[others.index(max(others))] -= 1
    widths = [min(first, max(room - gutters - sum(others), NARROWEST)), *others]
    rule = Segment(line * min(sum(widths) + gutters, room) + "\n")
    body = (segment for row in rows for segment in _row(out, row, widths))
    return Segments([*_row(out, head, widths), rule, *body])


def _row(out: Console, cells: Sequence[Text], widths: Sequence[int]) -> Iterator[Segment]:
    folded = (
        [cell.plain]
        if cell.cell_len <= width and "\n" not in cell.plain
        else [one.plain.rstrip() for one in cell.wrap(out, width, overflow="fold")]
        for cell, width in zip(cells, widths, strict=True)
    )
    for line in zip_longest(*folded, fillvalue=""):
        blanks = 0
        for words, cell, width in zip(line, cells, widths, strict=True):
            if words:
                style = Style.parse(str(cell.style)) if cell.style else None
                yield Segment(" " * blanks + words, style)
                blanks = 0
            blanks += max(width - cell_len(words), 0) + GUTTER
        yield Segment.line()
