from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from schemes.two_sources import (
    START,
    System,
    phases,
    sampled,
    slipping,
    swinging,
    table,
    with_dc_offset,
)

import kbrun

LINE = kbrun.load("line")
few = settings(max_examples=15)
systems = st.builds(
    System,
    place=st.floats(0.1, 0.9),
    ratio=st.floats(0.75, 1.3),
    angle=st.floats(75, 90),
    size=st.sampled_from([0.15, 0.5, 1.5]),
    polarity=st.sampled_from([1, -1]),
)
rates = st.sampled_from([30, 50, 60, 120, 240])
directions = st.sampled_from([1, -1])


def frames(duration, rate=60):
    return np.arange(0, duration, 1 / rate)


def stable_swing(peak=160):
    time = frames(3)
    return table(time, *System().healthy(swinging(time, peak, 1.5)))


def spoiled(record, signals, where, value):
    for signal in signals:
        values = record.channels[f"L1.{signal}"].values
        values[where] = values[where][0] if value == "frozen" else value
    return record


@few
@given(systems, rates, st.floats(0.2, 2), directions, st.floats(-2, 2))
def test_the_first_slip_trips_where_the_breaker_can_open(system, rate, hertz, direction, offset):
    time = frames(1 + 1.3 / hertz, rate)
    voltage, current = system.healthy(slipping(time, hertz * direction))
    turning = np.exp(2j * np.pi * offset * time)
    result = LINE.run(table(time, voltage * turning, current * turning))
    assert slipping(result.osb_time, hertz) < 180
    assert 260 < slipping(result.ost_time + 0.04, hertz) < 400


@pytest.mark.parametrize(("nominal", "hertz"), [(50, 5), (60, -5), (50, -0.5), (60, 3)])
def test_a_slip_in_waveforms_trips(nominal, hertz):
    time = frames(1 + 2 / abs(hertz), 24 * nominal)
    waves = (phases(time, each, 0, nominal) for each in System().healthy(slipping(time, hertz)))
    assert LINE.run(sampled(time, *waves, nominal)).decision == "OST"


def test_slips_are_counted():
    time = frames(4.5)
    record = table(time, *System().healthy(slipping(time, 1)))
    third = LINE.with_settings({"slips_to_trip": "3"}).run(record)
    assert third.ost_time - LINE.run(record).ost_time == pytest.approx(2, abs=0.04)


def vetoed_line(folder, condition):
    path = folder / "vetoed.kbr"
    rule = f"rule wait when {condition} then veto OST"
    path.write_text(f'use "line/slip.kbr"\neach line {{\n  {rule}\n}}\n')
    return kbrun.load(path)


@pytest.mark.parametrize("place", [0.15, 0.45])
@pytest.mark.parametrize("limit", [1.2, 0.5])
def test_a_veto_on_high_current_only_delays_the_trip(tmp_path, place, limit):
    time = frames(3)
    record = table(time, *System(place).healthy(slipping(time, 0.5)))
    tripped_at = slipping(vetoed_line(tmp_path, f"current > {limit} pu").run(record).ost_time, 0.5)
    below_limit = 360 - 2 * np.degrees(np.arcsin(limit / 4))
    assert below_limit < tripped_at < below_limit + 10


@pytest.mark.parametrize("place", [0.15, 0.45])
@pytest.mark.parametrize("lifts_at", range(330, 640, 50))
def test_after_a_veto_the_next_slip_trips_at_the_latest(tmp_path, place, lifts_at):
    time = frames(3)
    delta = slipping(time, 1)
    lifts = time[delta > lifts_at][0]
    line = vetoed_line(tmp_path, f"since(not known(previous(v))) < {lifts} s")
    tripped_at = slipping(line.run(table(time, *System(place).healthy(delta))).ost_time, 1)
    assert lifts_at < tripped_at < 720
    assert not 100 < (tripped_at + 360 * 0.04) % 360 < 260  # where the breaker opens


@pytest.mark.parametrize("load", [0.2j, 0.1 + 0.1j])
def test_a_current_that_is_mostly_noise_never_trips(load):
    time = frames(60)
    noise = np.random.default_rng(0).normal(size=(len(time), 2)) @ [1, 1j]
    assert LINE.run(table(time, np.full(len(time), 0.85), load + 0.2 * noise)).ost_time is None


@few
@given(systems, rates, st.floats(120, 170), directions, st.floats(0.7, 2.5))
def test_a_stable_swing_blocks_and_never_trips(system, rate, peak, direction, period):
    time = frames(START + 2 * period, rate)
    voltage, current = system.healthy(swinging(time, peak * direction, period))
    centre = abs((voltage * current.conj()).real / current)
    # Near a weak source, 120° may lower the centre's voltage by less than `swing_depth`.
    allowed = ["OSB"] if centre[0] - centre.min() > 0.2 else ["OSB", "NONE"]
    assert LINE.run(table(time, voltage, current)).decision in allowed


@few
@given(systems, st.floats(20, 100))
def test_a_swing_through_zero_power_never_trips(system, amplitude):
    time = frames(3)
    delta = 10 + amplitude * np.sin(4 * np.maximum(time - START, 0))
    assert LINE.run(table(time, *system.healthy(delta))).decision in ("OSB", "NONE")


def fault_waves(system, time, delta, is_on, shunt, is_open=False):
    healthy = (*system.healthy(delta), 0, 0)
    v, i, v2, i2 = (
        np.where(is_on, faulted, normal * np.logical_not(is_open))
        for faulted, normal in zip(system.faulted(delta, 0.1, shunt), healthy, strict=True)
    )
    currents = with_dc_offset(time, phases(time, i, i2), time[is_on][0], 0.04)
    return sampled(time, phases(time, v, v2), currents)


@few
@given(systems, st.sampled_from([0, 0.6, 1, 3]), st.floats(0.05, 0.3), st.booleans())
def test_a_fault_and_reclosing_raise_nothing(system, shunt, duration, is_permanent):
    time = frames(1.8, 1200)
    first = (time >= START) & (time < START + duration)
    second = is_permanent & (time >= 1.2) & (time < 1.3)
    is_open = (time > START) & ((time < 1.2) | is_permanent)
    record = fault_waves(system, time, np.full(len(time), 25), first | second, shunt, is_open)
    assert LINE.run(record).decision == "NONE"


@pytest.mark.parametrize("shunt", [0, 1, 3])
@pytest.mark.parametrize("at", [0.95, 1.15])
def test_a_fault_during_a_swing_releases_the_block(shunt, at):
    time = frames(at + 0.2, 1200)
    result = LINE.run(fault_waves(System(), time, slipping(time, 0.6), time >= at, shunt))
    (block,) = result.outputs
    assert block.on < at < block.off < at + 0.05


@pytest.mark.parametrize("value", [0.0, np.nan, "frozen"])
@pytest.mark.parametrize("signals", [("v", "v_angle"), ("v", "v_angle", "i", "i_angle")])
@pytest.mark.parametrize("frame", [0, 25, 70])
def test_dead_data_is_unavailable(value, signals, frame):
    record = spoiled(stable_swing(), signals, slice(frame, None), value)
    if value == "frozen" and frame == 0 and len(signals) == 2:
        assert LINE.run(record).decision != "OST"  # it looks like an ideal source
    else:
        assert LINE.run(record).decision == "UNAVAILABLE"


@few
@given(st.integers(0, 1000), st.floats(30, 330))
def test_lost_frames_and_a_wild_angle_change_nothing(seed, error):
    random, time = np.random.default_rng(seed), frames(3)
    slip = table(time[:110], *System().healthy(slipping(time[:110], 1)))
    for record, decision in ((stable_swing(170), "OSB"), (slip, "OST")):
        wild = random.integers(len(record.time))
        record.channels["L1.v_angle"].values[wild] += error
        lost = random.random(len(record.time)) < 0.02
        # A lost frame repeats the one before. Two wild frames are a jump, which puts a trip off.
        lost[wild + 1 : wild + 2] &= decision == "OSB"
        spoiled(record, ("v", "v_angle", "i", "i_angle"), lost, np.nan)
        assert LINE.run(record).decision == decision


@pytest.mark.parametrize("fuses", [1, 2, 3])
def test_blown_fuses_are_unavailable(fuses):
    time = frames(1.5, 1200)
    voltages, currents = (phases(time, each) for each in System().healthy(np.full(len(time), 25)))
    voltages[:fuses, time > START] = 0
    assert LINE.run(sampled(time, voltages, currents)).decision == "UNAVAILABLE"


def test_an_open_line_on_a_swinging_bus_raises_nothing():
    time = frames(3, 1200)
    voltages = phases(time, System(place=0.1).healthy(slipping(time, 1))[0])
    assert LINE.run(sampled(time, voltages, 0 * voltages)).decision == "NONE"


def test_a_small_current_counts_when_it_is_balanced():
    time = frames(2, 1200)
    voltage, current = System().healthy(slipping(time, 1))
    record = sampled(time, phases(time, voltage), phases(time, current))
    scaled = {
        name: replace(channel, values=channel.values * (1e-4 if name[3:] in ("i", "i2") else 1))
        for name, channel in record.channels.items()
    }
    assert LINE.run(replace(record, channels=scaled)).decision == "OST"


def field_result(shared, number):
    records = shared / "records"
    map = records / f"maps/wisp-{number}.toml"
    return LINE.run(kbrun.read(records / f"comtrade/wisp/{number}.cfg", map))


def test_the_field_swing_blocks_zone_1_and_trips_the_slipping_line(shared):
    outputs = field_result(shared, 2).outputs
    assert any(o.element == "VL62" and o.on < 1.471 < o.off for o in outputs)
    (trip,) = [output for output in outputs if output.output == "OST"]
    assert trip.element == "VL7"
    assert 1.55 < trip.on < 5.6


def test_the_field_fault_raises_nothing(shared):
    assert field_result(shared, 3).decision == "NONE"


def test_the_example_trips(cli, root):
    folder = root / "examples/line"
    outcome = cli("run", folder / "slip.cfg", "--kb", "line", "--map", folder / "slip.toml")
    assert outcome.out.startswith("OST: an unstable swing tripped North")
