"""What the simulator knows and no PMU measures: the slip, who separates, and where."""

from dataclasses import dataclass

import numpy as np

from kbrun.studies.dynamics import Trajectory
from kbrun.studies.grid import Floats, Grid

SLIP = 360  # degrees between the two rotors furthest apart


@dataclass(frozen=True)
class Truth:
    t_180: float | None
    t_slip: float | None
    largest_separation: float
    separating: tuple[int, ...]  # machines


def judge(run: Trajectory, stored_energies: Floats) -> Truth:
    separation = _separation(run)
    t_slip = _first_passing(run.times, separation, SLIP)
    separating: tuple[int, ...] = ()
    if t_slip is not None:
        separating = lighter_group(run.rotor_angles[np.argmax(separation > SLIP)], stored_energies)
    return Truth(_first_passing(run.times, separation, 180), t_slip, separation.max(), separating)


def lighter_group(angles: Floats, stored_energies: Floats) -> tuple[int, ...]:
    """Split the machines at the widest gap between rotors; the side with less inertia separates."""
    order = np.argsort(angles)
    groups = np.split(order, [int(np.diff(angles[order]).argmax()) + 1])
    return tuple(sorted(min(groups, key=lambda group: stored_energies[group].sum())))


def electrical_centre(run: Trajectory, grid: Grid) -> list[str]:
    """The branches whose two ends pass through opposite phase in the first slip.

    Angles mean nothing while a fault is on. Where a fault hides the first passage, the second
    counts.
    """
    voltages, stages = run.bus_voltages(), run.stage_numbers()
    reached = np.maximum.accumulate(_separation(run))[1:]
    unswitched = stages[1:] == stages[:-1]
    passages = {}
    for branch in grid.branches:
        healthy = np.array([not (s.faulted or branch.name in s.open_lines) for s in run.stages])
        across = voltages[:, branch.start] * voltages[:, branch.end].conj()
        opposed = (across.imag[1:] * across.imag[:-1] < 0) & (across.real[1:] < 0)
        steps = np.flatnonzero(opposed & unswitched & healthy[stages[1:]] & (reached <= 2 * SLIP))
        if len(steps):
            passages[branch.name] = reached[steps[0]]
    last = max(SLIP, min(passages.values(), default=0) + SLIP / 2)
    return [name for name, separation in passages.items() if separation <= last]


def _separation(run: Trajectory) -> Floats:
    separation: Floats = np.degrees(np.ptp(run.rotor_angles, axis=1))
    return separation


def _first_passing(times: Floats, values: Floats, level: float) -> float | None:
    if values.max() <= level:
        return None
    after = int(np.argmax(values > level))
    around = slice(max(after - 1, 0), after + 1)
    return float(np.interp(level, values[around], times[around]))
