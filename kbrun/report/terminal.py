"""The console, and the colours and tables that all terminal views share."""

import unicodedata
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from kbrun.kb.model import IDSS, NONE, OPERATOR, OSB, OST, SELF, UNAVAILABLE

DECISION_STYLES = {
    OST: "bold red",
    OSB: "bold yellow",
    NONE: "bold green",
    UNAVAILABLE: "bold magenta",
}
SOURCE_NAMES = {OPERATOR: "operator rules", SELF: "self-induced tree", IDSS: "IDSS replica"}


def console(stderr: bool = False) -> Console:
    """Markup is off, so that users' names and descriptions stay text."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def plain(words: str, style: str = "") -> Text:
    """Users' words, without the control characters that could drive a terminal."""
    safe = (c if c == "\n" or unicodedata.category(c) != "Cc" else "\ufffd" for c in words)
    return Text("".join(safe), style)


def text_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], left: int | None = None
) -> Table:
    """With `left`, so many columns hold words, and the others numbers."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for number, heading in enumerate(headings):
        is_number = left is not None and number >= left
        table.add_column(plain(heading), justify="right" if is_number else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    return table


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
