"""The shape of a binary tree, as arrays, and the cost-complexity pruning of it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from kbrun.learn.rows import Flags, Numbers
from kbrun.records.record import Floats

NO_CHILD = -1
ROUNDING = 1e-3  # a threshold may move by this share of its feature's interquartile range
TIE = 1e-12


@dataclass(frozen=True)
class Nodes:
    """Node 0 is the root, and children stand after their parents. At most the threshold: left."""

    left: Numbers
    right: Numbers
    column: Numbers
    threshold: Floats

    def __len__(self) -> int:
        return len(self.left)

    @property
    def splits(self) -> list[int]:
        return [int(node) for node in np.flatnonzero(self.left != NO_CHILD)]

    def members(self, x: Floats) -> Iterator[tuple[int, Numbers]]:
        """Each node, from left to right and parents first, with the rows that reach it."""
        waiting = [(0, np.arange(len(x)))]
        while waiting:
            node, rows = waiting.pop()
            yield node, rows
            if self.left[node] != NO_CHILD:
                goes_left = x[rows, self.column[node]] <= self.threshold[node]
                waiting.append((int(self.right[node]), rows[~goes_left]))
                waiting.append((int(self.left[node]), rows[goes_left]))

    def leaf_of(self, x: Floats) -> Numbers:
        leaf = np.zeros(len(x), np.intp)
        for node, rows in self.members(x):
            if self.left[node] == NO_CHILD:
                leaf[rows] = node
        return leaf

    def totals(self, leaf: Numbers, unstable: Flags, weights: Floats) -> Floats:
        """For each node, the weight of its stable rows and of its unstable ones."""
        totals = np.bincount(2 * leaf + unstable, weights, 2 * len(self)).reshape(-1, 2)
        for node in reversed(self.splits):
            totals[node] = totals[self.left[node]] + totals[self.right[node]]
        return totals.astype(float)

    def ends(self, cut: Flags) -> Numbers:
        """For each node, the leaf that takes its place once the `cut` nodes are leaves."""
        end = np.arange(len(self))
        for node in self.splits:
            if cut[end[node]]:
                end[[self.left[node], self.right[node]]] = end[node]
        return end

    def pruned(self, cut: Flags) -> "Nodes":
        kept = self.ends(cut) == np.arange(len(self))
        number, is_leaf = np.cumsum(kept) - 1, cut | (self.left == NO_CHILD)
        left, right = (np.where(is_leaf, NO_CHILD, number[s]) for s in (self.left, self.right))
        return Nodes(left[kept], right[kept], self.column[kept], self.threshold[kept])

    def rounded(self, x: Floats) -> "Nodes":
        """With thresholds of few digits, where the data cannot tell the difference."""
        threshold = self.threshold.copy()
        for node, rows in self.members(x):
            if self.left[node] != NO_CHILD and len(rows):
                values, exact = x[rows, self.column[node]], float(threshold[node])
                spread = float(np.ptp(np.percentile(values, [25, 75])))
                room = max(float(np.abs(values - exact).min()) / 2, ROUNDING * spread)
                shortened = (float(f"{exact:.{digits}g}") for digits in range(1, 18))
                threshold[node] = next(one for one in shortened if abs(one - exact) <= room)
        return replace(self, threshold=threshold)


def weakest_links(nodes: Nodes, totals: Floats) -> Floats:
    """For each node, the price of a leaf (alpha) from which it is no longer worth splitting.

    The cost is that of misclassification, as in CART. scikit-learn's own path prices impurity.
    """
    own = totals.min(axis=1) / totals[0].sum()
    cost, leaves, parent = own.copy(), np.ones(len(nodes)), np.full(len(nodes), NO_CHILD)
    for node in reversed(nodes.splits):
        children = [nodes.left[node], nodes.right[node]]
        cost[node], leaves[node], parent[children] = (
            cost[children].sum(),
            leaves[children].sum(),
            node,
        )
    alphas, standing, alpha = np.zeros(len(nodes)), nodes.left != NO_CHILD, 0.0
    while standing[0]:
        gains = np.where(standing, (own - cost) / np.maximum(leaves - 1, 1), np.inf)
        node = int(gains.argmin())
        alpha = gains[node] if gains[node] > alpha + TIE else alpha
        below = [node]
        while below:
            if standing[one := below.pop()]:
                standing[one], alphas[one] = False, alpha
                below += [nodes.left[one], nodes.right[one]]
        added, lost = own[node] - cost[node], leaves[node] - 1
        while node != NO_CHILD:
            cost[node] += added
            leaves[node] -= lost
            node = parent[node]
    return alphas
