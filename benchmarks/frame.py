"""One frame's decision through `kb.start().step`, against other engines with equal answers."""

import gc
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import rivals
from measure import Row
from scheme import EVENT_FRAMES, Frame, fitted_tree, operator_rules, swings, write_knowledge

import kbrun

EVENTS = 40
RIVALS = (  # name, engine, the events that it is given, target
    ("tuned CLIPS", rivals.Clips, EVENTS, 10),
    ("plain Experta", rivals.Experta, 1, 100),
    ("zen-engine", rivals.Zen, 2, None),
    ("scikit-learn's predict", rivals.ScikitLearn, 10, None),
)


def _timed(step: Callable[..., Any], frames: list[Frame]) -> tuple[float, list[Any]]:
    frames = [(now, dict(values)) for now, values in frames]  # just made, for either side alike
    began = time.process_time()
    answers = [step(now, values) for now, values in frames]
    return time.process_time() - began, answers


def _race(kb: Any, rival: Any, events: list[list[Frame]]) -> tuple[float, float]:
    """Microseconds a frame, for kbrun and the rival. They take turns, event by event, so that
    both meet the same spells of a busy machine."""
    session, seconds, seen = kb.start(), np.zeros(2), set()
    session.step(-1 / 60, events[0][0][1])
    gc.collect()
    for frames in events:
        ours, states = _timed(session.step, frames)
        theirs, answers = _timed(rival.step, frames)
        if answers != [(bool(state.ost), bool(state.osb)) for state in states]:
            sys.exit(f"{type(rival).__name__} and kbrun disagree")
        seconds += ours, theirs
        seen.update(answers)
        session.scanner.reset_outputs()
        rival.release()
    assert len(seen) == 4 or len(events) < EVENTS, "the events do not bring out every answer"
    return tuple(seconds / (len(events) * EVENT_FRAMES) * 1e6)


def rows(folder: Path) -> Iterator[Row]:
    rules, events = operator_rules(), swings(EVENTS)
    for leaves in (12, 250, 2000):
        trees = [fitted_tree(leaves, seed) for seed in (3, 4)]
        write_knowledge(folder / f"frame{leaves}", trees, rules)
        began = time.process_time()
        kb = kbrun.load(folder / f"frame{leaves}")
        kb.start()
        yield Row(f"Load two trees of {leaves:,} leaves", time.process_time() - began, "s")
        first, _ = _race(kb, rivals.Clips(trees, rules), events)
        yield Row("One frame, while Experta meets each combination of votes", first, "us")
        for name, engine, count, target in RIVALS:
            ours, theirs = _race(kb, engine(trees, rules), events[:count])
            detail = (
                f"{ours:.1f} against {theirs:,.0f} us, equal on {count * EVENT_FRAMES:,} frames"
            )
            yield Row(f"  faster than {name}", theirs / ours, "x", detail, target)
