"""Small streams, and a client that needs no socket, for the live tests."""

import struct
from contextlib import contextmanager
from threading import Thread

import numpy as np

import kbrun
from kbrun.live.address import Address
from kbrun.live.configuration import AnalogChannel, Configuration, Station, encode
from kbrun.live.dialogue import Dialogue
from kbrun.live.frames import Frame, Kind
from kbrun.live.monitor import Monitor
from kbrun.live.playback import Playback
from kbrun.live.server import Server
from kbrun.live.wiring import Setup
from kbrun.records.record import Channel, Record

SECOND = 1_700_000_000
RULES = """
each generator {
  input angle: deg (hold: 30 ms)
  rule swinging when angle > 60 deg then OSB
  rule slipping "past [bold]the[/] limit" when angle > 120 deg then OST
}
"""


def knowledge(folder, text=RULES):
    (folder / "rules.kbr").write_text(text, encoding="utf-8")
    return kbrun.load(folder / "rules.kbr")


def angles(values, rate=50):
    channels = {"G1.angle": Channel(np.array(values, dtype=float), "deg")}
    return Record("swing.csv", np.arange(len(values)) / rate, channels)


def configuration(name="angle [deg]", extra=(), scale=1.0):
    """One station with float analogs, at 50 frames/s."""
    analogs = (AnalogChannel(name, scale), *map(AnalogChannel, extra))
    return Configuration(1000, (Station("G1", 1, 4, analogs=analogs),), 50)


def described(config, kind=Kind.CFG2):
    return Frame(kind, 1, SECOND, 0, encode(kind, config)).encoded()


def data(number, *analogs, status=0):
    body = struct.pack(f">Hhh{len(analogs)}f", status, 0, 0, *analogs)
    return Frame(Kind.DATA, 1, SECOND + number // 50, number % 50 * 20, body).encoded()


class Client:
    def __init__(self, kb, channel_map=None):
        self.notices, self.sent = [], []
        self.monitor = Monitor(Setup("stream", kb, channel_map), self.notices.append)
        self.dialogue = Dialogue(self.monitor, self.sent.append)
        self.counts = self.monitor.counts

    def hear(self, *frames, now=0.0):
        self.dialogue.hear(b"".join(frames), now)
        return self

    def hear_played(self, record):
        playback = Playback(record)
        self.hear(playback.answer(Kind.HEADER, SECOND), playback.answer(Kind.CFG3, SECOND))
        self.hear(*(frame for _, frame in playback.frames(SECOND)))
        self.monitor.finish()
        return self

    def entries(self, *kinds):
        return [notice.entry for notice in self.notices if notice.entry.kind in kinds]

    def timeline(self, *kinds):
        return [(entry.kind, entry.on, round(entry.time, 3)) for entry in self.entries(*kinds)]

    def saved(self):
        return [notice.record() for notice in self.notices if notice.entry.kind == "EVENT"]


@contextmanager
def serving(record, udp=False, speed=1000.0, port=0):
    server = Server(Playback(record), Address("127.0.0.1", port, udp), speed)
    thread = Thread(target=server.serve)
    thread.start()
    try:
        yield server
    finally:
        server.stop.set()
        thread.join()
