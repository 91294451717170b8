"""CART on plain arrays: grow by Gini, prune by cost and complexity, choose by cross-validation."""

import math
from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed
from sklearn.metrics import auc, roc_curve
from sklearn.tree import DecisionTreeClassifier

from kbrun.kb.diagnostics import InputError
from kbrun.learn.nodes import NO_CHILD, TIE, Nodes, weakest_links
from kbrun.learn.rows import Flags, Numbers
from kbrun.records.record import Floats

OVERGROWTH = 4  # the tree to prune has this many times the leaves that are allowed


@dataclass(frozen=True)
class Method:
    max_leaves: int = 64
    min_leaf: int = 5  # rows
    folds: int = 10
    standard_errors: float = 1.0  # 0 chooses the tree of least cost
    unstable_prior: float | None = 0.5  # None: as in the data
    false_trip_cost: float = 1.0  # a miss costs 1
    max_rows: int = 200_000  # splits are sought on a sample; all rows prune and score the tree
    seed: int = 0
    criterion: str = "gini"
    prune: bool = True  # False: grow to max_leaves, and drop only splits that change no answer


@dataclass(frozen=True)
class Size:
    """A line of the pruning table. Costs are relative to that of a tree of one leaf."""

    leaves: int
    alpha: float
    training_cost: float
    cost: float  # this and the rest are cross-validated
    standard_error: float
    roc_area: float
    row_accuracy: float


@dataclass(frozen=True)
class Cart:
    nodes: Nodes  # the chosen tree
    sizes: tuple[Size, ...]  # the smallest first
    chosen: Size
    folds: int
    roc: tuple[tuple[float, float], ...]  # shares of stable and of unstable rows called unstable
    held_out_trips: Flags  # what the tree of the chosen size said of each row that it did not see


@dataclass(frozen=True)
class _Grown:
    nodes: Nodes
    totals: Floats
    alphas: Floats
    held_out: Numbers
    held_out_leaf: Numbers


def cost_weights(unstable: Flags, method: Method, weights: Floats | None = None) -> Floats:
    """Row weights that carry the priors and the misclassification costs."""
    weights = np.ones(len(unstable)) if weights is None else weights
    totals = np.bincount(unstable, weights, 2)
    if not totals.all():
        raise InputError(f"there are no {'unstable' if totals[0] else 'stable'} rows to learn from")
    prior = totals[1] / totals.sum() if method.unstable_prior is None else method.unstable_prior
    per_class = np.array([(1 - prior) * method.false_trip_cost, prior]) / totals
    return np.asarray(weights * per_class[unstable.astype(np.intp)])


def fit(
    x: Floats, unstable: Flags, weights: Floats, family: Numbers, method: Method, jobs: int = -1
) -> Cart:
    """`weights` are what it costs to get each row wrong. No family is split between folds."""
    family = np.unique(family, return_inverse=True)[1]
    fold = assign_folds(family, unstable, method.folds, method.seed)
    folds = int(fold.max()) + 1
    whole, *parts = Parallel(n_jobs=jobs, prefer="threads")(
        delayed(_grow)(x, unstable, weights, fold != number, method) for number in range(-1, folds)
    )
    root_cost = whole.totals[0].min()
    alphas = np.unique(whole.alphas)
    between = [*np.sqrt(alphas[:-1] * alphas[1:]), math.inf]
    typical_alpha, sizes = dict(zip(alphas, between, strict=True)), []
    for alpha in alphas[::-1]:
        ends = np.unique(whole.nodes.ends(whole.alphas <= alpha)[whole.nodes.left == NO_CHILD])
        if len(ends) > method.max_leaves:
            break
        purity = _held_out_purity(parts, typical_alpha[alpha], len(x))
        wrong = (purity > 0.5) != unstable
        losses = np.bincount(family, weights * wrong) / root_cost
        size = Size(
            leaves=len(ends),
            alpha=float(alpha),
            training_cost=float(whole.totals[ends].min(axis=1).sum() / root_cost),
            cost=float(losses.sum()),
            # Rows of one event err together, so the families are what is independent.
            standard_error=float(losses.std(ddof=1) * math.sqrt(len(losses))),
            roc_area=float(auc(*_roc(purity, unstable))) if len(ends) > 1 else 0.5,
            row_accuracy=float(1 - wrong.mean()),
        )
        sizes.append(size)
    best = min(sizes, key=lambda size: size.cost)
    limit = best.cost + method.standard_errors * best.standard_error + TIE
    chosen = next(size for size in sizes if size.cost <= limit) if method.prune else sizes[-1]
    purity = _held_out_purity(parts, typical_alpha[np.float64(chosen.alpha)], len(x))
    roc = tuple(zip(*(axis.tolist() for axis in _roc(purity, unstable)), strict=True))
    nodes = whole.nodes.pruned(whole.alphas <= chosen.alpha)
    return Cart(nodes, tuple(sizes), chosen, folds, roc, purity > 0.5)


def assign_folds(family: Numbers, unstable: Flags, folds: int, seed: int) -> Numbers:
    """Deal whole families (numbered from 0) round the folds, those with unstable rows evenly."""
    kinds = [np.bincount(family, rows) > 0 for rows in (~unstable, unstable)]
    for name, present in zip(("stable", "unstable"), kinds, strict=True):
        if present.sum() < 2:
            raise InputError(f"cross-validation needs at least 2 separate {name} events")
    shuffled = np.random.default_rng(seed).random(len(kinds[0]))
    turn = np.argsort(np.lexsort((shuffled, kinds[1].astype(int) - kinds[0])))
    return np.asarray(turn[family] % folds)


def sample(unstable: Flags, weights: Floats, limit: int, seed: int) -> tuple[Numbers, Floats]:
    """At most `limit` rows, of the rarer class first, weighted so that each class keeps its sum."""
    random = np.random.default_rng(seed)
    weighty = weights > 0
    rarer, commoner = sorted((np.flatnonzero(weighty & (unstable == c)) for c in (0, 1)), key=len)
    counts = [min(len(rarer), limit // 2)]
    counts.append(min(len(commoner), limit - counts[0]))
    scaled = np.zeros(len(weights))
    for rows, count in zip((rarer, commoner), counts, strict=True):
        if count:
            drawn = random.choice(rows, count, replace=False)
            scaled[drawn] = weights[drawn] * (weights[rows].sum() / weights[drawn].sum())
    kept = np.flatnonzero(scaled)
    return kept, scaled[kept]


def _grow(x: Floats, unstable: Flags, weights: Floats, training: Flags, method: Method) -> _Grown:
    weights = weights * training
    rows, scaled = sample(unstable, weights, method.max_rows, method.seed)
    grower = DecisionTreeClassifier(
        criterion=method.criterion,
        max_leaf_nodes=method.max_leaves * (OVERGROWTH if method.prune else 1),
        min_samples_leaf=method.min_leaf,
        random_state=method.seed,
    )
    grown = grower.fit(x[rows], unstable[rows], sample_weight=scaled / scaled.mean()).tree_
    arrays = grown.children_left, grown.children_right, grown.feature, grown.threshold
    nodes = Nodes(*(array.copy() for array in arrays))
    leaf = nodes.leaf_of(x)
    totals = nodes.totals(leaf, unstable, weights)
    held_out = np.flatnonzero(~training)
    return _Grown(nodes, totals, weakest_links(nodes, totals), held_out, leaf[held_out])


def _held_out_purity(parts: list[_Grown], alpha: float, count: int) -> Floats:
    """The unstable share of each row's leaf, in the pruned tree that did not see the row."""
    purity = np.zeros(count)
    for part in parts:
        of_node = part.totals[:, 1] / np.maximum(part.totals.sum(axis=1), np.finfo(float).tiny)
        purity[part.held_out] = of_node[part.nodes.ends(part.alphas <= alpha)][part.held_out_leaf]
    return purity


def _roc(purity: Floats, unstable: Flags) -> tuple[Floats, Floats]:
    # There are only as many scores as leaves, so rows are counted before they are ranked.
    scores, counts = zip(
        *(np.unique(purity[rows], return_counts=True) for rows in (~unstable, unstable)),
        strict=True,
    )
    classes = np.repeat([0, 1], [len(one) for one in scores])
    false, true, _ = roc_curve(classes, np.hstack(scores), sample_weight=np.hstack(counts))
    return false, true
