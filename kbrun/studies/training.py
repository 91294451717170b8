"""Train a detector on a sliding window, set its threshold, and put it into a candidate."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kbrun.compiler.trees import LINE_WIDTH, Feature
from kbrun.kb.builtins import MODEL
from kbrun.kb.detector import MAX_WINDOW, Detector, sample_ages
from kbrun.kb.diagnostics import InputError
from kbrun.kb.memory import TOLERANCE
from kbrun.kb.model import CONFIRMATION, SELF
from kbrun.learn.detectors import MODELS, fit_detector
from kbrun.records.record import Floats
from kbrun.studies.candidates import Candidate
from kbrun.studies.courses import Course
from kbrun.studies.library import LabelledEvent

HELD_OUT = 0.25  # of the families
LEAST_THRESHOLD = 0.5  # the paper's
THRESHOLD_DIGITS = 4
MOST_WINDOWS = 60_000  # more take longer, and teach so small a model no more
STABLE_SHARE = 0.7  # of the windows learned from
# An early decision is won or lost soon after clearing, so later windows are thinned out.
EARLY = {False: 0.5, True: 0.25}  # seconds, for a stable and an unstable event
LATE_WEIGHT = {False: 0.15, True: 0.3}


@dataclass(frozen=True)
class Recipe:
    model: str
    window: float
    samples: int
    false_trips: float  # the share of held-out stable events that the threshold may let trip
    max_rows: int
    seed: int = 0

    def __post_init__(self) -> None:
        if self.model not in MODELS:
            hint = f"choose tree, {', '.join(MODELS)}"
            raise InputError(f"there is no model '{self.model}'", "--model", hint)
        if not 0 < self.window <= MAX_WINDOW:
            raise InputError(f"a window is above 0 and at most {MAX_WINDOW:g} s", "--window")
        if not 0 <= self.false_trips < 1:
            raise InputError("this is a share from 0 % to under 100 %", "--false-trips")


@dataclass(frozen=True)
class Trained:
    recipe: Recipe
    signal: Feature
    detector: Detector
    threshold: float
    rows: int
    held_out: tuple[LabelledEvent, ...]


def train(courses: Sequence[Course], signal: Feature, recipe: Recipe) -> Trained:
    """`courses` must hold the signal and the knowledge base's confirmation time."""
    random = np.random.default_rng(recipe.seed)
    learning, held_out = split_by_family(courses, random)
    ages = sample_ages(recipe.window, recipe.samples)
    rows = min(recipe.max_rows, MOST_WINDOWS)
    stable_rows = round(rows * STABLE_SHARE)
    stable = _examples(learning, False, signal.name, ages, stable_rows, random)
    unstable = _examples(learning, True, signal.name, ages, rows - stable_rows, random)
    windows = np.concatenate((stable, unstable))
    labels = np.repeat([0.0, 1.0], [len(stable), len(unstable)])
    detector = fit_detector(recipe.model, windows, labels, signal.unit, recipe.window, recipe.seed)
    peaks = [
        confirmed_peak(one, detector, signal.name) for one in held_out if not one.event.unstable
    ]
    threshold = threshold_for(peaks, recipe.false_trips)
    events = tuple(one.event for one in held_out)
    return Trained(recipe, signal, detector, threshold, len(windows), events)


def split_by_family(
    courses: Sequence[Course], random: np.random.Generator
) -> tuple[list[Course], list[Course]]:
    """Those to learn from, and those held out. Wholly stable families are drawn apart."""
    slipping = {one.event.family for one in courses if one.event.unstable}
    holding = {one.event.family for one in courses} - slipping
    held: set[str] = set()
    for families in (holding, slipping):
        # In the library's order: a family's name may be a path, which differs between machines.
        listed = [*dict.fromkeys(c.event.family for c in courses if c.event.family in families)]
        held.update(random.permutation(listed)[: math.ceil(len(listed) * HELD_OUT)])
    sides = [[one for one in courses if (one.event.family in held) == side] for side in (0, 1)]
    if any(len({one.event.unstable for one in side}) < 2 for side in sides):
        message = "too few events: both the training and the held-out part need both labels"
        raise InputError(message, help="simulate a few hundred with `kbrun simulate`")
    return sides[0], sides[1]


def _examples(
    courses: Sequence[Course],
    unstable: bool,
    signal: str,
    ages: Floats,
    most: int,
    random: np.random.Generator,
) -> Floats:
    """Windows of one class, drawn from the frames on which the detector may vote."""
    chosen = [one for one in courses if one.event.unstable == unstable]
    frames = [_telling_times(one) for one in chosen]
    # Keeping the least of these keys is a weighted draw without replacement.
    keys = [
        random.exponential(size=len(t)) / _weights(c, t)
        for c, t in zip(chosen, frames, strict=True)
    ]
    last = np.sort(np.concatenate(keys))[:most].max(initial=0)
    drawn = zip(chosen, frames, keys, strict=True)
    windows = np.concatenate([one.windows(signal, t[key <= last], ages) for one, t, key in drawn])
    windows = windows[np.isfinite(windows).all(axis=1)]
    if len(windows) < len(ages):
        message = f"too few {chosen[0].event.label} frames have a whole window of '{signal}'"
        hint = (
            "shorten --window; frames count where 'healthy' and 'swing' hold and 'fault' does not"
        )
        raise InputError(message, help=hint)
    return np.asarray(windows)


def _telling_times(course: Course) -> Floats:
    """Before its last clearing no event is settled, and after its slip anyone can tell."""
    event, times = course.event, course.time[course.may_vote]
    if event.unstable and event.last_clearing is not None:
        times = times[times >= event.last_clearing]
    return times[times <= event.deadline]


def _weights(course: Course, times: Floats) -> Floats:
    event = course.event
    start = times[:1] if event.last_clearing is None else event.last_clearing
    return np.where(times < start + EARLY[event.unstable], 1, LATE_WEIGHT[event.unstable])


def confirmed_peak(course: Course, detector: Detector, signal: str) -> float:
    """The highest score that lasts for the confirmation time: any lower threshold trips."""
    scores = detector.score(course.windows(signal, course.time, detector.ages))
    scores = np.where(course.may_vote & np.isfinite(scores), scores, -np.inf)
    if len(scores) < 2:
        return -math.inf
    period = np.median(np.diff(course.time))
    frames = 1 + max(0, math.ceil((course.signals[CONFIRMATION][0] - TOLERANCE) / period))
    return float(sliding_window_view(scores, min(frames, len(scores))).min(axis=1).max())


def threshold_for(peaks: Sequence[float], false_trips: float) -> float:
    """The lowest that at most this share of the peaks exceed."""
    peak = max(LEAST_THRESHOLD, sorted(peaks, reverse=True)[int(false_trips * len(peaks))])
    return float(math.ceil(peak * 10**THRESHOLD_DIGITS) / 10**THRESHOLD_DIGITS)


def plant(draft: Candidate, trained: Trained, origin: str) -> None:
    """The detector takes the place of the source's tree."""
    prefix = "" if draft.source == SELF else f"{draft.source}_"
    score, threshold, file = f"{prefix}score", f"{prefix}score_limit", f"{prefix}model.json"
    definitions = {
        threshold: f"setting {threshold} = {trained.threshold}",
        score: f'let {score} = {MODEL}({trained.signal.name}, file: "{file}")',
    }
    rules = [
        f'rule slipping "The detector foresees a slip" when {score} > {threshold} then unstable',
        f'rule holding "The detector foresees no slip" when {score} <= {threshold} then stable',
    ]
    beside = {file: trained.detector.as_json()}
    draft.plant_rules(_remarks(trained, origin), trained.signal, definitions, rules, beside)


def _remarks(trained: Trained, origin: str) -> list[str]:
    recipe = trained.recipe
    paragraphs = (
        f"Learned by `kbrun learn --model {recipe.model}` from {origin}.",
        f"Fitted to {trained.rows} windows of {recipe.samples} samples over {recipe.window:g} s, "
        f"seed {recipe.seed}. The threshold lets at most {recipe.false_trips:.2%} of the stable "
        f"ones among {len(trained.held_out)} held-out events trip.",
    )
    return [
        line
        for text in paragraphs
        for line in textwrap.wrap(text, LINE_WIDTH - 2, break_on_hyphens=False)
    ]
