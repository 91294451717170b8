"""Write a study's events into a folder, and carry on where an interrupted run stopped."""

import csv
import hashlib
import io
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kbrun.kb.diagnostics import InputError, Problem
from kbrun.kb.files import write_text
from kbrun.studies.grid_model import Model, load_model
from kbrun.studies.study import Study, read_study
from kbrun.studies.workers import parallel_map

if TYPE_CHECKING:
    from kbrun.studies.batches import Batch

PROGRESS_FOLDER = ".simulation"


@dataclass
class Summary:
    folder: str
    events: int = 0
    unstable: int = 0
    resumed: int = 0  # events that an earlier run had written
    without_critical_time: int = 0
    failures: list[str] = field(default_factory=list)


def simulate(
    study_file: Path,
    folder: Path,
    seed: int | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Summary:
    """labels.csv is written last, so a folder that has one is complete."""
    study = read_study(study_file, seed)
    try:
        model = load_model(study.model, study_file.parent)
        network = _rehearse(study, model)
    except InputError as error:
        where = str(study_file)
        raise InputError.of(
            Problem(it.message, it.where or where, it.help) for it in error.problems
        ) from None
    # These need tops, whose absence load_model has just explained.
    from kbrun.studies.batches import plan_batches, run_batch

    _claim(folder, study, model)
    batches = plan_batches(study, model, Path(study.model).stem)
    receipts = [_receipt(folder, batch) for batch in batches]
    resumed = sum(len(receipt["labels"]) for receipt in receipts if receipt)
    waiting = [number for number, receipt in enumerate(receipts) if not receipt]
    total = study.events + study.critical_cases
    done = total - sum(len(batches[number].numbers) for number in waiting)
    progress(done, total)
    outcomes = parallel_map(run_batch, (batches[number] for number in waiting), jobs, cluster)
    for number, outcome in zip(waiting, outcomes, strict=True):
        for event in outcome.events:
            write_text(folder / event.labels["file"], event.table)
        receipts[number] = {
            "labels": [event.labels for event in outcome.events],
            "failures": outcome.failures,
            "unbracketed": outcome.unbracketed,
        }
        write_text(_receipt_file(folder, batches[number]), json.dumps(receipts[number]))
        done += len(batches[number].numbers)
        progress(done, total)
    if study.record_buses:
        write_text(folder / "network.json", json.dumps(network, indent=1) + "\n")
    return _finish(folder, receipts, resumed)


def _rehearse(study: Study, model: Model) -> dict[str, Any]:
    """Meet a mistake in the model or the study before anything is written. Gives the network."""
    import numpy as np

    from kbrun.studies.dynamics import Stack
    from kbrun.studies.grid import FailedRun, Grid
    from kbrun.studies.scenarios import Population

    try:
        grid = Grid(model)
        Population(study, grid).draw(np.random.default_rng(0))
        lightest = study.loading[0]
        point = grid.power_flow(lightest * grid.dispatch, lightest * grid.demand)
        Stack(grid, [point], [grid.inertias]).rehearse()
    except FailedRun as failure:
        raise InputError(f"at the lowest loading, {failure}") from None
    except (ArithmeticError, LookupError, NameError, TypeError, ValueError) as error:
        hint = "check the model for a missing column, or text in place of a number"
        raise InputError(f"tops cannot use this model: {error}", study.model, hint) from None
    return grid.description()


def _claim(folder: Path, study: Study, model: Model) -> None:
    """Take an empty folder, or one that holds this very study."""
    settings = {
        "study": study.model_dump(mode="json"),
        "model_sha256": hashlib.sha256(json.dumps(model).encode()).hexdigest(),
    }
    marker = folder / PROGRESS_FOLDER / "study.json"
    earlier = _stored(marker)
    hint = "choose another folder with --output, or delete this one"
    if earlier and earlier != settings:
        raise InputError("holds the events of another study, seed or model", str(folder), hint)
    if not earlier and any(not path.name.startswith(".") for path in folder.glob("*")):
        raise InputError("already holds other files", str(folder), hint)
    write_text(marker, json.dumps(settings, indent=1) + "\n")


def _stored(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _receipt_file(folder: Path, batch: "Batch") -> Path:
    return folder / PROGRESS_FOLDER / f"{batch.name(batch.numbers[0])}.json"


def _receipt(folder: Path, batch: "Batch") -> dict[str, Any]:
    """What the batch gave, or nothing if it must be run."""
    receipt = _stored(_receipt_file(folder, batch))
    complete = all((folder / row["file"]).is_file() for row in receipt.get("labels", ()))
    return receipt if complete else {}


def _finish(folder: Path, receipts: list[dict[str, Any]], resumed: int) -> Summary:
    from kbrun.studies.recording import LABEL_COLUMNS

    labels = [row for receipt in receipts for row in receipt["labels"]]
    failures = [failure for receipt in receipts for failure in receipt["failures"]]
    if failures:
        write_text(folder / "failed.txt", "".join(f"{failure}\n" for failure in failures))
    text = io.StringIO()
    writer = csv.DictWriter(text, LABEL_COLUMNS, lineterminator="\n")
    writer.writeheader()
    writer.writerows(labels)
    write_text(folder / "labels.csv", text.getvalue())
    unstable = sum(row["label"] == "unstable" for row in labels)
    unbracketed = sum(receipt["unbracketed"] for receipt in receipts)
    return Summary(str(folder), len(labels), unstable, resumed, unbracketed, failures)
