"""What was assumed or left out, on standard error."""

import sys
from collections.abc import Iterable
from pathlib import Path

from kbrun.kb.diagnostics import Problem


def warn(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"warning: {Problem(note)}", file=sys.stderr)


def with_event(event: str, notes: Iterable[str]) -> list[str]:
    """Among many events each note needs its path, in place of the bare name that some carry."""
    name = f"{Path(event).name}: "
    return [f"{event}: {note.removeprefix(name)}" for note in notes]
