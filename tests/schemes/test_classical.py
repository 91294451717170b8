"""The classical schemes against the two-source locus, Z = ZT·w/(w − 1) − ZS."""

import numpy as np
import pytest
from schemes.two_sources import System, slipping, swinging, table

import kbrun

SCHEMES = ("single_blinder", "double_blinder", "r_rdot", "angle_difference")
SYSTEM = System(place=0.3 / 0.67, angle=90, size=0.67)
TIME = np.arange(0, 4, 0.005)


@pytest.fixture(scope="module")
def scheme(root):
    loaded = {name: kbrun.load(root / f"rules/schemes/{name}.kbr") for name in SCHEMES}
    return lambda name, **settings: loaded[name].with_settings(settings)


def measured(delta, noise=0.0):
    return table(TIME, *SYSTEM.healthy(delta), noise, element="G1")


@pytest.mark.parametrize("name", [*(f"schemes/{name}.kbr" for name in SCHEMES), "line"])
def test_inline_tests_pass(cli, root, name):
    assert cli("test", root / "rules" / name).status == 0


def test_check_finds_nothing_in_the_folder(cli, root):
    assert cli("check", root / "rules/schemes").status == 0


def test_impedance_and_angle_lie_on_the_locus(scheme):
    delta = np.linspace(20, 340, len(TIME))
    turn = 1.2 * np.exp(1j * np.radians(delta))
    record = table(TIME, *System(SYSTEM.place, 1.2, 90, 0.67).healthy(delta), 0, element="G1")
    signals = scheme("single_blinder").signals(record, ["z", "angle"]).channels
    assert signals["G1.z"].values == pytest.approx(0.67j * turn / (turn - 1) - 0.3j)
    assert signals["G1.angle"].values % 360 == pytest.approx(delta)


@pytest.mark.parametrize("hertz", [0.4, -0.4, 1, -1])
@pytest.mark.parametrize(
    ("name", "settings", "angle"),
    [
        ("single_blinder", {}, 240),
        ("single_blinder", {"inner_angle": "140 deg"}, 220),
        ("double_blinder", {}, 240),
        ("double_blinder", {"way_in": "true"}, 120),
        ("angle_difference", {}, 240),
        ("angle_difference", {"way_in": "true"}, 130),
        ("r_rdot", {"t1": "0 ms"}, 160),
    ],
)
def test_the_trip_comes_at_the_set_angle(scheme, name, settings, angle, hertz):
    result = scheme(name, **settings).run(measured(slipping(TIME, hertz)))
    late_by = (abs(slipping(result.ost_time, hertz)) - angle) / (360 * abs(hertz))
    assert 0 <= late_by < 0.02


def test_the_mho_exit_is_where_the_locus_leaves_the_circle(scheme):
    delta = np.arange(180, 359, 0.1)
    z = np.divide(*SYSTEM.healthy(delta))
    leaves_at = delta[np.argmax(abs(z + 0.2025j) > 0.3975)]
    kb = scheme("single_blinder", trip_on_mho_exit="true")
    tripped_at = slipping(kb.run(measured(slipping(TIME, 0.5))).ost_time, 0.5)
    assert tripped_at == pytest.approx(leaves_at, abs=1.5)


@pytest.mark.parametrize("hertz", [0.3, 1])
def test_r_rdot_trips_on_its_switching_line(scheme, hertz):
    half = np.radians(np.arange(80, 180, 0.1)) / 2
    r, rdot = 0.335 / np.tan(half), -0.335 * np.pi * hertz / np.sin(half) ** 2
    expected = 2 * np.degrees(half[np.argmax(r - 0.335 * np.tan(np.radians(10)) + 0.05 * rdot < 0)])
    result = scheme("r_rdot").run(measured(slipping(TIME, hertz)))
    assert slipping(result.ost_time, hertz) == pytest.approx(expected, abs=360 * hertz * 0.02)


@pytest.mark.parametrize("name", SCHEMES)
def test_slips_are_counted(scheme, name):
    record = measured(slipping(TIME, 1), noise=1)
    first, third = (scheme(name, slips_to_trip=n).run(record).ost_time for n in ("1", "3"))
    assert third - first == pytest.approx(2, abs=0.03)


@pytest.mark.parametrize(("name", "peak"), list(zip(SCHEMES, (170, 170, 135, 170), strict=True)))
def test_a_stable_swing_only_blocks(scheme, name, peak):
    assert scheme(name).run(measured(swinging(TIME, peak, 1.5), noise=1)).decision == "OSB"


@pytest.mark.parametrize("name", SCHEMES)
def test_a_fault_during_a_swing_unblocks_and_does_not_trip(scheme, name):
    delta = np.minimum(slipping(TIME, 0.5), 118)
    is_on = (TIME >= 1.14) & (TIME < 1.4)
    pairs = zip(SYSTEM.faulted(delta, 0.1, 0)[:2], SYSTEM.healthy(delta), strict=True)
    result = scheme(name).run(
        table(TIME, *(np.where(is_on, *pair) for pair in pairs), element="G1")
    )
    assert result.decision == "OSB"
    assert result.outputs[0].off == pytest.approx(1.14)


@pytest.mark.parametrize("name", SCHEMES)
@pytest.mark.parametrize("value", [0.0, np.nan, "frozen"])
@pytest.mark.parametrize("frame", [0, 210])
def test_dead_data_is_unavailable(scheme, name, value, frame):
    record = measured(swinging(TIME, 130, 1.5), noise=1)
    for channel in record.channels.values():
        channel.values[frame:] = channel.values[frame] if value == "frozen" else value
    assert scheme(name).run(record).decision == "UNAVAILABLE"


@pytest.mark.parametrize("name", SCHEMES)
def test_one_wild_angle_does_not_trip(scheme, name):
    for frame in range(200, 300, 20):
        for error in (-60, 60, 180):
            record = measured(swinging(TIME, 130, 1.5), noise=1)
            record.channels["G1.i_angle"].values[frame] += error
            assert scheme(name).run(record).decision == "OSB"


def test_smib_blinder_trips_the_unstable_events_alone(shared):
    kb, (labels,) = kbrun.load("smib-blinder"), shared.glob("events/smib*/labels.csv")
    rows = [line.split(",")[:2] for line in labels.read_text().splitlines()[1:]]
    tripped = {file for file, _ in rows if kb.run(kbrun.read(labels.parent / file)).ost_time}
    assert tripped == {file for file, label in rows if label == "unstable"}
