"""Rank variables as CART does: each also earns credit for the splits it could stand in for."""

import numpy as np

from kbrun.learn.nodes import NO_CHILD, TIE, Nodes
from kbrun.learn.rows import Flags
from kbrun.records.record import Floats


def improvements(nodes: Nodes, x: Floats, unstable: Flags, weights: Floats) -> Floats:
    """For each node and column, the fall in Gini impurity by that column's surrogate split."""
    earned = np.zeros((len(nodes), x.shape[1]))
    for node, rows in nodes.members(x):
        if nodes.left[node] == NO_CHILD or len(rows) < 2:
            continue
        goes_left = x[rows, nodes.column[node]] <= nodes.threshold[node]
        for column in range(x.shape[1]):
            side = _surrogate(x[rows, column], goes_left, weights[rows])
            if side is not None:
                parts = (_impurity(unstable[r], weights[r]) for r in (rows[side], rows[~side]))
                earned[node, column] = _impurity(unstable[rows], weights[rows]) - sum(parts)
    return np.maximum(earned, 0)


def _surrogate(values: Floats, goes_left: Flags, weights: Floats) -> Flags | None:
    """One side of the split on `values` that is most like `goes_left`, either way round.

    None where it does no better than to send every row with the majority.
    """
    order = np.argsort(values)
    ordered, shares = values[order], weights[order] / weights.sum()
    right = shares[~goes_left[order]].sum()
    agreement = right + np.cumsum(np.where(goes_left[order], shares, -shares))[:-1]
    agreement = np.maximum(agreement, 1 - agreement) * (ordered[:-1] < ordered[1:])
    best = agreement.argmax()
    return values <= ordered[best] if agreement[best] > max(right, 1 - right) + TIE else None


def _impurity(unstable: Flags, weights: Floats) -> float:
    """Gini's, times the node's weight."""
    totals = np.bincount(unstable, weights, 2)
    return float(2 * totals.prod() / totals.sum())
