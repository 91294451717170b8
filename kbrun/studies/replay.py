"""Replay a library of events, on several cores where that pays."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from kbrun.engine.knowledge import KnowledgeBase
from kbrun.kb.diagnostics import InputError
from kbrun.records.record import Record
from kbrun.studies.workers import parallel_map

BYTES_WORTH_WORKERS = 20_000_000  # below this, starting workers costs more than it saves
EVENTS_PER_TASK = 25
EVENT_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".cfg", ".cff")

Outcome = TypeVar("Outcome")
Reader = Callable[[Path], Record]


def event_files(paths: Sequence[Path]) -> list[Path]:
    """A folder stands for the events in it, and a pattern (which Windows shells leave) for its files."""
    files = []
    for path in paths:
        found = [path]
        if path.is_dir():
            inside = (one for one in path.iterdir() if one.suffix.lower() in EVENT_SUFFIXES)
            found = sorted(one for one in inside if one.stem.lower() not in ("labels", "failed"))
            if not found:
                raise InputError("this folder holds no events", str(path))
        elif not path.exists():
            found = sorted(path.parent.glob(path.name)) or found
        files += found
    return files


def _task(work: Callable[[Path], Outcome], paths: Sequence[Path]) -> list[Outcome]:
    return [work(path) for path in paths]


def for_each_event(
    work: Callable[[Path], Outcome],
    paths: Sequence[Path],
    jobs: int | None = None,
    cluster: str | None = None,
) -> Iterator[Outcome]:
    """`work(path)` for each event, in order. `work` may hold knowledge bases: each worker
    compiles one once."""
    small = sum(path.stat().st_size for path in paths if path.is_file()) < BYTES_WORTH_WORKERS
    if cluster is None and (jobs == 1 or (jobs is None and small)):
        yield from map(work, paths)
        return
    size = max(1, min(EVENTS_PER_TASK, len(paths) // 8))
    tasks = [paths[start : start + size] for start in range(0, len(paths), size)]
    for outcomes in parallel_map(partial(_task, work), tasks, jobs, cluster):
        yield from outcomes


def decided(
    kb: KnowledgeBase, read: Reader, engine: str, traces: bool, path: Path
) -> dict[str, Any]:
    """One line of `kbrun run --json`."""
    try:
        return kb.run(read(path), engine).as_dict(traces) | {"event": str(path)}
    except InputError as error:
        return {"event": str(path), "error": str(error)}
