"""kbrun simulate"""

from pathlib import Path
from typing import Annotated

import typer


def command(
    study: Annotated[Path, typer.Argument(metavar="STUDY.toml", help="The study file.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The folder to fill. Default: events/STUDY."),
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="In place of the study's seed.")] = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Cores to use. Default: all.")] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")] = False,
) -> None:
    """Simulate a study and write labelled events. Run it again to resume."""
    from kbrun.report.simulation import progress_bar, show_summary
    from kbrun.studies.simulation import simulate

    with progress_bar() as progress:
        folder = output or Path("events", study.stem)
        summary = simulate(study, folder, seed, jobs, cluster, progress)
    show_summary(summary, json)
    if summary.failures or not summary.events:
        raise typer.Exit(1)
