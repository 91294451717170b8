import cmath
import struct
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from live.streams import SECOND, Client, configuration, data, described, knowledge

from kbrun.kb.diagnostics import InputError
from kbrun.live.configuration import (
    Configuration,
    Fragments,
    PhasorChannel,
    Station,
    encode,
    parse,
)
from kbrun.live.frames import Frame, Kind, Splitter
from kbrun.live.measurements import Decoder

STREAM = [described(configuration()), *(data(n, n) for n in range(20))]


def test_the_standards_sample_command():
    frame = Frame(Kind.COMMAND, 7734, 0x44856030, 0x0F0BBFD0, b"\0\2")
    assert frame.encoded().hex() == "aa4100121e36448560300f0bbfd00002ce00"


@given(st.lists(st.integers(0, len(b"".join(STREAM))), max_size=40))
def test_frames_are_found_however_the_bytes_are_cut(cuts):
    whole, splitter = b"".join(STREAM), Splitter()
    edges = [0, *sorted(cuts), None]
    pieces = [whole[a:b] for a, b in zip(edges, edges[1:], strict=False)]  # noqa: RUF007
    assert [frame.encoded() for piece in pieces for frame in splitter.feed(piece)] == STREAM
    assert splitter.damaged == 0


@pytest.mark.parametrize("place", range(len(STREAM[5])))
def test_damage_anywhere_costs_only_its_own_frame(place):
    damaged = bytearray(STREAM[5])
    damaged[place] ^= 0x80
    splitter = Splitter()
    found = [f.encoded() for one in (*STREAM[:5], damaged, *STREAM[6:]) for f in splitter.feed(one)]
    assert (found, splitter.damaged) == (STREAM[:5] + STREAM[6:], 1)


def test_a_flood_of_false_starts_is_dropped_and_the_stream_goes_on():
    splitter = Splitter()
    for _ in range(20):
        assert splitter.feed(b"\xaa\x01\xff\xff" * 16000) == []
    assert [frame.encoded() for frame in splitter.feed(STREAM[1])] == [STREAM[1]]


def test_a_fragmented_configuration_is_joined_in_order_only():
    body = encode(Kind.CFG3, configuration())[2:]
    parts = [b"\0\1" + body[:9], b"\0\2" + body[9:30], b"\xff\xff" + body[30:]]
    fragments = Fragments()
    assert [fragments.add(part) for part in parts] == [None, None, body]
    assert parse(Kind.CFG3, body) == configuration()
    with pytest.raises(InputError, match="fragment"):
        fragments.add(parts[2])


@pytest.mark.parametrize(
    ("format", "numbers", "expected"),
    [
        (0, (300, -400), 150 - 200j),
        (1, (40000, 10000), cmath.rect(20000, 1)),
        (2, (3.0, -4.0), 3 - 4j),
        (3, (5.0, 0.5), cmath.rect(5, 0.5)),
        (0, (-0x8000, -0x8000), np.nan),
        (1, (0, -0x8000), np.nan),
    ],
)
def test_each_phasor_format_and_its_mark_for_absent_data(format, numbers, expected):
    station = Station("A", 1, format, (PhasorChannel("V", scale=0.5),), frequency=50)
    config = parse(Kind.CFG2, encode(Kind.CFG2, Configuration(1000, (station,), 50)))
    values = Decoder(config).values(struct.pack(config.layout, 0, *numbers, -250, 120))
    assert values == pytest.approx([expected, 49.75, 1.2], nan_ok=True)


@pytest.mark.parametrize(
    ("status", "usable"),
    [(0x8000, False), (0x4000, False), (0x2000, False), (0x0800, True), (0x0200, True)],
)
def test_a_status_word_disowns_only_its_own_station(status, usable):
    config = Configuration(1000, (Station("A", 1, 0), Station("B", 2, 0)), 50)
    values = Decoder(config).values(struct.pack(config.layout, status, 0, 0, 0, 0, 0))
    assert np.isfinite(values).tolist() == [usable, usable, True, True]


@st.composite
def mutated_frames(draw):
    """Damage under a right CRC, so that it reaches the parsers."""
    phasors = (PhasorChannel("V"), PhasorChannel("I", True))
    rich = Station("G2", 2, 1, phasors, configuration().stations[0].analogs, ("trip",) * 16)
    config = Configuration(1000, (*configuration().stations, rich), 50)
    kind = draw(st.sampled_from([Kind.CFG2, Kind.CFG3]))
    bodies = [(Kind.HEADER, b"{}"), (kind, encode(kind, config))]
    bodies += [(Kind.DATA, bytes(struct.calcsize(config.layout)))] * 4
    frames = []
    for number, (kind, body) in enumerate(bodies):
        body = bytearray(body)
        for _ in range(draw(st.integers(0, 2))):
            place, new = draw(st.integers(0, len(body))), draw(st.binary(max_size=4))
            body[place : place + draw(st.sampled_from([len(new)] * 5 + [0, 99]))] = new
        second = draw(st.sampled_from([SECOND] * 5 + [0, 2**32 - 1]))
        frames.append(Frame(kind, 1, second, number * 20, bytes(body)).encoded())
    return frames


@pytest.fixture(scope="module")
def kb(tmp_path_factory):
    return knowledge(tmp_path_factory.mktemp("kb"))


@pytest.mark.filterwarnings("error")
@settings(max_examples=200)
@given(frames=mutated_frames(), noise=st.binary(max_size=40))
def test_any_bytes_give_decisions_or_a_clear_error(kb, frames, noise):
    client = Client(kb)
    with suppress(InputError):
        client.hear(noise, *frames).hear(now=1.0)
    client.monitor.finish()
    counts = client.counts
    assert counts.decided + counts.late <= 4
    assert all(len(record.time) for record in client.saved())
