"""Repeat the experiments of Rebizant and Feser, "Out-of-step protection with AI methods".

    python benchmarks/rebizant_feser.py [--figure FILE.png] [--events N] [--seed N]

It simulates its own events, and prints Markdown tables. As in the paper, a window starts when the
fault is cleared, a network is told when that was, and the threshold is 0.5.
"""

import argparse
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import tomli_w
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import kbrun
from kbrun.kb.detector import Detector, Floats, sample_ages
from kbrun.kb.model import SELF
from kbrun.learn.detectors import MODELS, fit_detector
from kbrun.studies.courses import Course, gather_courses, ranking
from kbrun.studies.library import read_library
from kbrun.studies.scoring import evaluate
from kbrun.studies.simulation import simulate

SIGNALS = {
    "slip": "Δω",
    "impedance_angle": "arg Z",
    "mean_power": "P",
    "mean_reactive": "Q",
    "resistance": "R",
    "reactance": "X",
}
SPEED = "slip"
STEP = 0.04  # seconds between a window's samples
WINDOWS = np.linspace(0.12, 1.44, 12)
WINDOW, THRESHOLD = 0.32, 0.5
SHIPPED = ("smib-blinder", "smib-ann", "smib-anfis")

# One machine, H = 6.5 s. Lighter loads and shorter faults would give hardly any slips.
MACHINE = {"model": "smib", "inertia_choices": [1], "loading": [0.7, 1.1], "duration": 3.5}
TRAINING, TEST = "Training", "Three-phase faults"
POPULATIONS = {
    TRAINING: (2, {}),  # in multiples of --events
    TEST: (2, {}),
    "Unbalanced faults": (
        1,
        {
            "fault_types": {"LLG": 4, "LL": 1, "LG": 1},
            "zero_sequence_ratio": [0.3, 1.5],
            "loading": [1.0, 1.1],
            "clearing": [0.22, 0.3],
        },
    ),
    "0.8 × inertia": (1, {"inertia_choices": [0.8]}),
    "0.4 × inertia": (1, {"inertia_choices": [0.4]}),
}


def simulated(folder: Path, study: dict[str, object]) -> list[Course]:
    file = folder.with_suffix(".toml")
    file.write_text(tomli_w.dumps(MACHINE | study), encoding="utf-8")
    simulate(file, folder, jobs=1)
    return gather_courses(kbrun.load("smib-ann"), read_library([folder]), SELF, [*SIGNALS], jobs=1)


def show(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n{title}\n")
    for row in (headings, ["---"] * len(headings), *rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def after_clearing(courses: list[Course], signal: str, ages: Floats, ends: Floats) -> Floats:
    """By event, end of the window, and sample."""
    return np.array([one.windows(signal, one.event.t_clear + ends, ages) for one in courses])


def labels(courses: list[Course]) -> Floats:
    return np.array([float(one.event.unstable) for one in courses])


def trained(
    courses: list[Course], signal: str, window: float, model: str = "ann", slides: bool = False
) -> Detector:
    """The oldest sample is one step after clearing. With `slides`, later windows count too."""
    ages = sample_ages(window - STEP, round(window / STEP))
    ends = np.arange(window, WINDOWS[-1], 2 * STEP) if slides else np.array([window])
    windows = after_clearing(courses, signal, ages, ends).reshape(-1, len(ages))
    known = np.isfinite(windows).all(axis=1)
    unstable = labels(courses).repeat(len(ends))
    return fit_detector(model, windows[known], unstable[known], "", window - STEP)


def error(detector: Detector, courses: list[Course], signal: str) -> float:
    """The percentage of events that the first whole window classes wrongly."""
    end = np.array([detector.window + STEP])
    scores = detector.score(after_clearing(courses, signal, detector.ages, end))[:, 0]
    return float(100 * np.mean((scores > THRESHOLD) != labels(courses)))


def table_1(courses: list[Course]) -> None:
    rows = [
        (SIGNALS[one.signal], *(f"{x:.2f}" for x in (one.mean_1, one.max_1, one.mean_2, one.max_2)))
        for one in ranking(courses, [*SIGNALS])
    ]
    headings = ["Signal", "Mean Δ1", "Max Δ1", "Mean Δ2", "Max Δ2"]
    show("Table 1: distances between the classes, best first", headings, rows)


def figure_3(training: list[Course], test: list[Course], path: Path) -> None:
    errors = {
        name: [error(trained(training, signal, window), test, signal) for window in WINDOWS]
        for signal, name in SIGNALS.items()
    }
    rows = ([name, *(f"{x:.1f}" for x in line)] for name, line in errors.items())
    show("Figure 3: errors in %", ["Window, ms", *(f"{x * 1e3:.0f}" for x in WINDOWS)], rows)
    figure = Figure((6, 3.2), dpi=100, layout="constrained")
    axes = figure.subplots()
    for (name, line), marker in zip(errors.items(), "os^vDx", strict=True):
        axes.plot(WINDOWS * 1e3, line, marker=marker, markersize=4, linewidth=1.2, label=name)
    axes.set(xlabel="Window after clearing, ms", ylabel="Events classed wrongly, %", ylim=(0, None))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, ncols=3)
    figure.savefig(path)


def timing(name: str, seconds: Iterable[float | None], false_trips: object = "") -> list[object]:
    known = [1e3 * one for one in seconds if one is not None]
    times = [f"{f(known):.0f}" if known else "–" for f in (min, np.mean, max)]
    return [name, *times, len(known), false_trips]


def table_2(training: list[Course], test: list[Course]) -> None:
    events = [one.event for one in test]
    slips = [one for one in events if one.unstable]
    rows = [
        timing("Rotor passes 180°", (one.t_180 - one.t_clear for one in slips)),
        timing("Rotor passes 360°", (one.t_slip - one.t_clear for one in slips)),
    ]
    detector = trained(training, SPEED, WINDOW, slides=True)
    ends = np.arange(WINDOW, WINDOWS[-1], 0.01)
    above = detector.score(after_clearing(test, SPEED, detector.ages, ends)) > THRESHOLD
    unstable = labels(test) == 1
    times = (ends[frames.argmax()] for frames in above[unstable] if frames.any())
    rows.append(timing("9-9-1 on the post-fault window", times, above[~unstable].any(axis=1).sum()))
    for score in evaluate([kbrun.load(name) for name in SHIPPED], events, jobs=1).scores:
        times = (one.decision_time for one in score.events)
        rows.append(timing(f"`{score.kb}`", times, score.false_trips.count))
    headings = ["", "Least", "Mean", "Most", "Slips found", "False trips"]
    show("Table 2: ms after clearing", headings, rows)


def robustness(training: list[Course], tests: dict[str, list[Course]]) -> None:
    hybrids = [(SPEED, model) for model in MODELS if model != "ann"]
    rows = []
    for signal, model in [*((signal, "ann") for signal in SIGNALS), *hybrids]:
        detector = trained(training, signal, WINDOW, model)
        errors = (f"{error(detector, courses, signal):.1f}" for courses in tests.values())
        rows.append([f"`{model}` on {SIGNALS[signal]}", *errors])
    show(f"Robustness: errors in %, {WINDOW * 1e3:.0f} ms after clearing", ["", *tests], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--figure", type=Path, default=Path("window-errors.png"))
    parser.add_argument("--events", type=int, default=300, help="in each test of robustness")
    parser.add_argument("--seed", type=int, default=300)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        sets = {}
        for number, (name, (size, study)) in enumerate(POPULATIONS.items()):
            drawn = {"seed": options.seed + number, "events": size * options.events}
            sets[name] = simulated(Path(scratch, str(number)), study | drawn)
        counts = ([name, len(one), int(labels(one).sum())] for name, one in sets.items())
        show("Events", ["", "All", "Unstable"], counts)
        training = sets.pop(TRAINING)
        table_1(training)
        figure_3(training, sets[TEST], options.figure)
        table_2(training, sets[TEST])
        robustness(training, sets)
    print(f"\nFigure 3 is drawn in {options.figure}")


if __name__ == "__main__":
    main()
