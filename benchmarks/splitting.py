"""Check where kbrun would split the grid against the simulator's truth.

python benchmarks/splitting.py EVENTS [KB]

EVENTS is a folder from `kbrun simulate examples/studies/ieee39-buses.toml`.
"""

import csv
import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import networkx as nx
import numpy as np

import kbrun
from kbrun.records.record import Record
from kbrun.studies.bus_voltages import BusVoltages
from kbrun.studies.network import Network, read_network
from kbrun.studies.splitting import Split, propose_split


def _generation(network: Network, record: Record, machines: list[str], until: float) -> float:
    def power(name: str) -> float:
        v, v_angle, i, i_angle = (
            record.channels[f"{name}.{signal}"].values[record.time < until]
            for signal in ("v", "v_angle", "i", "i_angle")
        )
        return float(np.mean(v * i * np.cos(np.radians(v_angle - i_angle))))

    return sum(power(it.name) * it.mva for it in network.machines if it.name in machines)


def _checks(
    network: Network, loads: dict[str, float], record: Record, split: Split, truth: dict[str, str]
) -> Iterator[tuple[str, bool]]:
    separating, centre = set(truth["separating"].split()), set(truth["centre"].split())
    found = {passage.branch for passage in split.centre}
    opened = {truth[key] for key in ("opened", "line_out")} - {""}
    yield "the machines tripped first are those that separate", set(split.separating) == separating
    yield "the opened branches are right", set(split.opened) == opened
    yield "the centre's branches are exactly right", found == centre
    yield from (("a true centre branch is named", name in found) for name in centre)
    yield from (("a named branch is a true centre", name in centre) for name in found)

    graph = nx.Graph()
    graph.add_nodes_from(bus.name for bus in network.buses)
    gone = {*split.cut, *opened}
    graph.add_edges_from((it.start, it.end) for it in network.branches if it.name not in gone)
    groups = [
        {it.name for it in network.machines if it.bus in buses}
        for buses in nx.connected_components(graph)
    ]
    is_parted = all(group <= separating or group.isdisjoint(separating) for group in groups)
    yield "the cut parts the true groups", is_parted
    yield "the cut leaves two islands, each with machines", len(groups) == 2 and all(groups)

    voltages = BusVoltages(network, record)
    is_open = np.array([branch.name in opened for branch in network.branches])
    flows = abs(voltages.rerouted(voltages.steady_flows(), is_open))
    at_centre = sum(mw for it, mw in zip(network.branches, flows, strict=True) if it.name in centre)
    if len(centre) > 1 and split.interrupted_mw is not None:
        yield (
            "it interrupts no more than opening a centre of several branches",
            (split.interrupted_mw <= at_centre + 1),
        )
    for island in split.islands:
        made = _generation(network, record, island.machines, float(truth["t_fault"]))
        used = float(truth["loading"]) * sum(loads.get(bus, 0) for bus in island.buses)
        # Each load lies within 5% of its schedule, and losses are about 1%.
        is_near = abs(island.surplus_mw - (made - used)) < 0.05 * used + 0.02 * made
        yield "an island's balance is its generation less its scheduled load", is_near


def main(folder: Path, kb_name: str = "ieee39") -> None:
    kb, network = kbrun.load(kb_name), read_network(folder / "network.json")
    with (folder / "labels.csv").open(encoding="utf-8") as file:
        unstable = [row for row in csv.DictReader(file) if row["label"] == "unstable"]
    loads = {
        it["bus"]: it["mw"] for it in json.loads((folder / "network.json").read_bytes())["loads"]
    }
    tallies = defaultdict(list)
    for truth in unstable:
        record = kbrun.read(folder / truth["file"])
        result = kb.run(record)
        split = propose_split(network, record, result)
        tallies["the unstable event trips"].append(split is not None)
        ever = {output.element for output in result.outputs if output.output == "OST"}
        is_same = ever == set(truth["separating"].split())
        tallies["all machines tripped by the record's end are those that separate"].append(is_same)
        for name, holds in _checks(network, loads, record, split or Split([]), truth):
            tallies[name].append(holds)
    print(f"{kb_name} ({kb.hash}) on {folder.name}")
    for name, outcomes in tallies.items():
        print(f"{sum(outcomes):4} of {len(outcomes):<4} {np.mean(outcomes):6.1%}  {name}")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(Path(sys.argv[1]), *sys.argv[2:])
