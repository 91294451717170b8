"""The figures of docs/line.md: on two sources, or on the library in the folder that is given."""

import csv
import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from two_sources import START, System, phases, sampled, slipping, swinging, table, with_dc_offset

import kbrun

LINE = kbrun.load("line")

CURRENT_SCALE = 7  # so that `least_current` hides no lightly loaded line
CASES = 200


def terminals(record, network, faulted_line):
    """Both ends of each healthy line. The current is worked out from the noisy bus voltages."""

    def voltage(bus):
        size, angle = (record.channels[f"{bus}.{name}"].values for name in ("v", "v_angle"))
        return size * np.exp(1j * np.radians(angle))

    for line in network["branches"]:
        if line["kind"] == "line" and line["name"] != faulted_line:
            ends = voltage(line["from"]), voltage(line["to"])
            for near, far in (ends, ends[::-1]):
                current = (near - far) / (line["r"] + 1j * line["x"]) + 0.5j * line["b"] * near
                yield line["name"], table(record.time, near, CURRENT_SCALE * current, noise=0)


def on_a_grid(folder):
    network = json.loads((folder / "network.json").read_text())
    for event in csv.DictReader((folder / "labels.csv").read_text().splitlines()):
        stable, centre = event["label"] == "stable", event["centre"].split()
        trips = [
            LINE.run(record).decision == "OST"
            for line, record in terminals(
                kbrun.read(folder / event["file"]), network, event["place"]
            )
            if stable or line in centre
        ]
        if stable:
            yield "stable events that trip any terminal", any(trips)
        elif trips:
            yield "unstable events that trip a centre line", any(trips)
        for trip in trips:
            yield f"terminals that trip, of {'all in stable events' if stable else 'centres'}", trip


def measured(random, duration, phasors, fault_at=None, unbalanced=False):
    """As waveforms, or as phasors that lose 2% of their frames or have one wild angle."""
    offset = random.choice([0, random.uniform(-2, 2)])
    if unbalanced or random.random() < 0.3:
        nominal = random.choice([50.0, 60.0])
        time = np.arange(0, duration, 1 / (24 * nominal))
        v, i, v2, i2 = (*phasors(time), 0, 0)[:4]
        currents = phases(time, i, i2, nominal + offset)
        if fault_at:
            currents = with_dc_offset(time, currents, fault_at, random.uniform(0.015, 0.08))
        return sampled(time, phases(time, v, v2, nominal + offset), currents, nominal)
    time = np.arange(0, duration, 1 / random.choice([30, 50, 60, 120, 240]))
    turning = np.exp(2j * np.pi * offset * time)
    record = table(time, *(each * turning for each in phasors(time)[:2]), seed=random)
    if random.random() < 0.5:
        lost = random.random(len(time)) < 0.02
        for channel in record.channels.values():
            channel.values[lost] = np.nan
    else:
        record.channels["L1.v_angle"].values[random.integers(len(time))] += random.uniform(40, 320)
    return record


def slip(random, system):
    hertz = random.choice([-1, 1]) * np.exp(random.uniform(np.log(0.2), np.log(5)))
    run_up = random.choice([1e-6, 0.3])
    record = measured(
        random, 0.9 + 2.3 / abs(hertz), lambda t: system.healthy(slipping(t, hertz, run_up=run_up))
    )
    trip = LINE.run(record).ost_time
    first = bool(trip) and abs(slipping(trip, hertz, run_up=run_up)) < 480
    yield "slips that trip", bool(trip)
    yield f"slips {'under' if abs(hertz) < 2 else 'over'} 2 Hz that trip on the first", first


def stable_swing(random, system):
    peak, period = random.choice([-1, 1]) * random.uniform(120, 170), random.uniform(0.6, 3)
    record = measured(
        random, START + 2 * period, lambda t: system.healthy(swinging(t, peak, period))
    )
    yield "stable swings that trip", LINE.run(record).decision == "OST"


def fault_in_a_swing(random, system):
    hertz, distance = random.uniform(0.3, 2), random.uniform(0.01, 0.3)
    shunt, at = random.choice([0, 0, 1, 3]), START + 0.15 + random.uniform(80, 170) / 360 / hertz

    def phasors(time):
        delta = slipping(time, hertz)
        pairs = zip(
            system.faulted(delta, distance, shunt), (*system.healthy(delta), 0, 0), strict=True
        )
        return [np.where(time >= at, *pair) for pair in pairs]

    outputs = LINE.run(measured(random, at + 0.25, phasors, at, shunt > 0)).outputs
    for delay in (130, 200):
        released = all(output.off and output.off < at + delay / 1000 for output in outputs)
        yield f"faults in a swing that release OSB within {delay} ms", released


def on_two_sources():
    random = np.random.default_rng(2718)
    for case in (slip, stable_swing, fault_in_a_swing) * CASES:
        system = System(
            place=random.uniform(0.07, 0.93),
            ratio=random.choice([1, random.uniform(0.7, 1.4)]),
            angle=random.uniform(72, 90),
            size=random.choice([0.15, 0.5, 1.5]),
            polarity=random.choice([1, -1]),
        )
        yield from case(random, system)


if __name__ == "__main__":
    counts = Counter(on_a_grid(Path(sys.argv[1])) if sys.argv[1:] else on_two_sources())
    for name in sorted({name for name, _ in counts}):
        print(f"{counts[name, True]:4} of {counts[name, True] + counts[name, False]:4}  {name}")
