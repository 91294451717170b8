"""`kbrun diff`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from kbrun.cli import options


def command(
    old: Annotated[str, typer.Argument(help="A knowledge base or rule file.")],
    new: Annotated[str, typer.Argument(help="Its changed version.")],
    events: Annotated[
        list[Path] | None,
        typer.Argument(
            callback=options.for_workers, help="Events to replay through both; labels are optional."
        ),
    ] = None,
    map: options.Map = None,
    settings: options.Set = None,
    as_json: options.Json = False,
    encoding: options.Encoding = None,
    rate: options.Rate = None,
    frequency: options.Frequency = None,
    nominal: options.Nominal = None,
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
) -> None:
    """List changed settings and rules, and the events that they change. --set acts on NEW."""
    from kbrun.compiler.changes import changes
    from kbrun.engine.knowledge import load
    from kbrun.report import differences as view
    from kbrun.report.terminal import console
    from kbrun.studies.comparison import compare

    before, after = load(old), load(new, options.settings_from(settings))
    changed = changes(before.base, after.base)
    reader = options.reader(map, encoding, rate, frequency, nominal)
    comparison = compare(before, after, events, reader, jobs, cluster) if events else None
    if as_json:
        print(json.dumps(view.as_dict(changed, comparison)))
    else:
        view.show_changes(console(), changed)
        if comparison:
            view.show_comparison(console(), comparison)
    if comparison and comparison.errors:
        for error in comparison.errors.values():
            print(f"error: left out: {error}", file=sys.stderr)
        raise typer.Exit(2)
    raise typer.Exit(int(bool(comparison.differences if comparison else changed)))
