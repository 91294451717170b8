"""Rebizant and Feser's ranking of signals: how far apart stable and unstable events lie."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kbrun.kb.detector import Floats
from kbrun.learn.rows import Flags

INSTANTS = np.linspace(0.02, 1.44, 72)  # seconds after clearing
RANGE = (1, 99)  # percentiles; an impedance has no largest value


@dataclass(frozen=True)
class Distances:
    """Δ1 is the difference of the two classes' means, and Δ2 that of their standard deviations.
    Each is taken at every instant, as a share of the signal's range."""

    signal: str
    mean_1: float
    max_1: float
    mean_2: float
    max_2: float


def rank_signals(names: Sequence[str], courses: Floats, unstable: Flags) -> list[Distances]:
    """`courses` is by event, signal and instant. The most telling signal comes first, and one
    that is never known in both classes is left out."""
    found = (_distances(name, courses[:, n], unstable) for n, name in enumerate(names))
    return sorted(filter(None, found), key=lambda one: -(one.mean_1 + one.mean_2))


def _distances(name: str, course: Floats, unstable: Flags) -> Distances | None:
    known = np.isfinite(course)
    compared = known[unstable].any(axis=0) & known[~unstable].any(axis=0)
    if not compared.any():
        return None
    low, high = np.percentile(course[known], RANGE)
    scaled = (np.where(known, course, np.nan).clip(low, high) - low) / (high - low or 1)
    slipping, holding = scaled[unstable][:, compared], scaled[~unstable][:, compared]
    first = abs(np.nanmean(slipping, axis=0) - np.nanmean(holding, axis=0))
    second = abs(np.nanstd(slipping, axis=0) - np.nanstd(holding, axis=0))
    return Distances(name, *map(float, (first.mean(), first.max(), second.mean(), second.max())))
