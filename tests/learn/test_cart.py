import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier

from kbrun.compiler.trees import Feature
from kbrun.learn.cart import Method, assign_folds, cost_weights, fit, sample
from kbrun.learn.induction import induce
from kbrun.learn.nodes import Nodes, weakest_links
from kbrun.learn.rows import Rows


def rows_of(x, unstable):
    numbers = np.arange(len(x))
    features = tuple(Feature(name) for name in "abcd"[: x.shape[1]])
    return Rows(features, x, unstable, numbers, numbers, numbers * 0.0)


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.floats(0, 0.1))
def test_pruning_finds_the_subtree_of_least_cost_and_complexity(seed, alpha):
    random = np.random.default_rng(seed)
    x, y, weights = random.random((80, 2)), random.random(80) < 0.5, random.random(80)
    grown = DecisionTreeClassifier(max_leaf_nodes=12, random_state=0).fit(x, y).tree_
    nodes = Nodes(grown.children_left, grown.children_right, grown.feature, grown.threshold)
    totals = nodes.totals(nodes.leaf_of(x), y, weights)

    def least(node):
        own = totals[node].min() / weights.sum() + alpha
        if nodes.left[node] < 0:
            return own
        return min(own, least(nodes.left[node]) + least(nodes.right[node]))

    pruned = nodes.pruned(weakest_links(nodes, totals) <= alpha)
    ends = pruned.totals(pruned.leaf_of(x), y, weights)[pruned.left < 0]
    assert ends.min(axis=1).sum() / weights.sum() + alpha * len(ends) == pytest.approx(least(0))


def test_relative_cost_is_the_papers():
    """Its Tables 3 and 4: 75 of 37,952 and 22 of 15,913 rows wrong are a cost of 0.0034."""
    unstable = np.repeat([True, True, False, False], [37877, 75, 22, 15891])
    x = np.repeat([1.0, 0.0, 1.0, 0.0], [37877, 75, 22, 15891])[:, None]
    learned = induce(rows_of(x, unstable), Method(folds=5))
    assert learned.chosen.cost == pytest.approx(75 / 37952 + 22 / 15913)
    breiman = np.hypot(75**0.5 / 37952, 22**0.5 / 15913)
    assert learned.chosen.standard_error == pytest.approx(breiman, rel=0.01)
    assert round(learned.cross_validated.accuracy, 4) == 0.9982


def test_splitting_by_event_exposes_a_feature_that_only_names_the_event():
    random = np.random.default_rng(0)
    event = np.repeat(np.arange(60), 20)
    x, y = random.random(60)[event, None], (np.arange(60) % 2 == 0)[event]
    method = Method(folds=5)
    by_event, by_row = (
        fit(x, y, cost_weights(y, method), family, method).sizes[-1]
        for family in (event, np.arange(1200))
    )
    assert by_row.cost == 0 and by_event.cost > 0.7


@given(st.lists(st.booleans(), max_size=30), st.integers(2, 10))
def test_every_fold_leaves_both_classes_to_train_on(labels, folds):
    unstable = np.repeat([*labels, True, True, False, False], 3)
    fold = assign_folds(np.arange(len(unstable)) // 3, unstable, folds, 0)
    assert (fold.reshape(-1, 3) == fold[::3, None]).all()
    assert all(len(set(unstable[fold != number])) == 2 for number in range(fold.max() + 1))


def test_one_standard_error_surrogates_and_costs():
    random = np.random.default_rng(1)
    x = random.random((1500, 3))
    x[:, 1] = -x[:, 0] + 0.05 * x[:, 1]
    rows = rows_of(x, x[:, 0] + 0.1 * random.normal(size=1500) > 0.5)
    learned = induce(rows, Method(folds=5))
    best = min(learned.sizes, key=lambda size: size.cost)
    within = [size for size in learned.sizes if size.cost <= best.cost + best.standard_error]
    assert learned.chosen == within[0] and len(learned.leaves) == learned.chosen.leaves == 2
    first, surrogate, noise = learned.ranking
    assert first.score == 100 and (surrogate.score > 90, surrogate.splits) == (True, 0)
    assert noise.feature == "c" and noise.score < 2
    wary = induce(rows, Method(folds=5, false_trip_cost=20))
    assert wary.training.stable_as_unstable < learned.training.stable_as_unstable / 4


def test_a_teachers_labels_are_fitted_and_the_true_ones_counted():
    x = np.linspace(0, 1, 101)[:, None]
    learned = induce(rows_of(x, x[:, 0] > 0.505), Method(), labels=x[:, 0] > 0.805)
    assert learned.leaves[0].conditions == ("a <= 0.805",)
    assert learned.training.unstable_as_stable == 30


def test_a_sample_keeps_the_rare_class_and_the_weight_of_each():
    unstable = np.arange(1000) < 30
    rows, weights = sample(unstable, np.ones(1000), 100, 0)
    assert (len(rows), unstable[rows].sum()) == (100, 30)
    assert np.bincount(unstable[rows], weights) == pytest.approx([970, 30])
