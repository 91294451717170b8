import json
from types import SimpleNamespace

import numpy as np
import pytest

import kbrun
from kbrun.studies.training import split_by_family

RULES = """input slip: deg/s
input noise: pu
let speed = slip
let hum = noise
fact swing = abs(slip) > 1 deg/s
"""
QUICK = ("--window", "100 ms", "--samples", 3, "--max-rows", 400, "--jobs", 1)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """From 0.3 s a stable machine slows down, and an unstable one speeds up."""
    folder, random = tmp_path_factory.mktemp("study"), np.random.default_rng(0)
    (folder / "plant.kbr").write_text(RULES)
    time, labels = np.arange(50) / 50, ["file,label,t_clear"]
    for number in range(32):
        label, trend = [("stable", -1), ("unstable", 1)][number % 2]
        slip = random.uniform(200, 400) * (time >= 0.1) + 300 * trend * np.maximum(time - 0.3, 0)
        table = np.column_stack((time, slip, random.normal(size=50)))
        header = "time [s],slip [deg/s],noise [pu]"
        np.savetxt(folder / f"{number}.csv", table, "%.4f", ",", header=header, comments="")
        labels.append(f"{number}.csv,{label},0.36")
    (folder / "labels.csv").write_text("\n".join(labels))
    return folder


@pytest.fixture
def learn(cli, study):
    return lambda *more, kb=study / "plant.kbr": cli("learn", study, "--kb", kb, *QUICK, *more)


def test_a_learned_detector_runs_and_can_be_learned_again(learn, study, tmp_path):
    first = learn("--model", "ann", "--output", tmp_path / "a", "--json")
    assert first.status == 0, first.err
    held_out = json.loads(first.out)["held_out"]
    assert (held_out["stable"], held_out["false_trips"]["count"]) == (4, 0)
    assert held_out["sources"] == {"self": 4}
    kb = kbrun.load(tmp_path / "a")
    assert [kb.run(kbrun.read(study / f"{n}.csv")).decision for n in (0, 1)] == ["OSB", "OST"]

    again = learn("--model", "ANN", "--output", tmp_path / "b", kb=tmp_path / "a")
    assert again.status == 0, again.err
    for name in ("model.json", "self.kbr"):
        assert (tmp_path / "b" / name).read_text() == (tmp_path / "a" / name).read_text()


def test_an_anfis_prints_its_three_rules(learn):
    lines = learn("--model", "anfis").out.splitlines()
    assert [line for line in lines if line.startswith("Rule")] == ["Rule 1", "Rule 2", "Rule 3"]
    assert sum("and  slip 100 ms ago is about" in line for line in lines) == 3


def test_the_ranking_puts_the_telling_signal_first(learn):
    ranking = json.loads(learn("--rank", "--json").out)["ranking"]
    assert [one["signal"] for one in ranking] == ["speed", "hum"]
    assert "Mean Δ1" in learn("--rank").out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--model", "svm"), "there is no model 'svm'"),
        (("--window", "320"), "'320' has no unit"),
        (("--window", "5 s"), "too few stable frames have a whole window"),
        (("--false-trips", "100 %"), "from 0 % to under 100 %"),
        (("--feature", "*"), "a detector reads one signal"),
        (("--feature", "sped"), "did you mean 'speed'"),
        (("--output", "alone.kbr"), "name a folder"),
    ],
)
def test_bad_options_are_refused(learn, options, message):
    outcome = learn("--model", "ann", *options)
    assert outcome.status == 2
    assert message in outcome.err


def test_too_few_events_are_refused(cli, study):
    events = [study / "0.csv", study / "1.csv"]
    outcome = cli("learn", *events, "--kb", study / "plant.kbr", "--model", "ann")
    assert outcome.status == 2
    assert "too few events" in outcome.err


def test_no_family_is_on_both_sides():
    events = [SimpleNamespace(family=f"f{n // 4}", unstable=n % 8 < 2) for n in range(160)]
    sides = split_by_family(
        [SimpleNamespace(event=one) for one in events], np.random.default_rng(0)
    )
    learning, held_out = ({one.event.family for one in side} for side in sides)
    assert (len(learning), len(held_out), learning & held_out) == (30, 10, set())
