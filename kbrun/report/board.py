"""What `kbrun watch` shows: the journal's lines as they come, above a board of the outputs."""

from collections.abc import Iterable
from contextlib import ExitStack
from math import inf
from time import monotonic

from rich.columns import Columns
from rich.console import Console, Group
from rich.live import Live
from rich.panel import Panel
from rich.text import Text

from kbrun.kb.model import NONE, OSB, OST, UNAVAILABLE
from kbrun.live.journal import Entry
from kbrun.live.watching import Watch
from kbrun.report.journal import lines
from kbrun.report.terminal import DECISION_STYLES, plain

REDRAW = 1.0  # seconds
MAX_ELEMENTS = 24  # on the board; those with an output on come first
_WORST_FIRST = (OST, OSB, UNAVAILABLE, NONE)
_MEANINGS = {
    OST: "an unstable swing has tripped",
    OSB: "a swing blocks the distance zones",
    UNAVAILABLE: "the data allows no decision",
    NONE: "no swing to block and no slip to trip",
}


def _states(watch: Watch, on: set[tuple[str, str]]) -> dict[str, str]:
    """Outputs come from the journal alone. Missing data shows at once, however briefly."""
    decider, is_silent = watch.monitor.decider, bool(watch.monitor.silence)
    targets = decider.scanner.program.targets if decider else {}
    blind = decider.scanner.state.unavailable if decider else ()
    states = {}
    for element in dict.fromkeys([*targets, *sorted(name for _, name in on if name)]):
        state = next((kind for kind in _WORST_FIRST if (kind, element) in on), NONE)
        states[element] = UNAVAILABLE if state != OST and (is_silent or element in blind) else state
    return states


def _board(watch: Watch, states: dict[str, str]) -> Panel:
    monitor = watch.monitor
    worst = min(states.values(), key=_WORST_FIRST.index, default=UNAVAILABLE)
    meaning = _MEANINGS[worst] if states else "waiting for the stream"
    headline = Text.assemble((worst, DECISION_STYLES[worst]), f": {meaning}")
    if monitor.silence:
        headline.append_text(plain(f"; {monitor.silence}"))
    names = list(states)
    if len(names) > MAX_ELEMENTS:
        names = sorted(names, key=lambda name: _WORST_FIRST.index(states[name]))[:MAX_ELEMENTS]
    width = max(map(len, names), default=0)
    cells = [
        Text.assemble(
            plain(f"{name:<{width}} "), (f"{states[name]:<11}", DECISION_STYLES[states[name]])
        )
        for name in names
    ]
    if len(states) > len(names):
        cells.append(Text(f"and {len(states) - len(names)} more"))
    decider = monitor.decider
    time = f"{decider.scanner.time:.1f} s, " if decider else ""
    return Panel(
        Group(headline, Columns(cells, padding=(0, 2)), Text(f"{time}{monitor.counts}", "dim")),
        title=plain(f"{watch.setup.stream}, {watch.setup.kb.name}"),
        subtitle=None if watch.stop.is_set() else "Ctrl+C stops",
    )


def show_live(out: Console, watch: Watch, batches: Iterable[list[Entry]]) -> None:
    on: set[tuple[str, str]] = set()  # (kind, element)
    shown: dict[str, str] = {}
    drawn = -inf
    with ExitStack() as ending:
        if not out.is_terminal:
            ending.callback(out.line)  # Rich ends the board's last line only on a terminal
        live = ending.enter_context(Live(console=out, auto_refresh=False))
        for entries in batches:
            for entry in entries:
                (on.add if entry.on else on.discard)((entry.kind, entry.element))
            if entries:
                out.print(Group(*lines(entries, watch.journal)))
            # Drawing takes the processor from decisions, so the counts alone wait their turn.
            states = _states(watch, on)
            if entries or states != shown or monotonic() - drawn >= REDRAW:
                live.update(_board(watch, states), refresh=True)
                shown, drawn = states, monotonic()
