"""Linear combinations of features, for a tree to split on.

The border between stable and unstable runs slantwise through angle, speed and power, and each
way of losing step has its own. A tree follows such borders badly, so it is offered a few short
sums, fitted so that the largest of them follows the teacher's log odds.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kbrun.compiler.trees import Feature
from kbrun.kb.model import TREES
from kbrun.learn.rows import Flags
from kbrun.records.record import Floats

TERMS = 8
DIGITS = 4
STARTS = 3
RIDGE = 1e-4
DAMPING = 0.7


def sum_name(source: str) -> str:
    """Of the largest sum. The sums themselves add _1, _2 and so on."""
    return f"{source}_risk"


def is_sum(name: str) -> bool:
    """Whether a `let` was made here, and so goes when its tree is learned again."""
    return name.rstrip("_0123456789") in map(sum_name, TREES)


@dataclass(frozen=True)
class Combination:
    """`constant` plus each feature divided by its step."""

    constant: float
    steps: dict[int, float]  # by column

    def of(self, x: Floats) -> Floats:
        return self.constant + x[:, list(self.steps)] @ (1 / np.array(list(self.steps.values())))

    def text(self, features: Sequence[Feature]) -> str:
        terms = (
            f"{'+' if step > 0 else '-'} {features[column].name} / {abs(step):g} "
            + features[column].unit
            for column, step in self.steps.items()
        )
        return "\n    ".join([f"{self.constant:g}", *map(str.strip, terms)])


def fit_combinations(x: Floats, log_odds: Floats, count: int, seed: int) -> list[Combination]:
    centre, spread = x.mean(axis=0), x.std(axis=0)
    spread[spread == 0] = 1
    scaled = np.column_stack([(x - centre) / spread, np.ones(len(x))])
    random = np.random.default_rng(seed)
    fits = [_fit(scaled, log_odds, count, random) for _ in range(STARTS)]
    best = min(fits, key=lambda one: float(np.var((scaled @ one.T).max(axis=1) - log_odds)))
    combinations = []
    for *weights, constant in best:
        columns = [int(c) for c in np.argsort(-np.abs(weights)) if abs(weights[c]) > 1e-6]
        steps = {c: float(f"{spread[c] / weights[c]:.{DIGITS}g}") for c in columns}
        constant -= sum(centre[column] / step for column, step in steps.items())
        combinations.append(Combination(round(float(constant), 2), steps))
    return combinations


def _fit(x: Floats, target: Floats, count: int, random: np.random.Generator) -> Floats:
    """Fit with all features, then drop the least useful one by one. The last column is 1."""
    weights = np.linalg.lstsq(x, target, rcond=RIDGE)[0] + random.normal(
        0, 0.5, (count, x.shape[1])
    )
    kept = np.ones(weights.shape, bool)
    doubt = _improve(weights, kept, x, target, 20)
    while (lengths := kept.sum(axis=1)).max() > TERMS + 1:
        worth = np.full(weights.shape, np.inf)
        worth[kept] = weights[kept] ** 2 / doubt
        worth[:, -1] = worth[lengths < lengths.max()] = np.inf
        dropped = np.unravel_index(worth.argmin(), worth.shape)
        kept[dropped], weights[dropped] = False, 0
        doubt = _improve(weights, kept, x, target, 2)
    _improve(weights, kept, x, target, 8)
    return np.asarray(weights)


def _improve(weights: Floats, kept: Flags, x: Floats, target: Floats, steps: int) -> Floats:
    """Gauss-Newton steps on a softened maximum, in place. Gives each kept weight's variance."""
    ridge = RIDGE * len(x) * np.eye(kept.sum())
    for _ in range(steps):
        sums = x @ weights.T
        shares = np.exp(sums - sums.max(axis=1, keepdims=True))
        shares /= shares.sum(axis=1, keepdims=True)
        slopes = (shares[:, :, None] * x[:, None, :])[:, kept]
        inverse = np.linalg.inv(slopes.T @ slopes + ridge)
        weights[kept] += DAMPING * inverse @ slopes.T @ (target - (shares * sums).sum(axis=1))
    return np.diag(inverse)
