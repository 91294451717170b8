"""The decision logic through time, as docs/decisions.md gives it."""

from itertools import permutations
from math import nan

import pytest

from kbrun.compiler.votes import IN_FAULT, IN_WINDOW, NO_DATA, NO_LEAF, STEADY

OPERATOR = """
input fault: bool
input disturbance: bool
input swing: bool
input healthy: bool
input own: number
input replica: number
input manual: number
each generator {
  input separating: bool
  rule trip when manual == 1 and separating then OST
  rule backstop (priority: 80) when manual == 2 and separating then OST
}
input inhibit: number
rule inhibited when inhibit == 1 then veto OST
rule bad_data (priority: 90) when inhibit == 2 then veto OST and OSB
rule fault_releases_block (priority: 85) when fault then veto OSB
"""
TREE = """
rule calm when {0} <= 0 then stable
rule wild "Running away" when {0} > 0 and {0} < 9 then unstable
"""
# A fault from 0.2 to 0.3 s, and then a stable swing
USUAL = dict.fromkeys(("disturbance", "own", "replica", "manual", "inhibit", "G1.separating"), 0)
USUAL |= {"fault": {0.2: 1, 0.3: 0}, "swing": {0.2: 1}, "healthy": 1, "G2.separating": 1}


@pytest.fixture(scope="module")
def kb(knowledge):
    manifest = 'window = "100 ms"\nconfirmation = "30 ms"'
    return knowledge(OPERATOR, manifest, self=TREE.format("own"), idss=TREE.format("replica"))


@pytest.fixture
def run(kb, event):
    return lambda **changes: kb.run(event(USUAL | changes))


def trips(result):
    return [(o.element, o.on, o.source, o.rule) for o in result.outputs if o.output == "OST"]


def blocks(result):
    return [(o.on, o.off) for o in result.outputs if (o.output, o.element) == ("OSB", "G1")]


def test_a_stable_swing_blocks_until_it_has_died_down(run):
    result = run(swing={0.2: 1, 0.8: 0})
    assert (result.decision, result.osb_time, result.ost_time) == ("OSB", 0.3, None)
    assert blocks(result) == [(0.3, 0.8)]


def test_trees_abstain_in_steady_state_and_during_a_fault(run):
    result = run(own=1, replica=1, swing={0.2: 1, 0.3: 0})
    assert (result.decision, result.outputs) == ("NONE", ())


def test_the_self_induced_tree_trips_the_separating_element_within_the_window(run):
    assert trips(run(own=1)) == [("G2", 0.33, "self", "wild")]


def test_the_replica_trips_once_its_window_is_complete_and_it_has_confirmed(run):
    assert trips(run(replica=1)) == [("G2", 0.42, "idss", "wild")]


def test_the_window_is_a_setting(kb, event):
    result = kb.with_settings({"idss_window": "200 ms"}).run(event(USUAL | {"replica": 1}))
    assert result.ost_time == 0.52


def test_a_replica_that_says_stable_has_decided(run):
    assert run(own={0.5: 1}).decision == "OSB"


@pytest.mark.parametrize("replica", [nan, 9], ids=["no data", "no leaf"])
def test_the_self_induced_tree_decides_when_the_replica_abstains(run, replica):
    assert trips(run(own={0.5: 1}, replica=replica)) == [("G2", 0.53, "self", "wild")]


def test_a_successive_disturbance_restarts_the_window(run):
    switching = {0.6: 1, 0.61: 0}
    assert trips(run(own={0.5: 1}, disturbance=switching)) == [("G2", 0.6, "self", "wild")]
    assert run(replica={0.6: 1}, disturbance=switching).ost_time == 0.73


def test_a_fault_during_a_swing_releases_the_block_at_once(run):
    assert blocks(run(fault={0.2: 1, 0.3: 0, 0.6: 1, 0.7: 0})) == [(0.3, 0.6), (0.7, None)]


def test_confirmation_starts_again_after_one_stable_frame(run):
    assert run(replica={0.5: 1, 0.53: 0, 0.54: 1}).ost_time == 0.57
    assert run(replica={0.5: 1, 0.53: 0}).decision == "OSB"


def test_a_trip_latches_to_the_end(run):
    result = run(replica={0.5: 1, 0.6: 0}, swing={0.2: 1, 0.7: 0}, inhibit={0.8: 2})
    assert (result.decision, result.first("OST").off) == ("OST", None)
    assert blocks(result) == [(0.3, 0.7)]


def test_an_operator_rule_acts_in_steady_state_and_raises_both_outputs(run):
    result = run(manual={0.1: 1})
    assert trips(result) == [("G2", 0.1, "operator", "trip")]
    assert (result.osb_time, result.first("OSB").rule) == (0.1, "trip")


def test_a_veto_holds_back_trees_and_equal_rules_until_it_lifts(run):
    assert run(own=1, replica=1, manual=1, inhibit={0: 1, 0.9: 0}).ost_time == 0.9


def test_a_veto_holds_on_unknown(knowledge, event):
    kb = knowledge(
        "input a: bool\ninput b: bool\nrule r when a then OST\nrule v when b then veto OST"
    )
    assert kb.run(event({"a": 1, "b": {0: nan, 0.5: 0}})).ost_time == 0.5


def test_the_backstop_trips_during_a_fault_and_through_an_ordinary_veto(run):
    result = run(manual={0.25: 2, 0.26: 0}, inhibit=1)
    assert trips(result) == [("G2", 0.25, "operator", "backstop")]
    assert result.osb_time == 0.3


def test_a_veto_for_bad_data_stops_the_backstop(run):
    result = run(manual={0.5: 2}, inhibit={0.5: 2})
    assert (result.decision, trips(result)) == ("UNAVAILABLE", [])
    assert result.gaps[0].reason == "veto bad_data"


def test_each_abstention_has_its_reason(kb, event):
    record = event(USUAL | {"replica": {0.5: 9}, "healthy": {0: 1, 0.6: 0}})
    said = {scanner.time: scanner.moment().says("idss", "G1") for scanner in kb.replay(record)}
    expected = [STEADY, IN_FAULT, IN_WINDOW, "stable", NO_LEAF, NO_DATA]
    assert [said[time] for time in (0.19, 0.29, 0.38, 0.39, 0.5, 0.6)] == expected


def test_data_that_dies_in_a_swing_is_unavailable(run):
    result = run(own={0.6: nan}, replica={0.6: nan})
    assert result.decision == "UNAVAILABLE"
    assert [(gap.element, gap.start, gap.end) for gap in result.gaps] == [
        ("G1", 0.65, None),
        ("G2", 0.65, None),
    ]
    assert result.gaps[0].reason == "no usable data in own and 1 more"


@pytest.mark.parametrize(("end", "decision"), [(0.7, "OSB"), (0.8, "UNAVAILABLE")])
def test_only_a_gap_that_could_hide_a_slip_counts(run, end, decision):
    assert run(healthy={0: 1, 0.5: 0, end: 1}).decision == decision


def test_short_gaps_add_up_unless_there_is_data_between_them(run):
    def flickering(*starts):
        return {0: 1} | {t: n for start in starts for t, n in ((start, 0), (start + 0.1, 1))}

    assert run(healthy=flickering(0.305, 0.555, 0.805)).decision == "OSB"
    result = run(healthy=flickering(0.305, 0.455, 0.605))
    assert (result.decision, result.gaps[0].start, result.gaps[0].end) == (
        "UNAVAILABLE",
        0.31,
        0.71,
    )


def test_frames_too_sparse_for_any_timer_are_not_called_quiet(knowledge):
    session = knowledge("input a: bool\nrule r when timer(a, pickup: 20 ms) then OST").start()
    for number in range(10):
        session.step(number / 5, {"a": True})
    assert session.result().decision == "UNAVAILABLE"


def test_a_veto_that_holds_only_at_the_start_hides_nothing(run):
    assert run(inhibit={0: 2, 0.5: 0}).decision == "OSB"
    assert run(inhibit={0.01: 2, 0.5: 0}).decision == "UNAVAILABLE"
    assert run(inhibit={0: nan, 0.5: 0}).decision == "UNAVAILABLE"


def test_a_record_that_ends_during_its_fault_is_unavailable(run):
    result = run(fault={0.2: 1})
    assert result.decision == "UNAVAILABLE"
    assert result.gaps[0].reason == "the record ends while a fault is on"


def test_scattered_lost_frames_do_not_delay_a_trip(run):
    assert run(replica={0.5: 1, 0.51: nan, 0.52: 1, 0.53: nan, 0.54: 1}).ost_time == 0.53


@pytest.mark.parametrize("dead", [0, nan, float("inf"), 1e38])
def test_dead_data_never_trips(knowledge, event, dead):
    inputs = "input a: number\ninput b: number\ninput c: number"
    tree = "rule dead when not (a > 1) and b <= 1 and c <= 1 then unstable"
    kb = knowledge(inputs, self=tree)
    assert kb.run(event(dict.fromkeys("abc", dead))).decision == "UNAVAILABLE"
    assert kb.run(event(dict.fromkeys("abc", 0.5))).decision == "OST"


@pytest.mark.parametrize("hold", ["0 s", "50 ms", "100 ms", "300 ms"])
def test_no_timer_runs_across_missing_rows(knowledge, event, hold):
    kb = knowledge(f"input a: bool (hold: {hold})\nrule r when timer(a, pickup: 2 s) then OST")
    result = kb.run(event({"a": 1}, until=5, without=(0.1, 4.9)))
    assert result.decision == "UNAVAILABLE"
    assert [gap.end for gap in result.gaps] == [4.9]


def test_one_blind_line_does_not_hide_the_block_on_another(knowledge, event):
    kb = knowledge("each line {\ninput a: bool\nrule r when a then OSB\n}")
    result = kb.run(event({"L1.a": nan, "L2.a": 1}))
    assert (result.decision, [gap.element for gap in result.gaps]) == ("OSB", ["L1"])
    assert kb.run(event({"L1.a": nan, "L2.a": 0})).decision == "UNAVAILABLE"


def test_file_order_settles_nothing(knowledge, event):
    rules = ["rule b when x > 1 then OST", "rule a when x > 0 then OST", "input x: number"]
    leaves = ["rule no when x >= 0 then stable", "rule yes when x >= 0 then unstable"]
    outputs = {
        knowledge("\n".join(operator), self="\n".join(tree)).run(event({"x": {0.5: 2}})).outputs
        for operator in permutations(rules)
        for tree in permutations(leaves)
    }
    assert [[(o.output, o.on, o.rule) for o in one] for one in outputs] == [
        [("OSB", 0.0, "no"), ("OST", 0.5, "a")]
    ]


def test_a_trace_gives_the_rule_its_values_each_source_and_the_disagreement(run):
    trace = next(c.trace for c in run(replica={0.5: 2}).changes if c.output == "OST")
    assert (trace.time, trace.element, trace.source) == (0.53, "G2", "idss")
    assert (trace.rule, trace.description) == ("wild", "Running away")
    assert trace.place.endswith("idss.kbr:3")
    assert [(p.text, p.holds, p.measured, p.threshold) for p in trace.conditions[:2]] == [
        ("replica > 0", True, 2, 0),
        ("replica < 9", True, 2, 9),
    ]
    assert [(one.source, one.says, one.rule) for one in trace.sources] == [
        ("operator", "no rule holds", None),
        ("self", "stable", "calm"),
        ("idss", "unstable", "wild"),
    ]
    assert "the trees disagree: the self-induced one says stable" in trace.reasons


def test_the_trace_of_a_dropped_block_names_the_veto(run):
    trace = run(inhibit={0.6: 2}).changes[-1].trace
    assert (trace.on, trace.rule) == (False, "bad_data")
    assert "a veto at 90 suppresses OSB from the IDSS replica at 10" in trace.reasons


def test_a_trace_shows_its_own_frame_of_a_signal_that_the_tree_no_longer_read(knowledge, event):
    tree = "rule near when double < 100 then stable"
    kb = knowledge("input x: number\nlet double = 2 * x\nfact swing = x < 3", self=tree)
    on, off = kb.run(event({"x": {0: 1, 0.5: 4, 0.6: 7}})).changes
    assert (on.trace.conditions[0].measured, off.trace.conditions[0].measured) == (2, 8)
