"""Questions to Z3 about a rule base, and their answers in the author's terms."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count
from time import monotonic
from typing import Any, NamedTuple

import z3

from kbrun.compiler.logic import Formula, Logic, Term, some
from kbrun.compiler.parse import quoted
from kbrun.compiler.votes import applies
from kbrun.kb.diagnostics import Span
from kbrun.kb.model import OPERATOR, Rule

SECONDS_PER_QUESTION = 10
SECONDS_IN_ALL = 120
OUT_OF_TIME = "the solver's time limit"


@dataclass(frozen=True)
class Finding:
    """A defect that is certain or, as a note, something that could not be decided."""

    kind: str
    message: str
    where: Span | str
    help: str = ""
    example: dict[str, str] = field(default_factory=dict)  # inputs that show it
    note: bool = False


def undecided(question: str, where: Span, free: Iterable[str]) -> Finding:
    return Finding(
        "undecided", f"{question}: it rests on {', '.join(sorted(free))}", where, note=True
    )


def free_in(terms: Iterable[Term]) -> frozenset[str]:
    return frozenset[str]().union(*(term.free for term in terms))


class Answer(NamedTuple):
    impossible: bool
    model: Any = None  # where it is possible

    def doubts(self, terms: Iterable[Term]) -> frozenset[str]:
        """What keeps "possible" from being certain."""
        return free_in(terms) if self.model is not None else frozenset({OUT_OF_TIME})

    def makes(self, formula: Formula) -> bool:
        return bool(z3.is_true(self.model.eval(formula, model_completion=True)))


class Solver:
    """Make it only after `logic` has translated all that it will be asked about."""

    def __init__(self, logic: Logic) -> None:
        self.logic = logic
        self._z3 = z3.SimpleSolver()
        self._z3.set(timeout=SECONDS_PER_QUESTION * 1000)
        self._z3.add(logic.axioms)
        self._deadline = monotonic() + SECONDS_IN_ALL

    def assume(self, formula: Formula) -> None:
        self._z3.push()
        self._z3.add(formula)

    def forget(self, assumptions: int = 1) -> None:
        self._z3.pop(assumptions)

    def ask(self, *formulas: Formula) -> Answer:
        """Can these hold together?"""
        result = self._z3.check(formulas) if monotonic() < self._deadline else z3.unknown
        return Answer(result == z3.unsat, self._z3.model() if result == z3.sat else None)

    def culprits(self, formula: Formula, rules: Sequence[Rule]) -> list[Rule]:
        """A few of `rules`, one of which holds whenever the formula does; it must have such."""
        silent = {rule: z3.Not(self.holds(rule)) for rule in rules}
        for rule in rules:
            if self.ask(formula, silent[rule]).impossible:
                return [rule]
        for rule in rules:
            others = {one: quiet for one, quiet in silent.items() if one is not rule}
            if self.ask(formula, *others.values()).impossible:
                silent = others
        return list(silent)

    def holds(self, rule: Rule) -> Formula:
        term = self.logic.term(rule.condition)
        return z3.Not(term.false) if rule.veto else term.true

    def vetoes(self, output: str, priority: int, kind: str | None) -> list[Rule]:
        return [
            veto
            for veto in self.logic.program.base.rules_of(OPERATOR)
            if veto.veto and output in veto.actions and veto.priority >= priority
            if applies(veto, kind)
        ]

    def none_of(self, rules: Sequence[Rule]) -> Formula:
        return z3.Not(some(*map(self.holds, rules)))

    def example(self, terms: Sequence[Term], *formulas: Formula) -> dict[str, str]:
        """Values of the inputs behind `terms` for which the formulas hold, if that is certain."""
        if free_in(terms):
            return {}
        signals = sorted({signal for term in terms for signal in term.inputs}, key=str)
        inputs = [self.logic.inputs[signal] for signal in signals]
        known = [one.known for one in inputs]
        alive = [one.value != 0 for one in inputs if z3.is_real(one.value)]  # zeros are dead data
        for wishes in (known + alive, known, []):
            if (answer := self.ask(*formulas, *wishes)).model is not None:
                return dict(self._worded(answer, *signal) for signal in signals)
        return {}

    def _worded(self, answer: Answer, name: str, element: str | None) -> tuple[str, str]:
        base, term = self.logic.program.base, self.logic.inputs[name, element]
        type_ = base.names[name].type
        if type_.per in base.elements and not element:
            element = self.logic.element_in(answer.model, str(type_.per))
        label = f"{element}.{name}" if element else name
        if not answer.makes(term.known):
            return label, "unknown"
        if type_.kind == "bool":
            return label, str(answer.makes(term.value)).lower()
        value = answer.model.eval(term.value, model_completion=True).as_fraction()
        if type_.kind == "number":
            return label, f"{repr(float(value)).removesuffix('.0')} {type_.unit}".strip()
        texts = self.logic.texts
        unused = (text for n in count() if (text := "other" + "_" * n) not in texts)
        return label, quoted(next((text for text in texts if texts[text] == value), next(unused)))
