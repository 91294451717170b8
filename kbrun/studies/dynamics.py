"""Integrate many events at once.

Nearly all of the time that `tops` takes for one event is the overhead of NumPy calls. So one
`tops` model holds a copy of the machines and their controls for each event. Each copy has its own
network and its own steps, which land on its switching instants and on the frames. The method is
that of `tops.solvers.ModifiedEulerDAE`.
"""

import io
from collections import defaultdict
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tops.dynamic import PowerSystemModel

from kbrun.studies.grid import FailedRun, Floats, Grid, OperatingPoint, Phasors
from kbrun.studies.grid_model import CONTROLS, Model, as_table, rows
from kbrun.studies.switching import Stage

MAX_STEP = 0.005  # s
MAX_INITIAL_DRIFT = 1e-4  # of any state, per second
STACKED_MACHINE_SECONDS = 4000  # bounds the memory of a batch
# tops starts its other controls by a numerical search over all units, which would couple the copies
STACKABLE = {"SEXS", "SEXS_PI", "STAB1", "TGOV1"}


@dataclass(frozen=True)
class Trajectory:
    """One row per step, one column per machine. The first row is the equilibrium at time 0."""

    times: Floats
    stages: Sequence[Stage]
    rotor_angles: Floats  # rad, not wrapped
    currents: Phasors  # pu of each machine's rating
    injections: Phasors

    def stage_numbers(self) -> NDArray[np.intp]:
        return np.searchsorted([stage.start for stage in self.stages], self.times, "right") - 1

    def bus_voltages(self) -> Phasors:
        numbers = self.stage_numbers()
        return np.concatenate(
            [self.injections[numbers == n] @ it.impedances.T for n, it in enumerate(self.stages)]
        )


def stack_size(model: Model, duration: float) -> int:
    """How many events to integrate together."""
    if any(kind not in STACKABLE for group in CONTROLS for kind in model.get(group, ())):
        return 1
    machines = len(rows(model["gen"]["GEN"]))
    return max(1, int(STACKED_MACHINE_SECONDS / max(duration, 4) / machines))


class Stack:
    """Copies of a grid's machines, each at its own operating point."""

    def __init__(
        self,
        grid: Grid,
        points: Sequence[OperatingPoint],
        inertias: Sequence[Floats],
        governor_limit: float = 0,
    ) -> None:
        self._terminals = grid.machine_buses
        self._shape = len(points), len(grid.machines)
        self._system = system = PowerSystemModel(_copies(grid, len(points), governor_limit))
        self._machines = system.gen["GEN"]
        self._machines.par["H"] = np.concatenate(inertias)
        system.setup()
        system.v_0 = np.concatenate([point.voltages[self._terminals] for point in points])
        system.load_flow_soln = {self._machines: np.concatenate([it.generation for it in points])}
        system.power_flow_ready = True
        with redirect_stdout(io.StringIO()):
            system.init_dyn_sim()
        self._copy_of_state = np.concatenate(
            [
                np.repeat(np.arange(len(points)), block.n_states * block.n_units // len(points))
                for block in system.dyn_mdls
            ]
        )

    def rehearse(self) -> None:
        """Use every parameter once, so that tops raises for any that is missing."""
        self._slopes(self._system.x_0, np.ones((*self._shape, self._shape[1]), dtype=complex))

    def run(
        self, schedules: Sequence[Sequence[Stage]], frames: Floats
    ) -> list[Trajectory | FailedRun]:
        """Take each copy from its equilibrium through its own stages, to the last frame."""
        times = [_step_times(schedule, frames) for schedule in schedules]
        steps = np.zeros((max(map(len, times)), len(times)))
        switchings = defaultdict(list)
        for copy, schedule in enumerate(schedules):
            # The first step stays 0 long: nothing moves before the first disturbance.
            steps[1 : len(times[copy]) - 1, copy] = np.diff(times[copy][1:])
            for stage in schedule:
                step = int(np.searchsorted(times[copy], stage.start))
                switchings[step].append((copy, stage.impedances[self._terminals]))
        with np.errstate(all="ignore"):
            drifts, *histories = self._integrate(steps, switchings)
        return [
            self._drift(drifts, copy)
            or _finite(Trajectory(own, schedule, *(it[: len(own), copy] for it in histories)))
            for copy, (own, schedule) in enumerate(zip(times, schedules, strict=True))
        ]

    def _integrate(
        self, steps: Floats, switchings: dict[int, list[tuple[int, Phasors]]]
    ) -> tuple[Any, ...]:
        angles = np.empty((len(steps), *self._shape))
        currents, injections = np.empty((2, *angles.shape), dtype=complex)
        networks = np.empty((*self._shape, self._shape[1]), dtype=complex)
        states = self._system.x_0
        for step, lengths in enumerate(steps):
            for copy, impedances in switchings.get(step, ()):
                networks[copy] = impedances
            slopes, currents[step], injections[step] = self._slopes(states, networks)
            angles[step] = self._machines.angle(states, None).reshape(self._shape)
            if step == 0:
                drifts = abs(slopes)
            length = lengths[self._copy_of_state]
            ahead, _, _ = self._slopes(states + slopes * length, networks)
            states = states + (slopes + ahead) / 2 * length
        return drifts, angles, currents, injections

    def _slopes(self, states: Floats, networks: Phasors) -> tuple[Floats, Phasors, Phasors]:
        machines = self._machines
        injections = machines.current_injections(states, None)[1].reshape(self._shape)
        voltages = (networks @ injections[..., None]).ravel()
        currents = type(machines).i(machines, states, voltages)
        machines.i = lambda *_: currents  # tops would work them out five more times
        slopes = self._system.state_derivatives(0, states, voltages)
        return slopes, currents.reshape(self._shape), injections

    def _drift(self, drifts: Floats, copy: int) -> FailedRun | None:
        moving = np.flatnonzero((self._copy_of_state == copy) & ~(drifts <= MAX_INITIAL_DRIFT))
        if not len(moving):
            return None
        unit = self._system.state_desc[moving[0], 0].split("/")[1]
        return FailedRun(f"{unit} does not start in equilibrium: is a control at its limit?")


def _finite(trajectory: Trajectory) -> Trajectory | FailedRun:
    if np.isfinite(trajectory.currents).all():
        return trajectory
    return FailedRun("the integration diverges")


def _step_times(schedule: Sequence[Stage], frames: Floats) -> Floats:
    instants = [stage.start for stage in schedule[1:]]
    knots = np.union1d(instants, frames[frames > instants[0]])
    parts = np.ceil(np.diff(knots) / MAX_STEP - 1e-6).clip(1)
    places = np.concatenate([[0], parts.cumsum()])
    return np.concatenate([[0], np.interp(np.arange(places[-1] + 1), places, knots)])


def _copies(grid: Grid, count: int, governor_limit: float) -> Model:
    """A model with no network, in which each machine of each copy is alone on a bus."""
    voltages = {bus["name"]: bus["V_n"] for bus in rows(grid.model["buses"])}
    machines = rows(grid.model["gen"]["GEN"])

    def repeated(units: list[dict[str, Any]], *names: str) -> list[list[Any]]:
        return as_table(
            [it | {key: f"{n}/{it[key]}" for key in names} for n in range(count) for it in units]
        )

    def raised(unit: dict[str, Any]) -> dict[str, Any]:
        return unit | {"V_max": max(unit["V_max"], governor_limit)}

    buses = [{"name": it["name"], "V_n": voltages[it["bus"]]} for it in machines]
    model: Model = {
        "base_mva": grid.base_mva,
        "f": grid.model["f"],
        "buses": repeated(buses, "name"),
        "gen": {"GEN": repeated([it | {"bus": it["name"]} for it in machines], "name", "bus")},
    }
    for group in CONTROLS:
        for kind, table in grid.model.get(group, {}).items():
            units = [raised(unit) if kind == "TGOV1" else unit for unit in rows(table)]
            model.setdefault(group, {})[kind] = repeated(units, "name", "gen")
    return model
