"""What recorded bus voltages show of a network: flows, opened branches, the electrical centre."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from kbrun.kb.diagnostics import InputError
from kbrun.kb.units import PU, RADIAN
from kbrun.records.phasors import Phasors
from kbrun.records.record import Floats, Record
from kbrun.studies.network import Bus, Network

Truths = NDArray[np.bool_]

DISTURBED = 0.03  # pu; a bus voltage this far from its first values ends the steady state
STEADY_FRAMES = 5
LEAST_VOLTAGE = 0.001  # pu; below this an angle is noise
LONGEST_STEP = 0.11  # seconds between two frames that a passage may fall between
OPEN_MISMATCH = 0.35  # of a branch's computed current, left unexplained if it is open


@dataclass(frozen=True)
class Passage:
    """A branch's two ends pass through opposite phase, so its voltage is zero at one place."""

    branch: str
    time: float
    position: float  # 0 at its `from` bus, 1 at its `to` bus


class BusVoltages:
    """Arrays have a row for each frame, and a column for each bus or branch."""

    def __init__(self, network: Network, record: Record) -> None:
        self.network, self.time = network, record.time
        self.at_buses = np.column_stack([_bus_voltage(record, bus) for bus in network.buses])
        self.number = {bus.name: n for n, bus in enumerate(network.buses)}
        branches = network.branches
        self.starts = np.array([self.number[it.start] for it in branches])
        self.ends = np.array([self.number[it.end] for it in branches])
        taps = np.array([(it.tap_from, it.tap_to) for it in branches]).T
        near, far = self.at_buses[:, self.starts] * taps[0], self.at_buses[:, self.ends] * taps[1]
        self.near, self.far = near, far
        series = (near - far) / np.array([complex(it.r, it.x) for it in branches])
        charging = 0.5j * np.array([it.b for it in branches])
        # Into each branch from its two buses, as if it were in service.
        self.sent = (series + charging * near) * taps[0]
        self.returned = (charging * far - series) * taps[1]
        self.steady = self._steady_frames()
        self.generated = np.zeros_like(self.at_buses)
        self.has_current = np.ones(len(network.buses), dtype=bool)
        for machine in network.machines:
            if record.find(f"{machine.name}.i") is None:
                self.has_current[self.number[machine.bus]] = False
            else:
                size = record.values(f"{machine.name}.i", PU) * machine.mva / network.base_mva
                turn = np.exp(1j * record.values(f"{machine.name}.i_angle", RADIAN))
                self.generated[:, self.number[machine.bus]] += size * turn

    def _steady_frames(self) -> Truths:
        """The frames before the first disturbance; none unless they show every branch's flow."""
        sizes = abs(self.at_buses)
        first = np.fmax.reduce(sizes[:STEADY_FRAMES], axis=0)
        steady = ~np.logical_or.accumulate((abs(sizes - first) > DISTURBED).any(axis=1))
        has_flow = np.isfinite(self.sent[steady]).any(axis=0).all()
        return np.asarray(steady & has_flow)

    def steady_flows(self) -> Floats:
        """MW from each branch's `from` bus to its `to` bus, at its middle."""
        into_start = self.at_buses[:, self.starts] * self.sent.conj()
        into_end = self.at_buses[:, self.ends] * self.returned.conj()
        flows = (into_start - into_end).real[self.steady] / 2
        return np.asarray(np.nanmedian(flows, axis=0) * self.network.base_mva)

    def rerouted(self, flows: Floats, is_open: Truths) -> Floats:
        """The flows once the open branches' power has found other ways, by a DC power flow."""
        incidence = np.zeros((len(flows), len(self.number)))
        incidence[np.arange(len(flows)), self.starts] += 1
        incidence[np.arange(len(flows)), self.ends] -= 1
        admittances = ~is_open / np.abs([complex(it.r, it.x) for it in self.network.branches])
        susceptance = incidence.T @ (admittances[:, None] * incidence)
        angles = np.linalg.lstsq(susceptance, incidence.T @ (flows * is_open), rcond=None)[0]
        return np.asarray(flows * ~is_open + admittances * (incidence @ angles))

    def opened(self, frames: Truths) -> Truths:
        """The branches whose computed current flows at neither end, in most of these frames.

        Each bus's load is taken to keep the admittance it had in the steady state.
        """
        drawn = self.generated.copy()
        np.subtract.at(drawn.T, self.starts, self.sent.T)
        np.subtract.at(drawn.T, self.ends, self.returned.T)
        with np.errstate(invalid="ignore"):  # lost frames are NaN
            admittances = (drawn / self.at_buses)[self.steady]
            loads = np.nansum(admittances, axis=0) / np.isfinite(admittances).sum(axis=0)
        # An open branch's current was subtracted and never flowed, so it is what is missing.
        missing = (loads * self.at_buses - drawn)[frames]
        is_open = self.has_current[self.starts] | self.has_current[self.ends]
        for buses, current in ((self.starts, self.sent), (self.ends, self.returned)):
            margin = OPEN_MISMATCH * abs(current[frames]) - abs(missing[:, buses] - current[frames])
            is_missing = (margin > 0).sum(axis=0) > (margin <= 0).sum(axis=0)
            is_open &= is_missing | ~self.has_current[buses]
        return np.asarray(is_open)

    def centre(self, branches: Truths) -> list[Passage]:
        """The passages of the first slip, which ends when the first branch is back in phase."""
        slips = sorted(
            filter(None, map(self._first_slip, np.flatnonzero(branches).tolist())),
            key=lambda slip: slip[0].time,
        )
        return [passage for passage, _ in slips if passage.time <= slips[0][1]]

    def _first_slip(self, branch: int) -> tuple[Passage, float] | None:
        """A branch's first passage, and when its ends next pass each other."""
        near, far = self.near[:, branch], self.far[:, branch]
        seen = (abs(near) > LEAST_VOLTAGE) & (abs(far) > LEAST_VOLTAGE)
        time, near, far = self.time[seen], near[seen], far[seen]
        across = near * far.conj()
        crosses = (across.imag[:-1] * across.imag[1:] < 0) & (np.diff(time) < LONGEST_STEP)
        steps = [step for step in np.flatnonzero(crosses).tolist() if not _is_lone(across, step)]
        for step, following in zip(steps, [*steps[1:], -1], strict=False):
            pair = slice(step, step + 2)
            weights = abs(across.imag[pair][::-1]) / abs(across.imag[pair]).sum()
            if across[pair].real @ weights < 0:
                start, end = abs(near[pair]) @ weights, abs(far[pair]) @ weights
                when, position = float(time[pair] @ weights), float(start / (start + end))
                name = self.network.branches[branch].name
                return Passage(name, round(when, 4), round(position, 3)), float(time[following])
        return None


def _is_lone(across: Phasors, step: int) -> bool:
    """Whether a change of sign is undone within a frame, as by one wild angle."""
    signs = np.sign(across.imag[max(step - 1, 0) : step + 3])
    return bool(np.count_nonzero(np.diff(signs)) > 1)


def _bus_voltage(record: Record, bus: Bus) -> Phasors:
    name = f"{bus.name}.v"
    channel = record.channel(name)
    if channel.is_text:
        raise InputError(f"'{name}' holds words", record.name)
    if channel.base is None and bus.kv:
        channel = replace(channel, base=f"{bus.kv / 3**0.5!r} kV")
    size = channel.values * channel.factor_to(PU, name, record.name)
    turn = np.exp(1j * record.values(f"{name}_angle", RADIAN))
    return np.asarray(np.where(size > 0, size * turn, np.nan))
