import numpy as np
import pytest

import kbrun
from kbrun.compiler.trees import Feature
from kbrun.learn.combinations import fit_combinations

FEATURES = """
input angle: deg
input speed: deg/s
"""


def test_the_largest_sum_recovers_two_slanted_borders():
    x = np.random.default_rng(0).normal([100, 300, 1], [30, 80, 0.1], (3000, 3))
    truth = np.maximum(x[:, 0] / 5 + x[:, 1] / 20 - 35, 60 - x[:, 2] * 60)
    sums = fit_combinations(x, truth, 2, seed=0)
    fitted = np.max([one.of(x) for one in sums], axis=0)
    assert np.mean((fitted > 0) == (truth > 0)) > 0.98


def test_a_sum_computes_as_rule_text_what_it_did_in_training(tmp_path):
    x = np.random.default_rng(1).normal([100, 300], [30, 80], (500, 2))
    (one,) = fit_combinations(x, x[:, 0] / 5 - x[:, 1] / 20 + 3, 1, seed=0)
    text = one.text([Feature("angle", "deg"), Feature("speed", "deg/s")])
    (tmp_path / "a.kbr").write_text(f"{FEATURES}let risk = {text}\n")
    rows = "".join(f"{n / 100},{a},{s}\n" for n, (a, s) in enumerate(x.tolist()))
    (tmp_path / "a.csv").write_text(f"time [s],angle [deg],speed [deg/s]\n{rows}")
    signals = kbrun.load(tmp_path / "a.kbr").signals(kbrun.read(tmp_path / "a.csv"), ["risk"])
    assert signals.channels["risk"].values == pytest.approx(one.of(x))


def _library(folder, seed, count):
    """Swings whose fate follows angle + speed / 4, with a doubt that fades as time goes on."""
    folder.mkdir()
    random, labels = np.random.default_rng(seed), ["file,label,t_clear,t_slip"]
    for number in range(count):
        angle, speed = random.uniform(40, 160), random.uniform(0, 400)
        unstable = angle + speed / 4 + random.normal(0, 5) > 150
        course = angle + (4 if unstable else -4) * np.arange(40)
        rows = "".join(f"{n / 50},{a},{speed}\n" for n, a in enumerate(course))
        (folder / f"{number}.csv").write_text(f"time [s],angle [deg],speed [deg/s]\n{rows}")
        labels.append(f"{number}.csv,unstable,0,0.8" if unstable else f"{number}.csv,stable,0,")
    (folder / "labels.csv").write_text("\n".join(labels))
    return folder


def test_a_taught_tree_trips_fresh_slips_and_no_stable_swing(cli, tmp_path):
    (tmp_path / "grid.kbr").write_text(FEATURES)
    train, fresh = _library(tmp_path / "train", 0, 300), _library(tmp_path / "fresh", 1, 100)
    parent = tmp_path / "grid.kbr"
    for name in ("first", "second"):  # learning again replaces the sums
        options = ["--teacher", "--sums", "1", "--folds", "2", "--output", tmp_path / name]
        assert cli("learn", train, "--kb", parent, *options).status == 0
        parent = tmp_path / name
    assert (parent / "self.kbr").read_text().count("let self_risk_1 =") == 1
    kb = kbrun.load(parent)
    for line in (fresh / "labels.csv").read_text().splitlines()[1:]:
        file, label, *_ = line.split(",")
        assert (kb.run(kbrun.read(fresh / file)).decision == "OST") == (label == "unstable")
