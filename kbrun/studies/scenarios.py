"""Draw what happens in one event: the operating point, and the disturbances."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np

from kbrun.kb.diagnostics import InputError, did_you_mean
from kbrun.studies.grid import Floats, Grid, Phasors
from kbrun.studies.study import FAULT_TIME, Kind, Study

Choice = TypeVar("Choice")


@dataclass(frozen=True)
class Disturbance:
    kind: Kind
    place: str  # a bus, line or load
    start: float
    duration: float = 0
    position: float | None = None  # along the line, from its first bus
    fault_type: str = ""
    impedance: complex = 0  # pu on 100 MVA
    zero_sequence_ratio: float = 1
    opens: bool = False
    dead_time: float | None = None
    load_change: float | None = None

    @property
    def cleared(self) -> float:
        return self.start + self.duration

    @property
    def reclosed(self) -> float | None:
        return None if self.dead_time is None else self.cleared + self.dead_time

    def faulted_at(self, time: float) -> bool:
        return self.start <= time < self.cleared

    def open_at(self, time: float) -> bool:
        return self.opens and self.cleared <= time < (self.reclosed or np.inf)


@dataclass(frozen=True)
class Scenario:
    loading: float
    dispatch: Floats  # MW per machine
    demand: Phasors  # MVA per load
    inertias: Floats  # s per machine
    line_out: str
    disturbances: tuple[Disturbance, ...]

    def cleared_after(self, duration: float) -> Self:
        """The same with another clearing time. What follows keeps its delay."""
        first, *later = self.disturbances
        moved = (replace(it, start=it.start + duration - first.duration) for it in later)
        return replace(self, disturbances=(replace(first, duration=duration), *moved))


class Population:
    """A study's settings, applied to a grid."""

    def __init__(self, study: Study, grid: Grid) -> None:
        self.study, self.grid = study, grid
        free_buses = [bus for n, bus in enumerate(grid.buses) if n not in grid.machine_buses]
        self.buses = _chosen("buses", study.buses, grid.buses) or free_buses or grid.buses
        self.lines = _chosen("lines", study.lines, list(grid.lines)) or list(grid.lines)
        recorded = _chosen("machines", study.machines, grid.machines) or grid.machines
        self.recorded = [grid.machines.index(name) for name in recorded]
        if study.line_out_share and not grid.openable():
            raise InputError("line_out_share: every line of this grid splits it when it is out")

    def draw(self, random: np.random.Generator, faults_only: bool = False) -> Scenario:
        study, grid = self.study, self.grid
        loading = random.uniform(*study.loading)
        dispatch = grid.dispatch * _spread(random, grid.dispatch, study.dispatch_spread)
        demand = grid.demand * _spread(random, grid.demand.real, study.load_spread)
        inertias = grid.inertias.copy()
        inertias[self.recorded] *= random.uniform(*study.inertia_scale)
        inertias[self.recorded] *= _pick(random, study.inertia_choices)
        out = [_pick(random, grid.openable())] if random.random() < study.line_out_share else []

        start = FAULT_TIME + random.random() / study.frame_rate
        kinds = study.fault_kinds if faults_only else study.kinds
        first = self._disturbance(random, kinds, start, random.uniform(*study.clearing), out)
        if first is None:
            raise InputError("kinds: this grid has no place for any of these disturbances")
        second = None
        if first.fault_type and random.random() < study.second_fault_share:
            start = first.cleared + random.uniform(*study.second_fault_delay)
            duration = random.uniform(*study.second_fault_clearing)
            unavailable = [*out, first.place] if first.opens else out
            second = self._disturbance(random, study.fault_kinds, start, duration, unavailable)
        disturbances = (first, second) if second else (first,)
        return Scenario(
            loading, loading * dispatch, loading * demand, inertias, "".join(out), disturbances
        )

    def _disturbance(
        self,
        random: np.random.Generator,
        kinds: Mapping[Kind, float],
        start: float,
        duration: float,
        open_lines: list[str],
    ) -> Disturbance | None:
        study, openable = self.study, self.grid.openable(open_lines)
        places = {
            "bus_fault": self.buses,
            "line_fault": [line for line in self.lines if line not in open_lines],
            "line_trip": [line for line in self.lines if line in openable],
            "load_step": self.grid.loads,
        }
        possible = {kind: share for kind, share in kinds.items() if share and places[kind]}
        if not possible:
            return None
        kind = _weighted(random, possible)
        place = _pick(random, places[kind])
        if kind == "line_trip":
            return Disturbance(kind, place, start, opens=True)
        if kind == "load_step":
            return Disturbance(kind, place, start, load_change=random.uniform(*study.load_step))

        size = random.uniform(*study.impedance) if random.random() < study.impedance_share else 0
        on_line = kind == "line_fault"
        opens = on_line and place in openable and random.random() < study.open_share
        recloses = opens and random.random() < study.reclose_share
        return Disturbance(
            kind,
            place,
            start,
            duration,
            position=random.uniform(*study.position) if on_line else None,
            fault_type=_weighted(random, study.fault_types),
            impedance=size * np.exp(1j * np.radians(_pick(random, study.impedance_angles))),
            zero_sequence_ratio=random.uniform(*study.zero_sequence_ratio),
            opens=opens,
            dead_time=random.uniform(*study.dead_time) if recloses else None,
        )


def _chosen(key: str, names: list[str] | None, known: list[str]) -> list[str] | None:
    for name in names or ():
        if name not in known:
            raise InputError(f"{key}: the model has no '{name}'", help=did_you_mean(name, known))
    return names and list(dict.fromkeys(names))


def _spread(random: np.random.Generator, powers: Floats, spread: float) -> Floats:
    """Random factors that keep the total, so that the slack machine is not left to balance them."""
    factors = random.uniform(1 - spread, 1 + spread, len(powers))
    return factors / np.average(factors, weights=abs(powers)) if powers.any() else factors


def _pick(random: np.random.Generator, choices: Sequence[Choice]) -> Choice:
    return choices[int(random.integers(len(choices)))]


def _weighted(random: np.random.Generator, shares: Mapping[Choice, float]) -> Choice:
    choices = sorted(shares, key=str)  # the order of keys in the file changes nothing
    weights = np.array([shares[choice] for choice in choices])
    return choices[random.choice(len(choices), p=weights / weights.sum())]
