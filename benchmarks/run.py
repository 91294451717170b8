"""Time kbrun through its command, its Python API and a live stream, against its targets.

    python benchmarks/run.py [SECTION...]

Each ratio comes from this one run, on events that it simulates itself. Commands are timed by the
wall clock, so keep the machine quiet. The exit status is 1 if a target is missed.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import scaling
from measure import KBRUN, Row, cpu_seconds, peak_bytes, wall_seconds

import kbrun

EVENTS, SEED = 200, 9001  # no shipped tree was learned from this seed's events
KB = ("--kb", "ieee39")

Calls = dict[str, tuple[object, ...]]  # "command, input": its arguments


class Inputs:
    """Each is made when a section first needs it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def simulate(self, events: int, buses: bool = False) -> tuple[Path, float]:
        library = self.folder / f"{'buses' if buses else 'events'}{events}"
        study, more = library.with_suffix(".toml"), "record_buses = true\n" * buses
        study.write_text(f'model = "ieee39"\nseed = {SEED}\nevents = {events}\n{more}')
        return library, wall_seconds(KBRUN, "simulate", study, "--output", library)

    @cached_property
    def library(self) -> tuple[Path, float]:
        """Its folder, and the seconds that the simulation took."""
        return self.simulate(EVENTS)

    @cached_property
    def events(self) -> list[Path]:
        return sorted(self.library[0].glob("ieee39*.csv"))

    @cached_property
    def slip(self) -> Path:
        """The first event that trips."""
        kb = kbrun.load("ieee39")
        return next(path for path in self.events if kb.run(kbrun.read(path)).decision == "OST")

    def long_record(self, seconds: int) -> Path:
        """An event that trips, over and over."""
        event, path = kbrun.read(self.slip), self.folder / f"long{seconds}.csv"
        record = scaling.repeated(event, round(seconds / (event.time[1] - event.time[0])))
        table = np.column_stack([record.time, *(one.values for one in record.channels.values())])
        headings = ["time [s]", *(f"{name} [{one.unit}]" for name, one in record.channels.items())]
        np.savetxt(path, table, "%.10g", ",", header=",".join(headings), comments="")
        return path


def frame(inputs: Inputs) -> Iterator[Row]:
    """One frame's decision, against CLIPS, Experta, zen-engine and scikit-learn."""
    import frame

    return frame.rows(inputs.folder)


def run(inputs: Inputs) -> Iterator[Row]:
    """`kbrun run` on one event, and on many."""
    events = inputs.events
    numpy = wall_seconds(sys.executable, "-c", "import numpy", repeats=7)
    one = wall_seconds(KBRUN, "run", inputs.slip, *KB, repeats=5)
    detail = f"{one:.2f} s against {numpy:.2f} s"
    yield Row("kbrun run on one event, against import numpy", one / numpy, "x", detail, at_most=8)
    recorded = sum(np.ptp(kbrun.read(path).time) for path in events)
    for form in ((), ("--json",)):
        many = wall_seconds(KBRUN, "run", *events, *KB, *form, repeats=3)
        work = " ".join(["kbrun run", *form, f"on {EVENTS} events, against real time"])
        yield Row(work, recorded / many, "x", f"{many:.2f} s for {recorded:.0f} s", 300)
    alone = wall_seconds(KBRUN, "run", *events, *KB, "--json", "--jobs", 1)
    yield Row("  all cores, against one", alone / many, "x", f"{alone:.2f} s on one")
    few = wall_seconds(KBRUN, "run", *events[::10], *KB, "--json", repeats=3)
    detail = f"{few:.2f} s for {EVENTS // 10}, {many:.2f} s for {EVENTS}"
    yield Row("Ten times the events", many / few, "x", detail, at_most=scaling.MOST)


def memory(inputs: Inputs) -> Iterator[Row]:
    """A one-hour record of 10 PMUs."""
    peak = peak_bytes(KBRUN, "run", inputs.long_record(3600), *KB)
    yield Row("kbrun run on one hour of 10 PMUs", peak / 1e6, "MB", at_most=1000)


def growth(inputs: Inputs) -> Iterator[Row]:
    """Ten times the frames, elements and rules."""
    return scaling.rows(inputs.folder, kbrun.read(inputs.slip))


def api(inputs: Inputs) -> Iterator[Row]:
    """Each call of the Python API, on an IEEE 39 event."""
    kb, record = kbrun.load("ieee39"), kbrun.read(inputs.slip)
    frames = [
        (float(time), {name: float(one.values[n]) for name, one in record.channels.items()})
        for n, time in enumerate(record.time)
    ]

    def step_through() -> None:
        session = kb.start()
        for time, values in frames:
            session.step(time, values)

    for name, call in {
        "kbrun.load": lambda: kbrun.load("ieee39"),
        "kbrun.read": lambda: dict(kbrun.read(inputs.slip).channels),
        "kb.run": lambda: kb.run(record),
        "kb.run, with every trace": lambda: kb.run(record).as_dict(traces=True),
        "kb.run, through Experta": lambda: kb.run(record, "experta"),
        "kb.signals": lambda: kb.signals(record),
        f"kb.start().step, {len(frames)} frames": step_through,
    }.items():
        yield Row(name, cpu_seconds(call, repeats=2) * 1e3, "ms")


def commands(inputs: Inputs) -> Iterator[Row]:
    """Every other command, on a small input and a large one."""
    libraries = {EVENTS // 5: inputs.simulate(EVENTS // 5), EVENTS: inputs.library}
    timed = _on_rules(inputs.folder)
    for size, event in (("4 s", inputs.slip), ("2 min", inputs.long_record(120))):
        timed |= _on_event(size, event, inputs.folder)
    for count, (events, seconds) in libraries.items():
        yield Row(f"kbrun simulate, {count} events", seconds, "s")
        timed |= _on_library(f"{count} events", events, inputs.folder / f"candidate{count}")
    timed |= _on_journals(inputs.folder, inputs.slip)
    for count in (10, EVENTS // 2):
        events, _ = inputs.simulate(count, buses=True)
        timed[f"run, with where to split, {count} events"] = (events, *KB)
    for name, arguments in timed.items():
        command = name.replace(",", " ").split()[0]
        yield Row(f"kbrun {name}", wall_seconds(KBRUN, command, *arguments), "s")


def _on_rules(folder: Path) -> Calls:
    import scheme
    from sklearn.tree import export_text

    calls: Calls = {}
    for kb in ("line", "ieee39"):
        calls |= {f"test, {kb}": (kb,), f"init, {kb}": (folder / f"own-{kb}", "--from", kb)}
    for leaves in (12, 250):
        tree, text = scheme.fitted_tree(leaves, 3), folder / f"tree{leaves}.txt"
        kb = scheme.write_knowledge(folder / f"kb{leaves}", [tree], scheme.operator_rules())
        text.write_text(export_text(tree, max_depth=leaves, decimals=6))
        written = text.with_suffix(".kbr")
        calls[f"import, {leaves} leaves"] = (text, "--unstable", True, "--output", written)
        calls[f"check, {leaves} leaves"] = (kb,)
        calls[f"fmt, {leaves} leaves"] = (kb,)
    return calls


def _on_event(size: str, event: Path, folder: Path) -> Calls:
    return {
        f"inspect, {size}": (event,),
        f"run --output, {size}": (event, *KB, "--output", folder / "signals.cfg"),
        f"why, {size}": (event, *KB),
        f"why-not, {size}": (event, *KB, "--element", "G1"),
        f"report, {size}": (event, *KB, "--output", folder / "report.html"),
        f"console, {size}": (event, *KB),
    }


def _on_journals(folder: Path, event: Path) -> Calls:
    from kbrun.live.journal import Entry, Journal

    changes = kbrun.load("ieee39").run(kbrun.read(event)).changes
    entries = [
        Entry(one.output, "", one.time, one.element, one.on, trace=one.trace.as_dict())
        for one in changes
    ]
    calls: Calls = {}
    for count in (100, 10_000):
        journal = Journal(folder / f"journal{count}.sqlite")
        journal.add(islice(cycle(entries), count))
        calls[f"log, {count:,} entries"] = (journal.path,)
    return calls


def _on_library(size: str, events: Path, candidate: Path) -> Calls:
    running = shutil.copytree(kbrun.load("ieee39").path, candidate.with_suffix(".running"))
    return {
        f"evaluate, {size}": (events, *KB),
        f"learn, {size}": (events, *KB, "--output", candidate),
        f"diff, {size}": ("ieee39", candidate, events),
        f"promote, {size}": (candidate, events, "--kb", running),
    }


def _script(name: str, *arguments: str) -> Iterator[Row]:
    subprocess.run([sys.executable, Path(__file__).with_name(name), *arguments], check=True)
    return iter(())


def records(inputs: Inputs) -> Iterator[Row]:
    """The readers, against the `comtrade` package."""
    return _script("records.py")


def live(inputs: Inputs) -> Iterator[Row]:
    """A stream of 10 PMUs."""
    return _script("live.py")


SECTIONS = {one.__name__: one for one in (frame, run, memory, growth, api, commands, records, live)}


def main() -> None:
    listed = "\n".join(f"  {name:<10}{one.__doc__}" for name, one in SECTIONS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=listed, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help="default: all")
    names = parser.parse_args().sections or list(SECTIONS)
    if unknown := set(names) - set(SECTIONS):
        parser.error(f"there is no section '{min(unknown)}'; choose from {', '.join(SECTIONS)}")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    missed = 0
    with tempfile.TemporaryDirectory() as folder:
        inputs = Inputs(Path(folder))
        for name in names:
            print(f"\n{name}: {SECTIONS[name].__doc__}", flush=True)
            for row in SECTIONS[name](inputs):
                print(str(row).rstrip(), flush=True)
                missed += row.missed
    print(f"\nTargets missed: {missed}")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
