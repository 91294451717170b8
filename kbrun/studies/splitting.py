"""Where to split the grid after a trip: the electrical centre, and the cheapest cut."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np

from kbrun.engine.result import Result
from kbrun.kb.diagnostics import InputError
from kbrun.kb.model import OST
from kbrun.records.record import Record
from kbrun.studies.bus_voltages import BusVoltages, Passage
from kbrun.studies.network import Network, read_network

SAME_TRIP = 0.04  # seconds; later trips come of a grid that was left unsplit
AFTER_TRIP = 0.5  # seconds of frames that show which branches are open
BREAKER_COST = 1  # MW; of two cuts that interrupt the same, the one with fewer branches wins


@dataclass(frozen=True)
class Island:
    machines: list[str]
    buses: list[str]
    surplus_mw: float  # generation less load and losses, before the disturbance


@dataclass(frozen=True)
class Split:
    separating: list[str]
    opened: list[str] = field(default_factory=list)
    centre: list[Passage] = field(default_factory=list)
    cut: dict[str, float] = field(default_factory=dict)  # MW out of the separating side
    interrupted_mw: float | None = None
    islands: list[Island] = field(default_factory=list)
    note: str = ""  # why there is no cut

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def split_if_possible(path: Path, record: Record, result: Result, was_asked: bool) -> Split | None:
    """A network that nobody asked for must never cost an event its decision."""
    try:
        network = read_network(path)
        if was_asked or all(record.find(f"{bus.name}.v") for bus in network.buses):
            return propose_split(network, record, result)
    except InputError as error:
        if was_asked:
            raise
        return Split([], note=f"of {error}")
    return None


def propose_split(network: Network, record: Record, result: Result) -> Split | None:
    """None where nothing tripped."""
    if result.ost_time is None:
        return None
    trips = [one for one in result.outputs if one.output == OST]
    tripped = {one.element.casefold() for one in trips if one.on <= result.ost_time + SAME_TRIP}
    separating = [it.name for it in network.machines if it.name.casefold() in tripped]
    return split_between(BusVoltages(network, record), separating, result.ost_time)


def split_between(voltages: BusVoltages, separating: list[str], trip_time: float) -> Split:
    network, time = voltages.network, voltages.time
    if not voltages.steady.any() or voltages.steady[np.searchsorted(time, trip_time) :].any():
        return Split(
            separating, note="the record does not show every bus in a steady state, then disturbed"
        )
    is_open = voltages.opened((time >= trip_time) & (time <= trip_time + AFTER_TRIP))
    opened = [network.branches[n].name for n in np.flatnonzero(is_open)]
    centre = voltages.centre(~is_open)
    ours = {it.bus for it in network.machines if it.name in separating}
    theirs = {it.bus for it in network.machines if it.name not in separating}
    if not ours or not theirs or ours & theirs:
        note = "the tripped elements do not part the network's machines into two groups"
        return Split(separating, opened, centre, note=note)

    names = [branch.name for branch in network.branches]
    steady = voltages.steady_flows()
    before = dict(zip(names, steady.tolist(), strict=True))
    flows = dict(zip(names, voltages.rerouted(steady, is_open).tolist(), strict=True))
    graph = _graph(network, flows, opened)
    side = cheapest_side(graph, ours, theirs)
    cut = {name: mw for name, mw in _exports(network, flows, side).items() if name not in opened}
    islands = [_island(network, before, buses) for buses in _pieces(graph, side)]
    return Split(separating, opened, centre, cut, round(sum(map(abs, cut.values())), 1), islands)


def _graph(network: Network, flows: Mapping[str, float], opened: list[str]) -> "nx.Graph[str]":
    graph: nx.Graph[str] = nx.Graph()
    graph.add_nodes_from(bus.name for bus in network.buses)
    for branch in network.branches:
        if branch.name not in opened:
            # In whole kW, because a flow algorithm's rounding can leave a wrong cut.
            cost = round(1000 * (abs(flows[branch.name]) + BREAKER_COST))
            parallel = graph.get_edge_data(branch.start, branch.end, {}).get("capacity", 0)
            graph.add_edge(branch.start, branch.end, capacity=cost + parallel)
    return graph


def cheapest_side(graph: "nx.Graph[str]", ours: set[str], theirs: set[str]) -> set[str]:
    """The buses that go with `ours`, in the cheapest cut that leaves the fewest islands.

    The plain minimum cut is best where it leaves each group in one piece. Otherwise each group is
    first tied together along shortest paths, where the other's machines leave a way.
    """
    sides = [_minimum_cut(graph, ours, theirs)]
    if len(_pieces(graph, sides[0])) > 2:
        tied = _tied(graph, ours, avoiding=theirs)
        sides.append(_minimum_cut(graph, tied, _tied(graph, theirs, avoiding=tied)))
        tied = _tied(graph, theirs, avoiding=ours)
        sides.append(_minimum_cut(graph, _tied(graph, ours, avoiding=tied), tied))
    return min(
        sides,
        key=lambda side: (len(_pieces(graph, side)), nx.cut_size(graph, side, weight="capacity")),
    )


def _minimum_cut(graph: "nx.Graph[str]", ours: set[str], theirs: set[str]) -> set[str]:
    joined: nx.Graph[Any] = graph.copy()
    joined.add_edges_from((0, bus) for bus in ours)  # an edge with no capacity cannot be cut
    joined.add_edges_from((1, bus) for bus in theirs)
    side: set[str] = nx.minimum_cut(joined, 0, 1)[1][0] - {0}
    return side


def _tied(graph: "nx.Graph[str]", buses: set[str], avoiding: set[str]) -> set[str]:
    """These buses, and those on the paths that join them."""
    free = graph.subgraph(bus for bus in graph if bus not in avoiding).copy()
    tied = set(buses)
    for piece in nx.connected_components(free):
        waiting = sorted(piece & buses)
        tree = waiting[:1]
        for bus in waiting[1:]:
            tree += nx.multi_source_dijkstra(free, tree, bus)[1][1:]
        tied.update(tree)
    return tied


def _pieces(graph: "nx.Graph[str]", side: set[str]) -> list[set[str]]:
    """The islands that a cut leaves, those of `side` first."""
    cut = nx.restricted_view(graph, [], list(nx.edge_boundary(graph, side)))
    return sorted(nx.connected_components(cut), key=side.isdisjoint)


def _exports(
    network: Network, flows: Mapping[str, float], buses: Collection[str]
) -> dict[str, float]:
    return {
        branch.name: round(flows[branch.name] * (1 if branch.start in buses else -1), 1)
        for branch in network.branches
        if (branch.start in buses) != (branch.end in buses)
    }


def _island(network: Network, flows: Mapping[str, float], buses: set[str]) -> Island:
    return Island(
        [machine.name for machine in network.machines if machine.bus in buses],
        [bus.name for bus in network.buses if bus.name in buses],
        round(sum(_exports(network, flows, buses).values()), 1),
    )
