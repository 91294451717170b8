"""What a reader assumed or left out, on standard error."""

import sys
from collections.abc import Iterable


def warn(event: str, notes: Iterable[str]) -> None:
    for note in notes:
        print(f"note: {event}: {note}", file=sys.stderr)
