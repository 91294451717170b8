"""What went wrong, where, and what to do about it."""

import difflib
import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

QUOTED_WIDTH = 100
_STRING_OR_SPACE = re.compile(r'("(?:[^"\\\n]|\\.)*")|(?:\s|#.*)+')
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # they could drive a terminal


@dataclass(frozen=True, eq=False)
class SourceFile:
    name: str
    text: str = field(repr=False)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def line_starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self.lines), initial=0))


class Span(NamedTuple):
    """A stretch of a rule file, as character offsets."""

    file: SourceFile
    start: int
    end: int

    @property
    def line(self) -> int:
        return bisect_right(self.file.line_starts, self.start)

    @property
    def column(self) -> int:
        return self.start - self.file.line_starts[self.line - 1] + 1

    @property
    def place(self) -> str:
        return f"{self.file.name}:{self.line}"

    @property
    def text(self) -> str:
        """The author's words on one line, without comments."""
        words = self.file.text[self.start : self.end]
        return _STRING_OR_SPACE.sub(lambda match: match[1] or " ", words).strip()

    def to(self, last: "Span") -> "Span":
        return Span(self.file, self.start, last.end)

    def underlined(self) -> str:
        skipped = max(0, self.column - QUOTED_WIDTH + 20)
        line = self.file.lines[self.line - 1].replace("\t", " ")[skipped:][:QUOTED_WIDTH]
        indent = self.column - 1 - skipped
        marks = "^" * max(1, min(self.end - self.start, len(line) - indent))
        return f"  {line}\n  {' ' * indent}{marks}"


@dataclass(frozen=True)
class Problem:
    """One mistake. `where` is a span of rule text, or words such as "a.csv, line 7"."""

    message: str
    where: Span | str = ""
    help: str = ""

    def __str__(self) -> str:
        if isinstance(self.where, Span):
            span = self.where
            text = f"{span.place}:{span.column}: {self.message}\n{span.underlined()}"
        else:
            text = f"{self.where}: {self.message}" if self.where else self.message
        return _CONTROLS.sub("\ufffd", f"{text}\n  help: {self.help}" if self.help else text)


class InputError(Exception):
    """Bad input from the user. Commands print it, with no traceback, and exit with 2."""

    def __init__(self, message: str, where: Span | str = "", help: str = "") -> None:
        super().__init__(message, where, help)
        self.problems = [Problem(message, where, help)]

    @classmethod
    def of(cls, problems: Iterable[Problem]) -> "InputError":
        first, *others = problems
        error = cls(first.message, first.where, first.help)
        error.problems += others
        return error

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def did_you_mean(name: str, choices: Iterable[str], cutoff: float = 0.6) -> str:
    """A suggestion with the nearest choices, or "" when none is near."""
    spellings = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(name.casefold(), spellings, n=3, cutoff=cutoff)
    quoted = " or ".join(f"'{spellings[match]}'" for match in nearest)
    return f"did you mean {quoted}?" if nearest else ""
