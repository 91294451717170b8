"""`kbrun promote`."""

import json
from dataclasses import asdict
from functools import partial
from typing import Annotated

import typer

from kbrun.cli import options


def command(
    candidate: Annotated[str, typer.Argument(help="The candidate's folder.")],
    events: options.Libraries,
    kb: Annotated[str, typer.Option("--kb", metavar="FOLDER", help="The running knowledge base.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show what would change.")
    ] = False,
    map: options.Map = None,
    as_json: options.Json = False,
    encoding: options.Encoding = None,
    rate: options.Rate = None,
    frequency: options.Frequency = None,
    nominal: options.Nominal = None,
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
) -> None:
    """Put a candidate in place of the running knowledge, unless it adds a false trip or a miss."""
    from kbrun.report.progress import progress_bar
    from kbrun.report.promotion import show_promotion
    from kbrun.report.terminal import console
    from kbrun.studies.library import read_library
    from kbrun.studies.promotion import promote
    from kbrun.studies.scoring import evaluate

    with progress_bar("Replaying") as progress:
        score = partial(
            evaluate,
            events=read_library(events),
            reader=options.reader(map, encoding, rate, frequency, nominal),
            jobs=jobs,
            cluster=cluster,
            progress=progress,
        )
        promotion = promote(candidate, kb, score, dry_run)
    if as_json:
        print(json.dumps(asdict(promotion)))
    else:
        show_promotion(console(), promotion)
    if promotion.refusals:
        raise typer.Exit(1)
