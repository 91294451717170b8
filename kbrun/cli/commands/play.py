"""`kbrun play`."""

import sys
from contextlib import suppress
from typing import Annotated

import typer

from kbrun.cli import options
from kbrun.cli.warnings import warn


def command(
    event: options.Event,
    map: options.Map = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int | None,
        typer.Option(
            min=0, max=65535, metavar="N", help="0 takes a free one. [default: 4712, UDP 4713]"
        ),
    ] = None,
    udp: Annotated[bool, typer.Option("--udp", help="Use UDP instead of TCP.")] = False,
    id_code: Annotated[
        int, typer.Option("--id", min=0, max=65535, metavar="N", help="Its ID code.")
    ] = 1,
    speed: Annotated[float, typer.Option(min=0.01, metavar="N", help="Times real time.")] = 1.0,
    once: Annotated[
        bool, typer.Option("--once", help="Stop when one client has had the event.")
    ] = False,
    encoding: options.Encoding = None,
    rate: options.Rate = None,
    frequency: options.Frequency = None,
    nominal: options.Nominal = None,
) -> None:
    """Serve a recorded event as an IEEE C37.118 PMU, for `kbrun watch` or any other client."""
    from kbrun.live.address import USUAL_PORTS, Address, parse_address
    from kbrun.live.playback import Playback
    from kbrun.live.server import Server

    record = options.reader(map, encoding, rate, frequency, nominal)(event)
    warn(record.notes)
    address = parse_address(str(Address(host, USUAL_PORTS[udp] if port is None else port, udp)))
    server = Server(Playback(record, id_code), address, speed, once)
    print(server.address, flush=True)
    print(
        f"Serving {event[0].name} ({record.time[-1] - record.time[0]:.1f} s) to each client. "
        f"Ctrl+C stops.\nTry: kbrun watch {server.address} --kb KB",
        file=sys.stderr,
    )
    with suppress(KeyboardInterrupt):
        server.serve()
