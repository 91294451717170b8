"""How soon a plain angle threshold decides.

    python benchmarks/threshold.py EVENTS KB SIGNAL [TRAINING]

It is set as low as it can be with no false trip: on the simulated TRAINING events, as a relay's
would be, and with hindsight on EVENTS themselves. Like the trees, it needs two frames in a row.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np

import kbrun
from kbrun.studies.library import read_library
from kbrun.studies.replay import for_each_event


def confirmed(kb, signal, path):
    """Each frame's time, and the angle that it and the frame before both reach."""
    signals = kb.signals(kbrun.read(path), [signal])
    angle = np.nan_to_num(signals.channels[signal].values)
    return signals.time[1:], np.minimum(angle[1:], angle[:-1])


def main(folder, kb, signal, training=None):
    events = read_library([Path(folder)])
    work = partial(confirmed, kbrun.load(kb), signal)
    courses = list(zip(events, for_each_event(work, [one.path for one in events]), strict=True))
    if training:
        stable = (one for one in read_library([Path(training)]) if not one.unstable)
        show(
            "set on training events",
            max(one.details["largest_separation"] for one in stable),
            courses,
        )
    hindsight = max(angle.max() for event, (_, angle) in courses if not event.unstable)
    show("set with hindsight", hindsight, courses)


def show(name, threshold, courses):
    trips = [
        (event.unstable, time[angle > threshold][0] - event.t_clear)
        for event, (time, angle) in courses
        if angle.max() > threshold
    ]
    times = [time for unstable, time in trips if unstable]
    slips = sum(event.unstable for event, _ in courses)
    print(
        f"{name}: {threshold:.0f} deg, {len(trips) - len(times)} false trips, "
        f"{len(times)} of {slips} slips, a mean of {np.mean(times) * 1e3:.0f} ms after clearing"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
