import json
from pathlib import Path

import numpy as np
import pytest
from swing_library import write_events, write_kb

from kbrun.engine.result import Output, Result
from kbrun.kb.diagnostics import InputError
from kbrun.records.record import Channel, Record
from kbrun.studies.impairments import Impairments
from kbrun.studies.library import LabelledEvent, read_library
from kbrun.studies.scoring import judge, score, share


@pytest.fixture
def events(tmp_path):
    return write_events(tmp_path / "events", (100, 300, 500, 1000))


def judged(trip=None, decision="NONE", unstable=True, **times):
    outputs = () if trip is None else (Output("OST", "G1", trip, None, "self", "leaf_1"),)
    result = Result("e", "OST" if outputs else decision, outputs, (), "", {})
    return judge(LabelledEvent(Path("e"), unstable, "e", **times), result)


@pytest.mark.parametrize(
    ("trip", "times", "verdict"),
    [
        (2.0, {"t_clear": 1.1, "t_slip": 2.0}, "in time"),
        (2.01, {"t_clear": 1.1, "t_slip": 2.0}, "late"),
        (1.5, {"t_clear": 1.4, "t_slip": 1.3}, "in time"),
        (1.51, {"t_clear": 1.4, "t_slip": 1.3}, "late"),
        (2.1, {"t_clear": 1.1, "t_clear2": 2.0, "t_slip": 1.9}, "in time"),
        (9.0, {}, "in time"),
        (None, {"t_slip": 2.0}, "no trip"),
    ],
)
def test_a_miss_is_no_trip_by_the_slip_or_100_ms_after_the_last_clearing(trip, times, verdict):
    assert judged(trip, **times).verdict == verdict


def test_late_trips_are_detected_and_timed_and_unavailable_is_never_right():
    times = {"t_clear": 1.0, "t_180": 1.5, "t_slip": 2.0}
    total = score(
        [
            judged(1.1, **times),
            judged(2.3, **times),
            judged(None, "UNAVAILABLE", **times),
            judged(None, "UNAVAILABLE", unstable=False),
            judged(None, unstable=False),
            judged(1.2, unstable=False, t_clear=1.0),
        ]
    )
    counts = [(one.count, one.of) for one in (total.false_trips, total.missed, total.detected)]
    assert (counts, total.unavailable) == ([(1, 2), (2, 3), (2, 3)], 2)
    means = total.decision_time.mean, total.lead_on_180.mean, total.lead_on_slip.mean
    assert means == pytest.approx((0.7, -0.2, 0.3))
    assert [one.verdict for one in total.worst[:3]] == ["false trip", "no trip", "late"]


def test_bounds_are_clopper_pearsons():
    assert share(0, 1000).high == pytest.approx(1 - 0.025 ** (1 / 1000))
    assert (share(5, 10).low, share(5, 10).high) == pytest.approx((0.1871, 0.8129), abs=1e-4)
    assert share(7, 7).high == 1


def test_labels_as_people_save_them(events):
    (events / "labels.csv").unlink()
    text = "Study 7\n\nFile;Label;T_clear [ms];t_slip\n"
    text += "E100;Stable;200;\n\ne500.csv; UNSTABLE;200;0,92\n"
    (events / "Labels.csv").write_text(text, encoding="utf-8-sig")
    read = [(e.path.name, e.unstable, e.t_clear, e.t_slip) for e in read_library([events, events])]
    assert read == [("e100.csv", False, 0.2, None), ("e500.csv", True, 0.2, 0.92)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,label\ne100.csv,stable\ne500.csv,maybe\n", "row 2: the label of 'e500.csv'"),
        ("file,label\ne101.csv,stable\n", "no file 'e101.csv'"),
        ("file,lable\ne100.csv,stable\n", "did you mean 'lable'"),
        ("file,label\ne100.csv,stable\ne100.csv,unstable\n", "listed twice"),
        ("file,label,t_slip\ne100.csv,stable,1.2\n", "has a t_slip"),
    ],
)
def test_bad_labels_are_named(events, text, message):
    (events / "labels.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_library([events])


def test_impairments():
    time = np.round(np.arange(6000) / 60, 3)
    channels = {"A.v": Channel(np.ones(6000), "pu"), "A.v_angle": Channel(np.zeros(6000), "rad")}
    record = Record("r", time, channels | {"B.v": channels["A.v"]})
    assert (
        Impairments(frame_rate=30, delay=1).apply(record).time.tolist() == (time[::2] + 1).tolist()
    )
    turned = Impairments(angle_offset=90, frequency_offset=0.25).apply(record)
    assert turned.channels["A.v_angle"].values[[0, 120]] == pytest.approx([np.pi / 2, -np.pi / 2])
    spoil = Impairments(noise=0.01, dropouts=0.1, seed=3).apply
    size, angle, other = (channel.values for channel in spoil(record).channels.values())
    assert (np.nanstd(size), np.isnan(size).mean()) == pytest.approx((0.01, 0.1), rel=0.15)
    assert (np.isnan(size) == np.isnan(angle)).all() and (np.isnan(size) != np.isnan(other)).any()
    np.testing.assert_array_equal(size, spoil(record).channels["A.v"].values)


def test_evaluate_compares_and_names_the_worst(cli, tmp_path, events):
    kb, page = write_kb(tmp_path / "kb"), tmp_path / "page.html"
    status, out, _ = cli("evaluate", events, "--kb", kb, "--report", page)
    assert status == 0 and "e300.csv  false trip: operator backstop at 1.040 s" in out
    assert "1 of 2" in page.read_text(encoding="utf-8")
    late = ("--set", "limit=345 deg", "--delay", "20ms", "--json")
    first, second = json.loads(cli("evaluate", events, "--kb", kb, "--kb", kb, *late).out)["scores"]
    assert first == second and first["sources"] == {"operator": 2}
    assert [one["verdict"] for one in first["events"]] == ["secure", "secure", "in time", "late"]


def test_an_unreadable_event_is_reported_and_the_rest_scored(cli, tmp_path, events):
    (events / "e100.csv").write_text("")
    status, out, err = cli("evaluate", events, "--kb", write_kb(tmp_path / "kb"))
    assert status == 2 and "3 events" in out and "e100.csv" in err


def test_an_amount_needs_its_unit(cli, events):
    status, _, err = cli("evaluate", events, "--kb", "smib", "--dropouts", "2")
    assert status == 2 and "--dropouts: '2' has no unit" in err
