import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kbrun
from kbrun.kb.detector import parse_detector, sampled
from kbrun.kb.diagnostics import InputError
from kbrun.records.record import Channel, Record

RULES = """input speed: rad/s (hold: 0 ms)
let score = model(speed, file: "model.json")
rule slipping when score > 0.5 then unstable
rule holding when score <= 0.5 then stable
"""
# One fuzzy rule, whose output is the newest sample less the oldest.
RISE = {"centres": [0, 0, 0], "widths": [1, 1, 1], "slopes": [1, 0, -1], "constant": 0}
MODEL = {
    "format": 1,
    "unit": "rad/s",
    "window": 0.2,
    "samples": 3,
    "stages": [{"kind": "sugeno", "rules": [RISE]}],
}


def network(*layers):
    neurons = [[{"weights": weights, "bias": 0} for weights in layer] for layer in layers]
    return {"kind": "perceptron", "layers": neurons}


@pytest.fixture
def load(tmp_path):
    def loaded(model=MODEL, rules=RULES):
        text = model if isinstance(model, str) else json.dumps(model)
        (tmp_path / "model.json").write_text(text)
        (tmp_path / "rules.kbr").write_text(rules)
        return kbrun.load(tmp_path / "rules.kbr")

    return loaded


def record(time, speed):
    return Record("event", time, {"speed": Channel(np.asarray(speed, float), "rad/s")})


def scores(kb, time, speed):
    return kb.signals(record(time, speed), ["score"]).channels["score"].values


@pytest.mark.parametrize("rate", [25, 60, 100, 240])
def test_the_window_slides_by_time_at_any_frame_rate(load, rate):
    time = np.arange(rate) / rate
    found = scores(load(), time, 2 * time)
    assert np.isnan(found[time < 0.199]).all()
    assert found[time > 0.201] == pytest.approx(0.4)


def test_the_signal_is_converted_to_the_models_unit(load):
    time = np.arange(50) / 100
    assert scores(load(MODEL | {"unit": "deg/s"}), time, time)[-1] == pytest.approx(
        math.degrees(0.2)
    )
    with pytest.raises(InputError, match=r"rules.kbr:2.*where a number in kV is needed"):
        load(MODEL | {"unit": "kV"})


@pytest.mark.parametrize("bad", [math.nan, math.inf, 1e300])
def test_an_unknown_sample_makes_the_score_unknown(load, bad):
    time, speed = np.arange(100) / 100, np.zeros(100)
    speed[50] = bad
    found = scores(load(), time, speed)
    assert np.isnan(found[[50, 60, 70]]).all()
    assert (found[72:] == 0).all()


def test_a_model_trips_through_ordinary_rules_in_both_engines(load):
    kb, time = load(), np.arange(100) / 100
    event = record(time, 10 * np.maximum(time - 0.5, 0) + 1)
    result = kb.run(event)
    assert result.ost_time == pytest.approx(0.58, abs=0.011)
    assert (result.first("OST").source, result.first("OST").rule) == ("self", "slipping")
    assert kb.run(event, "experta") == result
    trace = next(change.trace for change in result.changes if change.output == "OST")
    assert trace.conditions[0].text == "score > 0.5"
    assert kb.run(record(time, time * math.nan)).decision == "UNAVAILABLE"


def test_the_model_is_part_of_the_hash(load):
    assert load().hash == load().hash != load(MODEL | {"window": 0.3}).hash


def test_a_second_stage_reads_the_first_and_the_newest_samples():
    stages = [*MODEL["stages"], network([[1, 2]], [[3]])]
    detector = parse_detector(json.dumps(MODEL | {"stages": stages}))
    expected = 1 / (1 + math.exp(-3 * math.tanh((0.3 - 0.1) + 2 * 0.3)))
    assert detector.score(np.array([0.3, 9.0, 0.1])) == pytest.approx(expected)
    assert parse_detector(detector.as_json()).model_dump() == detector.model_dump()


@given(st.lists(st.floats(-1e3, 1e3), min_size=40, max_size=40), st.sampled_from([30, 100]))
def test_frame_by_frame_it_scores_what_training_does(tmp_path_factory, speed, rate):
    folder = tmp_path_factory.getbasetemp()
    text = json.dumps(MODEL | {"stages": [network([[0.01, -0.02, 0.005]], [[2]])]})
    (folder / "model.json").write_text(text)
    (folder / "rules.kbr").write_text(RULES)
    time, detector = np.arange(40) / rate, parse_detector(text)
    at_once = detector.score(sampled(time, speed, time[:, None] - detector.ages))
    np.testing.assert_allclose(scores(kbrun.load(folder / "rules.kbr"), time, speed), at_once)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ('{\n"format":\n}', r"model.json:3:1: is not valid JSON"),
        ("[]", "not a trained model"),
        ("[" * 100_000, "nests too deeply"),
        (json.dumps(MODEL) + " " * 1_000_000, "larger than the limit"),
        (MODEL | {"format": 2}, "is in format 2"),
        (MODEL | {"windw": 1}, "did you mean 'window'"),
        (MODEL | {"window": math.nan}, "window: Input should be a finite number"),
        (MODEL | {"unit": "furlong"}, "unknown unit 'furlong'"),
        (MODEL | {"samples": 2}, "stages.0 has more inputs than there are samples"),
        (MODEL | {"stages": [network([[1], [1]], [[1]])]}, "layers.1 needs 2 weights"),
        (MODEL | {"stages": [network([[1], [1]])]}, "the last layer must have one neuron"),
        (MODEL | {"stages": [{"kind": "sugeno", "rules": [RISE | {"widths": [1]}]}]}, "needs 3"),
        (
            MODEL | {"stages": [{"kind": "sugeno", "rules": [RISE | {"widths": [0] * 3}]}]},
            "widths.0",
        ),
    ],
    ids=lambda value: str(value)[-30:].strip(),
)
def test_a_bad_model_is_refused_with_its_cause(load, model, message):
    with pytest.raises(InputError, match=message) as error:
        load(model)
    assert "model.json" in str(error.value)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ('model(speed, file: "modle.json")', "did you mean 'model.json'"),
        ('model(speed, file: "../model.json")', "no model '../model.json' beside this file"),
        ("model(speed)", "model needs 'file:'"),
        ("model(speed, file: 3)", "a model stands alone in a 'let'"),
        ('2 * model(speed, file: "model.json")', "a model stands alone in a 'let'"),
        ('model(speed > 0 rad/s, file: "model.json")', "where a number is needed"),
    ],
)
def test_a_bad_call_is_refused_at_its_line(load, call, message):
    with pytest.raises(InputError, match=message) as error:
        load(rules=f"input speed: rad/s\nlet score = {call}")
    assert "rules.kbr:2:" in str(error.value)
