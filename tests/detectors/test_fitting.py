import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kbrun.kb.detector import rule_shares
from kbrun.learn import anfis
from kbrun.learn.detectors import MODELS, fit_detector
from kbrun.learn.distances import rank_signals
from kbrun.studies.training import threshold_for


def ring(seed, count=600):
    """No straight line parts these classes, and the inputs are far from standard."""
    points = np.random.default_rng(seed).normal(size=(count, 3))
    return 200 * points + 50, (np.hypot(points[:, 0], points[:, 1]) > 1.2).astype(float)


@pytest.mark.parametrize("model", MODELS)
def test_each_model_learns_a_curved_border(model):
    detector = fit_detector(model, *ring(0), "deg/s", 0.1)
    windows, unstable = ring(1)
    assert np.mean((detector.score(windows) > 0.5) == unstable) > 0.9
    kinds = [{"ann": "perceptron"}.get(part, "sugeno") for part in model.split("-")]
    assert [stage.kind for stage in detector.stages] == kinds


def test_the_stored_network_answers_as_scikit_learn_did(monkeypatch):
    from sklearn.neural_network import MLPClassifier

    answers, fit = [], MLPClassifier.fit
    monkeypatch.setattr(
        MLPClassifier, "fit", lambda self, x, y: answers.append(fit(self, x, y).predict_proba(x))
    )
    windows, unstable = ring(0, 200)
    detector = fit_detector("ann", windows, unstable, "", 0.1)
    assert [len(layer) for layer in detector.stages[0].layers] == [9, 9, 1]
    assert detector.score(windows) == pytest.approx(answers[0][:, 1], abs=1e-4)


def test_the_anfis_gradient_is_the_slope_of_its_error():
    random = np.random.default_rng(0)
    inputs, target = random.normal(size=(80, 2)), random.random(80)
    premises, direction = random.normal(size=(2, 2, 3, 2)) / 2

    def error(premises):
        shares = rule_shares(inputs, premises[0], np.exp(premises[1]))
        outputs = anfis.consequents(inputs, target, shares)
        answer = (shares * (inputs @ outputs[:, :-1].T + outputs[:, -1])).sum(axis=1)
        return (np.mean((answer - target) ** 2) + anfis.RIDGE * (outputs**2).sum()) / 2

    slope = (error(premises + 1e-6 * direction) - error(premises - 1e-6 * direction)) / 2e-6
    gradient = anfis.premise_gradient(inputs, target, premises)
    assert (gradient * direction).sum() == pytest.approx(slope, rel=1e-4)


def test_signals_rank_by_the_distance_of_means_and_deviations():
    unstable = np.arange(400) >= 200
    sign = np.resize([-1.0, 1.0], 400)
    signals = {
        "alike": sign,
        "wider": sign * unstable,
        "dead": sign * np.nan,
        "apart": 1000.0 * unstable,
    }
    courses = np.array([*signals.values()]).T[:, :, None].repeat(3, axis=2)
    ranked = [(d.signal, d.mean_1, d.mean_2) for d in rank_signals([*signals], courses, unstable)]
    assert ranked == [("apart", 1, 0), ("wider", 0, 0.5), ("alike", 0, 0)]


@given(st.lists(st.floats(-1, 2), min_size=1), st.floats(0, 0.99))
def test_the_threshold_lets_no_more_trip_than_allowed(peaks, allowed):
    threshold = threshold_for(peaks, allowed)
    assert threshold >= 0.5
    assert sum(peak > threshold + 1e-12 for peak in peaks) <= allowed * len(peaks)
    assert threshold == 0.5 or sum(p > threshold - 2e-4 for p in peaks) > allowed * len(peaks)
