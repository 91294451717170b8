"""Follow 10 PMUs at 240 frames/s over TCP: frames lost, memory, and the time to a decision.

    python benchmarks/live.py [SECONDS]

Another process serves the stream. The watch runs whole: `ieee39`, the journal, saved events and
the terminal view. A frame's delay runs from just before it is sent until it has been decided.
"""

import os
import sys
import tempfile
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter
from time import time as wall_clock

import numpy as np
import psutil
from rich.console import Console

import kbrun
from kbrun.cli.main import tune_process
from kbrun.live.address import Address
from kbrun.live.frames import Kind
from kbrun.live.journal import Journal
from kbrun.live.link import Link
from kbrun.live.playback import Playback
from kbrun.live.server import Server
from kbrun.live.watching import Watch
from kbrun.live.wiring import Setup
from kbrun.records.record import Channel, Record
from kbrun.report.board import show_live

RATE = 240
EVENT = Path(__file__).resolve().parent.parent / "examples" / "events" / "ieee39_stable.csv"
CYCLE = 20.0  # seconds: a fault and its swing, then a slow return to the first state


def stream(seconds: float) -> Record:
    """The example event at 240 frames/s, again and again, with noise on every frame."""
    event, noise = kbrun.read(EVENT), np.random.default_rng(0)
    time = np.arange(round(seconds * RATE)) / RATE
    channels = {}
    for name, channel in event.channels.items():
        is_angle = name.endswith("_angle")
        values = np.unwrap(channel.values, period=360) if is_angle else channel.values
        values = np.interp(time % CYCLE, [*event.time, CYCLE - 3], [*values, values[0]])
        values += noise.normal(0, 0.02 if is_angle else 2e-4, len(time))
        channels[name] = Channel(values, channel.unit)
    return Record(EVENT.name, time, channels)


def serve(seconds: float, pipe) -> None:
    """Sends its address, and at the end when each data frame left."""
    sent, begun = [], wall_clock()

    class Prepared(Playback):
        """Frames made beforehand: a real PMU does not take this computer's time to make them."""

        def frames(self, started):
            return ready

        def answer(self, kind, started):
            return super().answer(kind, begun)

    class TimedServer(Server):
        def play(self, receive, send):
            def timed(frame):
                if frame[1] >> 4 == Kind.DATA:
                    sent.append(perf_counter())
                send(frame)

            return super().play(receive, timed)

    playback = Prepared(stream(seconds))
    ready = list(Playback.frames(playback, begun))
    server = TimedServer(playback, Address("127.0.0.1", 0), once=True)
    pipe.send(server.address)
    server.serve()
    pipe.send(sent)


def measure(seconds: float = 120.0) -> dict[str, float]:
    """Memory is compared between the two halves of the run, so give it at least two cycles."""
    context = get_context("spawn")
    pipe, far_end = context.Pipe()
    server = context.Process(target=serve, args=(seconds, far_end), daemon=True)
    server.start()
    decided = np.full(round(seconds * RATE), np.nan)
    memory, process = [], psutil.Process()
    with (
        tempfile.TemporaryDirectory() as folder,
        Path(os.devnull).open("w", encoding="utf-8") as screen,
    ):
        journal = Journal(Path(folder) / "journal.sqlite")
        watch = Watch(
            Setup("benchmark", kbrun.load("ieee39")), Link(pipe.recv(), once=True), journal
        )
        take = watch.monitor.take

        def timed_take(frame):
            if is_decided := take(frame):
                decided[round(watch.monitor.decider.scanner.time * RATE)] = perf_counter()
            return is_decided

        def sampled(batches):
            for entries in batches:
                memory.append((watch.monitor.counts.decided, process.memory_info().rss / 1e6))
                yield entries

        watch.monitor.take = timed_take
        out = Console(file=screen, force_terminal=True, width=80)
        show_live(out, watch, sampled(watch.batches(seconds + 30)))
        events = len(journal.events())
    delays = (decided - np.array(pipe.recv())) * 1000
    server.join()
    first_half = max(size for count, size in memory if count <= len(decided) / 2)
    p99 = float(np.nanpercentile(delays, 99))
    return {
        "frames": len(decided),
        "frames_lost": int(np.isnan(decided).sum()),
        "events_saved": events,
        "median_ms": float(np.nanmedian(delays)),
        "p99_ms": p99,
        "longest_ms": float(np.nanmax(delays)),
        "p99_of_frame_period": p99 * RATE / 1000,
        "memory_mb": first_half,
        "memory_growth_mb": max(size for _, size in memory) - first_half,
    }


if __name__ == "__main__":
    tune_process()  # as the command does
    for figure, value in measure(*map(float, sys.argv[1:2])).items():
        print(f"{figure:<20} {value:.5g}")
