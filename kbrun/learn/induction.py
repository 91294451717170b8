"""From labelled rows to a tree that can be written down, with the tables that describe it."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from kbrun.compiler.trees import Comparison, Leaf, Split, Tree, leaves
from kbrun.kb.model import STABLE, UNSTABLE
from kbrun.learn.cart import Method, Size, cost_weights, fit, sample
from kbrun.learn.nodes import NO_CHILD, Nodes
from kbrun.learn.rows import Flags, Numbers, Rows
from kbrun.learn.surrogates import improvements
from kbrun.records.record import Floats

RANKING_ROWS = 50_000

# The tree, each row's leaf, its label and its weight → for each node, whether it trips.
Labeller = Callable[[Nodes, Numbers, Flags, Floats], Flags]


@dataclass(frozen=True)
class Rank:
    feature: str
    score: float  # the best has 100
    splits: int  # that the tree really makes on it


@dataclass(frozen=True)
class LeafStatistics:
    rule: str
    outcome: str
    conditions: tuple[str, ...]
    stable_rows: int
    unstable_rows: int
    stable_events: int
    unstable_events: int


@dataclass(frozen=True)
class Confusion:
    """Rows, by their true class and then by what the tree says."""

    stable_as_stable: int
    stable_as_unstable: int
    unstable_as_stable: int
    unstable_as_unstable: int
    accuracy: float
    stable_events_hit: int  # have a row that is called unstable


@dataclass(frozen=True)
class Learned:
    tree: Tree
    method: Method
    stable_events: int  # that gave rows
    unstable_events: int
    folds: int
    sizes: tuple[Size, ...]
    chosen: Size
    roc: tuple[tuple[float, float], ...]
    ranking: tuple[Rank, ...]
    leaves: tuple[LeafStatistics, ...]
    training: Confusion  # of the tree as it is written
    cross_validated: Confusion
    notes: tuple[str, ...]

    def tables(self) -> dict[str, Any]:
        return {one.name: getattr(self, one.name) for one in fields(self) if one.name != "tree"}


def cheaper_outcome(nodes: Nodes, leaf: Numbers, labels: Flags, weights: Floats) -> Flags:
    """A leaf trips where that costs less than not tripping."""
    totals = nodes.totals(leaf, labels, weights)
    return totals[:, 1] > totals[:, 0]


def induce(
    rows: Rows,
    method: Method,
    labels: Flags | None = None,
    weights: Floats | None = None,
    label_leaves: Labeller = cheaper_outcome,
    jobs: int | None = None,
) -> Learned:
    """Learn a tree from complete rows.

    It is fitted to `labels` and `weights` where they are given, as a teacher's are. The leaf
    statistics and confusion tables always count the rows' true classes.
    """
    labels = rows.unstable if labels is None else labels
    weights = cost_weights(labels, method, weights)
    cart = fit(rows.x, labels, weights, rows.family, method, jobs or -1)
    nodes = cart.nodes.rounded(rows.x)
    leaf = nodes.leaf_of(rows.x)
    trips = label_leaves(nodes, leaf, labels, weights)
    counts = {
        node: _counts(rows, members)
        for node, members in nodes.members(rows.x)
        if nodes.left[node] == NO_CHILD
    }
    tree = _tree(nodes, trips, counts, rows)
    statistics = tuple(
        LeafStatistics(f"leaf_{number}", end.outcome, tuple(map(str, path)), *counted)
        for number, ((path, end), counted) in enumerate(
            zip(leaves(tree), counts.values(), strict=True), 1
        )
    )
    notes = rows.notes
    if not trips[leaf].any():
        notes += ("no leaf trips: give more events, better features or a lower --false-trip-cost",)
    return Learned(
        tree,
        method,
        *_counts(rows, np.arange(len(leaf)))[2:],
        cart.folds,
        cart.sizes,
        cart.chosen,
        cart.roc,
        _ranking(nodes, rows, labels, weights, method.seed),
        statistics,
        confusion(rows, trips[leaf]),
        confusion(rows, cart.held_out_trips),
        notes,
    )


def confusion(rows: Rows, trips: Flags) -> Confusion:
    secure, false, missed, caught = np.bincount(2 * rows.unstable + trips, minlength=4).tolist()
    hit = np.setdiff1d(rows.event[trips], rows.event[rows.unstable])
    return Confusion(secure, false, missed, caught, (secure + caught) / len(trips), len(hit))


def _counts(rows: Rows, members: Numbers) -> tuple[int, int, int, int]:
    unstable, events = rows.unstable[members], rows.event[members]
    calm, slipping = events[~unstable], events[unstable]
    return len(calm), len(slipping), len(np.unique(calm)), len(np.unique(slipping))


def _tree(
    nodes: Nodes, trips: Flags, counts: dict[int, tuple[int, int, int, int]], rows: Rows
) -> Tree:
    built: dict[int, Tree] = {
        node: Leaf(
            UNSTABLE if trips[node] else STABLE,
            f"{stable} stable and {unstable} unstable training rows",
        )
        for node, (stable, unstable, *_) in counts.items()
    }
    for node in reversed(nodes.splits):
        column = int(nodes.column[node])
        feature = rows.features[column]
        if column in rows.categories:
            condition = Comparison(feature, "!=", rows.categories[column])
        else:
            condition = Comparison(feature, "<=", float(nodes.threshold[node]))
        built[node] = Split(condition, built[nodes.left[node]], built[nodes.right[node]])
    return built[0]


def _ranking(
    nodes: Nodes, rows: Rows, labels: Flags, weights: Floats, seed: int
) -> tuple[Rank, ...]:
    drawn, scaled = sample(labels, weights, RANKING_ROWS, seed)
    earned = improvements(nodes, rows.x[drawn], labels[drawn], scaled)
    names = np.array([feature.name for feature in rows.features])
    scores = {str(name): earned[:, names == name].max(axis=1).sum() for name in names}
    top, used = max(scores.values()) or 1, names[nodes.column[nodes.splits]].tolist()
    ranks = (
        Rank(name, float(100 * score / top), used.count(name)) for name, score in scores.items()
    )
    return tuple(sorted(ranks, key=lambda rank: -rank.score))
