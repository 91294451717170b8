"""How soon a plain angle threshold decides: `python benchmarks/threshold.py EVENTS KB SIGNAL`.

The threshold is the lowest that trips no stable event of these very events, which favours it. Like
the trees, it needs two frames in a row.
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


def main(folder, kb, signal):
    events = read_library([Path(folder)])
    work = partial(confirmed, kbrun.load(kb), signal)
    courses = list(zip(events, for_each_event(work, [one.path for one in events]), strict=True))
    threshold = max(angle.max() for event, (_, angle) in courses if not event.unstable)
    times = [
        time[angle > threshold][0] - event.t_clear
        for event, (time, angle) in courses
        if event.unstable and angle.max() > threshold
    ]
    slips = sum(event.unstable for event in events)
    print(f"{threshold:.0f} deg trips {len(times)} of {slips} slips,", end=" ")
    print(f"a mean of {np.mean(times) * 1e3:.0f} ms after clearing")


if __name__ == "__main__":
    main(*sys.argv[1:])
