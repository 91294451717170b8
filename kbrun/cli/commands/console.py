"""`kbrun console`."""

from pathlib import Path
from typing import Annotated

import typer

from kbrun.cli import options
from kbrun.kb.diagnostics import InputError


def command(
    file: Annotated[
        Path | None, typer.Argument(help="An event, or the journal of kbrun watch, to open.")
    ] = None,
    kb: Annotated[
        str | None, typer.Option("--kb", metavar="KB", help="The knowledge base to start with.")
    ] = None,
    map: options.Map = None,
    settings: options.Set = None,
    encoding: options.Encoding = None,
    rate: options.Rate = None,
    frequency: options.Frequency = None,
    nominal: options.Nominal = None,
) -> None:
    """Question events, try settings and type in measurements, at a prompt."""
    from kbrun.cli.console_commands import is_journal, open_file
    from kbrun.cli.console_loop import converse
    from kbrun.cli.desk import Desk
    from kbrun.engine.knowledge import load
    from kbrun.report.terminal import console

    if kb is None and (settings or (file and not is_journal(file))):
        raise InputError("an event or a setting needs a knowledge base", help="add --kb KB")
    reader = options.reader(map, encoding, rate, frequency, nominal)
    desk, out = Desk(lambda path, its_map: reader(path, map=its_map), map), console()
    if kb:
        desk.loaded, desk.kb_was_chosen = load(kb, options.settings_from(settings)), True
    if file:
        open_file(desk, out, file)
    converse(desk, out)
