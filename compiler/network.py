"""The rule model → Experta facts and rules: one Experta rule for each operator rule and leaf."""

from collections.abc import Callable
from typing import Any

from kbrun.compiler.branches import NO_RULE
from kbrun.compiler.rete import Fact, L, build_engine
from kbrun.compiler.votes import Group
from kbrun.kb.model import conjuncts

# Words, since to Experta True and 1 are one fact, and NaN passes some comparisons.
_WORDS = {True: "true", False: "false", None: "unknown"}


class Condition(Fact):  # type: ignore[misc]
    """A condition in its author's words, and its value."""


class Network:
    def __init__(self, group: Group) -> None:
        self._conditions = list(group.conditions)
        self._fired: list[int] = []
        productions = []
        for number, rule in group.rules.items():
            holds = L("true") | L("unknown") if rule.veto else L("true")
            words = dict.fromkeys(part.span.text for part in conjuncts(rule.condition))
            patterns = [Condition(words=text, value=holds) for text in words]
            productions.append((patterns, self._action(number)))
        self._engine = build_engine(productions)

    def _action(self, number: int) -> Callable[[Any], None]:
        return lambda _engine: self._fired.append(number)

    def first_to_fire(self, truths: tuple[bool | None, ...]) -> int:
        self._fired.clear()
        self._engine.reset()
        self._engine.declare(
            *(
                Condition(words=text, value=_WORDS[truth])
                for text, truth in zip(self._conditions, truths, strict=True)
                if truth is not False  # no pattern asks for false
            )
        )
        self._engine.run()
        return self._fired[0] if self._fired else NO_RULE
