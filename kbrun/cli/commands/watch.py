"""`kbrun watch`."""

import signal
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Event
from typing import Annotated

import typer

from kbrun.cli import options
from kbrun.live.journal import DEFAULT_PATH, Journal


def command(
    address: Annotated[str, typer.Argument(metavar="HOST:PORT", help="A PMU or a concentrator.")],
    kb: options.Kb,
    map: options.Map = None,
    nominal: options.Nominal = None,
    settings: options.Set = None,
    id_code: Annotated[
        int, typer.Option("--id", min=0, max=65535, metavar="N", help="Its ID code.")
    ] = 1,
    udp: Annotated[bool, typer.Option("--udp", help="Use UDP instead of TCP.")] = False,
    listen: Annotated[
        bool, typer.Option("--listen", help="The address is ours; the device sends UDP unasked.")
    ] = False,
    journal: Annotated[
        Path, typer.Option(metavar="FILE", help="Events are saved in a folder beside it.")
    ] = DEFAULT_PATH,
    duration: Annotated[
        float | None, typer.Option(min=0, metavar="SECONDS", help="Stop after this long.")
    ] = None,
    once: Annotated[
        bool, typer.Option("--once", help="Stop when the stream ends; do not reconnect.")
    ] = False,
    as_json: options.Json = False,
    trace: Annotated[bool, typer.Option("--trace", help="Give traces in the JSON.")] = False,
) -> None:
    """Decide on a live IEEE C37.118 stream, and save each disturbance."""
    from kbrun.engine.knowledge import load
    from kbrun.live.address import parse_address
    from kbrun.live.link import Link
    from kbrun.live.watching import Watch
    from kbrun.live.wiring import Setup
    from kbrun.records.channel_map import load_map
    from kbrun.records.reader import option_in
    from kbrun.report.board import show_live
    from kbrun.report.journal import json_line
    from kbrun.report.terminal import console

    stream = parse_address(address, udp or listen)
    setup = Setup(
        str(stream),
        load(kb, options.settings_from(settings)),
        load_map(map) if map else None,
        option_in(nominal, "kV", "--nominal"),
    )
    watch = Watch(setup, Link(stream, id_code, listen, once), Journal(journal))
    with _stopping_on_signals(watch.stop), closing(watch.batches(duration)) as batches:
        if as_json:
            for entries in batches:
                for entry in entries:
                    print(json_line(entry, watch.journal, trace), flush=True)
        else:
            show_live(console(), watch, batches)


@contextmanager
def _stopping_on_signals(stop: Event) -> Iterator[None]:
    """Ctrl+C ends the watch in good order, with the disturbance in hand saved."""
    numbers = (signal.SIGINT, signal.SIGTERM)
    before = [signal.signal(number, lambda *_: stop.set()) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)
