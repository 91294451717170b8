"""Learn a tree that trips only where a stronger model is sure.

Just after a fault, a swing that will barely hold looks like one that will barely slip. A tree
fitted to the true classes trips on some of each. A neural network tells which rows are still in
doubt, and the tree is taught to wait there. Only the tree is kept.
"""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from kbrun.compiler.trees import Feature
from kbrun.kb.diagnostics import InputError
from kbrun.learn.cart import Method, cost_weights
from kbrun.learn.combinations import fit_combinations
from kbrun.learn.induction import Learned, induce
from kbrun.learn.rows import Flags, Rows
from kbrun.records.record import Floats

TEACHER_ROWS, COMBINATION_ROWS, TREE_ROWS = 120_000, 12_000, 80_000
LAYERS = (48, 24)
NEAR = 10.0  # in log odds, to the level: rows further off are seldom drawn
EARLY = 0.1  # seconds; rows count less from here on, since a trip comes once
SMALLEST_LEAF = 50  # rows; a smaller leaf follows single events
CORRECTIONS = 2


@dataclass(frozen=True)
class Taught:
    learned: Learned
    definitions: dict[str, str]  # the `let`s that the tree may split on, by name
    read: list[Feature]  # what they read


# Its matrices are small: more threads only slow it, and change the rounding from run to run.
@threadpool_limits.wrap(limits=1)  # type: ignore[untyped-decorator]
def teach(
    rows: Rows, method: Method, level: float, sums: int, name: str, jobs: int | None
) -> Taught:
    """`level` is the log odds of a slip from which to trip. `name` is that of the largest sum."""
    cost_weights(rows.unstable, method)  # refuses rows of one class
    random = np.random.default_rng(method.seed)
    urgency = _urgency(rows)
    sureness = _log_odds(rows, urgency, random) - level
    sure = sureness > 0
    if not sure.any():
        hint = "give more events or better features, or lower --sureness"
        raise InputError("the teacher is sure of no slip", help=hint)
    nearness = np.where(np.abs(sureness) < NEAR, 1, 0.03) * urgency
    near = _drawn(nearness * urgency, COMBINATION_ROWS, random)[0]
    rows, definitions, read = _with_sums(rows, near, sureness, sums, name, method.seed)

    smallest = max(SMALLEST_LEAF, method.min_leaf)
    # A teacher's answers hold no noise to prune away, and cross-validation would judge the folds
    # by the few heavy rows that only the whole tree was corrected for.
    method = replace(
        method, criterion="entropy", unstable_prior=None, min_leaf=smallest, prune=False
    )
    costs = _costs(rows, sureness, urgency, method.false_trip_cost)
    drawn, chance = _drawn(nearness, TREE_ROWS, random)
    weights = costs * drawn / chance
    x = rows.x.astype(np.float32)
    for _ in range(CORRECTIONS):  # the sample misses rare rows on which a tree would trip
        wrong = _trial_trips(x, sure, weights, method) & (sureness < -3)
        weights[wrong] = 3 * np.maximum(weights[wrong], costs[wrong])
    learned = induce(rows, replace(method, false_trip_cost=1.0), sure, weights, jobs=jobs)
    return Taught(replace(learned, method=method), definitions, read)


def _urgency(rows: Rows) -> Floats:
    """Early rows count most, and a family of near-alike events counts as one."""
    _, first, number = np.unique(rows.event, return_index=True, return_inverse=True)
    waited = rows.time - rows.time[first][number]
    siblings = np.bincount(rows.family[first])[rows.family]
    return np.asarray((0.2 + 0.8 * (waited < EARLY)) / np.sqrt(siblings))


def _drawn(interest: Floats, count: int, random: np.random.Generator) -> tuple[Flags, Floats]:
    """About `count` rows, the more interesting ones more often, and each row's chance."""
    chance = np.minimum(1, interest * count / max(interest.sum(), 1e-9))
    return random.random(len(chance)) < chance, chance


def _log_odds(rows: Rows, urgency: Floats, random: np.random.Generator) -> Floats:
    """One network finds the rows in doubt; two more learn mostly from those, and are averaged."""
    slipping = rows.x[rows.unstable]
    spread = np.where(slipping.std(axis=0) > 0, slipping.std(axis=0), 1)
    x = np.clip((rows.x - slipping.mean(axis=0)) / spread, -6, 6, dtype=np.float32)
    interest, answers = urgency * np.where(rows.unstable, 1, 0.25), []
    for epochs in (5, 30, 30):
        drawn = _drawn(interest, TEACHER_ROWS, random)[0]
        network = MLPClassifier(
            LAYERS,
            max_iter=epochs * max(1, TEACHER_ROWS // (10 * int(drawn.sum()))),
            batch_size=min(512, int(drawn.sum())),
            learning_rate_init=3e-3,
            random_state=int(random.integers(2**31)),
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.fit(x[drawn], rows.unstable[drawn])
        answers.append(_output(network, x))
        in_doubt = np.where(rows.unstable, answers[-1] < 12, answers[-1] > -6)
        interest = urgency * np.where(in_doubt, 1, 0.05)
    return np.asarray(np.mean(answers[1:], axis=0), dtype=float)


def _output(network: MLPClassifier, x: Floats) -> Floats:
    # `predict_proba` rounds to 1 just where the difference matters.
    parts = []
    for block in np.array_split(x, len(x) // 20_000 + 1):
        for weights, bias in zip(network.coefs_[:-1], network.intercepts_, strict=False):
            block = np.maximum(block @ weights + bias, 0)
        parts.append(block @ network.coefs_[-1][:, 0] + network.intercepts_[-1][0])
    return np.concatenate(parts)


def _with_sums(
    rows: Rows, near: Flags, sureness: Floats, count: int, name: str, seed: int
) -> tuple[Rows, dict[str, str], list[Feature]]:
    if not count or near.sum() < 10 * count * len(rows.features):
        return rows, {}, []
    sums = {
        f"{name}_{number}": one
        for number, one in enumerate(fit_combinations(rows.x[near], sureness[near], count, seed), 1)
    }
    texts = {own: one.text(rows.features) for own, one in sums.items()}
    texts[name] = f"max({', '.join(sums)})" if count > 1 else f"{name}_1"
    read = [rows.features[column] for one in sums.values() for column in one.steps]
    values = [one.of(rows.x) for one in sums.values()]
    widened = replace(
        rows,
        features=(*rows.features, *map(Feature, texts)),
        x=np.column_stack([rows.x, *values, np.max(values, axis=0)]),
    )
    return widened, {own: f"let {own} = {text}" for own, text in texts.items()}, read


def _costs(rows: Rows, sureness: Floats, urgency: Floats, false_trip: float) -> Floats:
    """What it costs to get each row wrong: a wait where the teacher is sure, else the risk."""
    waiting = -2 * urgency * np.expm1(-np.abs(sureness))
    risk = np.minimum(np.expm1(np.clip(-sureness, 0, 30)), false_trip)
    risk = np.where(rows.unstable, risk, np.maximum(risk, false_trip / 10))
    return np.asarray(np.where(sureness > 0, waiting, risk))


def _trial_trips(x: NDArray[np.float32], sure: Flags, weights: Floats, method: Method) -> Flags:
    used = weights > 0
    trial = DecisionTreeClassifier(
        criterion=method.criterion,
        max_leaf_nodes=method.max_leaves,
        min_samples_leaf=method.min_leaf,
        random_state=method.seed,
    )
    return np.asarray(trial.fit(x[used], sure[used], sample_weight=weights[used]).predict(x))
