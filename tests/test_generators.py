"""The shipped ieee39 and smib knowledge bases, on events that their trees never saw."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import kbrun
from kbrun.studies.library import read_library

load = cache(kbrun.load)
NAMES = ("ieee39", "smib")


@pytest.fixture(scope="module", params=NAMES)
def grid(request, shared):
    events = read_library([shared / "events" / request.param])
    return load(request.param), [(event, kbrun.read(event.path)) for event in events]


def deepest_stable(grid, count):
    kb, events = grid
    signal = "separation" if kb.name == "ieee39" else "load_angle"
    stable = [(event, record) for event, record in events if not event.unstable]
    return sorted(
        stable, key=lambda one: -np.nanmax(kb.signals(one[1], [signal]).channels[signal].values)
    )[:count]


@pytest.fixture(scope="module")
def deep(grid):
    return deepest_stable(grid, 4)


def changed(record, change, element=""):
    """`change(values, signal)` for each channel of one PMU, or of all."""
    channels = {
        name: replace(channel, values=change(channel.values.copy(), name.split(".")[1]))
        if name.startswith(element)
        else channel
        for name, channel in record.channels.items()
    }
    return replace(record, channels=channels)


def from_frame(frame, value):
    def change(values, signal):
        values[frame:] = values[frame] if value == "frozen" else value
        return values

    return change


def test_every_slip_trips_in_time_and_no_stable_swing_does(grid):
    kb, events = grid
    for event, record in events:
        result = kb.run(record)
        if event.unstable:
            assert event.t_fault < result.ost_time <= event.t_slip, event.path.name
        else:
            assert result.decision in ("OSB", "NONE"), event.path.name
        assert result.osb_time is None or result.osb_time >= event.t_clear, event.path.name


def test_a_deep_stable_swing_is_blocked_from_its_clearing(grid, deep):
    for event, record in deep:
        block = grid[0].run(record).first("OSB")
        assert event.t_clear <= block.on < event.t_clear + 0.04
        assert block.off is None or block.off > event.t_clear + 1


@pytest.mark.parametrize("value", [0.0, np.nan, "frozen"])
@pytest.mark.parametrize("element", ["G1.", ""])
def test_dead_data_neither_trips_nor_counts_as_stable(grid, deep, value, element):
    for event, record in deep[:2]:
        for time in (0, 0.6, event.t_clear - 0.05, event.t_clear + 0.02, event.t_clear + 0.3):
            frame = int(np.searchsorted(record.time, time))
            result = grid[0].run(changed(record, from_frame(frame, value), element))
            assert result.decision == "UNAVAILABLE", (event.path.name, time)


@pytest.mark.parametrize("signal", ["v_angle", "i_angle", "angle", "v", "i"])
def test_one_wrong_value_does_not_trip(grid, deep, signal):
    random = np.random.default_rng(0)
    for event, record in deep * 4:
        frame = np.searchsorted(record.time, event.t_clear + random.uniform(-0.2, 0.3))
        turn, factor = random.choice([-6, 12, 25, -60, 180]), random.choice([0.1, 0.8, 1.3, 5])

        def spoil(values, name, frame=frame, turn=turn, factor=factor):
            if name.endswith(signal):
                values[frame] = values[frame] + turn if "angle" in name else values[frame] * factor
            return values

        assert grid[0].run(changed(record, spoil, "G1.")).decision != "OST", event.path.name


@pytest.mark.parametrize("signal", ["v_angle", "i_angle", "angle", "v", "i"])
def test_a_channel_that_goes_wrong_in_a_swing_and_stays_so_does_not_trip(grid, deep, signal):
    element = "G9." if grid[0].name == "ieee39" else "G1."
    for event, record in deep:
        wrong = record.time > event.t_clear + 0.15

        def spoil(values, name, wrong=wrong):
            spoiled = values + 60 if "angle" in name else values * 0.5
            return np.where(wrong & name.endswith(signal), spoiled, values)

        result = grid[0].run(changed(record, spoil, element))
        assert result.decision == "UNAVAILABLE", event.path.name


@pytest.mark.parametrize("factor", [0.8, 0.9, 1.1, 1.3])
def test_one_wrong_voltage_does_not_clear_a_fault(grid, deep, factor):
    for event, record in deep:
        error = np.ones(len(record.time))
        error[np.searchsorted(record.time, event.t_fault + 0.07)] = factor
        spoiled = changed(record, lambda v, name, e=error: v * e if name == "v" else v, "G1.")
        assert grid[0].run(spoiled).osb_time >= event.t_clear, event.path.name


def test_lost_frames_cause_no_false_trip_and_no_miss(grid, deep):
    kb, events = grid
    random = np.random.default_rng(0)
    for event, record in [*deep, *[one for one in events if one[0].unstable][:12]]:
        for element in kb.base.elements["generator"]:
            lost = random.random(len(record.time)) < 0.02
            record = changed(
                record, lambda v, _, lost=lost: np.where(lost, np.nan, v), f"{element}."
            )
        time = kb.run(record).ost_time
        assert time <= event.t_slip if event.unstable else time is None, event.path.name


@pytest.mark.parametrize(("shift", "hertz"), [(171.3, 0), (0, 0.15), (-90, -0.15)])
def test_angle_offset_and_steady_frequency_change_no_trip(grid, deep, shift, hertz):
    kb, events = grid
    for event, record in [*deep, *[one for one in events if one[0].unstable][:6]]:
        turn = shift + 360 * hertz * record.time
        turned = changed(
            record, lambda v, n, t=turn: (v + t + 180) % 360 - 180 if "angle" in n else v
        )
        assert kb.run(turned).ost_time == kb.run(record).ost_time, event.path.name


def filtered(record, weights):
    """As a PMU with this filter would give it, each frame stamped at the middle of its window."""
    taps, channels = np.array(weights) / sum(weights), {}
    for name in (name for name in record.channels if not name.endswith("angle")):
        size, angle = record.channels[name], record.channels[f"{name}_angle"]
        phasors = np.convolve(size.values * np.exp(1j * np.radians(angle.values)), taps, "valid")
        channels[name] = replace(size, values=abs(phasors))
        channels[f"{name}_angle"] = replace(angle, values=np.angle(phasors, deg=True))
    return replace(record, time=record.time[len(taps) // 2 :][: len(phasors)], channels=channels)


def m_class(record):
    """The reference filter of IEEE C37.118.1 for 50 frames/s. It rings after a step."""
    step = record.time[1] - record.time[0]
    half = int(0.089 / step)
    return np.sinc(4 * 7.75 * step * np.arange(-half, half + 1)) * np.hamming(2 * half + 1)


@pytest.mark.parametrize("weights", [(1, 1), (1, 2, 1), (1, 3, 3, 1), (1,) * 5, m_class])
def test_a_pmu_filter_that_spreads_each_switching_causes_no_false_trip(grid, weights):
    kb, events = grid
    for event, record in [*deepest_stable(grid, 15), *[e for e in events if e[0].unstable][:5]]:
        result = kb.run(filtered(record, weights(record) if callable(weights) else weights))
        assert result.decision == ("OST" if event.unstable else "OSB"), event.path.name


@pytest.mark.parametrize("weights", [(1, 2, 1), m_class])
def test_through_a_filter_a_fault_is_on_until_its_clearing_and_no_longer(shared, weights):
    events = read_library([shared / "events" / "smib"])
    for event in (event for event in events if not event.unstable):
        record = kbrun.read(event.path)
        record = filtered(record, weights(record) if callable(weights) else weights)
        fault = load("smib").signals(record, ["fault"]).channels["fault"].values
        ends = record.time[np.flatnonzero(fault[:-1] > fault[1:])[0]]
        assert ends == pytest.approx(event.last_clearing, abs=0.035), event.path.name


@pytest.mark.parametrize("name", ["smib", "smib-ann", "smib-anfis", "smib-blinder"])
@pytest.mark.parametrize(
    ("every", "decision"), [(4, "OST"), (5, "UNAVAILABLE"), (10, "UNAVAILABLE")]
)
def test_fewer_than_25_frames_a_second_decide_nothing(root, name, every, decision):
    record = kbrun.read(root / "examples/events/smib_unstable.csv")
    sparse = replace(changed(record, lambda values, _: values[::every]), time=record.time[::every])
    assert load(name).run(sparse).decision == decision


def test_a_frame_lost_in_a_fault_does_not_clear_it(shared):
    for event in read_library([shared / "events" / "smib"]):
        record = kbrun.read(event.path)
        sparse = replace(changed(record, lambda values, _: values[::4]), time=record.time[::4])
        during = np.flatnonzero((sparse.time > event.t_fault) & (sparse.time < event.t_clear))
        for channel in sparse.channels.values():
            channel.values[during[1]] = np.nan
        fault = load("smib").signals(sparse, ["fault"]).channels["fault"].values
        assert fault[during].all(), event.path.name


def test_each_source_decides_an_example(root):
    sources = set()
    for path in (root / "examples" / "events").glob("*_*.csv"):
        trip = load(path.name.split("_")[0]).run(kbrun.read(path)).first("OST")
        sources.add(trip and trip.source)
    assert sources == {None, "operator", "self", "idss"}


@pytest.mark.parametrize("name", NAMES)
def test_trees_stay_readable(name):
    assert all(2 < len(load(name).base.rules_of(source)) <= 64 for source in ("self", "idss"))


@pytest.mark.parametrize("name", NAMES)
def test_experta_gives_the_same_result(root, name):
    record = kbrun.read(root / "examples" / "events" / f"{name}_unstable.csv")
    assert load(name).run(record, "experta") == load(name).run(record)
