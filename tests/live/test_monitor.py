"""What a stream's frames lead to, with no socket and no clock."""

import math
import struct
from dataclasses import replace

import numpy as np
import pytest
from live.streams import RULES, SECOND, Client, angles, configuration, data, described, knowledge

import kbrun
from kbrun.kb.diagnostics import InputError
from kbrun.live.configuration import Configuration, PhasorChannel, Station
from kbrun.live.frames import Command, Frame, Kind
from kbrun.records.channel_map import ChannelMap
from kbrun.records.record import Channel
from kbrun.records.writer import write


@pytest.fixture
def client(tmp_path):
    return Client(knowledge(tmp_path)).hear(described(configuration()))


def run_of(values, first=0, **options):
    return [data(first + n, value, **options) for n, value in enumerate(values)]


def assert_as_in_replay(kb, record, folder):
    client = Client(kb).hear_played(record)
    replayed = kb.run(record)
    live = [(e.kind, e.element, e.on, e.rule, e.time) for e in client.entries("OST", "OSB")]
    assert live == [
        (c.output, c.element, c.on, c.rule.name, pytest.approx(c.time, abs=1e-7))
        for c in replayed.changes
    ]
    (saved,) = client.saved()
    write(saved, folder / "saved.csv")
    again = kb.run(kbrun.read(folder / "saved.csv"))
    assert again.decision == client.entries("EVENT")[0].decision == replayed.decision
    assert again.ost_time == pytest.approx(replayed.ost_time, abs=1e-7)
    return replayed


@pytest.mark.parametrize("grid", ["ieee39", "smib"])
@pytest.mark.parametrize("outcome", ["stable", "unstable"])
def test_shipped_events_decide_live_as_in_replay(root, tmp_path, grid, outcome):
    record = kbrun.read(root / "examples" / "events" / f"{grid}_{outcome}.csv")
    replayed = assert_as_in_replay(kbrun.load(grid), record, tmp_path)
    assert (replayed.decision == "OST") == (outcome == "unstable")


def test_words_bits_long_names_and_defaults_are_played(tmp_path):
    rules = """
    input mode: text
    input closed: bool
    input spare: kV (default: 5 kV)
    input flow: MW (channel: "Active power of the northern tie")
    rule r when mode == "auto" and closed and flow > 1 MW and spare > 1 kV then OST
    """
    steps = np.arange(10.0)
    channels = {
        "mode": Channel(np.array(["manual", None] + ["auto"] * 8, dtype=object)),
        "Active power of the northern tie": Channel(steps * 300, "kW"),
    }
    record = replace(angles(steps), channels=channels, status={"closed": (steps > 5) * 1.0})
    assert assert_as_in_replay(knowledge(tmp_path, rules), record, tmp_path).ost_time == 0.12


def test_questions_go_on_when_a_device_ignores_them(tmp_path):
    client = Client(knowledge(tmp_path))
    for now in (0, 0.1, 0.6, 1.2):
        client.hear(now=now)
    client.hear(described(configuration()), now=1.3)
    assert client.sent == [Command.SEND_HEADER, Command.SEND_CFG3, Command.SEND_CFG2, Command.START]


def test_late_repeated_and_lost_frames_are_counted_and_never_trip(client):
    client.hear(data(0, 0), data(2, 0), data(1, 170), data(2, 170), data(3, 0))
    assert (client.counts.decided, client.counts.late, client.counts.lost) == (3, 2, 1)
    assert client.entries("OST", "OSB", "UNAVAILABLE") == []


def test_flagged_data_never_trips_and_is_unavailable(client):
    client.hear(*run_of([0] * 5), *run_of([170] * 30, 5, status=0x2000), *run_of([0], 35))
    expected = [("UNAVAILABLE", True, 0.12), ("UNAVAILABLE", False, 0.7)]
    assert client.timeline("OST", "OSB", "UNAVAILABLE") == expected


def test_one_wild_time_stamp_does_not_blind_the_watch(client):
    client.hear(data(0, 0), data(10**6, 170), data(1, 0), data(2, 170))
    assert client.timeline("OST") == [("OST", True, 0.04)]


def test_a_real_leap_in_time_is_followed_and_shown_as_a_gap(client):
    client.hear(data(0, 0), data(500, 0), data(501, 0))
    assert client.timeline("UNAVAILABLE") == [("UNAVAILABLE", True, 0), ("UNAVAILABLE", False, 10)]


def test_a_clock_that_steps_back_is_followed_but_a_frozen_one_is_not(client):
    client.hear(*run_of([0, 0], 500))
    client.monitor.give_up("silent")
    client.hear(*[data(7, 170)] * 5)
    assert (client.counts.decided, client.monitor.silence) == (2, "silent")
    client.hear(data(8, 0))
    assert (client.counts.decided, client.monitor.silence) == (4, "")


def test_a_new_layout_is_asked_for_and_no_frame_is_lost(client):
    client.hear(data(0, 0), data(1, 5, 170), data(2, 5, 170))
    assert client.sent[-1] == Command.SEND_CFG2
    client.hear(described(configuration("spare", extra=["angle [deg]"])))
    assert client.counts.decided == 3
    assert [entry.clock[-15:] for entry in client.entries("OST")] == ["20.020000+00:00"]


def test_frames_after_the_change_flag_wait_for_the_new_scale(client):
    client.hear(data(0, 10), data(1, 1000, status=0x0400), data(2, 1000, status=0x0400))
    client.hear(described(configuration(scale=0.01), Kind.CFG3))
    assert (client.counts.decided, client.entries("OST", "OSB", "UNAVAILABLE")) == (3, [])


def test_a_configuration_that_stops_fitting_is_unavailable_until_it_fits_again(client):
    client.hear(data(0, 0), described(configuration("other")), data(1, 170))
    assert "there is no channel 'angle'" in client.monitor.silence
    client.hear(described(configuration()), data(2, 0))
    assert [(e.kind, e.on) for e in client.entries("OST", "UNAVAILABLE")] == [
        ("UNAVAILABLE", True),
        ("UNAVAILABLE", False),
    ]


def test_a_trip_is_released_only_after_its_event_is_saved(client):
    client.hear(*run_of([0] * 500 + [170] * 10 + [0] * 400 + [170]))
    assert client.timeline("OST", "EVENT") == [
        ("OST", True, 10),
        ("EVENT", None, 15.2),
        ("OST", False, 15.2),
        ("OST", True, 18.2),
    ]
    assert client.saved()[0].time[[0, -1]].tolist() == [5, 15.2]


def test_data_that_dies_in_a_swing_leaves_an_unavailable_event(client):
    client.hear(*run_of([0, 90, 90]))
    client.monitor.give_up("silent")
    kb = client.monitor.setup.kb
    assert client.entries("EVENT")[0].decision == "UNAVAILABLE"
    assert kb.run(client.saved()[0]).decision == "UNAVAILABLE"


def test_outputs_held_by_a_latch_do_not_come_back_after_lost_data(tmp_path):
    rules = "each generator {\n input angle: deg\n rule r when latch(angle > 120 deg) then OST\n}"
    client = Client(knowledge(tmp_path, rules)).hear(described(configuration()), data(0, 170))
    client.monitor.give_up("silent")
    client.hear(*run_of([0] * 3, 200))
    assert client.timeline("OST") == [("OST", True, 0), ("OST", False, 0.1)]
    assert client.monitor.decider.scanner.state.decision == "NONE"


def test_a_fault_that_raises_no_output_is_saved_too(tmp_path):
    rules = RULES.replace("}", "fact fault = angle < -10 deg\n}")
    client = Client(knowledge(tmp_path, rules)).hear_played(angles([0, -20, 0]))
    assert [entry.decision for entry in client.entries("EVENT")] == ["NONE"]


@pytest.mark.parametrize("number", [2, 3])
def test_field_records_decide_live_as_in_replay(shared, tmp_path, number):
    folder = shared / "records"
    record = kbrun.read(folder / f"comtrade/wisp/{number}.cfg", folder / f"maps/wisp-{number}.toml")
    assert_as_in_replay(kbrun.load("line"), record, tmp_path)


def test_an_endless_disturbance_holds_its_trip_and_fills_neither_memory_nor_disk(client):
    flicker = [170, 170, math.nan, math.nan, math.nan]
    client.hear(*run_of(flicker * 300 + [170] * 8000))
    scanner = client.monitor.decider.scanner
    assert client.timeline("OST") == [("OST", True, 0)]
    assert len(client.monitor.decider.recorder.snapshot()().time) < 1000
    assert [len(record.time) for record in client.saved()] == [3001]
    assert (len(scanner.outputs), len(scanner.gaps), len(scanner.changes)) == (2, 0, 0)


LINE_RULES = """
each generator {
  input v: pu
  input v2: pu
  input i: pu
  input i_angle: deg
  rule r when v > 0.5 pu and v2 < 0.5 pu and i > 0.1 pu and i_angle < 999 deg then OSB
}
"""


def real_pmu(client, order=(0, -1, 1), frames=1):
    """110 kV and 100 A in three phases, as a PMU names them."""
    names = [PhasorChannel(f"{letter}{phase}", letter == "I") for letter in "VI" for phase in "ABC"]
    config = Configuration(1000, (Station("North", 1, 15, tuple(names)),), 50)
    polar = [n for size in (63508.5, 100) for turn in order for n in (size, turn * math.tau / 3)]
    body = struct.pack(config.layout, 0, *polar, 50, 0)
    client.hear(described(config))
    client.hear(*(Frame(Kind.DATA, 1, SECOND, n * 20, body).encoded() for n in range(frames)))
    client.monitor.finish()
    return client


def test_a_real_pmus_per_unit_bases_are_never_guessed(tmp_path):
    with pytest.raises(InputError, match=r"(?s)'North.i' is in A.*`rating`"):
        real_pmu(Client(knowledge(tmp_path, LINE_RULES)))


def test_a_map_gives_bases_ratios_and_sequences(tmp_path):
    element = {"nominal": "110 kV", "rating": "50 MVA", "ct_ratio": 2, "reverse_current": True}
    element |= {"voltage": ["VA", "north.vb", "VC"], "current": "IB"}
    channel_map = ChannelMap.model_validate({"generator": {"G1": element}})
    (saved,) = real_pmu(Client(knowledge(tmp_path, LINE_RULES), channel_map)).saved()
    values = [saved.channels[f"G1.{name}"].values[0] for name in ("v", "v2", "i", "i_angle")]
    assert values == pytest.approx([1, 0, 200 / 262.43, 60], abs=1e-4)


def test_a_status_that_a_stream_would_not_heed_is_refused(tmp_path):
    element = {"nominal": "110 kV", "rating": "50 MVA", "status": "IA"}
    channel_map = ChannelMap.model_validate({"generator": {"North": element}})
    with pytest.raises(InputError, match="'IA' cannot be the status of North"):
        real_pmu(Client(knowledge(tmp_path, LINE_RULES), channel_map))


def test_swapped_phases_are_warned_of(tmp_path):
    element = {"nominal": "110 kV", "rating": "50 MVA"}
    channel_map = ChannelMap.model_validate({"generator": {"North": element}})
    client = real_pmu(Client(knowledge(tmp_path, LINE_RULES), channel_map), (0, 1, -1), 50)
    assert any("swapped" in entry.text for entry in client.entries("NOTE"))
