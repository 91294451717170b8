"""`kbrun evaluate`."""

import json
import sys
from dataclasses import asdict
from typing import Annotated

import typer

from kbrun.cli import options


def _amount(example: str, help: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar=f'"{example}"', help=help)
    return option


def command(
    events: options.Libraries,
    kb: Annotated[
        list[str],
        typer.Option("--kb", metavar="KB", help="A knowledge base. Repeat it to compare."),
    ],
    map: options.Map = None,
    as_json: options.Json = False,
    report: options.Report = None,
    settings: options.Set = None,
    noise: Annotated[str, _amount("0.5 %", "Add noise to magnitudes.")] = "",
    angle_noise: Annotated[str, _amount("0.2 deg", "Add noise to angles.")] = "",
    dropouts: Annotated[str, _amount("2 %", "Each PMU loses this share of its frames.")] = "",
    delay: Annotated[str, _amount("40 ms", "Every frame arrives this late.")] = "",
    frame_rate: Annotated[str, _amount("30/s", "Keep only this many frames.")] = "",
    angle_offset: Annotated[str, _amount("120 deg", "Turn all angles.")] = "",
    frequency_offset: Annotated[str, _amount("0.15 Hz", "Run steadily off nominal.")] = "",
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="For noise and dropouts.")] = 0,
    encoding: options.Encoding = None,
    rate: options.Rate = None,
    frequency: options.Frequency = None,
    nominal: options.Nominal = None,
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
) -> None:
    """Score knowledge bases on labelled events: false trips, misses and decision times."""
    from kbrun.engine.knowledge import load
    from kbrun.report.progress import progress_bar
    from kbrun.report.scores import show_evaluation
    from kbrun.report.terminal import console
    from kbrun.studies.impairments import Impairments
    from kbrun.studies.library import read_library
    from kbrun.studies.scoring import evaluate

    impairments = Impairments(
        options.quantity_from(noise, "%", "--noise") / 100,
        options.quantity_from(angle_noise, "deg", "--angle-noise"),
        options.quantity_from(dropouts, "%", "--dropouts") / 100,
        options.quantity_from(delay, "s", "--delay"),
        _frames_per_second(frame_rate),
        options.quantity_from(angle_offset, "deg", "--angle-offset"),
        options.quantity_from(frequency_offset, "Hz", "--frequency-offset"),
        seed,
    )
    kbs = [load(name, options.settings_from(settings)) for name in kb]
    reader = options.reader(map, encoding, rate, frequency, nominal)
    with progress_bar("Replaying") as progress:
        library = read_library(events)
        evaluation = evaluate(kbs, library, reader, impairments, jobs, cluster, progress)
    if report:
        from kbrun.report.study_pages import write_evaluation_page

        write_evaluation_page(report, evaluation)
    if as_json:
        print(json.dumps(asdict(evaluation)))
    else:
        show_evaluation(console(), evaluation)
    for error in evaluation.errors.values():
        print(f"error: left out of the scores: {error}", file=sys.stderr)
    if evaluation.errors:
        raise typer.Exit(2)


def _frames_per_second(text: str) -> float:
    number = text.lower().removesuffix("/s").removesuffix("fps").removesuffix("hz")
    return options.quantity_from(f"{number} Hz" if text else "", "Hz", "--frame-rate")
