"""How far a long job is, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import MofNCompleteColumn, Progress

from kbrun.report.terminal import console

ESTIMATE_SECONDS = 600  # a simulation reports only once for each batch


@contextmanager
def progress_bar(doing: str, logged: str = "") -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal. Elsewhere nothing, or the line `logged` with {done} and {total}."""
    errors = console(stderr=True)
    if logged and not errors.is_terminal:
        yield lambda done, total: print(logged.format(done=done, total=total), file=sys.stderr)
        return
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=errors,
        transient=True,
        disable=not errors.is_terminal,
        speed_estimate_period=ESTIMATE_SECONDS,
    ) as bar:
        task = bar.add_task(doing, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
