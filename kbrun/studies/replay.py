"""Replay a library of events, on several cores where that pays."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from kbrun.engine.knowledge import KnowledgeBase
from kbrun.engine.result import Result
from kbrun.kb.diagnostics import InputError
from kbrun.kb.files import matching
from kbrun.records.record import Record
from kbrun.records.table import EXCEL_SUFFIXES, PARQUET_SUFFIXES
from kbrun.studies.workers import can_fork, forked_map, parallel_map

if TYPE_CHECKING:
    from kbrun.studies.splitting import Split

# Below these, starting workers costs more than it saves.
BYTES_WORTH_WORKERS = 8_000_000
BYTES_WORTH_COPIES = 500_000
FEWEST_TASKS = 64  # so that the workers finish together
EVENTS_PER_TASK = 25
EVENT_SUFFIXES = {".csv", ".tsv", ".cfg", ".cff", *EXCEL_SUFFIXES, *PARQUET_SUFFIXES}
HIDDEN = (".", "~$")  # so begin the files that macOS and Excel leave beside others

Event = TypeVar("Event", bound=PathLike[str])
Outcome = TypeVar("Outcome")
Reader = Callable[[Path], Record]


def event_files(paths: Sequence[Path]) -> list[Path]:
    """A folder stands for its events, and a pattern (which Windows shells leave) for its files."""
    files = []
    for path in paths:
        if path.is_dir():
            inside = (one for one in path.iterdir() if one.suffix.lower() in EVENT_SUFFIXES)
            shown = (one for one in inside if not one.name.startswith(HIDDEN))
            found = sorted(one for one in shown if one.stem.lower() != "labels")
            if not found:
                raise InputError("this folder holds no events", str(path))
        else:
            found = matching(path)
        files += found
    return files


def left_out(paths: Sequence[Path]) -> list[str]:
    """Notes on the .txt files in these folders, which may be events as well as notes."""
    inside = (one for path in paths if path.is_dir() for one in sorted(path.iterdir()))
    texts = (one for one in inside if one.suffix.lower() == ".txt" and one.name != "failed.txt")
    return [f"{one}: left out; name it if it is an event" for one in texts]


def _task(work: Callable[[Event], Outcome], paths: Sequence[Event]) -> list[Outcome]:
    return [work(path) for path in paths]


def for_each_event(
    work: Callable[[Event], Outcome],
    paths: Sequence[Event],
    jobs: int | None = None,
    cluster: str | None = None,
) -> Iterator[Outcome]:
    """`work(path)` for each event, in order. `work` may hold knowledge bases: each worker
    compiles one once."""
    if cluster is None and len(paths) > FEWEST_TASKS:
        yield work(paths[0])  # which loads all that a copy of this process will need
        paths = paths[1:]
    forks = cluster is None and can_fork()
    size = sum(path.stat().st_size for path in map(Path, paths) if path.is_file())
    small = size < (BYTES_WORTH_COPIES if forks else BYTES_WORTH_WORKERS)
    if cluster is None and (jobs == 1 or len(paths) < 2 or (jobs is None and small)):
        yield from map(work, paths)
        return
    each = max(1, min(EVENTS_PER_TASK, len(paths) // FEWEST_TASKS))
    tasks = [paths[start : start + each] for start in range(0, len(paths), each)]
    task = partial(_task, work)
    done = forked_map(task, tasks, jobs) if forks else parallel_map(task, tasks, jobs, cluster)
    for outcomes in done:
        yield from outcomes


def where_to_split(
    result: Result, record: Record, path: Path, network: Path | None
) -> "Split | None":
    """With no `network`, one beside the event serves if the event holds all its buses."""
    beside = path.with_name("network.json")
    if result.ost_time is None or not (network or beside.is_file()):
        return None
    from kbrun.studies.splitting import split_if_possible

    return split_if_possible(network or beside, record, result, was_asked=network is not None)


def event_line(
    result: Result, record: Record, path: Path, traces: bool, split: "Split | None" = None
) -> dict[str, Any]:
    """One line of `kbrun run --json`."""
    line = result.as_dict(traces) | {"event": str(path), "notes": list(record.notes)}
    return line | {"split": split.as_dict()} if split else line


def decided(
    kb: KnowledgeBase, read: Reader, engine: str, traces: bool, network: Path | None, path: Path
) -> dict[str, Any]:
    try:
        record = read(path)
        result = kb.run(record, engine)
        split = where_to_split(result, record, path, network)
        return event_line(result, record, path, traces, split)
    except InputError as error:
        return {"event": str(path), "error": str(error)}
