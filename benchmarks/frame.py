"""One frame's decision through `kb.start().step`, against other engines with equal answers."""

import gc
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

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


def _timed(
    step: Callable[..., Any], release: Callable[[], None], events: list[list[Frame]]
) -> tuple[list[float], list[Any]]:
    """Each event's seconds, and each frame's answer."""
    seconds, answers = [], []
    gc.collect()
    for frames in events:
        began = time.process_time()
        answers += [step(now, values) for now, values in frames]
        seconds.append(time.process_time() - began)
        release()
    return seconds, answers


def rows(folder: Path) -> Iterator[Row]:
    rules, events = operator_rules(), swings(EVENTS)
    for leaves in (12, 250, 2000):
        trees = [fitted_tree(leaves, seed) for seed in (3, 4)]
        write_knowledge(folder / f"frame{leaves}", trees, rules)
        began = time.process_time()
        kb = kbrun.load(folder / f"frame{leaves}")
        kb.start()
        yield Row(f"Load two trees of {leaves:,} leaves", time.process_time() - began, "s")
        passes = []
        for _ in range(2):  # in the first, Experta meets each combination of votes
            session = kb.start()
            session.step(-1 / 60, events[0][0][1])
            ours, states = _timed(session.step, session.scanner.reset_outputs, events)
            passes.append(sum(ours) / len(states) * 1e6)
        yield Row(
            f"One frame, {leaves:,} leaves", passes[1], "us", f"first pass {passes[0]:.1f} us"
        )
        expected = [(bool(state.ost), bool(state.osb)) for state in states]
        assert len(set(expected)) == 4, "the events do not bring out every answer"
        for name, engine, count, target in RIVALS:
            rival = engine(trees, rules)
            theirs, answers = _timed(rival.step, rival.release, events[:count])
            if answers != expected[: count * EVENT_FRAMES]:
                sys.exit(f"{name} and kbrun disagree, with {leaves} leaves")
            detail = f"{sum(theirs) / len(answers) * 1e6:,.0f} us, equal on {len(answers):,} frames"
            yield Row(f"  faster than {name}", sum(theirs) / sum(ours[:count]), "x", detail, target)
