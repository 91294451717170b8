"""The merge of the three sources, as Experta rules. No other code settles a decision."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from threading import Lock
from typing import Any, NamedTuple

from kbrun.compiler.rete import MATCH, NOT, TEST, Fact, Production, build_engine
from kbrun.compiler.votes import ABSENT, NO_DATA, PENDING
from kbrun.kb.model import (
    BAD_DATA_PRIORITY,
    IDSS,
    OPERATOR,
    OSB,
    OST,
    SELF,
    STABLE,
    TREE_NAMES,
    TREE_PRIORITY,
    UNSTABLE,
)


class Ballot(NamedTuple):
    """What the sources say of one element. Priorities are 0 where no rule holds."""

    trip: int
    block: int
    trip_veto: int
    block_veto: int
    operator_has_data: bool
    self_says: str
    idss_says: str
    separating: bool


class Cause(NamedTuple):
    source: str
    asked: str  # the output its rule asked for: an operator's OST raises OSB too


@dataclass
class Verdict:
    outputs: dict[str, Cause] = field(default_factory=dict)
    vetoed: list[tuple[str, Cause]] = field(default_factory=list)  # the output, and who asked
    deciding_tree: str | None = None
    blind: bool = False
    reasons: list[str] = field(default_factory=list)  # the merge rules that fired, in words
    lamps: tuple[bool, ...] = ()  # OST, OSB and blind: what shows outside


def _fact(name: str) -> Any:
    return type(name, (Fact,), {})


Tree = _fact("Tree")  # source, state: votes, waits, blind
Deciding = _fact("Deciding")  # source, says
Demand = _fact("Demand")  # output, source, asked, priority
Veto = _fact("Veto")  # output, priority
Output = _fact("Output")  # output
Separating = _fact("Separating")
OperatorBlind = _fact("OperatorBlind")

_POLICY: list[Production] = []


def _rule(*patterns: Any) -> Callable[[Callable[..., None]], None]:
    """Add a merge rule. Earlier ones fire first."""
    return lambda action: _POLICY.append((patterns, action))


def _decide(engine: Any, source: str, says: str, reason: str) -> None:
    engine.declare(Deciding(source=source, says=says))
    engine.verdict.deciding_tree = source
    engine.verdict.reasons.append(reason)


def _demand(engine: Any, output: str, source: str, asked: str, priority: int) -> None:
    engine.declare(Demand(output=output, source=source, asked=asked, priority=priority))


def _prevail(engine: Any, output: str, source: str, asked: str) -> None:
    engine.declare(Output(output=output))
    engine.verdict.outputs[output] = Cause(source, asked)


@_rule(Tree(source=IDSS, state="votes", says=MATCH.says))
def _replica_decides(engine: Any, says: str) -> None:
    _decide(engine, IDSS, says, "the IDSS replica has first priority once its window is complete")


@_rule(Tree(source=SELF, state="votes", says=MATCH.says), NOT(Deciding()))
def _self_induced_tree_decides(engine: Any, says: str) -> None:
    _decide(engine, SELF, says, "the self-induced tree decides while the replica does not")


@_rule(Tree(source=SELF, says=MATCH.own, state="votes"), Deciding(source=IDSS, says=MATCH.says))
def _trees_disagree(engine: Any, own: str, says: str) -> None:
    if (own == STABLE) != (says == STABLE):
        engine.verdict.reasons.append(f"the trees disagree: the self-induced one says {own}")


@_rule(Deciding(source=MATCH.source))
def _any_swing_blocks(engine: Any, source: str) -> None:
    _demand(engine, OSB, source, OSB, TREE_PRIORITY)


@_rule(Deciding(source=MATCH.source, says=UNSTABLE), Separating())
def _unstable_swing_trips(engine: Any, source: str) -> None:
    _demand(engine, OST, source, OST, TREE_PRIORITY)


@_rule(
    "demand"
    << Demand(output=MATCH.output, source=MATCH.source, asked=MATCH.asked, priority=MATCH.level),
    Veto(output=MATCH.output, priority=MATCH.veto),
    TEST(lambda level, veto: veto >= level),
)
def _veto_suppresses(
    engine: Any, demand: Any, output: str, source: str, asked: str, level: int, veto: int
) -> None:
    engine.retract(demand)
    engine.verdict.vetoed.append((output, Cause(source, asked)))
    who = TREE_NAMES.get(source, "the operator rule")
    engine.verdict.reasons.append(f"a veto at {veto} suppresses {output} from {who} at {level}")


@_rule(Demand(output=OST, source=OPERATOR, priority=MATCH.level))
def _slip_raises_both(engine: Any, level: int) -> None:
    _demand(engine, OSB, OPERATOR, OST, level)


@_rule(Demand(output=MATCH.output, source=OPERATOR, asked=MATCH.output))
def _operator_prevails(engine: Any, output: str) -> None:
    _prevail(engine, output, OPERATOR, output)
    engine.verdict.reasons.append(f"an operator rule asks for {output}, and outranks both trees")


@_rule(Demand(output=OSB, source=OPERATOR, asked=OST), NOT(Output(output=OSB)))
def _operator_trip_blocks(engine: Any) -> None:
    _prevail(engine, OSB, OPERATOR, OST)
    engine.verdict.reasons.append("a slip raises OSB with OST")


@_rule(Demand(output=MATCH.output, source=MATCH.source), NOT(Output(output=MATCH.output)))
def _tree_prevails(engine: Any, output: str, source: str) -> None:
    _prevail(engine, output, source, output)


@_rule(Veto(output=OST, priority=MATCH.level), TEST(lambda level: level >= BAD_DATA_PRIORITY))
def _bad_data_blinds(engine: Any) -> None:
    engine.verdict.blind = True
    engine.verdict.reasons.append("a veto for bad data holds")


@_rule(Tree(state="blind"), NOT(Tree(state="votes")), NOT(Tree(state="waits")))
def _no_tree_can_see(engine: Any) -> None:
    if not engine.verdict.blind:
        engine.verdict.reasons.append("no tree has usable data")
    engine.verdict.blind = True


@_rule(OperatorBlind(), NOT(Tree()))
def _no_rule_can_see(engine: Any) -> None:
    engine.verdict.blind = True
    engine.verdict.reasons.append("an input of the operator rules is missing")


def _facts(ballot: Ballot) -> list[Any]:
    states = {STABLE: "votes", UNSTABLE: "votes", PENDING: "votes", NO_DATA: "blind"}
    facts = [
        Tree(source=source, says=says, state=states.get(says, "waits"))
        for source, says in ((SELF, ballot.self_says), (IDSS, ballot.idss_says))
        if says != ABSENT
    ]
    for output, level, veto in (
        (OST, ballot.trip, ballot.trip_veto),
        (OSB, ballot.block, ballot.block_veto),
    ):
        if level:
            facts.append(Demand(output=output, source=OPERATOR, asked=output, priority=level))
        if veto:
            facts.append(Veto(output=output, priority=veto))
    if ballot.separating:
        facts.append(Separating())
    if not ballot.operator_has_data:
        facts.append(OperatorBlind())
    return facts


_engine = cache(lambda: build_engine(_POLICY))
_engine_in_use = Lock()


def merge(ballot: Ballot) -> Verdict:
    with _engine_in_use:
        engine = _engine()
        engine.reset()
        verdict = engine.verdict = Verdict()
        engine.declare(*_facts(ballot))
        engine.run()
    verdict.vetoed.sort()
    verdict.lamps = (OST in verdict.outputs, OSB in verdict.outputs, verdict.blind)
    return verdict


# Few ballots ever occur, so the fast path asks Experta once for each.
remembered_merge = cache(merge)
