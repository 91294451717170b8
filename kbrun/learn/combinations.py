"""Linear combinations of features, for a tree to split on.

The border between stable and unstable runs slantwise through angle, speed and power, and each
way of losing step has its own. A tree follows such borders badly, so it is offered a few short
sums, fitted so that the largest of them passes 0 where the teacher becomes sure.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kbrun.compiler.trees import Feature
from kbrun.kb.model import TREES
from kbrun.learn.rows import Flags
from kbrun.records.record import Floats

TERMS = 10
DIGITS = 4
STARTS = 3
RIDGE = 3e-5  # keeps large terms from cancelling, which noise or a lost frame would upset
SOFTNESS = 1.5  # in log odds: how wide the border is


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
        slopes = 1 / np.array(list(self.steps.values()))
        return np.asarray(self.constant + x[:, list(self.steps)] @ slopes)

    def text(self, features: Sequence[Feature]) -> str:
        terms = (
            f"{'+' if step > 0 else '-'} {features[column].name} / {abs(step):g} "
            + features[column].unit
            for column, step in self.steps.items()
        )
        return "\n    ".join([f"{self.constant:g}", *map(str.strip, terms)])


def fit_combinations(x: Floats, sureness: Floats, count: int, seed: int) -> list[Combination]:
    """`sureness` is the teacher's log odds, less the level at which to trip."""
    centre, spread = x.mean(axis=0), x.std(axis=0)
    spread[spread == 0] = 1
    scaled = np.column_stack([(x - centre) / spread, np.ones(len(x))])
    random = np.random.default_rng(seed)
    fits = [_fit(scaled, sureness, count, random) for _ in range(STARTS)]
    best = min(fits, key=lambda weights: _loss(weights, scaled, _chance(sureness)))
    combinations = []
    for row in best:
        weights, constant = row[:-1], row[-1]
        columns = [int(c) for c in np.argsort(-np.abs(weights)) if abs(weights[c]) > 1e-6]
        steps = {c: float(f"{spread[c] / weights[c]:.{DIGITS}g}") for c in columns}
        constant -= sum(centre[column] / step for column, step in steps.items())
        combinations.append(Combination(round(float(constant), 2), steps))
    return combinations


def _chance(log_odds: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(log_odds / (2 * SOFTNESS)))


def _largest(weights: Floats, x: Floats) -> tuple[Floats, Floats]:
    """A softened maximum of the sums, and each sum's share in it."""
    sums = x @ weights.T
    top = sums.max(axis=1, keepdims=True)
    shares = np.exp(sums - top)
    total = shares.sum(axis=1, keepdims=True)
    return (top + np.log(total))[:, 0], shares / total


def _loss(weights: Floats, x: Floats, wanted: Floats) -> float:
    """Cross-entropy, so that only the rows near the border count."""
    odds = _largest(weights, x)[0] / SOFTNESS
    entropy = np.mean(np.logaddexp(0, odds) - wanted * odds)
    return float(entropy + RIDGE / 2 * np.sum(weights[:, :-1] ** 2))


def _fit(x: Floats, sureness: Floats, count: int, random: np.random.Generator) -> Floats:
    """Fit with all features, then drop the least useful one by one. The last column is 1."""
    wanted = _chance(sureness)
    weights = np.linalg.lstsq(x, sureness, rcond=1e-2)[0] + random.normal(0, 1, (count, x.shape[1]))
    kept = np.ones(weights.shape, bool)
    inverse = _improve(weights, kept, x, wanted, 25)
    while (lengths := kept.sum(axis=1)).max() > TERMS + 1:
        worth = np.full(weights.shape, np.inf)
        worth[kept] = weights[kept] ** 2 / np.diag(inverse)
        worth[:, -1] = worth[lengths < lengths.max()] = np.inf
        place = int(worth[kept].argmin())
        # The other weights make up for the one that goes.
        weights[kept] -= weights[kept][place] * inverse[place] / inverse[place, place]
        kept[np.unravel_index(worth.argmin(), worth.shape)] = False
        weights[~kept] = 0
        inverse = _improve(weights, kept, x, wanted, 1)
    _improve(weights, kept, x, wanted, 10)
    return np.asarray(weights)


def _improve(weights: Floats, kept: Flags, x: Floats, wanted: Floats, steps: int) -> Floats:
    """Gauss-Newton steps, in place. Gives the inverse of the loss's curvature."""
    ridge = np.full(weights.shape, RIDGE)
    ridge[:, -1] *= 1e-3
    for _ in range(steps):
        odds, shares = _largest(weights, x)
        chance = _chance(odds)
        slopes = (shares[:, :, None] * x[:, None, :])[:, kept] / SOFTNESS
        curvature = (slopes.T * (chance * (1 - chance))) @ slopes / len(x)
        inverse = np.linalg.inv(curvature + np.diag(ridge[kept]))
        step = np.zeros(weights.shape)
        step[kept] = inverse @ (slopes.T @ (wanted - chance) / len(x) - (ridge * weights)[kept])
        before = _loss(weights, x, wanted)
        trials = (step / 2**halvings for halvings in range(12))
        weights += next((one for one in trials if _loss(weights + one, x, wanted) < before), 0)
    return np.asarray(inverse)
