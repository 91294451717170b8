"""Turn a run into what PMUs would have recorded, and its row of labels.csv."""

import io

import numpy as np

from kbrun.studies.dynamics import Trajectory
from kbrun.studies.grid import Floats, element_name
from kbrun.studies.scenarios import Disturbance, Population, Scenario
from kbrun.studies.study import Study
from kbrun.studies.truth import Truth

LABEL_COLUMNS = (
    *("file", "label", "t_fault", "t_clear", "t_180", "t_slip", "kind", "place", "opened"),
    *("loading", "family", "separating", "largest_separation", "inertia", "line_out"),
    *("position", "fault_type", "fault_r", "fault_x", "t_reclose", "load_change"),
    *("t_fault2", "t_clear2", "kind2", "place2", "opened2"),
    *("position2", "fault_type2", "fault_r2", "fault_x2", "t_reclose2", "centre"),
)


def frame_times(study: Study) -> Floats:
    return np.arange(int(study.duration * study.frame_rate + 1e-6) + 1) / study.frame_rate


def event_table(run: Trajectory, population: Population, random: np.random.Generator) -> str:
    study, grid = population.study, population.grid
    frames = frame_times(study)
    steps = np.searchsorted(run.times, frames, "right") - 1
    voltages, currents = run.bus_voltages()[steps], run.currents[steps]
    phasors = {}
    for machine in population.recorded:
        name = element_name(grid.machines[machine], "G")
        phasors[f"{name}.v"] = voltages[:, grid.machine_buses[machine]]
        phasors[f"{name}.i"] = currents[:, machine]
    for number, bus in enumerate(grid.buses if study.record_buses else ()):
        phasors[f"{element_name(bus, 'B')}.v"] = voltages[:, number]

    exact = np.array(list(phasors.values()))
    # Drawn phasor by phasor, so that recording the buses leaves the machines' noise as it was.
    noise = random.standard_normal((len(exact), 2, len(frames)))
    columns = np.empty((1 + 2 * len(exact), len(frames)))
    columns[0] = frames
    columns[1::2] = abs(exact) * (1 + study.magnitude_noise * noise[:, 0])
    columns[2::2] = (np.angle(exact, deg=True) + study.angle_noise * noise[:, 1] + 180) % 360 - 180

    text = io.StringIO()
    text.write("time [s]" + "".join(f",{it} [pu],{it}_angle [deg]" for it in phasors) + "\n")
    row = "%.6f" + ",%.4f,%.2f" * len(exact) + "\n"
    text.writelines(row % tuple(values) for values in columns.T.tolist())
    return text.getvalue()


def labels(scenario: Scenario, truth: Truth, population: Population) -> dict[str, str]:
    machines = population.grid.machines
    row = {
        "label": "stable" if truth.t_slip is None else "unstable",
        "t_180": _number(truth.t_180),
        "t_slip": _number(truth.t_slip),
        "loading": _number(scenario.loading, 3),
        "separating": " ".join(element_name(machines[n], "G") for n in truth.separating),
        "largest_separation": _number(truth.largest_separation, 1),
        "inertia": _number(scenario.inertias[population.recorded].mean(), 3),
        "line_out": scenario.line_out,
        "load_change": _number(scenario.disturbances[0].load_change, 3),
    }
    for suffix, disturbance in zip(("", "2"), scenario.disturbances, strict=False):
        row |= {key + suffix: value for key, value in _described(disturbance).items()}
    return row


def _described(it: Disturbance) -> dict[str, str]:
    return {
        "t_fault": _number(it.start),
        "t_clear": _number(it.cleared),
        "kind": it.kind,
        "place": it.place,
        "opened": it.place if it.opens else "",
        "position": _number(it.position, 3),
        "fault_type": it.fault_type,
        "fault_r": _number(it.impedance.real if it.fault_type else None),
        "fault_x": _number(it.impedance.imag if it.fault_type else None),
        "t_reclose": _number(it.reclosed),
    }


def _number(value: float | None, decimals: int = 4) -> str:
    return "" if value is None else f"{value:.{decimals}f}"
