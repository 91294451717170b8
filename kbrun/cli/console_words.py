"""Make sense of what follows a console command."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

from kbrun.cli.asking import seconds
from kbrun.cli.options import settings_from
from kbrun.engine.typed import Entry
from kbrun.kb.diagnostics import InputError
from kbrun.kb.model import OUTPUTS

TYPED_SECONDS = 0.2

_NEXT_ASSIGNMENT = re.compile(r"[,;\s]\s*(?=[^\W\d][\w.]*\s*=)")
_DURATION = re.compile(r"(?:^|\s)(?:for|over)\s+([^=]*)$")
_TIME = re.compile(r"(?:^|\s)(?:at\s+)?([-+]?[\d.,]+(?:\s*m?s)?)(?=\s|$)", re.IGNORECASE)
_FILLER = ("at", "for", "on", "element", "output")
_OUTPUT_WORDS = {"trip": "OST", "block": "OSB"} | {output.lower(): output for output in OUTPUTS}


class Asked(NamedTuple):
    output: str | None = None
    element: str | None = None
    at: float | None = None
    full: bool = False


def words_in(line: str) -> list[str]:
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""  # paths may hold \ and #
    try:
        return list(lexer)
    except ValueError:
        raise InputError("a quotation mark is not closed") from None


def paths_in(line: str) -> list[Path]:
    """A lone path needs no quotes, whatever is in it."""
    whole = Path(line).expanduser()
    return [whole] if whole.is_file() else [Path(word).expanduser() for word in words_in(line)]


def assignments_in(line: str) -> dict[str, str]:
    parts = [part.strip(" ,;") for part in _NEXT_ASSIGNMENT.split(line)]
    if wrong := next((part for part in parts if part and "=" not in part), None):
        raise InputError(f"'{wrong}' has no value", help="write NAME = VALUE")
    return settings_from([part for part in parts if part])


def question_in(line: str) -> Asked:
    """Its parts may come in any order: "G3 OSB at 1.4 s"."""
    time = _TIME.search(line)
    asked = Asked(at=seconds(time[1]) if time else None)
    for word in words_in(_TIME.sub(" ", line, count=1)):
        lowered = word.lower().lstrip("-")
        if lowered in _OUTPUT_WORDS:
            asked = asked._replace(output=_OUTPUT_WORDS[lowered])
        elif lowered == "full":
            asked = asked._replace(full=True)
        elif lowered not in _FILLER:
            if asked.element:
                hint = "give OST or OSB, one element, a time, or 'full'"
                raise InputError(f"'{asked.element}' or '{word}' is one word too many", help=hint)
            asked = asked._replace(element=word)
    return asked


def measurement_in(line: str, ramp: bool) -> Entry:
    duration = _DURATION.search(line)
    length = seconds(duration[1]) if duration else TYPED_SECONDS
    if length <= 0:
        raise InputError("the time must be more than 0 s")
    return Entry(assignments_in(_DURATION.sub("", line)), length, ramp)
