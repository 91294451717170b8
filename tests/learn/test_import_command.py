import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier, export_text
from swing_library import write_kb

import kbrun

FIELDS = """
<DataField name="Rotor.angle" optype="continuous" dataType="double"/>
<DataField name="x" optype="continuous" dataType="float"/>
<DataField name="kind" optype="categorical" dataType="string"/>
<DataField name="y" optype="categorical" dataType="integer">
  <Value value="0" displayValue="Stable"/><Value value="1" displayValue="Unstable"/></DataField>"""
OUTLIERS = 'outliers="asMissingValues" lowValue="0" highValue="400"'


def pmml(nodes, model="", derived=""):
    return f"""<?xml version="1.0" encoding="UTF-8"?>
<PMML xmlns="http://www.dmg.org/PMML-4_2"><DataDictionary>{FIELDS}</DataDictionary>
<TreeModel functionName="classification" {model}>
<MiningSchema><MiningField name="y" usageType="predicted"/></MiningSchema>
<LocalTransformations>{derived}</LocalTransformations>
<Node score="0"><True/>{nodes}</Node></TreeModel></PMML>"""


def simple(operator, value=None, field="Rotor.angle"):
    given = "" if value is None else f'value="{value}"'
    return f'<SimplePredicate field="{field}" operator="{operator}" {given}/>'


def compound(operator, *parts):
    return f'<CompoundPredicate booleanOperator="{operator}">{"".join(parts)}</CompoundPredicate>'


def among(operator, words):
    test = f'field="kind" booleanOperator="{operator}"'
    return f'<SimpleSetPredicate {test}><Array type="string">{words}</Array></SimpleSetPredicate>'


def node(score, *inside):
    return f'<Node score="{score}">{"".join(inside)}</Node>'


@pytest.fixture
def imported(cli, tmp_path):
    """Imports a text, and gives what the replica says of each frame's values."""

    def run(text, frames, *options):
        (tmp_path / "tree.txt").write_text(text)
        outcome = cli("import", tmp_path / "tree.txt", "--output", tmp_path / "new", *options)
        assert outcome.status == 0, outcome.err
        session, said = kbrun.load(tmp_path / "new").start(), []
        for second, values in enumerate(frames):
            session.step(float(second), values)
            leaf = session.scanner.moment().leaf("idss", "system")
            said.append(leaf and leaf.actions[0])
        return said

    return run


def angles(*values, **others):
    return [{"Rotor.angle": value, **others} for value in values]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"double"/>', '"double"><Value value="9999" property="missing"/></DataField>'),
        ("</MiningSchema>", f'<MiningField name="Rotor.angle" {OUTLIERS}/></MiningSchema>'),
    ],
)
def test_a_code_for_missing_neither_trips_nor_is_stable(imported, tmp_path, old, new):
    text = pmml(node("0.0", simple("lessThan", 120)) + node("1.0", "<True/>")).replace(old, new)
    assert imported(text, angles(100.0, 9999.0, 150.0)) == ["stable", None, "unstable"]
    state = kbrun.load(tmp_path / "new").start().step(0.0, {"Rotor.angle": 9999.0})
    assert state.decision == "UNAVAILABLE"


def test_fields_that_differ_only_in_their_unit_are_not_merged(cli, tmp_path):
    tree = DecisionTreeClassifier(random_state=0).fit([[0, 0], [0, 1], [1, 0]], [0, 1, 1])
    (tmp_path / "t.txt").write_text(export_text(tree, feature_names=["V [kV]", "V [pu]"]))
    assert "would be one signal" in cli("import", tmp_path / "t.txt", "--unstable", 1).err


def test_surrogates_and_sets_as_rpart_writes_them(imported):
    stand_in = simple("lessThan", 3, "x")
    kinds = node(1, among("isIn", 'bus "near line"')) + node(0, among("isNotIn", "bus"))
    text = pmml(
        node(0, compound("surrogate", simple("lessThan", 120), stand_in))
        + node(1, compound("surrogate", simple("greaterOrEqual", 120), "<True/>"), kinds)
    )
    frames = angles(119.9, 120.0, None, kind="near line") + angles(150.0, kind="line")
    assert imported(text, frames) == ["stable", "unstable", None, "stable"]


def test_the_first_true_child_of_many_wins_and_missing_never_trips(imported):
    between = compound("and", simple("greaterThan", 10), simple("lessOrEqual", 20))
    text = pmml(
        node(1, simple("isMissing"))
        + node(0, simple("lessOrEqual", 10))
        + node(1, compound("or", between, simple("isMissing")))
        + node(0, simple("lessOrEqual", 30))
        + node(1, "<True/>")
    )
    said = imported(text, angles(10.0, 20.0, 30.0, 31.0, None))
    assert said == ["stable", "unstable", "stable", "unstable", None]


@pytest.mark.parametrize(("strategy", "says"), [("Last", "stable"), ("Null", None)])
def test_no_true_child_and_a_leaf_without_a_score(imported, strategy, says):
    counts = '<ScoreDistribution value="0" recordCount="2"/>'
    counts += '<ScoreDistribution value="1" recordCount="9"/>'
    leaf = f"<Node>{simple('greaterThan', 5)}{counts}</Node>"
    text = pmml(leaf, f'noTrueChildStrategy="return{strategy}Prediction"')
    assert imported(text, angles(6.0, 5.0)) == ["unstable", says]


def test_casts_and_one_hot_fields(imported):
    derived = (
        '<DerivedField name="double(x)" dataType="double"><FieldRef field="x"/></DerivedField>'
    )
    derived += '<DerivedField name="b"><NormDiscrete field="kind" value="bus"/></DerivedField>'
    inner = node(0, simple("lessOrEqual", 0.5, "b")) + node(1, "<True/>")
    text = pmml(
        node(0, simple("lessOrEqual", 0.1, "double(x)")) + node(1, "<True/>", inner), "", derived
    )
    frames = [{"x": 0.1, "kind": "bus"}, {"x": 0.0999, "kind": "bus"}, {"x": 1.0, "kind": "line"}]
    assert imported(text, frames) == ["unstable", "stable", "stable"]  # float32(0.1) > 0.1


@pytest.mark.parametrize("style", [{}, {"show_weights": True, "spacing": 1}])
def test_export_text_decides_as_the_tree_did(imported, style):
    random = np.random.default_rng(0)
    x = np.column_stack([random.normal(size=80).round(2), random.random(80) < 0.5])
    fitted = DecisionTreeClassifier(max_leaf_nodes=12).fit(x, (x[:, 0] > x[:, 1]) ^ (x[:, 0] < -1))
    text = export_text(fitted, feature_names=["a <= b", "kind_bus"], decimals=4, **style)
    frames = [{"a <= b": a, "kind": "bus" if bus else "line"} for a, bus in x.tolist()]
    said = imported(text, frames, "--unstable", "True", "--categorical", "kind")
    assert [one == "unstable" for one in said] == fitted.predict(x).tolist()


def test_a_field_takes_a_signal_of_the_knowledge_base_in_any_unit(imported, tmp_path):
    text = "|--- x0 <= 2.00\n|   |--- class: stable\n|--- x0 >  2.00\n|   |--- class: unstable\n"
    frames = [{"angle": a, "speed": 10.0, "fault": False} for a in (0.0, 113.0, 114.0)]
    kb = write_kb(
        tmp_path / "kb", "input angle: deg\ninput speed: deg/s\nlet ahead = angle + speed * 0.1 s"
    )
    said = imported(text, frames, "--kb", kb, "--field", "x0=ahead [rad]")
    assert said == ["stable", "stable", "unstable"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.pkl", "anything", "pickle"),
        ("t.xml", '<!DOCTYPE a [<!ENTITY b "c">]><PMML>&b;</PMML>', "entities"),
        ("t.xml", "<PMML><MiningModel/></PMML>", "holds MiningModel"),
        ("t.xml", pmml(node(1, simple("lessThan", "abc"))), "'abc' is not a number"),
        ("t.xml", pmml(node(1, simple("lessThan", 1, "z"))), "'z' is not in the DataDictionary"),
        ("t.xml", pmml("")[:-9], "well-formed"),
        ("t.txt", "|--- a <= 1.00\n|   |--- class: stable\n", "line 1: a branch"),
        ("t.txt", "|--- a <= 1.00\n|   |--- truncated branch of depth 3\n", "max_depth"),
        ("t.txt", "|--- class: 1\n", "--unstable"),
    ],
)
def test_bad_files_are_refused_and_nothing_is_written(cli, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    status, _, err = cli("import", tmp_path / name, "--output", tmp_path / "new")
    assert status == 2 and message in err
    assert [path.name for path in tmp_path.iterdir()] == [name]
