"""The network between one switching and the next, solved once."""

from dataclasses import dataclass, replace

import numpy as np

from kbrun.studies.grid import Grid, OperatingPoint, Phasors
from kbrun.studies.scenarios import Disturbance, Scenario

FAULT_BASE_MVA = 100
BOLTED = 1e-6  # pu of the system base


@dataclass(frozen=True)
class Stage:
    start: float
    impedances: Phasors  # bus voltages = impedances @ the machines' injections
    faulted: bool
    open_lines: frozenset[str]


def stages(grid: Grid, point: OperatingPoint, scenario: Scenario) -> list[Stage]:
    """The undisturbed network from time 0, then the network after each switching."""
    instants = {0.0}
    for it in scenario.disturbances:
        instants |= {it.start, it.cleared, it.reclosed or 0.0}
    return [_stage(grid, point, scenario, time) for time in sorted(instants)]


def _stage(grid: Grid, point: OperatingPoint, scenario: Scenario, time: float) -> Stage:
    matrix = point.admittances.copy()
    opened = [it.place for it in scenario.disturbances if it.open_at(time)]
    for name in opened:
        grid.lines[name].add_to(matrix, -1)
    for step in scenario.disturbances:
        if step.load_change and time >= step.start:
            load = grid.loads.index(step.place)
            bus = grid.load_buses[load]
            matrix[bus, bus] += step.load_change * point.load_admittances[load]
    faults = [it for it in scenario.disturbances if it.faulted_at(time)]
    for fault in faults:
        matrix = _with_fault(grid, matrix, fault)
    injections = np.eye(len(matrix))[:, grid.machine_buses]
    impedances = np.linalg.solve(matrix, injections)[: len(grid.buses)].astype(complex)
    return Stage(time, impedances, bool(faults), frozenset([*opened, scenario.line_out]) - {""})


def _with_fault(grid: Grid, matrix: Phasors, fault: Disturbance) -> Phasors:
    if fault.position is None:
        bus = grid.buses.index(fault.place)
    else:
        bus, matrix, line = len(matrix), np.pad(matrix, (0, 1)), grid.lines[fault.place]
        line.add_to(matrix, -1)
        for start, part in (line.start, fault.position), (line.end, 1 - fault.position):
            admittance, shunt = line.admittance / part, line.shunt * part
            replace(line, start=start, end=bus, admittance=admittance, shunt=shunt).add_to(matrix)
    impedance = fault.impedance * grid.base_mva / FAULT_BASE_MVA
    if fault.fault_type != "LLL":
        # With machines at X″, the negative-sequence network is the positive-sequence one.
        negative = np.linalg.solve(matrix, np.eye(len(matrix))[bus])[bus]
        earth = fault.zero_sequence_ratio * negative + 3 * impedance
        impedance = {
            "LG": negative + earth,
            "LL": negative + impedance,
            "LLG": negative * earth / (negative + earth),
        }[fault.fault_type]
    matrix[bus, bus] += 1 / (impedance or BOLTED)
    return matrix
