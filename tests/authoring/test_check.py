import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kbrun
from kbrun.compiler.check import review
from kbrun.compiler.solver import Solver

HEAD = "input x: deg (max: 400 deg)\ninput a: bool\nrule base when a and x < -900 deg then OSB\n"
TREE = "rule calm when x <= 100 deg then stable\nrule away when x > 100 deg then unstable\n"


@pytest.fixture
def check(cli, write):
    def check(rules, tree=None, toml="", *options):
        target = write("kb/o.kbr", HEAD + rules)
        if tree or toml:
            source = f'self = "{write("kb/t.kbr", tree)[3:]}"' if tree else ""
            write("kb/kb.toml", f'format = 1\n[sources]\noperator = "o.kbr"\n{source}\n{toml}')
            target = "kb"
        outcome = cli("check", target, "--json", *options)
        result = json.loads(outcome.out)
        assert outcome.status == bool(result["findings"])
        return result

    return check


def kinds(result):
    return [finding["kind"] for finding in result["findings"]]


def degrees(finding):
    return float(finding["example"]["x"].removesuffix(" deg"))


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("rule r when x > 2 rad and x < 100 deg then OST", "never-fires"),
        ("rule r when x > 400 deg then OST", "never-fires"),
        ("rule r when timer(abs(x) < -1 deg, dropout: 1 s) then OST", "never-fires"),
        ("rule r when timer(a, pickup: 1 s) and not a then OST", "never-fires"),
        ("rule r when a or not a then OST rule v when a or not a then veto OST", "always-vetoed"),
        ("rule r when x > 9 deg then OST rule s when x > 5 deg then OST", "subsumed"),
        ("rule r when a then OST rule s when a then OST", "subsumed"),
        ("rule r when timer(a, pickup: 2 s) then OST rule s when timer(a) then OST", "subsumed"),
        ("rule r when timer(a, pickup: 2 ms) then OST", "short-time"),
        ("setting spare = 1 s", "unused"),
    ],
)
def test_a_defect_is_found_on_its_line(check, rules, expected):
    [finding] = check(rules)["findings"]
    assert (finding["kind"], finding["place"][-7:]) == (expected, "o.kbr:4")


@pytest.mark.parametrize(
    "rules",
    [
        "rule r when not known(x) then OST",
        "rule r (priority: 60) when a then OST rule v when a then veto OST",
        "rule r (priority: 60) when x > 9 deg then OST rule s when x > 5 deg then OST",
    ],
)
def test_sound_rules_have_neither_finding_nor_note(check, rules):
    result = check(rules)
    assert result["findings"] == result["notes"] == []


def test_what_rests_on_a_timer_is_undecided(check):
    result = check("rule r when timer(x < 50 deg, pickup: 1 s) then OST", TREE)
    assert kinds(result) == []
    assert any(
        "r trips where" in n["message"] and "timer()" in n["message"] for n in result["notes"]
    )


def test_a_timer_is_held_against_the_given_rate(check):
    rules = "rule r when timer(a, pickup: 15 ms) then OST"
    assert kinds(check(rules)) == []
    tested = check(rules + ' test "" every 20 ms { at 0 expect not OST }')
    assert kinds(tested) == []
    assert "short-time" in [note["kind"] for note in tested["notes"]]
    assert kinds(check(rules, None, "", "--rate", 50)) == ["short-time"]


def test_a_contradiction_comes_with_values_that_show_it(check):
    [finding] = check("rule early when x > 90 deg then OST", TREE)["findings"]
    assert finding["kind"] == "contradiction"
    assert "calm" in finding["message"]
    assert 90 < degrees(finding) <= 100


def test_an_example_keeps_the_vetoes_off(check):
    rules = "rule early when x > 90 deg then OST rule v when not a then veto OST"
    assert check(rules, TREE)["findings"][0]["example"]["a"] == "true"


def test_questions_grow_with_leaves_plus_rules(check, monkeypatch):
    asked, ask = [], Solver.ask
    monkeypatch.setattr(Solver, "ask", lambda *question: asked.append(1) or ask(*question))
    leaves = (f"rule l{n} when x > {n} deg and x <= {n + 1} deg then stable" for n in range(100))
    rules = (f"rule r{n} when x == {n + 200} deg then OST" for n in range(20))
    assert kinds(check("\n".join(rules), "\n".join(leaves))) == ["gap"]
    assert len(asked) < 3 * (100 + 20)


def test_a_tree_that_abstains_in_a_fault_is_not_contradicted_and_leaves_no_gap(check):
    assert kinds(check("fact fault = a rule r when a then OST", TREE)) == []


def test_a_gap_counts_only_in_a_whole_knowledge_base(check):
    tree = TREE.replace("> 100", "> 110")
    assert kinds(check(tree)) == []
    [finding] = check("", tree)["findings"]
    assert finding["kind"] == "gap"
    assert 100 < degrees(finding) <= 110
    assert kinds(check("rule r when x > 100 deg then OST", tree)) == []


def test_leaves_that_overlap_are_dead_or_are_vetoed(check):
    assert kinds(check("", TREE.replace("> 100", "> 90"))) == ["overlap"]
    assert kinds(check("", TREE + "rule dead when x > 500 deg then stable")) == ["never-fires"]
    assert kinds(check("rule v when x > 50 deg then veto OST", TREE)) == ["always-vetoed"]


def test_each_element_has_its_own_settings(check):
    rules = "each g { setting top = 1 deg rule r when x > 9 deg and x < top then OST }"
    grid = "[elements.g.A]\n[elements.g.B]\n"
    assert kinds(check(rules, None, grid)) == ["never-fires"]
    assert kinds(check(rules, None, grid + 'top = "20 deg"')) == []


def test_a_file_that_does_not_compile_hides_no_other(cli, write):
    outcome = cli("check", write("a.kbr", "let y = z"), write("b.kbr", HEAD + "let y = x"))
    assert outcome.status == 2
    assert "a.kbr:1:9: unknown name 'z'" in outcome.err
    assert "b.kbr:4: unused: let y is never used" in outcome.out


def test_the_shipped_knowledge_bases_are_clean(cli, root):
    homes = [path.parent.name for path in (root / "rules").glob("*/kb.toml")]
    results = map(json.loads, cli("check", *homes, "--json").out.splitlines())
    assert [result["findings"] for result in results] == [[]] * len(homes)


CONDITIONS = st.recursive(
    st.sampled_from(["a", "known(x)", "x > 1", "x <= 1", "abs(x) == 1", "otherwise(x, 0) < 0"]),
    lambda parts: st.builds(
        str.format,
        st.sampled_from(["({} and {})", "({} and not {})", "not ({} or {})", "choose(a, {}, {})"]),
        parts,
        parts,
    ),
    max_leaves=5,
)


@given(CONDITIONS)
def test_the_solver_and_the_engine_agree_on_what_can_fire(tmp_path_factory, condition):
    path = tmp_path_factory.getbasetemp() / "agree.kbr"
    path.write_text(f"input x: number input a: bool rule r when {condition} then OSB")
    kb = kbrun.load(path)
    rows = [{"x": x, "a": a} for x in (-2, -1, 0, 1, 2, None) for a in (True, False, None)]
    fires = any(kb.start().step(0.0, row).osb for row in rows)
    assert fires != any(one.kind == "never-fires" for one in review(kb.base).findings)
