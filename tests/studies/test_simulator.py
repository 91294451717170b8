"""The physics: against plain tops, textbook formulas and independently simulated events."""

import copy
import csv
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("tops")

from tops.dynamic import PowerSystemModel
from tops.solvers import ModifiedEulerDAE

from kbrun.studies.dynamics import Stack
from kbrun.studies.grid import Grid
from kbrun.studies.grid_model import load_model
from kbrun.studies.scenarios import Disturbance, Population, Scenario
from kbrun.studies.study import parse_study
from kbrun.studies.switching import stages
from kbrun.studies.truth import electrical_centre, judge, lighter_group

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:tops")

IEEE39 = Grid(load_model("ieee39", Path()))
SMIB = Grid(load_model("smib", Path()))


def scenario(grid, *disturbances, loading=1.0, inertia=None, line_out=""):
    inertias = grid.inertias.copy()
    inertias[0] = inertia or inertias[0]
    powers = loading * grid.dispatch, loading * grid.demand
    return Scenario(loading, *powers, inertias, line_out, disturbances)


def fault(place, duration=0.1, start=1.0, fault_type="LLL", **details):
    kind = "line_fault" if "position" in details else "bus_fault"
    return Disturbance(kind, place, start, duration, fault_type=fault_type, **details)


def network(grid, case):
    return stages(grid, grid.power_flow(case.dispatch, case.demand, case.line_out), case)


def run(grid, cases, duration=2.0, rate=100):
    points = [grid.power_flow(it.dispatch, it.demand, it.line_out) for it in cases]
    stack = Stack(grid, points, [it.inertias for it in cases], governor_limit=1.25)
    frames = np.arange(round(duration * rate) + 1) / rate
    return stack.run([network(grid, it) for it in cases], frames)


def truth(grid, trajectory):
    return judge(trajectory, grid.inertias * grid.ratings)


def test_a_stacked_run_equals_plain_tops_through_a_slip():
    """Plain tops gets a real bus along the line, and its own switching and solver."""
    start, cleared, reclosed = 1.0031, 1.2873, 1.6127
    ours = fault("L28-29", cleared - start, start, position=0.3, opens=True, dead_time=0.3254)
    bystander = scenario(IEEE39, fault("4", 0.0712, 1.0077), loading=1.1)
    _, trajectory = run(IEEE39, [bystander, scenario(IEEE39, ours, loading=0.9, line_out="L3-4")])

    model = copy.deepcopy(IEEE39.model)
    for table, columns in (model["gen"]["GEN"], "P"), (model["loads"]["Load"], "PQ"):
        for row in table[1:]:
            for column in columns:
                row[table[0].index(column)] *= 0.9
    for row in model["gov"]["TGOV1"][1:]:
        row[5] = 1.25
    *lines, whole = (row for row in model["lines"]["Line"] if row[0] != "L3-4")
    model["buses"].append(["F", 345.0])
    model["lines"]["Line"] = [
        *lines,
        ["near", "28", "F", 0.3 * whole[3], *whole[4:]],
        ["far", "F", "29", 0.7 * whole[3], *whole[4:]],
    ]
    plain = PowerSystemModel(model)
    plain.init_dyn_sim()
    solver = ModifiedEulerDAE(plain.state_derivatives, plain.solve_algebraic, 0, plain.x_0)
    times, switched = trajectory.times[1:], []
    for time, step in zip(times, np.diff(times), strict=False):
        for instant, earthing, action in (
            (start, 1e6, ""),
            (cleared, 1e6, "disconnect"),
            (reclosed, 0, "connect"),
        ):
            if abs(time - instant) < 1e-9:
                switched.append(instant)
                plain.y_bus_red_mod[39, 39] = earthing
                for name in ("near", "far") if action else ():
                    plain.lines["Line"].event(plain, name, action)
                solver.v[:] = plain.solve_algebraic(0, solver.x)
        solver.dt = step
        solver.step()

    machines = plain.gen["GEN"]
    assert switched == [start, cleared, reclosed]
    assert np.diff(times).max() < 0.005 + 1e-9
    assert truth(IEEE39, trajectory).t_slip < 2
    assert trajectory.rotor_angles[-1] == pytest.approx(machines.angle(solver.x, None), abs=2e-3)
    assert trajectory.currents[-1] == pytest.approx(machines.i(solver.x, solver.v), abs=2e-3)
    assert trajectory.bus_voltages()[-1] == pytest.approx(solver.v[:39], abs=2e-3)


def test_a_run_does_not_depend_on_its_neighbours():
    case = scenario(SMIB, fault("C2", 0.25, 1.004, position=0.2), inertia=3)
    others = [scenario(SMIB, fault("B2", 0.1, 1.001), loading=load) for load in (0.3, 0.8)]
    (alone,), (_, among, _) = run(SMIB, [case]), run(SMIB, [others[0], case, others[1]])
    assert among.currents == pytest.approx(alone.currents, abs=1e-10)


def reference(shared, name):
    folder = shared / "events" / name.split("_")[0]
    with (folder / "labels.csv").open() as file:
        row = next(row for row in csv.DictReader(file) if row["file"] == f"{name}.csv")
    table = np.loadtxt(folder / row["file"], delimiter=",", skiprows=1)
    return row, table[:, 0], table[:, 3::4] * np.exp(1j * np.radians(table[:, 4::4]))


@pytest.mark.parametrize(
    ("name", "grid", "rate", "inertia", "details"),
    [
        ("ieee39_003", IEEE39, 60, None, {}),
        ("ieee39_037", IEEE39, 60, None, {}),
        ("smib_002", SMIB, 100, 2.6, {"position": 0.051}),
    ],
)
def test_reference_events_are_reproduced(shared, name, grid, rate, inertia, details):
    row, times, currents = reference(shared, name)
    start, cleared = float(row["t_fault"]), float(row["t_clear"])
    event = fault(row["place"], cleared - start, start, **details)
    case = scenario(grid, event, loading=float(row["loading"]), inertia=inertia)
    (trajectory,) = run(grid, [case], rate=rate)
    early = times <= 1.6
    steps = np.searchsorted(trajectory.times, times[early] + 1e-5, "right") - 1
    assert abs(trajectory.currents[steps, : currents.shape[1]] - currents[early]).mean() < 0.006
    expected = pytest.approx(float(row["t_slip"]), abs=0.01) if row["t_slip"] else None
    assert truth(grid, trajectory).t_slip == expected


@pytest.mark.parametrize(
    ("fault_type", "retained"), [("LLL", 0), ("LLG", 2 / 5), ("LL", 1 / 2), ("LG", 3 / 4)]
)
def test_unbalanced_faults_leave_the_textbook_voltage(fault_type, retained):
    case = scenario(SMIB, fault("B2", fault_type=fault_type, zero_sequence_ratio=2))
    before, during, after = (stage.impedances[1] for stage in network(SMIB, case))
    assert during == pytest.approx(retained * before, abs=1e-5)
    assert after == pytest.approx(before)


def test_fault_impedance_is_per_unit_on_100_mva():
    before, during, _ = network(SMIB, scenario(SMIB, fault("B1", impedance=0.02)))
    source, resistance = before.impedances[0, 0], 0.02 * 235 / 100
    assert during.impedances[0, 0] == pytest.approx(1 / (1 / source + 1 / resistance))


def test_a_machine_cut_off_by_a_long_fault_separates_across_its_last_line():
    event = fault("L28-29", 0.15, position=0.9, opens=True)
    slipping, holding = run(IEEE39, [scenario(IEEE39, event), scenario(IEEE39, fault("3"))], 2.5)
    assert [IEEE39.machines[n] for n in truth(IEEE39, slipping).separating] == ["G9"]
    assert electrical_centre(slipping, IEEE39) == ["L26-29"]
    assert truth(IEEE39, holding).separating == ()
    assert electrical_centre(holding, IEEE39) == []


def test_the_lighter_side_separates_whether_it_leads_or_lags():
    energies = np.array([1.0, 1.0, 5.0])
    assert lighter_group(np.array([6.0, 6.3, 0.0]), energies) == (0, 1)
    assert lighter_group(np.array([-6.0, 0.3, 0.0]), energies) == (0,)


HARSH = {"line_out_share": 0.8, "second_fault_share": 0.8, "open_share": 1, "reclose_share": 0.3}


@given(st.integers(0, 2**32), st.sampled_from([("ieee39", IEEE39), ("smib", SMIB)]))
def test_no_scenario_splits_the_grid_or_faults_a_dead_line(seed, choice):
    name, grid = choice
    study = parse_study({"model": name, "events": 1, "lines": None, **HARSH})
    case = Population(study, grid).draw(np.random.default_rng(seed))
    dead = [case.line_out] if case.line_out else []
    for disturbance in case.disturbances:
        assert disturbance.kind == "load_step" or disturbance.place not in dead
        dead += [disturbance.place] * disturbance.opens
    reached = {0}
    for _ in grid.buses:
        links = ({it.start, it.end} for it in grid.branches if it.name not in dead)
        reached = reached.union(*(ends for ends in links if ends & reached))
    assert len(reached) == len(grid.buses)
    assert case.demand.real.sum() == pytest.approx(case.loading * grid.demand.real.sum())
