"""A ring of four buses, solved exactly: A (machine GA) - B - C (machine GC) - D - A."""

import json
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kbrun
from kbrun.studies.bus_voltages import BusVoltages
from kbrun.studies.network import read_network
from kbrun.studies.splitting import cheapest_side, split_between

TIME = np.arange(0, 2, 0.02)
REACTANCES = {"AB": 0.1, "BC": 0.5, "CD": 0.1, "DA": 0.5}
LOADS = {"B": 0.6, "D": 0.4}  # conductances
BEHIND = 0.05  # each machine's reactance
RULES = """
each generator {
  input i: pu
  setting limit = 4 pu
  rule overcurrent when i > limit then OST
}
"""
NETWORK = {
    "format": 1,
    "base_mva": 100,
    "buses": [{"name": bus, "kv": 220} for bus in "ABCD"],
    "branches": [{"name": n, "from": n[0], "to": n[1], "x": x} for n, x in REACTANCES.items()],
    "machines": [{"name": f"G{bus}", "bus": bus, "mva": 100} for bus in "AC"],
}


def solved(delta, opened=""):
    admittance = np.diag([1 / (1j * BEHIND), LOADS["B"], 1 / (1j * BEHIND), LOADS["D"]])
    for name, x in REACTANCES.items():
        ends = ["ABCD".index(bus) for bus in name]
        admittance[np.ix_(ends, ends)] += (name != opened) * np.array([[1, -1], [-1, 1]]) / (1j * x)
    sources = np.array([np.exp(1j * np.radians(delta)), 0, 1, 0])
    voltages = np.linalg.solve(admittance, sources / (1j * BEHIND))
    currents = (sources - voltages) / (1j * BEHIND)
    phasors = {f"{bus}.v": voltage for bus, voltage in zip("ABCD", voltages, strict=True)}
    return phasors | {"GA.i": currents[0], "GC.i": currents[2]}


@pytest.fixture
def event(tmp_path):
    """GA passes 180° at 1.25 s, and only it is tripped."""
    (tmp_path / "rules.kbr").write_text(RULES)
    (tmp_path / "network.json").write_text(json.dumps(NETWORK))

    def write(opened="", leave_out=(), spoil=lambda rows: None):
        rows = [solved(5 + 700 / 3 * max(t - 0.5, 0), opened * bool(t > 0.5)) for t in TIME]
        spoil(rows)
        names = [name for name in rows[0] if name not in leave_out]
        lines = ["time [s]" + "".join(f",{name} [pu],{name}_angle [deg]" for name in names)]
        for time, row in zip(TIME, rows, strict=True):
            cells = "".join(f",{abs(row[n]):.5f},{np.angle(row[n], True):.3f}" for n in names)
            lines.append(f"{time:.2f}{cells}")
        (tmp_path / "event.csv").write_text("\n".join(lines))
        limits = ("--set", "GC.limit=99 pu", "--set", "GA.limit=2 pu")
        return "run", tmp_path / "event.csv", "--kb", tmp_path / "rules.kbr", *limits

    return write


def split_of(outcome):
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out).get("split")


def test_the_centre_the_cut_and_the_balances(cli, event):
    split, steady = split_of(cli(*event(), "--json")), solved(5)
    assert (split["separating"], split["opened"]) == (["GA"], [])
    centre = {it["branch"]: it for it in split["centre"]}
    assert set(centre) == {"BC", "DA"}
    assert centre["BC"]["time"] == pytest.approx(1.25, abs=0.03)
    assert centre["BC"]["position"] == pytest.approx(0.4, abs=0.01)  # 0.3 of 0.6, less AB's 0.1
    assert set(split["cut"]) == {"BC", "DA"}
    made = (steady["A.v"] * steady["GA.i"].conjugate()).real
    surplus = 100 * (made - LOADS["B"] * abs(steady["B.v"]) ** 2)
    assert [it["buses"] for it in split["islands"]] == [["A", "B"], ["C", "D"]]
    balances = [it["surplus_mw"] for it in split["islands"]]
    assert balances == pytest.approx([surplus, -surplus], abs=0.2)


def test_an_opened_line_is_found_and_is_neither_centre_nor_cut(cli, event):
    split = split_of(cli(*event(opened="DA"), "--json"))
    assert split["opened"] == ["DA"]
    assert [it["branch"] for it in split["centre"]] == list(split["cut"]) == ["BC"]
    # What DA carried now flows through BC.
    assert split["cut"]["BC"] == pytest.approx(split["islands"][0]["surplus_mw"], abs=0.2)


def test_lost_frames_and_a_wild_angle_change_nothing(cli, event):
    def spoil(rows):
        for frame in (0, 10, 50, 62):
            rows[frame]["B.v"] = np.nan
        rows[40]["A.v"] *= np.exp(-3j)

    split = split_of(cli(*event(opened="DA", spoil=spoil), "--json"))
    assert split["opened"] == ["DA"]
    assert [it["branch"] for it in split["centre"]] == list(split["cut"]) == ["BC"]


def test_a_dead_bus_gives_a_reason_and_no_cut(cli, event):
    def spoil(rows):
        for row in rows:
            row["B.v"] = 0

    split = split_of(cli(*event(spoil=spoil), "--json"))
    assert not split["cut"]
    assert "every bus" in split["note"]


def test_the_terminal_names_the_cut(cli, event):
    assert "Where to split: open BC and DA to part GA from the rest." in cli(*event()).out


def test_each_of_many_events_gets_its_split(cli, event):
    command, path, *rest = event()
    lines = cli(command, path, path, *rest, "--json").out.splitlines()
    assert [set(json.loads(line)["split"]["cut"]) for line in lines] == [{"BC", "DA"}] * 2


def test_a_later_trip_does_not_join_the_separating_machines(cli, event):
    line = json.loads(cli(*event(), "--set", "GC.limit=4 pu", "--json").out)
    assert {output["element"] for output in line["outputs"]} == {"GA", "GC"}
    assert line["split"]["separating"] == ["GA"]


@pytest.mark.parametrize("separating", [[], ["GA", "GC"]])
def test_no_cut_parts_all_machines_from_none(event, tmp_path, separating):
    voltages = BusVoltages(read_network(tmp_path / "network.json"), kbrun.read(event()[1]))
    split = split_between(voltages, separating, trip_time=1.0)
    assert not split.cut
    assert "two groups" in split.note


def test_a_missing_bus_is_an_error_only_where_the_network_was_asked_for(cli, event, tmp_path):
    command = event(leave_out=["D.v"])
    assert split_of(cli(*command, "--json")) is None
    outcome = cli(*command, "--network", tmp_path / "network.json")
    assert outcome.status == 2
    assert "no channel 'D.v'" in outcome.err


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"to": "B"', '"to": "X"', "'AB' is at 'X'"),
        ('"x": 0.5', '"x": 0', "'BC' has no impedance"),
        ('"name": "BC"', '"name": "AB"', "'AB' is listed twice"),
        ('"format": 1', '"format": 2', "format"),
        ("}]}", "", "not valid JSON"),
    ],
)
def test_a_bad_network_names_its_fault(cli, event, tmp_path, old, new, cause):
    command, path = event(), tmp_path / "network.json"
    path.write_text(json.dumps(NETWORK).replace(old, new))
    outcome = cli(*command, "--network", path)
    assert (outcome.status, cause in outcome.err) == (2, True)
    assert cause in split_of(cli(*command, "--json"))["note"]


@given(st.lists(st.integers(1, 100), min_size=12, max_size=12))
def test_the_cut_is_the_cheapest_of_all(costs):
    graph = nx.relabel_nodes(nx.cubical_graph(), str)
    nx.set_edge_attributes(graph, dict(zip(graph.edges, costs, strict=True)), "capacity")
    sides = [{"0", *others} for size in range(7) for others in combinations("123457", size)]
    cheapest = min(nx.cut_size(graph, side, weight="capacity") for side in sides)
    assert nx.cut_size(graph, cheapest_side(graph, {"0"}, {"6"}), weight="capacity") == cheapest


def test_a_group_stays_in_one_piece_even_at_a_cost():
    graph = nx.Graph()
    graph.add_edges_from([("a", "hub"), ("b", "hub")], capacity=1)
    graph.add_edge("hub", "z", capacity=50)
    assert cheapest_side(graph, {"a", "b"}, {"z"}) == {"a", "b", "hub"}
