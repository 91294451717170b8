import json
from contextlib import suppress
from datetime import datetime

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kbrun.kb.diagnostics import InputError
from kbrun.kb.units import DEGREE, PLAIN, PU, parse_unit
from kbrun.records.reader import read, read_recording

FORMS = ["ASCII", "BINARY", "BINARY32", "FLOAT32"]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def assert_true_phasors(record, frames=slice(4, None)):
    assert record.values("L1.v", PU)[frames] == pytest.approx(1, abs=0.002)
    assert record.values("L1.ia", parse_unit("A"))[frames] == pytest.approx(500, rel=0.004)
    assert record.values("L1.v2", PU)[frames].max() < 0.003
    lag = record.values("L1.v_angle", DEGREE) - record.values("L1.i_angle", DEGREE)
    assert lag[frames] % 360 == pytest.approx(30, abs=0.2)


def test_public_records_match_their_independent_decoding(shared, cli):
    files = json.loads((shared / "records/expected.json").read_text("utf-8"))["files"]
    assert len(files) >= 20
    for name, expected in files.items():
        outcome = cli("inspect", shared / "records" / name, "--json")
        if expected["rows_in_dat"] < expected["samples_declared"]:
            assert outcome.status == 2
            assert f"{expected['rows_in_dat']} samples" in outcome.err
            assert str(expected["samples_declared"]) in outcome.err
            continue
        found, channel = json.loads(outcome.out), expected["channel"]
        assert found["samples"] == expected["samples"], name
        assert found["duration"] == pytest.approx(expected["duration_s"], abs=1e-5), name
        assert len(found["analog"]) == expected["analog"]
        assert len(found["status"]) == expected["status"]
        assert sum(each["missing"] for each in found["analog"]) == expected["missing_values"]
        ours = found["analog"][channel["index"]]
        assert (ours["name"], ours["unit"]) == (channel["name"], channel["unit"])
        side = "stored" if channel["primary_min"] is None else "primary"
        assert [ours["min"], ours["max"]] == pytest.approx(
            [channel[f"{side}_min"], channel[f"{side}_max"]]
        )


def test_the_field_swing_is_balanced_when_zone_1_operates(shared):
    record = read(shared / "records/comtrade/wisp/2.cfg", shared / "records/maps/wisp-2.toml")
    frame = np.searchsorted(record.time, 1.471)
    assert record.values("VL62.i2", PU)[frame] < 0.02 * record.values("VL62.i", PU)[frame]
    lowest = record.time[np.nanargmin(record.values("VL7.v", PU)[:400])]
    assert lowest == pytest.approx(1.607, abs=0.015)
    assert record.kinds == {"VL7": "line", "VL62": "line"}


@pytest.mark.parametrize("form", FORMS)
def test_an_obvious_record_needs_no_map(relay, form):
    record = read(relay(form=form))
    assert_true_phasors(record)
    assert np.isnan(record.values("L1.v", PU)[:4]).all()
    assert record.values("L1.nominal", parse_unit("kV"))[0] == 110
    assert record.time[np.argmax(record.values("zone 1", PLAIN))] == pytest.approx(0.1)


@pytest.mark.parametrize("rate", [333, 960, 1234.5, 4000])
@pytest.mark.parametrize("hertz", [46, 49.5, 50, 53])
def test_phasors_hold_at_any_rate_and_off_nominal(relay, rate, hertz):
    record = read(relay(time=np.arange(int(rate / 2)) / rate, hertz=hertz))
    if rate > 500:
        assert_true_phasors(record, slice(22, None))
    assert record.values("L1.v", PU)[22:] == pytest.approx(1, abs=0.005)


def test_phasors_hold_across_a_rate_change_and_skew(relay):
    time = np.append(np.arange(800) / 4000, 799 / 4000 + np.arange(1, 121) / 600)
    record = read(relay(time=time, rates=[(4000, 800), (600, 920)], skew=400))
    assert record.values("L1.v", PU)[4:] == pytest.approx(1, abs=0.002)
    assert record.values("L1.v_angle", DEGREE)[4:] == pytest.approx(0, abs=0.1)


def test_no_frame_looks_at_a_later_sample(relay, waves):
    time = np.arange(400) / 1000
    faulted = waves(time, 51) * np.where(time > 0.3, 0.2, 1)[:, None]
    healthy, changed = read(relay(hertz=51)), read(relay("other", values=faulted))
    before = healthy.time <= 0.3
    np.testing.assert_allclose(*(each.values("L1.i", PU)[before] for each in (healthy, changed)))


@pytest.mark.parametrize("rates", [[(1000, 400)], []])
def test_a_gap_is_unknown(relay, rates):
    time = np.arange(400) / 1000 + 5 * (np.arange(400) >= 200)
    path = relay(time=time, rates=rates)
    assert read_recording(path).gaps() == [pytest.approx((0.199, 5.2))]
    record = read(path)
    unknown = (record.time > 0.2001) & (record.time < 5.2199)
    assert unknown.sum() >= 5
    assert np.isnan(record.values("L1.v", PU)[unknown]).all()
    assert_true_phasors(record, record.time > 5.2199)


@pytest.mark.parametrize(
    "stamps",
    [
        (np.arange(400) * 1000 + 2**32 - 200_000) % 2**32,
        np.arange(400) * 1000 % 65536,
        np.zeros(400, int),
        np.full(400, 2**32 - 1),
        np.where(np.arange(400) == 50, 9_000_000, np.arange(400) * 1000),
    ],
)
def test_odd_timestamps_leave_the_declared_rate(relay, stamps):
    assert read_recording(relay(stamps=stamps)).time == pytest.approx(np.arange(400) / 1000)


@pytest.mark.parametrize(
    ("year", "written", "meant"),
    [
        ("1999", "02/03/2024,10:00:05", datetime(2024, 3, 2, 10, 0, 5)),
        ("2001", "02/03/2024,10:00:05.5", datetime(2024, 3, 2, 10, 0, 5, 500000)),
        ("", "02/03/24,10:00:05.000000", datetime(2024, 2, 3, 10, 0, 5)),
        ("1999", ",", None),
    ],
)
def test_dates_follow_the_revision(relay, year, written, meant):
    assert read_recording(relay(year=year, start=written)).start == meant


def test_blank_lines_blank_fields_and_upper_case(relay):
    path = relay(form="ASCII")
    edit(path, "\n", "\r\n\r\n")
    edit(path, ",0,0,-32767,32767", ",,,,")
    data = path.with_suffix(".dat")
    rows = [line.split(",") for line in data.read_text().splitlines()]
    rows[50][2] = " "
    data.write_text("\n\n".join(",".join([row[0], "", *row[2:]]) for row in rows))
    data.rename(data.with_suffix(".DAT"))
    assert np.flatnonzero(np.isnan(read_recording(path).analog[0].values)).tolist() == [50]
    assert_true_phasors(read(path))


@pytest.mark.parametrize("form", FORMS)
def test_a_truncated_file_is_refused_with_both_counts(relay, form):
    data = relay(form=form).with_suffix(".dat")
    data.write_bytes(data.read_bytes()[:-15])
    with pytest.raises(InputError, match="holds 399 samples, but the CFG declares 400"):
        read(data)


def test_misaligned_and_missing_data_files_are_named(relay):
    path = relay()
    data = path.with_suffix(".dat")
    data.write_bytes(data.read_bytes()[:2200] + b"xx" + data.read_bytes()[2200:] + bytes(20))
    with pytest.raises(InputError, match="sample numbers jump after row 100"):
        read(path)
    data.unlink()
    with pytest.raises(InputError, match=r"relay\.dat is missing"):
        read(path)


def test_a_wrong_field_is_named_with_its_line(relay):
    path = relay()
    edit(path, "Ib,B,,A,0.05", "Ib,B,,A,x")
    with pytest.raises(InputError, match="line 7: the multiplier of analog channel 5"):
        read(path)


@settings(max_examples=250, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    form=st.sampled_from(FORMS),
    suffix=st.sampled_from([".cfg", ".dat"]),
    changes=st.lists(
        st.tuples(
            st.floats(0, 1),
            st.integers(0, 6),
            st.binary(max_size=4) | st.sampled_from([b",", b"\n", b"-", b"0", b"e99", b"99999999"]),
        ),
        min_size=1,
        max_size=3,
    ),
)
@pytest.mark.filterwarnings("error")
def test_damaged_files_give_a_record_or_a_clear_error(relay, form, suffix, changes):
    path = relay(time=np.arange(40) / 1000, form=form)
    contents = bytearray(path.with_suffix(suffix).read_bytes())
    for place, removed, inserted in changes:
        start = int(place * len(contents))
        contents[start : start + removed] = inserted
    path.with_suffix(suffix).write_bytes(contents)
    with suppress(InputError):
        record = read(path, encoding="latin-1")
        assert (np.diff(record.time) > 0).all()
        assert all(len(each.values) == len(record.time) for each in record.channels.values())
