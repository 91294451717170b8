"""A grid's topology, admittances and power flow, all taken from `tops`."""

import copy
import io
import re
from collections.abc import Collection
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import NDArray
from tops.dynamic import PowerSystemModel

from kbrun.studies.grid_model import Model, rows

Floats = NDArray[np.float64]
Phasors = NDArray[np.complex128]


class FailedRun(Exception):
    """A run whose result cannot be trusted, and so gets no label."""


@dataclass(frozen=True)
class Branch:
    """A line or transformer, in per unit of the system base. Each tap scales its end's voltage."""

    name: str
    kind: str
    start: int
    end: int
    admittance: complex
    shunt: complex = 0
    taps: tuple[float, float] = (1, 1)

    def add_to(self, matrix: Phasors, sign: int = 1) -> None:
        ends = [self.start, self.end]
        taps = np.array([self.taps[0], -self.taps[1]])
        stamp = self.admittance * np.outer(taps, taps) + self.shunt / 2 * np.eye(2)
        matrix[np.ix_(ends, ends)] += sign * stamp


@dataclass(frozen=True)
class OperatingPoint:
    voltages: Phasors  # per bus
    generation: Phasors  # MVA per machine
    load_admittances: Phasors  # per load
    admittances: Phasors  # the bus matrix, with loads and machines


def element_name(name: str, prefix: str) -> str:
    """A model's name as event tables spell it: bus 16 is B16."""
    name = re.sub(r"\W", "_", name, flags=re.ASCII)
    return name if name[:1].isalpha() else prefix + name


class Grid:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._system = PowerSystemModel(copy.deepcopy(model))
        self._system.setup()
        self._network = np.asarray(self._system.build_y_bus_lf())
        self._machines = self._system.gen["GEN"]
        self._openable: dict[frozenset[str], list[str]] = {}

        self.base_mva: float = model["base_mva"]
        self.buses: list[str] = self._system.buses["name"].tolist()
        self.branches = self._branches()
        self.lines = {branch.name: branch for branch in self.branches if branch.kind == "line"}

        data = self._machines.par
        self.machines: list[str] = data["name"].tolist()
        self.machine_buses: NDArray[np.int_] = self._machines.bus_idx["terminal"]
        self.ratings: Floats = data["S_n"] * data["N_par"]
        self.inertias: Floats = data["H"].copy()
        self.dispatch: Floats = data["P"] * data["N_par"]

        loads = rows(model["loads"]["Load"]) if "loads" in model else []
        self.loads: list[str] = [load["name"] for load in loads]
        self.load_buses = np.array([self.buses.index(load["bus"]) for load in loads], dtype=int)
        self.demand: Phasors = np.array([complex(it["P"], it["Q"]) for it in loads], dtype=complex)

    def _branches(self) -> list[Branch]:
        lines = self._system.lines["Line"]
        columns = lines.idx_from, lines.idx_to, lines.admittance, lines.shunt
        branches = [
            Branch(str(name), "line", *values)
            for name, *values in zip(lines.par["name"], *columns, strict=True)
        ]
        for units in getattr(self._system, "trafos", {}).values():
            taps = zip(units.ratio_from_0.real, units.ratio_to_0.real, strict=True)
            ends = units.par["name"], units.idx_from, units.idx_to
            branches += [
                Branch(str(name), "transformer", start, end, admittance, taps=tap)
                for name, start, end, admittance, tap in zip(
                    *ends, units.admittance, taps, strict=True
                )
            ]
        return branches

    def openable(self, already_open: Collection[str] = ()) -> list[str]:
        """The lines that can open without splitting the grid."""
        key = frozenset(already_open)
        if key not in self._openable:
            links = [(it.start, it.end) for it in self.branches if it.name not in key]
            graph: nx.MultiGraph[int] = nx.MultiGraph(links)
            bridges = [set(ends) for ends in nx.bridges(graph)]
            self._openable[key] = [
                name
                for name, line in self.lines.items()
                if name not in key and {line.start, line.end} not in bridges
            ]
        return self._openable[key]

    def power_flow(self, dispatch: Floats, demand: Phasors, line_out: str = "") -> OperatingPoint:
        system, matrix = self._system, self._network.copy()
        if line_out:
            self.lines[line_out].add_to(matrix, -1)
        self._machines.par["P"] = dispatch / self._machines.par["N_par"]
        for loads in getattr(system, "loads", {}).values():
            loads.par["P"], loads.par["Q"] = demand.real, demand.imag
        system.y_bus_lf, system.power_flow_ready = matrix, False
        try:
            with redirect_stdout(io.StringIO()), np.errstate(all="ignore"):
                system.power_flow()
        except np.linalg.LinAlgError:
            raise FailedRun("the power flow is singular: is a bus cut off?") from None
        if not system.power_flow_ready:
            raise FailedRun("the power flow does not converge")
        load_admittances = demand.conj() / self.base_mva / abs(system.v_0[self.load_buses]) ** 2
        np.add.at(matrix, (self.load_buses, self.load_buses), load_admittances)
        machine_admittances, places = self._machines.dyn_const_adm()
        np.add.at(matrix, places, machine_admittances)
        generation = system.load_flow_soln[self._machines]
        return OperatingPoint(system.v_0, generation, load_admittances, matrix)

    def description(self) -> dict[str, Any]:
        """The network as plain data, in per unit of `base_mva`, named as in the event tables."""
        buses = [element_name(name, "B") for name in self.buses]
        machines = self.machines, self.machine_buses, self.ratings, self.inertias, self.dispatch
        return {
            "format": 1,
            "base_mva": self.base_mva,
            "frequency": self.model["f"],
            "buses": [
                {"name": name, "kv": kv}
                for name, kv in zip(buses, self._system.buses["V_n"], strict=True)
            ],
            "branches": [
                {
                    "name": branch.name,
                    "kind": branch.kind,
                    "from": buses[branch.start],
                    "to": buses[branch.end],
                    "r": round((1 / branch.admittance).real, 10),
                    "x": round((1 / branch.admittance).imag, 10),
                    "b": round(branch.shunt.imag, 10),
                    "tap_from": branch.taps[0],
                    "tap_to": branch.taps[1],
                }
                for branch in self.branches
            ],
            "machines": [
                {"name": element_name(name, "G"), "bus": buses[bus], "mva": mva, "h": h, "mw": mw}
                for name, bus, mva, h, mw in zip(*machines, strict=True)
            ],
            "loads": [
                {"name": name, "bus": buses[bus], "mw": power.real, "mvar": power.imag}
                for name, bus, power in zip(self.loads, self.load_buses, self.demand, strict=True)
            ],
        }
