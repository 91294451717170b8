"""What one frame shows: how a rule or tree fared, and the vetoes and timers around it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from kbrun.compiler.votes import IN_FAULT, PENDING, STEADY, applies
from kbrun.engine.explain import Proof, prove, trace
from kbrun.engine.misses import VOTING, Route, gate_needs, rule_needs, tripping_leaves
from kbrun.engine.moment import Moment
from kbrun.engine.nearness import Gauge, Need, fact_need
from kbrun.engine.phrases import evidence, failure, rule_words
from kbrun.kb import model
from kbrun.kb.model import OPERATOR, OST, STABLE, TREE_NAMES, Call, Definition, Rule, walk


@dataclass(frozen=True)
class Finding:
    time: float
    element: str
    source: str
    rule: str | None  # None for a tree that abstained
    description: str
    place: str | None
    summary: str  # a clause, in an operator's words
    conditions: tuple[Proof, ...]
    failed: tuple[Proof, ...] = ()  # the innermost conditions that stood in the way


def _finding(
    moment: Moment, route: Route, summary: str, gates: Sequence[Need], failed: Sequence[Need] = ()
) -> Finding:
    source, rule, element = route
    conditions = prove(moment, rule.condition, element, lets=True) if rule else ()
    return Finding(
        moment.time,
        element,
        source,
        rule.name if rule else None,
        rule.description if rule else "",
        rule.span.place if rule else None,
        summary,
        conditions + tuple(_proof(moment, gate, element) for gate in gates),
        tuple(_proof(moment, need, element) for need in failed),
    )


def _proof(moment: Moment, need: Need, subject: str) -> Proof:
    proof = prove(moment, need.node, need.element, lets=True)[0]
    foreign = need.node.type.per and need.element != subject
    return replace(proof, text=f"{need.element}: {proof.text}") if foreign else proof


def raised(moment: Moment, output: str, element: str, rule: Rule) -> Finding:
    """The rule that asked for an output, and got it."""
    route, needs = Route(rule.source, rule, element), rule_needs(rule, element)
    if rule.source == OPERATOR:
        summary = f"{rule_words(rule)} held"
    elif output == OST:
        summary = f"{TREE_NAMES[rule.source]} judged the swing unstable ({rule.name})"
    else:
        says = moment.says(rule.source, element)
        summary = f"a swing was under way, and {TREE_NAMES[rule.source]} judged it {says}"
    if measured := evidence(moment, needs, element):
        summary += f": {measured}"
    conditions = trace(moment, element, output, True, rule, lets=True).conditions
    return replace(_finding(moment, route, summary, ()), conditions=conditions)


def missed(moment: Moment, output: str, route: Route) -> Finding:
    """Why a rule or tree did not raise an output on this frame."""
    gauge = Gauge.of(moment)
    if route.rule is None:
        return _tree_missed(moment, gauge, output, route)
    failed = gauge.obstacles(rule_needs(route.rule, route.element))
    if failed:
        summary = _failures(moment, failed, route.element, f" (operator rule {route.rule.name})")
    else:
        summary = f"{rule_words(route.rule)} held, but {_vetoed(moment, output, route.element)}"
    return _finding(moment, route, summary, (), failed)


def _tree_missed(moment: Moment, gauge: Gauge, output: str, route: Route) -> Finding:
    source, _, element = route
    base, tree, says = moment.program.base, TREE_NAMES[source], moment.says(source, element)
    if says not in VOTING:
        gates = gate_needs(base, route)
        failed = gauge.obstacles(gates)
        reason = says.removeprefix("abstains: ")
        summary = f"{tree} saw no swing" if says == STEADY else f"{tree} abstained ({reason})"
        if failed and says != IN_FAULT:
            summary += f", as {_failures(moment, failed, element)}"
        return _finding(moment, route, summary, gates, failed)
    leaf, failed = moment.leaf(source, element), []
    separating = fact_need(base, model.SEPARATING, element) if output == OST else []
    deciding = moment.verdicts[element].deciding_tree
    if output != OST:
        summary = f"{tree} saw a swing, but {_vetoed(moment, output, element)}"
    elif says == STABLE:
        summary, separating = f"{tree} judged the swing stable", []
        if leaves := tripping_leaves(base, source):
            leaf = min(leaves, key=lambda one: gauge.total(rule_needs(one, element))[0])
            failed = gauge.obstacles(rule_needs(leaf, element))
        if leaf and failed:
            summary += ", as " + _failures(moment, failed, element, f" ({leaf.name} would trip)")
    elif deciding and deciding != source:
        outranking = (
            f"{TREE_NAMES[deciding]} has priority and said {moment.says(deciding, element)}"
        )
        summary = f"{tree} judged the swing unstable, but {outranking}"
    elif says == PENDING:
        waited = moment.confirmation(source, element)
        summary = f"{tree} had judged the swing unstable for only {waited}"
    elif failed := gauge.obstacles(separating):
        summary = f"{tree} judged the swing unstable, but {_failures(moment, failed, element)}"
    else:
        summary = f"{tree} judged the swing unstable, but {_vetoed(moment, output, element)}"
    return _finding(moment, route._replace(rule=leaf), summary, separating, failed)


def _failures(moment: Moment, failed: Sequence[Need], subject: str, purpose: str = "") -> str:
    first, more = failure(moment, failed[0], subject) + purpose, len(failed) - 1
    return f"{first}, and {more} more condition{'s' * (more > 1)} failed" if more else first


def _vetoed(moment: Moment, output: str, element: str) -> str:
    # An operator's trip that is vetoed takes its OSB with it.
    veto = moment.veto(output, element) or moment.veto(OST, element)
    assert veto is not None
    doubt = moment.value(veto.condition, element) is None
    return f"{rule_words(veto)} suppressed it" + ", its condition being unknown" * doubt


def vetoes(moment: Moment, element: str) -> tuple[Finding, ...]:
    """Every veto that holds, the highest first."""
    kind, found = moment.program.targets[element], []
    for rule in moment.program.base.rules_of(OPERATOR):
        if rule.veto and applies(rule, kind):
            value = moment.value(rule.condition, element)
            summary = f"vetoes {' and '.join(rule.actions)} up to priority {rule.priority}"
            summary += ", because its condition is unknown" * (value is None)
            if value is not False:
                found.append(_finding(moment, Route(OPERATOR, rule, element), summary, ()))
    return tuple(found)


def pending_timers(moment: Moment, element: str) -> tuple[Proof, ...]:
    """Timers whose condition holds, but not yet for long enough."""
    base, kind = moment.program.base, moment.program.targets[element]
    written = [
        one.expression
        for one in base.names.values()
        if isinstance(one, Definition) and one.name in base.needed
    ] + [rule.condition for rule in base.rules]
    pending = {
        node.span.text: replace(prove(moment, node, element)[0], parts=())
        for expression in written
        for node in walk(expression)
        if isinstance(node, Call) and node.function == "timer" and node.type.per in (None, kind)
        if moment.value(node, element) is False and moment.value(node.arguments[0], element)
    }
    for source in base.trees:
        if moment.says(source, element) == PENDING and (leaf := moment.leaf(source, element)):
            text, waited = f"confirming {rule_words(leaf)}", moment.confirmation(source, element)
            pending[text] = Proof(text, leaf.span.place, "false", False, waited)
    return tuple(pending.values())
