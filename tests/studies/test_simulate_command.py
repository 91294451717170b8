"""`kbrun simulate` as a user meets it."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("tops")

from kbrun.studies import dynamics, simulation
from kbrun.studies.study import read_study
from kbrun.studies.workers import parallel_map

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:tops")

SMALL = 'model = "smib"\nevents = 4\nduration = 2.4\n'


@pytest.fixture
def simulate(cli, tmp_path):
    def run(text, *options, folder="out"):
        study = tmp_path / "study.toml"
        study.write_text(text)
        return cli("simulate", study, "--output", tmp_path / folder, *(options or ("--jobs", 1)))

    return run


@pytest.fixture
def batches_of_two(monkeypatch):
    monkeypatch.setattr(dynamics, "STACKED_MACHINE_SECONDS", 16)


@pytest.fixture
def own_model():
    return json.loads(Path(simulation.__file__).with_name("smib.json").read_text())


def labels(folder):
    with (folder / "labels.csv").open() as file:
        return list(csv.DictReader(file))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.csv")}


@pytest.mark.parametrize("model", ["ieee39", "smib"])
def test_events_look_like_the_reference_events(simulate, tmp_path, shared, model):
    assert simulate(f'model = "{model}"\nevents = 1').status == 0
    ours, theirs = tmp_path / "out", shared / "events" / model
    written = (ours / f"{model}_00000.csv").read_text().splitlines()
    expected = (theirs / f"{model}_000.csv").read_text().splitlines()
    assert written[0] == expected[0]
    assert [line[:9] for line in written] == [line[:9] for line in expected]
    assert list(labels(ours)[0])[:10] == list(labels(theirs)[0])
    steady = np.loadtxt(written[1:60], delimiter=",")
    assert steady[:, 1::4].std(axis=0).mean() == pytest.approx(0.002, rel=0.25)
    assert steady[:, 2::4].std(axis=0).mean() == pytest.approx(0.1, rel=0.25)


def test_batches_and_cores_change_nothing_and_the_seed_does(simulate, tmp_path, request):
    simulate(SMALL, folder="one")
    request.getfixturevalue("batches_of_two")
    assert "simulated 2 of 4" in simulate(SMALL, "--jobs", 2, folder="two").err
    simulate(SMALL, "--jobs", 1, "--seed", 5, folder="reseeded")
    assert len(contents(tmp_path / "one")) == 5
    assert contents(tmp_path / "one") == contents(tmp_path / "two")
    assert labels(tmp_path / "one") != labels(tmp_path / "reseeded")


def test_a_cluster_gives_the_same_events(simulate, tmp_path, batches_of_two, cluster):
    simulate(SMALL, folder="local")
    assert simulate(SMALL, "--cluster", cluster.scheduler_address).status == 0
    assert cluster.scheduler.n_tasks == 2
    ordered = parallel_map(str, range(30), cluster=cluster.scheduler_address)
    assert list(ordered) == [str(number) for number in range(30)]
    assert contents(tmp_path / "out") == contents(tmp_path / "local")


def test_an_interrupted_run_resumes(simulate, tmp_path, batches_of_two):
    simulate(SMALL, folder="whole")

    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        simulation.simulate(tmp_path / "study.toml", tmp_path / "out", jobs=1, progress=interrupt)
    assert not (tmp_path / "out" / "labels.csv").exists()
    assert json.loads(simulate(SMALL, "--jobs", 1, "--json").out)["resumed"] == 2
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")
    (tmp_path / "out" / "smib_00003.csv").unlink()
    simulate(SMALL)
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")


def test_other_files_are_never_overwritten(simulate, tmp_path):
    simulate(SMALL)
    before = contents(tmp_path / "out")
    assert "another study" in simulate(SMALL + "seed = 2").err
    assert "already holds other files" in simulate(SMALL, folder=".").err
    assert contents(tmp_path / "out") == before


def test_critical_cases_bracket_the_critical_clearing_time(simulate, tmp_path):
    text = 'model = "smib"\ncritical_cases = 8\nloading = [0.5, 1.1]\nduration = 2.5'
    summary = json.loads(simulate(text, "--jobs", 1, "--json").out)
    families = {}
    for row in labels(tmp_path / "out"):
        families.setdefault(row["family"], []).append(row)
    assert 0 < len(families) == 8 - summary["without_critical_time"] < 8
    assert {row["label"] for rows in families.values() for row in rows} == {"stable", "unstable"}
    for rows in families.values():
        rows.sort(key=lambda row: float(row["t_clear"]))
        assert len(rows) == 4 and len({(row["loading"], row["position"]) for row in rows}) == 1
        assert [row["label"] for row in rows] == sorted(row["label"] for row in rows)
        assert float(rows[-1]["t_clear"]) - float(rows[0]["t_clear"]) < 0.08


def test_failed_runs_are_listed_and_never_labelled(simulate, tmp_path):
    outcome = simulate('model = "smib"\nevents = 16\nduration = 2.4\nloading = [0.1, 4]')
    failed = (tmp_path / "out" / "failed.txt").read_text()
    rows = labels(tmp_path / "out")
    assert outcome.status == 1
    assert "does not converge" in failed and "G1 does not start in equilibrium" in failed
    assert 0 < len(rows) == 16 - failed.count("\n") == len(contents(tmp_path / "out")) - 1
    assert max(float(row["loading"]) for row in rows) <= 1.25


def test_recorded_buses_obey_the_written_network(simulate, tmp_path):
    quiet = "load_spread = 0\nmagnitude_noise = 0\nangle_noise = 0\nloading = [1, 1]\n"
    simulate(f'model = "ieee39"\nevents = 1\nduration = 2\nrecord_buses = true\n{quiet}')
    network = json.loads((tmp_path / "out" / "network.json").read_text())
    with (tmp_path / "out" / "ieee39_00000.csv").open() as file:
        frame = {key: float(value) for key, value in next(csv.DictReader(file)).items()}

    def phasor(name):
        return frame[f"{name} [pu]"] * np.exp(1j * np.radians(frame[f"{name}_angle [deg]"]))

    balance = {bus["name"]: 0 for bus in network["buses"]}
    for it in network["machines"]:
        balance[it["bus"]] += (
            it["mva"]
            * phasor(f"{it['name']}.v")
            / phasor(f"{it['name']}.i")
            * (frame[f"{it['name']}.i [pu]"] ** 2)
        )
    for it in network["loads"]:
        balance[it["bus"]] -= complex(it["mw"], it["mvar"])
    for it in network["branches"]:
        ends = {it[end]: phasor(f"{it[end]}.v") * it[f"tap_{end}"] for end in ("from", "to")}
        for bus, own in ends.items():
            current = (2 * own - sum(ends.values())) / complex(it["r"], it["x"])
            balance[bus] -= network["base_mva"] * own * np.conj(current + 0.5j * it["b"] * own)
    assert max(map(abs, balance.values())) < 8  # MVA, from rounding across the shortest lines


def test_a_users_own_model(simulate, tmp_path, own_model):
    own_model["generators"]["GEN"][1][0] = "Unit 1"
    own_model["generators"]["GEN"][1][4] = 100
    del own_model["avr"], own_model["gov"]
    (tmp_path / "plant.json").write_text(json.dumps(own_model))
    assert simulate('model = "plant.json"\nevents = 1\nduration = 2').status == 0
    loading = float(labels(tmp_path / "out")[0]["loading"])
    header, *rows = (tmp_path / "out" / "plant_00000.csv").read_text().splitlines()
    _, v, v_angle, i, i_angle, *_ = np.loadtxt(rows[:60], delimiter=",").mean(axis=0)
    assert header.startswith("time [s],Unit_1.v [pu]")
    assert 235 * v * i * np.cos(np.radians(v_angle - i_angle)) == pytest.approx(100 * loading, 0.01)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"C2", "B2"', '"C2", "B9"', "C2 has the unknown from_bus 'B9'"),
        ('"C2"', '"C1"', "'C1' is in lines 2 times"),
        ('"SEXS"', '"ESST4B"', "avr of type 'ESST4B' cannot be simulated"),
        ('"T_d0_t"', '"Tdo"', "T_d0_t"),
        ('"AVR1", "G1", 100', '"AVR1", "G1", "high"', "tops cannot use this model"),
        ('"AVR1", "G1", 100,', '"AVR1", "G1",', "row 1 has 7 values for 8 columns"),
        ('"f": 50', '"f": 0', "'f' must be a positive number"),
        ('"f": 50', '"f" 50', "is not valid JSON"),
    ],
)
def test_a_bad_model_is_explained(simulate, tmp_path, own_model, old, new, message):
    (tmp_path / "plant.json").write_text(json.dumps(own_model).replace(old, new))
    outcome = simulate('model = "plant.json"\nevents = 1')
    assert outcome.status == 2 and message in outcome.err and "plant.json" in outcome.err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('model = "ieee93"\nevents = 1', "did you mean 'ieee39'"),
        ('model = "grid.py"\nevents = 1', "unknown model"),
        ('model = "smib"', "nothing to simulate"),
        (SMALL + "loadng = [1, 1]", "did you mean 'loading'"),
        (SMALL + "clearing = [60, 400]", "clearing: must be [from, to]"),
        (SMALL + 'lines = ["C3"]', "lines: the model has no 'C3'"),
        (SMALL + "kinds = { load_step = 1 }", "no place for any of these"),
        (SMALL + "second_fault_share = 1", "duration must be at least 3.3 s"),
    ],
)
def test_a_bad_study_is_explained(simulate, text, message):
    outcome = simulate(text)
    assert outcome.status == 2 and message in outcome.err and "study.toml" in outcome.err


def test_example_studies_have_their_own_seeds(root):
    seeds = [read_study(path).seed for path in (root / "examples" / "studies").glob("*.toml")]
    assert len(set(seeds)) == len(seeds) > 1
