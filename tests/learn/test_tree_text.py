import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier

import kbrun
from kbrun.compiler.trees import (
    Feature,
    feature_for,
    float32_at_most,
    from_fitted,
    leaves,
    rule_text,
)
from kbrun.engine.timelines import run_timeline

FEATURES = [Feature("a", "deg"), Feature("b", "kA"), Feature("c", "deg/s^2")]
ENGINES = ("fast", "experta")


def decisions(folder, fitted, rows, engine):
    """What the written rules say of each row: True, False, or None where they abstain."""
    features = FEATURES[: fitted.n_features_in_]
    text = rule_text(from_fitted(fitted, features), preamble=[f.declaration() for f in features])
    (folder / "tree.kbr").write_text(text)
    session = kbrun.load(folder / "tree.kbr").start(engine)
    said = []
    for second, row in enumerate(rows.tolist()):
        session.step(float(second), {f.name: x for f, x in zip(features, row, strict=True)})
        leaf = session.scanner.moment().leaf("self", "system")
        said.append(leaf and leaf.actions == ("unstable",))
    return said


def rows_at_the_edges(fitted, x):
    """For each split, a row that reaches it, moved to every value where rounding could matter."""
    reaches, nodes = fitted.decision_path(x).toarray(), fitted.tree_
    for node in np.flatnonzero((nodes.children_left >= 0) & np.isfinite(nodes.threshold)):
        threshold = nodes.threshold[node]
        near = np.float32(threshold)
        sides = [float(np.nextafter(near, np.float32(way))) for way in (-np.inf, np.inf)]
        for edge in (threshold, *((side + float(near)) / 2 for side in sides)):
            for value in (math.nextafter(edge, -math.inf), edge, math.nextafter(edge, math.inf)):
                row = np.nan_to_num(x[reaches[:, node].argmax()], nan=0.5)
                row[nodes.feature[node]] = value
                yield row


@pytest.mark.parametrize("engine", ENGINES)
@settings(max_examples=5)
@given(seed=st.integers(0, 10**6), scale=st.sampled_from([1e-3, 1, 1e7]), gaps=st.booleans())
def test_rules_decide_as_predict_does_at_every_threshold(
    tmp_path_factory, engine, seed, scale, gaps
):
    random = np.random.default_rng(seed)
    x, y = random.normal(size=(60, 3)) * scale, random.random(60) < 0.5
    if gaps:
        x[y & (random.random(60) < 0.5), 0] = np.nan
    fitted = DecisionTreeClassifier(max_leaf_nodes=8, random_state=0).fit(x, y)
    rows = np.array(list(rows_at_the_edges(fitted, x)))
    said = decisions(tmp_path_factory.mktemp("tree"), fitted, rows, engine)
    assert said == fitted.predict(rows).tolist()


@settings(max_examples=300)
@given(st.floats(-1e30, 1e30), st.integers(-2, 2))
def test_a_threshold_means_what_it_does_after_a_cast_to_float32(threshold, steps):
    test = float32_at_most(FEATURES[0], threshold)
    value = math.nextafter(test.value, math.copysign(math.inf, steps)) if steps else test.value
    holds = value <= test.value if test.operator == "<=" else value < test.value
    assert holds == (float(np.float32(value)) <= threshold)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_tree_deeper_than_python_nests(tmp_path, engine):
    x = np.arange(1.0, 106)[:, None]
    fitted = DecisionTreeClassifier(random_state=0).fit(x, np.arange(105) % 2 == 0)
    assert fitted.get_depth() > 100
    rows = np.array([[1], [1.5], [53], [104.5], [105]])
    assert decisions(tmp_path, fitted, rows, engine) == fitted.predict(rows).tolist()


def test_an_infinite_threshold_never_trips_on_a_missing_value(tmp_path):
    x = np.array([[1.0], [2.0], [np.nan], [np.nan]])
    fitted = DecisionTreeClassifier().fit(x, [False, False, True, True])
    assert fitted.tree_.threshold[0] == np.inf
    assert decisions(tmp_path, fitted, x, "fast") == [False, False, None, None]


def test_a_tree_of_one_leaf():
    fitted = DecisionTreeClassifier().fit([[1.0]], ["calm"])
    tree = from_fitted(fitted, FEATURES, unstable="slip")
    assert [path for path, _ in leaves(tree)] == [()]
    assert rule_text(tree) == "rule leaf_1\n    when true\n    then stable\n"


@settings(max_examples=25)
@given(st.sampled_from(["when", "fault", "OST", "3I0", 'a"\\b', "G1.v", "²", "%"]) | st.text())
def test_any_heading_becomes_an_input(tmp_path_factory, heading):
    feature = feature_for(heading, "", [])
    path = tmp_path_factory.mktemp("names") / "a.kbr"
    text = f"{feature.declaration()}\nrule r when {feature.name} > 1 then unstable\n"
    path.write_text(text, encoding="utf-8-sig")
    assert feature.name in kbrun.load(path).base.names


def test_the_papers_tree_passes_a_test_of_each_leaf(root):
    base = kbrun.load(root / "examples" / "figure8").base
    reports = [run_timeline(base, test) for test in base.tests]
    assert [report.failures for report in reports] == [[]] * 14
    assert len(set().union(*(report.fired for report in reports))) == len(base.rules) == 12
