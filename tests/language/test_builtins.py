"""Each built-in, frame by frame at 10 ms. Truths are written T and F, and unknown is ?."""

import re

import pytest

import kbrun
from kbrun.engine.timelines import run_suite
from kbrun.kb.builtins import BUILTINS

HEAD = """
input x: number (hold: 0 ms)
input a: bool (hold: 0 ms)
input b: bool (hold: 0 ms)
each g { input e: number (hold: 0 ms) }
"""
WORDS = {"T": "true", "F": "false", "?": "unknown"}
ELEMENTS = {"A.e": "1 1 ?", "B.e": "2 1 2", "C.e": "6 1 -1"}
ROTOR = (
    "rotor_angle(phasor(1, 0 deg), phasor(x, 0 deg), xq: 1.25, xq_transient: 0.5, "
    "x_subtransient: 0.25, tq_transient: 1 s, tq_subtransient: 50 ms) / 1 deg"
)
CASES = [
    ("a and b", {"a": "T T F ?", "b": "T ? ? ?"}, "T ? F ?"),
    ("a or not b", {"a": "F T F", "b": "T ? ?"}, "F T ?"),
    ("x != 1", {"x": "1 2 ?"}, "F T ?"),
    ("6 / x - -x^2 * 2", {"x": "2 0"}, "11 ?"),
    ("x * 1 kV / 500 A > 3 ohm", {"x": "1 2"}, "F T"),
    ("abs(x) + sign(x)", {"x": "-3 0 2 ?"}, "2 0 3 ?"),
    ("min(x, 2, 5) + max(x, 2)", {"x": "1 3 ?"}, "3 5 ?"),
    ("sqrt(x)", {"x": "9 -1"}, "3 ?"),
    ("sin(x * 30 deg) + cos(x * 60 deg) + tan(x * 45 deg)", {"x": "1 0"}, "2 1"),
    ("wrap(x * 1 deg) / 1 deg", {"x": "190 -190 10"}, "-170 170 10"),
    ("known(x)", {"x": "0 ?"}, "T F"),
    ("choose(a, x, 7)", {"a": "T F ?", "x": "1 ? 1"}, "1 7 ?"),
    ("otherwise(x, 7)", {"x": "0 ?"}, "0 7"),
    ("real(phasor(x, 60 deg)) + imag(conj(j * x))", {"x": "2 ?"}, "-1 ?"),
    ("arg(1 + j * x) / 1 deg", {"x": "1 -1 ?"}, "45 -45 ?"),
    ("mho(j * x, ahead: j * 4, behind: j)", {"x": "4 5 -1 -2 ?"}, "T F T F ?"),
    ("quad(x + j, left: 1, right: 2, ahead: 1, behind: 0)", {"x": "2 3 -2 ?"}, "T F F ?"),
    ("timer(a, pickup: 20 ms)", {"a": "T T F T T T F"}, "F F F F F T F"),
    ("timer(a, pickup: 20 ms)", {"a": "T T ? T T"}, "F F ? F T"),
    ("timer(a, dropout: 20 ms)", {"a": "T F F F"}, "T T T F"),
    ("latch(a, reset: b)", {"a": "F T F ? T F", "b": "F F F F T F"}, "F T T T F F"),
    ("rising(a)", {"a": "T F ? T ? T"}, "F F ? T ? F"),
    ("falling(a)", {"a": "F T F F"}, "F F T F"),
    ("count(a, reset: b)", {"a": "F T F T T", "b": "F F F F T"}, "0 1 1 2 0"),
    ("min(since(a), 1 s) / 1 ms", {"a": "F T F ? F"}, "1000 0 10 ? 30"),
    ("interval() / 1 ms", {}, "? 10"),
    ("previous(x)", {"x": "1 2 3"}, "? 1 2"),
    ("sample(x, during: a)", {"x": "1 2 3 ?", "a": "F T F T"}, "? 2 2 2"),
    ("delayed(x, over: 15 ms)", {"x": "1 2 3 4"}, "? ? 1 2"),
    ("rate(x, over: 20 ms) * 1 s", {"x": "0 1 4 ?"}, "? ? 200 ?"),
    ("rate(x, over: 0 ms) * 1 s", {"x": "0 1 ? 4 6"}, "? 100 ? ? 200"),
    ("previous(previous(a))", {"a": "T ? F T T"}, "? ? T ? F"),
    ("sample(b, during: a)", {"a": "F T T ? T", "b": "T F ? T T"}, "? F F F T"),
    ("smooth(x, over: 10 ms, reset: a)", {"x": "0 1 1", "a": "F T F"}, "0 1 1"),
    ("choose(1 > 2, previous(x), x) + choose(true, previous(x), 0)", {"x": "1 2"}, "? 3"),
    ("integral(x, reset: a) / 1 ms", {"x": "1 3 ? 1 1", "a": "F F F F T"}, "0 20 ? ? 0"),
    ("unwrap(x * 1 deg) / 1 deg", {"x": "170 ? -170"}, "170 ? 190"),
    ("smooth(x, over: 10 ms)", {"x": "0 1 ? 5"}, "0 0.6321206 ? 5"),
    ("peak(x, reset: a)", {"x": "3 1 2", "a": "F F T"}, "3 3 2"),
    ("average(x, over: 20 ms)", {"x": "1 2 6 ? 1"}, "? ? 3 ? ?"),
    ("median(x, over: 20 ms)", {"x": "1 9 2 3"}, "? ? 2 3"),
    ("maximum(x, over: 10 ms) - minimum(x, over: 10 ms)", {"x": "1 9 2"}, "? 8 7"),
    ("jump(x)", {"x": "0 1 2 8"}, "0 1 0 5"),
    ("coast(x, over: 20 ms)", {"x": "1 2 ? ? ?"}, "1 2 3 4 ?"),
    (
        "stray(phasor(x * 1 pu, 0 deg), phasor(1 pu, 0 deg), limit: 0.1 pu, most: 1 pu, over: 1 s)",
        {"x": "1 1 2 1"},
        "F F T F",
    ),
    ("wild(x * 1 deg, limit: 15 deg, over: 1 s)", {"x": "0 1 90 2"}, "F F T F"),
    (ROTOR, {"x": "1 1 ?"}, "45 45 ?"),
    ("total(e) + mean(e)", ELEMENTS, "12 4 ?"),
    ("highest(e) - lowest(e)", ELEMENTS, "5 0 ?"),
    ("at_highest(e * 2, of: -e)", ELEMENTS, "2 2 ?"),
    ("widest_gap(e)", ELEMENTS, "4 1 ?"),
    ("any(e > 1)", ELEMENTS, "T F T"),
    ("all(e > 0)", ELEMENTS, "T T F"),
]


def frames(values):
    return [(f"at {10 * n} ms", WORDS.get(word, word)) for n, word in enumerate(values.split())]


@pytest.mark.parametrize("engine", ["fast", "experta"])
@pytest.mark.parametrize(("expression", "inputs", "outputs"), CASES)
def test_a_built_in_gives_these_values(tmp_path, expression, inputs, outputs, engine):
    # One rule for each value expected, so that the engine itself must see it.
    named = {"unknown": "not known(y)", "true": "y", "false": "not y"}
    rules, steps = {}, [f"{t} set {n} = {v}" for n in inputs for t, v in frames(inputs[n])]
    for time, value in frames(outputs):
        rule = rules.setdefault(named.get(value, f"abs(y - {value}) < 1e-6"), f"r{len(rules)}")
        steps.append(f"{time} expect OSB by {rule}")
    text = "".join(f"rule {name} when {when} then OSB\n" for when, name in rules.items())
    path = tmp_path / "r.kbr"
    path.write_text(f'{HEAD}let y = {expression}\n{text}test "" every 10 ms {{{" ".join(steps)}}}')
    [report] = run_suite("", kbrun.load(path).base, engine).reports
    assert [(failure.time, failure.actual) for failure in report.failures] == []


def test_every_built_in_has_a_case():
    called = {name for expression, *_ in CASES for name in re.findall(r"(\w+)\(", expression)}
    assert set(BUILTINS) - called == {"model"}  # it is tested with the detectors that it runs
