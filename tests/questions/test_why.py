import json

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import kbrun
from kbrun.engine import misses
from kbrun.engine.history import History
from kbrun.engine.questions import why, why_not
from kbrun.records.record import Channel, Record

NAN = float("nan")


@pytest.fixture
def ask(cli):
    def answer(question, path, kb, *options):
        status, out, err = cli(question, path, "--kb", kb, "--json", *options)
        assert status == 0, err
        return json.loads(out)

    return answer


@pytest.mark.parametrize(
    "corners",
    [
        [(0, 0), (2, 100)],  # still rising at the end
        [(0, 100), (2, 0)],  # it never rose
        [(0, 0), (1, 179), (1.01, -179), (2, 0)],  # a slip, wrapped
    ],
)
def test_only_an_angle_that_rose_and_fell_turned_back(ask, event, limit_kb, corners):
    path = event({"G1.angle [deg]": corners})
    sentence = ask("why-not", path, limit_kb, "--set", "limit=220 deg")["sentence"]
    assert "closest miss" in sentence and "turned back" not in sentence


def test_why_not_names_the_peak_of_the_swing_and_its_margin(cli, ask, swing, limit_kb):
    answer = ask("why-not", swing(112), limit_kb)
    assert answer["sentence"] == (
        "Nothing was tripped: the closest miss was at 1.000 s on G3, when size was 112 deg "
        "and had to be above limit = 120 deg (operator rule angle_limit). "
        "The swing turned back at 1.000 s: size peaked at 112 deg, and then fell as far as 12 deg."
    )
    (failed,) = answer["findings"][0]["failed"]
    assert (failed["text"], failed["margin"]) == ("size > limit", -8)
    assert failed["place"].endswith("limit.kbr:7")
    out = cli("why-not", swing(112), "--kb", limit_kb).out
    assert out.splitlines()[0] == answer["sentence"]
    assert "112 deg against 120 deg, margin -8 deg" in out


def test_the_closest_miss_is_found_across_batches(monkeypatch, ask, swing, limit_kb):
    monkeypatch.setattr(misses, "FRAMES_AT_ONCE", 7)
    assert ask("why-not", swing(112), limit_kb)["time"] == 1


def test_a_pending_timer_is_a_closer_miss_than_any_threshold(ask, swing, limit_kb):
    answer = ask("why-not", swing(123), limit_kb, "--element", "g3")
    assert answer["sentence"].startswith("G3 was not tripped: the closest miss was at 1.020 s")
    assert "far had held for only 40 of 60 ms" in answer["sentence"]
    assert [timer["detail"] for timer in answer["timers"]] == ["40 of 60 ms"]


def test_a_counter_is_opened_to_what_it_counts(ask, swing, tmp_path):
    rules = tmp_path / "counter.kbr"
    rules.write_text(
        "each generator { input angle: deg  let slips = count(angle > 180 deg)\n"
        "rule slipped when slips >= 2 then OST }"
    )
    assert "1.000 s on G3, when angle was 112 deg" in ask("why-not", swing(112), rules)["sentence"]
    assert "slips was 1 and had to be at least 2" in ask("why-not", swing(212), rules)["sentence"]


def test_a_veto_is_named(ask, swing, limit_kb):
    answer = ask("why-not", swing(212, vt_failed=[(0, 1)]), limit_kb)
    assert 'held, but veto bad_voltage ("No trip on a failed VT") suppressed' in answer["sentence"]
    assert [veto["rule"] for veto in answer["vetoes"]] == ["bad_voltage"]


def test_a_veto_that_holds_on_unknown_says_so(ask, swing, limit_kb):
    path = swing(212, vt_failed=[(0, 0), (0.1, 0), (0.11, NAN), (2, NAN)])
    assert "its condition being unknown" in ask("why-not", path, limit_kb)["sentence"]


def test_why_gives_the_rule_and_the_measurement(ask, swing, limit_kb):
    answer = ask("why", swing(212), limit_kb)
    assert answer["sentence"] == (
        'G3 was tripped at 0.610 s because operator rule angle_limit ("Past the limit") held: '
        "size was 134 deg, above limit = 120 deg."
    )
    assert (answer["decision"], answer["raised"]) == ("OST", True)
    assert ask("why-not", swing(212), limit_kb)["sentence"].startswith("G3 was in fact tripped")


def test_full_opens_signals_down_to_the_inputs(cli, swing, limit_kb):
    opened = "size: 134 deg = abs(angle)"
    assert opened not in cli("why", swing(212), "--kb", limit_kb).out
    assert opened in cli("why", swing(212), "--kb", limit_kb, "--full").out


@pytest.mark.parametrize(
    ("peak", "options", "opening"),
    [
        (112, [], "G3 was blocked at 0.490 s because operator rule swing"),
        (50, [], "Nothing was blocked or tripped: the closest miss was at 1.000 s on G3"),
        (212, ["--output", "osb"], "G3 was blocked at 0.250 s"),
        (112, ["--output", "OST"], "Nothing was tripped: the closest miss"),
        (212, ["--at", "300 ms"], "G3 was blocked at 0.300 s (since 0.250 s)"),
        (212, ["--at", "1,95"], "G3 was tripped at 0.610 s"),
        (
            112,
            ["--at", "1.9"],
            "Nothing was blocked or tripped at 1.900 s (the block ended at 1.52",
        ),
        (212, ["--element", "G1"], "G1 was not blocked or tripped (G3 was, at 0.250 s)"),
        (112, ["--set", "limit=100 deg"], "G3 was tripped at 0.950 s"),
    ],
)
def test_why_follows_the_question(ask, swing, limit_kb, peak, options, opening):
    assert ask("why", swing(peak), limit_kb, *options)["sentence"].startswith(opening)


def test_lost_data_is_never_explained_as_calm(ask, event, limit_kb):
    path = event({"G3.angle [deg]": [(0, 10), (1, 90), (1.01, NAN), (2, NAN)]})
    answer = ask("why", path, limit_kb)
    assert answer["sentence"] == (
        "Nothing could be decided for G3 from 1.060 s on: no usable data in G3.angle."
    )
    assert answer["sources"][0]["health"] == "no usable data in G3.angle"
    assert "nothing could be decided" in ask("why-not", path, limit_kb)["sentence"]
    assert ask("why", path, limit_kb, "--at", "1.5")["output"] == "UNAVAILABLE"


def test_a_hole_in_the_record_is_unavailable(ask, swing, limit_kb):
    path = swing(50)
    lines = path.read_text().splitlines()
    path.write_text("\n".join(lines[:50] + lines[150:]))
    assert ask("why", path, limit_kb)["output"] == "UNAVAILABLE"
    assert ask("why", path, limit_kb, "--at", "1")["output"] == "UNAVAILABLE"


def test_a_tree_names_the_nearest_leaf_that_trips(ask, swing, tree_kb):
    answer = ask("why-not", swing(90), tree_kb)
    assert (
        "the IDSS replica judged the swing stable, as separation was 90 deg and had to be "
        "above 150 deg (leaf_3 would trip)"
    ) in answer["sentence"]
    assert [finding["source"] for finding in answer["findings"]] == ["idss", "self"]


@pytest.mark.parametrize(
    ("peak", "options", "words"),
    [
        (130, [], "judged the swing unstable, but the IDSS replica has priority and said stable"),
        (152, [], "the IDSS replica had judged the swing unstable for only 20 of 30 ms"),
        (212, ["--element", "G1"], "unstable, but G1 was not among those separating"),
        (25, ["--output", "OSB"], "saw no swing, as separation was 25 deg and had to be above 30"),
    ],
)
def test_what_else_holds_a_tree_back(ask, swing, tree_kb, peak, options, words):
    assert words in ask("why-not", swing(peak), tree_kb, *options)["sentence"]


def test_a_tree_that_abstained_is_not_said_to_have_judged(ask, swing, tree_kb):
    sentence = ask("why-not", swing(212, short=[(0, 1)]), tree_kb)["sentence"]
    assert "abstained (a fault is on)" in sentence


def test_why_a_tree_tripped(ask, swing, tree_kb):
    assert ask("why", swing(212), tree_kb)["sentence"].startswith(
        "G3 was tripped at 0.730 s because the IDSS replica judged the swing unstable (leaf_3): "
        "separation was 158 deg, above 150 deg"
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--at", "9"], "9 s is outside the event, which runs from 0.000 to 2.000 s"),
        (["--at", "noon"], "'noon' is not a time"),
        (["--element", "G33"], "did you mean 'G3'"),
        (["--output", "trip.txt"], "ask about OST or OSB"),
    ],
)
def test_a_bad_question_is_refused(cli, swing, limit_kb, options, message):
    status, out, err = cli("why", swing(112), "--kb", limit_kb, *options)
    assert (status, out) == (2, "")
    assert message in err


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(
    st.lists(
        st.tuples(st.sampled_from([0, 70, 125, 170, NAN]), st.booleans()), min_size=1, max_size=6
    ),
    st.booleans(),
    st.sampled_from(["OST", "OSB"]),
    st.none() | st.integers(0, 100),
)
def test_answers_agree_with_the_engine(limit_kb, tree_kb, steps, trees, output, frame):
    kb = kbrun.load(tree_kb if trees else limit_kb)
    angle, flag = np.repeat(np.array(steps, float), 9, axis=0).T
    channels = {"G1.angle": Channel(angle * 0, "deg"), "G3.angle": Channel(angle, "deg")}
    channels |= {"G3.vt_failed": Channel(flag), "G3.short": Channel(flag)}
    record = Record("made", np.arange(len(angle)) / 100, channels)
    history = History(kb, record)
    if frame is None:
        at, raised = None, kb.run(record).first(output) is not None
    else:
        frame %= len(angle)
        state = [scanner.state for scanner in kb.replay(record)][frame]
        at, raised = frame / 100, bool(state.ost if output == "OST" else state.osb)
    assert why_not(history, output, at=at).raised == raised
    assert why(history, output, at=at).raised == raised
    if at is None:
        answer = why(history)
        decision = answer.output if answer.raised or not answer.findings else "NONE"
        assert decision == history.result.decision


@pytest.mark.parametrize("kb", ["ieee39", "smib"])
def test_the_shipped_knowledge_can_be_questioned(ask, root, kb):
    events = root / "examples" / "events"
    assert " tripped at " in ask("why", events / f"{kb}_unstable.csv", kb)["sentence"]
    assert ask("why-not", events / f"{kb}_stable.csv", kb)["findings"][0]["failed"]
