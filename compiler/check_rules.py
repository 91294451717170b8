"""Operator rules that can never fire, are always vetoed, or add nothing to the others."""

from collections.abc import Iterator, Sequence

from kbrun.compiler.solver import Finding, Solver, undecided
from kbrun.kb.model import OPERATOR, Rule


def named(rules: Sequence[Rule]) -> str:
    return " or ".join(f"{rule.name} ({rule.span.place})" for rule in rules)


def operator_findings(solver: Solver) -> Iterator[Finding]:
    standing = solver.logic.program.base.rules_of(OPERATOR)
    # Of two rules that say the same, the later is reported, and then covers no other.
    for rule in sorted(standing, key=lambda rule: (rule.priority, -rule.span.start)):
        finding = _finding(solver, rule, standing)
        if finding:
            yield finding
            if not finding.note:
                standing.remove(rule)


def _covers(other: Rule, rule: Rule) -> bool:
    """Whether `other`, where it holds, does all that `rule` would."""
    alike = other.veto == rule.veto and set(other.actions) >= set(rule.actions)
    reaches = other.per == rule.per or (other.veto and other.per is None)
    return other is not rule and alike and reaches and other.priority >= rule.priority


def _finding(solver: Solver, rule: Rule, standing: list[Rule]) -> Finding | None:
    term, holds = solver.logic.term(rule.condition), solver.holds(rule)
    fires = solver.ask(term.true)
    if fires.impossible:
        message = f"rule {rule.name} can never fire"
        message += ", but on unknown data" * (rule.veto and not solver.ask(holds).impossible)
        hint = "its conditions exclude each other, or lie outside an input's min and max"
        return Finding("never-fires", message, rule.span, hint)
    doubts = {"can fire": fires.doubts([term])}
    vetoes = [] if rule.veto else solver.vetoes(rule.actions[0], rule.priority, rule.per)
    peers = [other for other in standing if _covers(other, rule)]
    for kind, question, others, hint in (
        ("always-vetoed", "is always vetoed", vetoes, "narrow the veto, or outrank it"),
        ("subsumed", "is subsumed", peers, "it adds nothing: remove it, or narrow the other"),
    ):
        if not others:
            continue
        alone = solver.ask(holds, solver.none_of(others))
        if alone.impossible:
            culprits = solver.culprits(holds, others)
            terms = [term, *(solver.logic.term(one.condition) for one in culprits)]
            message = f"rule {rule.name} {question} by {named(culprits)}"
            return Finding(kind, message, rule.span, hint, solver.example(terms, term.true))
        doubts[question] = alone.doubts([term, *(solver.logic.term(r.condition) for r in others)])
    if open_questions := [question for question, free in doubts.items() if free]:
        question = f"whether rule {rule.name} {', or '.join(open_questions)}"
        return undecided(question, rule.span, frozenset[str]().union(*doubts.values()))
    return None
