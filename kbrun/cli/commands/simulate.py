"""`kbrun simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from kbrun.cli import options


def command(
    study: Annotated[Path, typer.Argument(metavar="STUDY.toml", help="The study file.")],
    output: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="The folder to fill. [default: events/STUDY]"),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="In place of the study's seed.")
    ] = None,
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
) -> None:
    """Simulate a study and write labelled events. Run it again to resume."""
    from kbrun.report.progress import progress_bar
    from kbrun.report.simulation import show_summary
    from kbrun.studies.simulation import simulate

    with progress_bar("Simulating", "simulated {done} of {total} cases") as progress:
        folder = output or Path("events", study.stem)
        summary = simulate(study, folder, seed, jobs, cluster, progress)
    show_summary(summary, as_json)
    if summary.failures or not summary.events:
        raise typer.Exit(1)
