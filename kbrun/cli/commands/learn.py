"""`kbrun learn`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from kbrun.cli import options
from kbrun.cli.warnings import warn
from kbrun.kb.diagnostics import InputError

# An event has a hundred rows, and one wrong row is a false trip. A table is costed as in the paper.
EVENT_COST, TABLE_COST = 100.0, 1.0
TREE = "tree"
SPEED = "slip"  # what a detector reads, unless --feature names another signal

Names = list[str] | None


def command(
    data: Annotated[
        list[Path],
        typer.Argument(
            callback=options.for_workers,
            help="Folders of events with a labels.csv, or one labelled table.",
        ),
    ],
    kb: Annotated[
        str | None, typer.Option("--kb", metavar="KB", help="It defines the features of events.")
    ] = None,
    source: Annotated[str, typer.Option(metavar="self|idss", help="The tree to learn.")] = "self",
    model: Annotated[
        str, typer.Option(metavar="tree|ann|anfis|fis-ann|ann-fis", help="What to learn.")
    ] = TREE,
    rank: Annotated[
        bool, typer.Option("--rank", help="Only rank the signals by distribution distance.")
    ] = False,
    window: Annotated[str, typer.Option(metavar="TIME", help="A detector's window.")] = "600 ms",
    samples: Annotated[
        int, typer.Option(min=2, max=200, metavar="N", help="In a detector's window.")
    ] = 21,
    false_trips: Annotated[
        str,
        typer.Option(metavar="SHARE", help="That a detector may make of held-out stable events."),
    ] = "0.5 %",
    output: options.Candidate = None,
    replace: options.Replace = False,
    feature: Annotated[
        Names, typer.Option(metavar="NAME", help='Use only these: "lead_*".')
    ] = None,
    ignore: Annotated[Names, typer.Option(metavar="NAME", help="Leave these out.")] = None,
    max_leaves: Annotated[
        int, typer.Option(min=2, max=2000, metavar="N", help="The largest tree.")
    ] = 64,
    min_leaf: Annotated[
        int, typer.Option(min=1, metavar="N", help="The fewest rows in a leaf.")
    ] = 5,
    folds: Annotated[
        int, typer.Option(min=2, max=100, metavar="N", help="For cross-validation.")
    ] = 10,
    standard_errors: Annotated[
        float,
        typer.Option(min=0, metavar="N", help="Take the smallest tree this close to the best."),
    ] = 1.0,
    priors: Annotated[
        str, typer.Option(metavar="equal|data|SHARE", help="How common unstable rows are.")
    ] = "equal",
    false_trip_cost: Annotated[
        float | None,
        typer.Option(
            min=1e-6,
            max=1e9,
            metavar="N",
            help=f"In misses. [default: {EVENT_COST:g} for events, {TABLE_COST:g} for a table]",
        ),
    ] = None,
    max_rows: Annotated[
        int, typer.Option(min=100, metavar="N", help="Seek splits on this many.")
    ] = 200_000,
    teacher: Annotated[
        bool, typer.Option("--teacher", help="Trip only where a neural network is sure.")
    ] = False,
    sureness: Annotated[
        float,
        typer.Option(
            min=0, max=20, metavar="N", help="With --teacher: the log odds at which to trip."
        ),
    ] = 8.0,
    sums: Annotated[
        int,
        typer.Option(
            min=0, max=6, metavar="N", help="With --teacher: linear combinations to offer."
        ),
    ] = 3,
    label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A table's column of classes.")
    ] = None,
    unstable: options.Unstable = None,
    group: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A table's column that names the event.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="An Excel sheet.")] = None,
    report: options.Report = None,
    as_json: options.Json = False,
    map: options.Map = None,
    encoding: options.Encoding = None,
    rate: options.Rate = None,
    frequency: options.Frequency = None,
    nominal: options.Nominal = None,
    seed: Annotated[
        int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="For folds and samples.")
    ] = 0,
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
) -> None:
    """Learn a CART tree, or a neural or fuzzy detector, into a candidate knowledge base."""
    from kbrun.learn.cart import Method
    from kbrun.learn.induction import induce
    from kbrun.learn.table_rows import Choice, Layout, table_rows
    from kbrun.report.learning import show_learned
    from kbrun.report.progress import progress_bar
    from kbrun.report.terminal import console
    from kbrun.studies import provenance
    from kbrun.studies.candidates import candidate
    from kbrun.studies.gathering import features_in, gather
    from kbrun.studies.library import is_plain_table, read_library
    from kbrun.studies.teaching import plant_taught

    from_table = len(data) == 1 and is_plain_table(data[0])
    events = [] if from_table else read_library(data)
    if kb is None and not from_table:
        raise InputError("events need --kb", help="its `let`s are the features to learn from")
    if teacher and from_table:
        raise InputError("--teacher needs events, and this is a plain table", str(data[0]))
    reader = options.reader(map, encoding, rate, frequency, nominal)
    choice = Choice(feature or (), ignore or ())
    if rank or model.casefold() != TREE:
        from kbrun.cli import detecting
        from kbrun.studies.training import Recipe

        if from_table or report:
            raise InputError("a plain table and --report are for trees only")
        job = detecting.Job(str(kb), events, reader, jobs, cluster, as_json)
        if rank:
            return detecting.rank(job, choice)
        seconds = options.quantity_from(window, "s", "--window")
        allowed = options.quantity_from(false_trips, "%", "--false-trips") / 100
        recipe = Recipe(model.casefold(), seconds, samples, allowed, max_rows, seed)
        choice = Choice(feature or [SPEED], ignore or ())
        return detecting.learn(job, choice, recipe, source, output, replace)
    cost = false_trip_cost or (TABLE_COST if from_table else EVENT_COST)
    prior = _unstable_prior(priors)
    method = Method(max_leaves, min_leaf, folds, standard_errors, prior, cost, max_rows, seed)
    with candidate(kb, source, output, replace) as draft:
        if from_table:
            layout = Layout(label, unstable or (), group, sheet, encoding)
            rows = table_rows(data[0], layout, choice, draft.feature)
            origin = provenance.of_file(data[0])
        else:
            features = features_in(draft.kb.base, choice, str(kb))
            with progress_bar("Computing features") as progress:
                rows = gather(draft.kb, events, source, features, reader, jobs, cluster, progress)
            origin = provenance.of_events(events)
        print(f"growing and cross-validating on {len(rows.x)} rows", file=sys.stderr)
        if teacher:
            learned = plant_taught(draft, rows, method, origin, sureness, sums, jobs)
        else:
            learned = induce(rows, method, jobs=jobs)
            draft.plant(learned.tree, provenance.learning_remarks(learned, origin, draft.parent))
        if output:
            draft.save(output)
    warn(learned.notes)
    if report:
        from kbrun.report.study_pages import write_learning_page

        write_learning_page(report, learned, origin, draft.text)
    if as_json:
        written = {"output": output and str(output), "source": source, "rules": draft.text}
        print(json.dumps(written | learned.tables(), default=asdict))
    else:
        show_learned(console(), learned)
        print(f"Written to {output}" if output else "Nothing is written without --output.")


def _unstable_prior(text: str) -> float | None:
    named = {"equal": 0.5, "data": None}
    if text.casefold() in named:
        return named[text.casefold()]
    if text.replace(".", "", 1).isdecimal() and 0 < float(text) < 1:
        return float(text)
    raise InputError(f"'{text}' is not equal, data, or a share between 0 and 1", "--priors")
