import pickle
from math import nan

import numpy as np
import pytest

import kbrun
from kbrun.compiler import branches
from kbrun.records.record import Channel, Record

RULES = """
setting limit = 2
each line {
  input x: number
  input in_service: bool (default: true)
  setting gain = 1
  let scaled = gain * x
  fact high = scaled > limit
  rule slip when timer(high, pickup: 20 ms) and in_service then OST
}
"""
BOTH = {"L1.x": 3, "L2.x": 1}


@pytest.fixture(scope="module")
def kb(knowledge):
    return knowledge(RULES)


def tripped(result):
    return [output.element for output in result.outputs if output.output == "OST"]


@pytest.mark.parametrize("engine", ["fast", "experta"])
def test_a_result_as_plain_data(kb, event, engine):
    common = {"element": "L1", "on": 0.02, "off": None, "source": "operator", "rule": "slip"}
    assert kb.run(event(BOTH, until=0.05), engine).as_dict() == {
        "event": "event",
        "decision": "OST",
        "ost_time": 0.02,
        "osb_time": 0.02,
        "kb_hash": kb.hash,
        "outputs": [{"output": "OSB", **common}, {"output": "OST", **common}],
        "gaps": [],
        "overrides": {},
    }


def test_settings_apply_to_all_elements_or_to_one_and_change_the_hash(kb, event):
    one, both = kb.with_settings({"L2.gain": 5, "gain": 0}), kb.with_settings({"limit": 0.5})
    assert [tripped(k.run(event(BOTH))) for k in (kb, one, both)] == [["L1"], ["L2"], ["L1", "L2"]]
    assert len({kb.hash, one.hash, both.hash}) == 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"limt": 1}, "did you mean 'limit'"),
        ({"limit": "3 kV"}, "limit: "),
        ({"L1.limit": 1}, "'L1' has no such setting"),
        ({"L3.gain": 1}, "there is no element 'L3'"),
    ],
)
def test_a_wrong_setting_is_named(kb, event, settings, message):
    with pytest.raises(kbrun.InputError, match=message):
        kb.with_settings(settings).run(event(BOTH))


def test_an_unknown_engine_is_refused(kb, event):
    with pytest.raises(kbrun.InputError, match="choose fast or experta"):
        kb.run(event(BOTH), "clips")


def test_channels_are_converted_to_their_inputs_units(knowledge):
    kb = knowledge("input v: kV\nrule high when v > 100 kV then OSB")
    record = Record("volts", np.array([0, 0.01]), {"V": Channel(np.array([9e4, 11e4]), "V")})
    assert kb.run(record).osb_time == 0.01


def test_a_record_without_frames_is_unavailable(kb):
    empty = Record("empty", np.array([]), {"L1.x": Channel(np.array([]))})
    assert kb.run(empty).decision == kb.start().result().decision == "UNAVAILABLE"


def test_signals_are_what_the_rules_see(kb, event):
    record = event({"L1.x": {0: 1, 0.01: 3, 0.02: nan}}, until=0.07)
    signals = kb.signals(record, ["high", "L1.scaled"]).channels
    np.testing.assert_equal(signals["L1.scaled"].values, [1, 3, 3, 3, 3, 3, 3, nan])
    np.testing.assert_equal(signals["L1.high"].values, [0, 1, 1, 1, 1, 1, 1, nan])
    with pytest.raises(kbrun.InputError, match="did you mean 'scaled'"):
        kb.signals(record, ["scale"])


def test_signals_keep_to_their_frames_across_missing_rows(kb, event):
    record = event({"L1.x": {0: 1, 0.5: 3}}, without=(0.01, 0.99))
    assert kb.signals(record, ["scaled"]).channels["L1.scaled"].values.tolist() == [1, 1, 3, 3]


def test_a_pickled_knowledge_base_is_compiled_again_unless_its_files_changed(knowledge, event):
    kb = knowledge(RULES).with_settings({"limit": 0.5})
    assert pickle.loads(pickle.dumps(kb)).run(event(BOTH)) == kb.run(event(BOTH))
    stale = pickle.dumps(kb.with_settings({"limit": 9}))
    (kb.path / "operator.kbr").write_text(RULES + "# edited")
    with pytest.raises(kbrun.InputError, match="changed during the run"):
        pickle.loads(stale)


def test_a_session_latches_a_trip_until_it_is_released(kb):
    session = kb.start()
    states = [session.step(n / 100, {"L1.x": x, "L2.x": 0}) for n, x in enumerate([3, 3, 3, 0])]
    assert [state.decision for state in states] == ["NONE", "NONE", "OST", "OST"]
    assert (states[-1].ost, states[-1].osb) == (("L1",), ())
    session.scanner.reset_outputs()
    assert session.step(0.04, {"L1.x": 0, "L2.x": 0}).decision == "NONE"


def test_a_session_takes_a_setting_of_an_element_that_its_frames_bring(kb):
    session = kb.with_settings({"L2.gain": 5}).start()
    assert [session.step(n / 100, {"L1.x": 1, "L2.x": 1}) for n in range(3)][-1].ost == ("L2",)


@pytest.mark.parametrize("bad", [None, nan, "3", 1e38, 10**400, 3j])
def test_a_bad_value_is_unknown(kb, bad):
    session = kb.start()
    states = {session.step(n / 100, {"L1.x": bad, "L2.x": 0}) for n in range(5)}
    assert states == {("UNAVAILABLE", (), (), ("L1",))}


def test_a_default_never_stands_in_for_a_lost_value(kb):
    session = kb.start()
    session.step(0, {"L1.x": 3, "L1.in_service": False})
    states = [session.step(n / 100, {"L1.x": 3}) for n in range(1, 10)]
    assert states[-1].decision == "UNAVAILABLE"


def test_empty_frames_before_the_first_values_are_a_gap(kb):
    session = kb.start()
    for number in range(50):
        session.step(number / 100, {} if number < 40 else {"L1.x": 0})
    assert [(gap.element, gap.start, gap.end) for gap in session.result().gaps] == [("L1", 0, 0.4)]


def test_numpy_values_decide_as_floats_do(knowledge):
    kb = knowledge("input r: ohm\nrule outside when not mho(r, ahead: 5 ohm) then OSB")
    assert kb.start().step(0, {"r": np.float64(9)}).decision == "OSB"


@pytest.mark.parametrize("time", [1.0, 0.5, nan, float("inf")])
def test_time_must_rise_and_the_session_goes_on(kb, time):
    session = kb.start()
    session.step(1.0, {"L1.x": 0})
    with pytest.raises(kbrun.InputError, match="time must rise"):
        session.step(time, {"L1.x": 0})
    assert session.step(1.01, {"L1.x": 0}).decision == "NONE"


def test_an_overflow_is_an_error_on_that_frame_and_the_next(knowledge):
    session = knowledge("input x: number\nrule r when (x ^ 9) ^ 9 > 1 then OSB").start()
    with pytest.raises(kbrun.InputError, match="at 0 s a signal is too large"):
        session.step(0, {"x": 1e20})
    with pytest.raises(kbrun.InputError, match="an earlier frame"):
        session.step(0.01, {"x": 1})


@pytest.mark.parametrize("budget", [0, branches.MAX_REPEATED_CODE])
def test_a_tree_deeper_than_python_can_nest(knowledge, event, monkeypatch, budget):
    monkeypatch.setattr(branches, "MAX_REPEATED_CODE", budget)
    passed = [f"y > {n}" for n in range(110)]
    tree = "\n".join(
        f"rule leaf_{n} when {' and '.join([*passed[:n], f'y <= {n}'])} then stable"
        for n in range(110)
    )
    kb = knowledge("input x: number\nlet y = 2 * x", self=tree)
    assert kb.run(event({"x": 52.2})).first("OSB").rule == "leaf_105"


def test_settings_and_signals_are_summed_across_the_most_elements_allowed(knowledge):
    kb = knowledge("""
        each unit {
          input x: number
          setting weight = 2
        }
        rule right when total(weight) == 2000 and mean(x) == 499.5
          and at_highest(x, of: -x) == 0 and at_highest(x, of: weight) == 0 then OSB
    """)
    assert kb.start().step(0, {f"U{n}.x": float(n) for n in range(1000)}).decision == "OSB"
