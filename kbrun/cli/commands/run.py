"""`kbrun run`."""

import json
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from kbrun.cli import options
from kbrun.cli.warnings import warn, with_event
from kbrun.kb.diagnostics import InputError


def command(
    events: Annotated[
        list[Path],
        typer.Argument(
            callback=options.for_workers, help="Event tables, COMTRADE records or folders."
        ),
    ],
    kb: options.Kb,
    map: options.Map = None,
    as_json: options.Json = False,
    trace: Annotated[bool, typer.Option("--trace", help="Give every trace, in full.")] = False,
    settings: options.Set = None,
    output: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write signals and outputs as .csv, .cfg or .cff."),
    ] = None,
    together: Annotated[
        bool, typer.Option("--together", help="The files are records of one event.")
    ] = False,
    network: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            callback=options.for_workers,
            help="A network.json, to say where to split after a trip.",
        ),
    ] = None,
    engine: options.Engine = "fast",
    encoding: options.Encoding = None,
    rate: options.Rate = None,
    frequency: options.Frequency = None,
    nominal: options.Nominal = None,
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
) -> None:
    """Replay recorded events, decide each, and say why."""
    from kbrun.engine.knowledge import load
    from kbrun.studies.replay import (
        decided,
        event_files,
        event_line,
        for_each_event,
        left_out,
        where_to_split,
    )

    knowledge = load(kb, options.settings_from(settings))
    paths = event_files(events)
    warn(left_out(events))
    if network:
        from kbrun.studies.network import read_network

        read_network(network)  # a bad one is refused once, whether or not anything trips
    reader = options.reader(map, encoding, rate, frequency, nominal)
    if len(paths) > 1 and not together:
        if output:
            raise InputError("--output takes one event", help="give one file, or add --together")
        if trace and not as_json:
            warn(["--trace needs one event, or --json"])
        work = partial(decided, knowledge, reader, engine, trace, network)
        _show_many(for_each_event(work, paths, jobs, cluster), knowledge.name, as_json)
        return
    try:
        record = reader(paths)
        warn(record.notes)
        result = knowledge.run(record, engine)
        split = where_to_split(result, record, paths[0], network)
    except InputError as error:
        if as_json:
            print(json.dumps({"event": str(paths[0]), "error": str(error)}))
        raise
    if output:  # first, since a reader such as `head` may end the command while it prints
        from kbrun.report.overlay import write_overlay

        write_overlay(knowledge, record, result, output)
    if as_json:
        print(json.dumps(event_line(result, record, paths[0], trace, split)))
    else:
        from kbrun.report.decisions import show_event
        from kbrun.report.terminal import console

        show_event(console(), result, record, knowledge.name, trace)
        if split:
            from kbrun.report.splitting import show_split

            show_split(console(), split)


def _show_many(results: Iterable[dict[str, Any]], kb_name: str, as_json: bool) -> None:
    kept, failed = [], False
    for result in results:
        warn(with_event(result["event"], result.get("notes", ())))
        if "error" in result:
            failed = True
            print(f"error: {result['error']}", file=sys.stderr)
        if as_json:
            print(json.dumps(result))
        else:
            kept.append(result)
    if not as_json:
        from kbrun.report.decisions import show_events
        from kbrun.report.terminal import console

        show_events(console(), kept, kb_name)
    if failed:
        raise typer.Exit(2)
