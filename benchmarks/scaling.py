"""Ten times the frames, elements or rules, through the Python API."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from measure import Row, cpu_seconds
from scheme import FEATURES, RATE, fitted_tree, operator_rules, swings, write_knowledge

import kbrun
from kbrun.records.record import Channel, Record

MOST = 12


def tenfold(what: str, small: int, work_of: Callable[[int], Callable[[], object]]) -> Row:
    few, many = (cpu_seconds(work_of(size)) for size in (small, 10 * small))
    detail = f"{few:.2f} s for {small:,}, {many:.2f} s for {10 * small:,}"
    return Row(f"Ten times the {what}", many / few, "x", detail, at_most=MOST)


def repeated(event: Record, frames: int) -> Record:
    """A long record: the event, over and over."""
    channels = {
        name: Channel(np.resize(one.values, frames), one.unit)
        for name, one in event.channels.items()
    }
    return Record(event.name, np.arange(frames) * (event.time[1] - event.time[0]), channels)


def _decide(path: Path, record: Record) -> None:
    kbrun.load(path).run(record)


def _with_generators(folder: Path, event: Record, count: int) -> Callable[[], object]:
    """The rules of `ieee39` on a grid of copies of its generators."""
    kb = kbrun.load("ieee39")
    for file in kb.path.glob("*.kbr"):
        (folder / file.name).write_bytes(file.read_bytes())
    head, *machines = (kb.path / "kb.toml").read_text("utf-8").split("[elements.generator.")
    channels = {}
    for number in range(count):
        name, settings = machines[number % len(machines)].split("]", 1)
        head += f"[elements.generator.M{number}]{settings}"
        for signal in ("v", "v_angle", "i", "i_angle"):
            channels[f"M{number}.{signal}"] = event.channels[f"{name}.{signal}"]
    (folder / "kb.toml").write_text(head, "utf-8")
    return partial(_decide, folder, Record(event.name, event.time, channels))


def _with_rules(folder: Path, count: int) -> Callable[[], object]:
    frames = [frame for event in swings(2) for frame in event]
    channels = {
        name: Channel(np.array([values[name] for _, values in frames], float))
        for name in (*FEATURES, "fault", "swing")
    }
    path = write_knowledge(folder / f"rules{count}", [fitted_tree(12, 3)], operator_rules(count))
    return partial(_decide, path, Record("swings", np.arange(len(frames)) / RATE, channels))


def rows(folder: Path, event: Record) -> Iterator[Row]:
    kb = kbrun.load("ieee39")
    yield tenfold("frames", 4 * len(event.time), lambda n: partial(kb.run, repeated(event, n)))
    (folder / "grid").mkdir(exist_ok=True)
    yield tenfold("elements, with loading", 20, partial(_with_generators, folder / "grid", event))
    yield tenfold("rules, with loading", 200, partial(_with_rules, folder))
