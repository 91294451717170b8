"""The rule model: plain, frozen data that keeps the author's words."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal as OneOf
from typing import NamedTuple

from kbrun.kb.diagnostics import SourceFile, Span
from kbrun.kb.units import PLAIN, Unit

Value = float | complex | bool | str | None
Kind = OneOf["number", "phasor", "bool", "text", "unknown"]

OST, OSB, NONE, UNAVAILABLE = "OST", "OSB", "NONE", "UNAVAILABLE"
OUTPUTS = (OST, OSB)
STABLE, UNSTABLE = "stable", "unstable"
OPERATOR, SELF, IDSS = "operator", "self", "idss"
TREES = (SELF, IDSS)
TREE_NAMES = {SELF: "the self-induced tree", IDSS: "the IDSS replica"}
LARGEST = 1e30  # beyond any measurement; recorders write such numbers for "missing"
SYSTEM = "system"  # the element of rules that stand outside any `each`

TREE_PRIORITY, DEFAULT_PRIORITY, BAD_DATA_PRIORITY, MAX_PRIORITY = 10, 50, 90, 100

# Facts that supervise the trees, where a knowledge base defines them.
HEALTHY, FAULT, SWING = "healthy", "fault", "swing"
DISTURBANCE, SEPARATING = "disturbance", "separating"
# What the compiler adds to a knowledge base that has trees.
WINDOW, CONFIRMATION, WINDOW_COMPLETE = "idss_window", "tree_confirmation", "idss_window_complete"
TREE_GATES = (HEALTHY, FAULT, SWING, WINDOW_COMPLETE)

SCALE, NEGATIVE = "(scale)", "(negative)"  # operators that no author can name
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")


class Type(NamedTuple):
    kind: Kind
    unit: Unit = PLAIN
    per: str | None = None  # the kind of element it has a value for, such as "line"
    constant: bool = False

    def __str__(self) -> str:
        if self.kind in ("number", "phasor"):
            return f"a {self.kind} in {self.unit}" if self.unit != PLAIN else f"a plain {self.kind}"
        return {"bool": "true or false", "text": "text", "unknown": "unknown"}[self.kind]


UNCHECKED = Type("unknown")


@dataclass(frozen=True, eq=False, slots=True)
class Literal:
    value: Value
    span: Span
    type: Type


@dataclass(frozen=True, eq=False, slots=True)
class Name:
    name: str
    span: Span
    type: Type = UNCHECKED
    element: str | None = None  # G9 in `G9.angle`


@dataclass(frozen=True, eq=False, slots=True)
class Call:
    """An operator or a built-in. Once checked, options stand in `arguments`, in table order,
    and every change of unit is a call of SCALE."""

    function: str
    arguments: tuple["Expression", ...]
    span: Span
    type: Type = UNCHECKED
    options: tuple["Option", ...] = ()


Expression = Literal | Name | Call


class Option(NamedTuple):
    name: str
    value: Expression
    span: Span


@dataclass(frozen=True, eq=False)
class Input:
    name: str
    span: Span
    type: Type
    options: tuple[Option, ...] = ()
    hold: float = 0.05  # seconds
    low: float | None = None
    high: float | None = None
    default: Value = None  # for a record that lacks the channel
    channel: str | None = None

    @property
    def per(self) -> str | None:
        return self.type.per

    def channel_of(self, element: str | None) -> str:
        name = self.channel or self.name
        return f"{element}.{name}" if self.per else name


@dataclass(frozen=True, eq=False)
class Definition:
    keyword: str  # "setting", "let" or "fact"
    name: str
    span: Span
    expression: Expression
    per: str | None = None
    unit: Unit | None = None  # where the author names one

    @property
    def type(self) -> Type:
        type_ = self.expression.type
        return type_._replace(per=self.per, constant=type_.constant and self.keyword == "setting")


@dataclass(frozen=True, eq=False)
class Rule:
    name: str
    span: Span
    description: str
    condition: Expression
    actions: tuple[str, ...]  # OST or OSB (a veto may name both); stable or unstable in a tree
    veto: bool = False
    per: str | None = None
    options: tuple[Option, ...] = ()
    priority: int = DEFAULT_PRIORITY
    source: str = OPERATOR


@dataclass(frozen=True, eq=False)
class Step:
    """One line of a test's timeline."""

    verb: str  # "set", "ramp" or "expect"
    span: Span
    start: float
    end: float
    assignments: tuple[Option, ...] = ()
    expectation: Expression | None = None
    by: Name | None = None


@dataclass(frozen=True, eq=False)
class Timeline:
    """An inline test."""

    title: str
    span: Span
    period: float
    steps: tuple[Step, ...]
    per: str | None = None


@dataclass(frozen=True, eq=False)
class Use:
    path: str
    span: Span


Statement = Input | Definition | Rule | Timeline | Use
Elements = Mapping[str, tuple[str, ...]]  # kind of element: their names


@dataclass(frozen=True, eq=False)
class RuleBase:
    """Everything a knowledge base says, checked."""

    files: tuple[SourceFile, ...]
    names: Mapping[str, Input | Definition]  # each after all that it depends on
    rules: tuple[Rule, ...]  # in order of precedence
    tests: tuple[Timeline, ...]
    elements: Elements = field(default_factory=dict)
    settings: Mapping[tuple[str, str | None], Value] = field(default_factory=dict)  # replaced
    shared: frozenset[SourceFile] = frozenset()  # the files that others `use`

    def rules_of(self, source: str) -> list[Rule]:
        return [rule for rule in self.rules if rule.source == source]

    @cached_property
    def trees(self) -> tuple[str, ...]:
        return tuple(source for source in TREES if self.rules_of(source))

    @cached_property
    def tree_target(self) -> str | None:
        """The kind of element that the trees block and trip; None for the system."""
        if SEPARATING in self.names:
            return self.names[SEPARATING].per
        return next((rule.per for rule in self.rules if rule.source in TREES and rule.per), None)

    def behind(self, names: set[str]) -> set[str]:
        """These names, and all that they depend on."""
        found = set(names)
        for name, defined in reversed(list(self.names.items())):
            if name in found and isinstance(defined, Definition):
                found |= names_in(defined.expression)
        return found

    def read_by(self, source: str) -> set[str]:
        """The names that a source's rules depend on."""
        return self.behind(set().union(*(names_in(r.condition) for r in self.rules_of(source))))

    @cached_property
    def needed(self) -> set[str]:
        """The names that some decision depends on."""
        supervision = {*TREE_GATES, SEPARATING, CONFIRMATION} if self.trees else set()
        read = map(self.read_by, (OPERATOR, *self.trees))
        return self.behind(supervision & set(self.names)).union(*read)


def walk(expression: Expression) -> Iterator[Expression]:
    waiting = [expression]
    while waiting:
        node = waiting.pop()
        yield node
        if isinstance(node, Call):
            waiting += [option.value for option in reversed(node.options)]
            waiting += reversed(node.arguments)


def names_in(expression: Expression) -> set[str]:
    return {node.name for node in walk(expression) if isinstance(node, Name)}


def conjuncts(condition: Expression) -> tuple[Expression, ...]:
    """The parts of `a and b and c`."""
    if isinstance(condition, Call) and condition.function == "and":
        return condition.arguments
    return (condition,)
