"""Against independent implementations: tshark's dissector and pyc37's server."""

import cmath
import json
import math
import re
import shutil
import struct
import subprocess
import sys
from collections import defaultdict

import numpy as np
import pytest
from live.streams import SECOND, knowledge

import kbrun
from kbrun.live.configuration import (
    AnalogChannel,
    Configuration,
    Fragments,
    PhasorChannel,
    Station,
    encode,
    parse,
)
from kbrun.live.frames import Frame, Kind, Splitter
from kbrun.live.measurements import Decoder
from kbrun.live.playback import Playback

needs_tshark = pytest.mark.skipif(not shutil.which("tshark"), reason="tshark is not installed")
NUMBER = r" *(-?[\d.]+)"
LINE = re.compile(
    rf'Phasor #\d+: "(.*)",{NUMBER}([VA]) ∠{NUMBER}°'
    rf"|(?:actual frequency|Actual frequency value|Rate of change of frequency):{NUMBER}"
    rf'|Analog value #\d+: ".*",{NUMBER}'
    r"|Digital status word #\d+: 0x(\w+)"
)


def tshark(capture, *options):
    command = ["tshark", "-n", "-r", capture, *options]
    return subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout


def by_tshark(capture):
    """For each ID code, its data frames: the fraction of a second, then every value."""
    streams = defaultdict(list)
    for text in tshark(capture, "-V", "-O", "synphasor").split("Synchrophasor Protocol, ")[1:]:
        if text.startswith("Data Frame [correct]"):
            values = [int(re.search(r"\(raw\): (\d+)", text)[1])]
            for name, size, unit, angle, hertz, analog, word in LINE.findall(text):
                if size:
                    values.append((name.strip(), unit, float(size), float(angle)))
                else:
                    values.append(int(word, 16) if word else float(hertz or analog))
            streams[int(re.search(r"source ID\): (\d+)", text)[1])].append(values)
    return streams


def by_kbrun(packets):
    splitters, decoders, streams = defaultdict(Splitter), {}, defaultdict(list)
    for sender, payload in packets:
        for frame in splitters[sender].feed(payload):
            if frame.kind in (Kind.CFG2, Kind.CFG3):
                body = Fragments().add(frame.body) if frame.kind == Kind.CFG3 else frame.body
                decoders[frame.id_code] = Decoder(parse(frame.kind, body))
            elif frame.kind == Kind.DATA:
                decoder = decoders[frame.id_code]
                values = zip(decoder.sources, decoder.values(frame.body), strict=True)
                streams[frame.id_code].append((frame.fraction, list(values)))
    assert not any(splitter.damaged for splitter in splitters.values())
    return streams


def assert_same(ours, theirs):
    assert {key: len(one) for key, one in ours.items()} == {k: len(v) for k, v in theirs.items()}
    for id_code, frames in theirs.items():
        for (fraction, values), expected in zip(ours[id_code], frames, strict=True):
            assert fraction == expected[0]
            wanted, place = iter(expected[1:]), None
            for source, value in values:
                if source.place != place:
                    place, shown = source.place, next(wanted)
                if source.is_phasor:
                    name, unit, size, angle = shown
                    assert name.startswith(source.name) and source.unit in (unit, "pu")
                    error = abs(value - cmath.rect(size, math.radians(angle)))
                    assert error <= 6e-4 + 1e-5 * size  # tshark prints three decimals
                else:
                    assert abs(value - (bool(shown & source.bit) if source.bit else shown)) < 6e-4
            assert next(wanted, None) is None


def capture_of(frames, folder):
    dump = "".join(f"000000 {frame.hex(' ')}\n" for frame in frames)
    (folder / "dump.txt").write_text(dump)
    command = ["text2pcap", "-q", "-u", "4713,4713", folder / "dump.txt", folder / "own.pcap"]
    subprocess.run(command, check=True, capture_output=True)
    return folder / "own.pcap"


@needs_tshark
@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("1PMU_TCP", [252]),
        ("1PMU_UDP", [356]),
        ("2PMUsInSync_TCP", [1501, 1501]),
        ("4in1PMU_TCP", [1342]),
    ],
)
def test_public_captures_decode_as_tshark_decodes_them(shared, name, counts):
    capture = shared / "records" / "c37118" / f"C37.118_{name}.pcap"
    fields = ["-e", "ip.src", "-e", "ip.dst", "-e", "tcp.payload", "-e", "udp.payload"]
    rows = tshark(capture, "-Y", "tcp or synphasor", "-T", "fields", *fields)
    packets = [
        (tuple(row.split()[:2]), bytes.fromhex("".join(row.split()[2:])))
        for row in rows.splitlines()
    ]
    ours = by_kbrun(packets)
    assert [len(frames) for frames in ours.values()] == counts
    assert_same(ours, by_tshark(capture))


@needs_tshark
def test_the_public_raw_stream_decodes_as_tshark_decodes_it(shared, tmp_path):
    stream = (shared / "records" / "c37118" / "phasortoolbox_stream.bin").read_bytes()
    frames, start = [], 0
    while start < len(stream):
        frames.append(stream[start : start + int.from_bytes(stream[start + 2 : start + 4])])
        start += len(frames[-1])
    ours = by_kbrun(("", stream[at : at + 1000]) for at in range(0, len(stream), 1000))
    assert [len(frames) for frames in ours.values()] == [1342]
    assert_same(ours, by_tshark(capture_of(frames, tmp_path)))


@needs_tshark
@pytest.mark.parametrize("kind", [Kind.CFG2, Kind.CFG3])
def test_integer_formats_and_scaling_agree_with_tshark(kind, tmp_path):
    shift = 0.25 * (kind == Kind.CFG3)
    phasors = (PhasorChannel("VA", False, 9.15527, shift), PhasorChannel("IA", True, 0.45776))
    analogs, bits = (AnalogChannel("P"),), tuple("abcdefghijklmnop")
    stations = tuple(Station(f"S{form}", form, form, phasors, analogs, bits) for form in (0, 1))
    config = Configuration(1000, stations, 30)
    numbers = [0, 14635, -7318, 1092, 500, 2500, -30, 77, 0x3C12]
    frames = [
        Frame(kind, 1, SECOND, 0, encode(kind, config)).encoded(),
        Frame(Kind.DATA, 1, SECOND, 33, struct.pack(config.layout, *numbers * 2)).encoded(),
    ]
    assert_same(by_kbrun(("", frame) for frame in frames), by_tshark(capture_of(frames, tmp_path)))


@needs_tshark
def test_tshark_reads_the_records_values_in_what_play_sends(root, tmp_path):
    record = kbrun.read(root / "examples" / "events" / "smib_unstable.csv")
    playback = Playback(record)
    frames = [playback.answer(Kind.CFG2, SECOND), *(f for _, f in playback.frames(SECOND))]
    currents = [values[2] for values in by_tshark(capture_of(frames, tmp_path))[1]]
    assert {current[:2] for current in currents} == {("i [pu]", "A")}
    sizes = np.array([current[2] for current in currents])
    assert sizes == pytest.approx(record.channels["G1.i"].values, abs=6e-4)


PYC37_SERVER = """
import collections.abc, logging, os, sys, threading, time
logging.disable()
from pyc37.pmu import Pmu

if __name__ == "__main__":
    pmu = Pmu(ip="127.0.0.1", port=0)
    pmu.set_configuration()
    pmu.set_header()
    pmu.run()
    print(pmu.socket.getsockname()[1], flush=True)
    waiting = threading.Thread(target=os.read, args=(0, 1))
    waiting.start()
    while waiting.is_alive():
        pmu.send(pmu.ieee_data_sample)
        time.sleep(0.03)
    pmu.stop()
    os._exit(0)  # its queues would wait for ever to be read
"""


def test_watch_follows_pyc37s_server(cli, tmp_path):
    pytest.importorskip("psutil")
    (tmp_path / "pmu.py").write_text(PYC37_SERVER)
    (tmp_path / "map.toml").write_text('[line.L1]\nvoltage = ["VA", "VB", "VC"]\ncurrent = "I1"')
    rules = "each line {\n input v: kV\n input i: A\n rule r when v > 1 kV and i > 1 A then OST\n}"
    kb = knowledge(tmp_path, rules)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, tmp_path / "pmu.py"], **pipes) as server:
        address = f"127.0.0.1:{int(server.stdout.readline())}"
        options = ["--id", 7734, "--map", tmp_path / "map.toml", "--journal", tmp_path / "j.db"]
        outcome = cli("watch", address, "--kb", kb.path, *options, "--duration", 3, "--json")
    entries = [json.loads(line) for line in outcome.out.splitlines()]
    assert outcome.status == 0, outcome.err
    saved = kbrun.read(next(one["event"] for one in entries if one["kind"] == "EVENT"))
    # The sample frame of the standard: 134 kV and 500 A.
    assert np.nanmedian(saved.channels["L1.v"].values) == pytest.approx(134, rel=1e-3)
    assert np.nanmedian(saved.channels["L1.i"].values) == pytest.approx(500, rel=1e-3)
