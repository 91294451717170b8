"""Conditions and rules in an operator's words."""

from collections.abc import Sequence

from kbrun.compiler.signals import is_comparison
from kbrun.engine.explain import compared, shown
from kbrun.engine.moment import Moment
from kbrun.engine.nearness import REGIONS, Need, is_separating, parts_of
from kbrun.kb.model import OPERATOR, TREE_NAMES, Call, Expression, Literal, Name, Rule

MAX_EVIDENCE = 2
MAX_NAMED = 10

_RELATIONS = {
    "<": "below",
    "<=": "at most",
    ">": "above",
    ">=": "at least",
    "==": "equal to",
    "!=": "other than",
}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}


def listed(names: Sequence[str]) -> str:
    if len(names) > MAX_NAMED:
        names = [*names[: MAX_NAMED - 1], f"{len(names) - MAX_NAMED + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def rule_words(rule: Rule) -> str:
    """Such as 'operator rule backstop ("A slip is certain")'."""
    if rule.source != OPERATOR:
        return f"{TREE_NAMES[rule.source]}'s {rule.name}"
    described = f' ("{rule.description}")' if rule.description else ""
    return f"{'veto' if rule.veto else 'operator rule'} {rule.name}{described}"


def failure(moment: Moment, need: Need, subject: str) -> str:
    """What stood in the way. `subject` is the element that the sentence is about."""
    node, element, wanted = need
    value = moment.value(node, element)
    if isinstance(node, Call) and is_comparison(node):
        signal, measured, requirement = _comparison(moment, need, subject)
        return f"{signal} was {measured} and had to be {requirement}"
    if isinstance(node, Call) and node.arguments and value is not None:
        first = _named(node.arguments[0], element, subject)
        progress = moment.progress(node, element)
        if node.function == "timer":
            if wanted:
                return f"{first} had held for only {progress}"
            return f"{first} had ended, but its timer had not dropped out"
        if node.function in ("rising", "falling") and wanted:
            return f"{first} had not {'just begun' if node.function == 'rising' else 'ended'}"
        if node.function in REGIONS:
            return _position(moment, node, element, subject)
    if is_separating(node) and value is False:
        return f"{element} was not among those separating"
    signal, worded = _named(node, element, subject), shown(value, node.type.unit)
    return f"{signal} was {worded} and had to be {str(wanted).lower()}"


def evidence(moment: Moment, needs: list[Need], subject: str) -> str:
    """The measurements that stand nearest the top of conditions that hold, or ""."""
    found: dict[str, str] = {}
    seen: set[Need] = set()
    while needs and len(found) < MAX_EVIDENCE:
        held = [one for one in needs if one.wanted and moment.value(one.node, one.element)]
        needs = []
        for need in held:
            node = need.node
            if is_comparison(node):  # a tree's later split on the same signal is the tighter
                signal, measured, requirement = _comparison(moment, need, subject)
                found[signal] = f"{signal} was {measured}, {requirement}"
            elif isinstance(node, Call) and node.function in REGIONS:
                found[node.span.text] = _position(moment, node, need.element, subject)
            elif isinstance(node, Call) and node.function == "latch":
                continue  # what set it lies in the past
            elif need not in seen and not is_separating(node):
                seen.add(need)
                needs += parts_of(need, moment.program)[0]
    return ", and ".join(list(found.values())[:MAX_EVIDENCE])


def _position(moment: Moment, region: Call, element: str | None, subject: str) -> str:
    impedance = region.arguments[0]
    measured = shown(moment.value(impedance, element), impedance.type.unit)
    side = "inside" if moment.value(region, element) else "outside"
    name = _named(impedance, element, subject)
    return f"{name} was {measured}, {side} the {region.function} characteristic"


def _named(node: Expression, element: str | None, subject: str) -> str:
    words = node.name if isinstance(node, Name) and not node.element else node.span.text
    return f"{element}'s {words}" if node.type.per and element != subject else words


def _comparison(moment: Moment, need: Need, subject: str) -> tuple[str, str, str]:
    """The signal, its value, and what is asked of it: "above limit = 120 deg"."""
    node, element, wanted = need
    assert isinstance(node, Call)
    relation = node.function if wanted else _NEGATED[node.function]
    (signal, limit), (measured, threshold) = node.arguments, compared(moment, node, element)
    if signal.type.constant:
        signal, limit, measured, threshold = limit, signal, threshold, measured
        relation = _MIRRORED[relation]
    if not isinstance(limit, Literal):
        threshold = f"{limit.span.text} = {threshold}"
    return _named(signal, element, subject), measured, f"{_RELATIONS[relation]} {threshold}"
