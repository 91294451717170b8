"""A decision tree → rule text: one rule for each leaf, with its path's conditions in order."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kbrun.compiler.parse import grammar, quoted
from kbrun.kb import model
from kbrun.kb.model import STABLE, UNSTABLE

LINE_WIDTH = 100
_OPPOSITES = {"<=": ">", ">": "<=", "<": ">=", ">=": "<", "==": "!=", "!=": "=="}


@dataclass(frozen=True)
class Feature:
    name: str  # as rules spell it
    unit: str = ""  # or "text", for categories
    channel: str | None = None  # the record's heading, where that is not the name

    def declaration(self) -> str:
        channel = f" (channel: {quoted(self.channel)})" if self.channel else ""
        return f"input {self.name}: {self.unit or 'number'}{channel}"


@dataclass(frozen=True)
class Comparison:
    """A threshold is in the feature's own unit, so the engine compares it unconverted."""

    feature: Feature
    operator: str
    value: float | str

    def __invert__(self) -> "Comparison":
        return replace(self, operator=_OPPOSITES[self.operator])

    def __str__(self) -> str:
        if isinstance(self.value, str):
            return f"{self.feature.name} {self.operator} {quoted(self.value)}"
        number = repr(float(self.value) + 0.0).removesuffix(".0")
        return f"{self.feature.name} {self.operator} {number} {self.feature.unit}".rstrip()


@dataclass(frozen=True)
class Known:
    feature: Feature
    wanted: bool = True

    def __invert__(self) -> "Known":
        return replace(self, wanted=not self.wanted)

    def __str__(self) -> str:
        return f"{'' if self.wanted else 'not '}known({self.feature.name})"


@dataclass(frozen=True)
class Combination:
    operator: str  # "and" or "or"
    parts: tuple["Condition", ...]

    def __invert__(self) -> "Combination":
        other = "or" if self.operator == "and" else "and"
        return Combination(other, tuple(~part for part in self.parts))

    def __str__(self) -> str:
        return f"({f' {self.operator} '.join(map(str, self.parts))})"


class Presence(Combination):
    """Where it does not hold it is unknown, so that the tree counts as having no data."""

    def __str__(self) -> str:
        return f"choose({super().__str__()[1:-1]}, true, unknown)"


Condition = Comparison | Known | Combination


@dataclass(frozen=True)
class Leaf:
    outcome: str  # stable or unstable
    description: str = ""


@dataclass(frozen=True, eq=False, repr=False)
class Split:
    """Where a side is None, or the condition is unknown, the tree abstains."""

    condition: Condition
    yes: "Tree"
    no: "Tree"


Tree = Leaf | Split | None


def leaves(tree: Tree) -> Iterator[tuple[tuple[Condition, ...], Leaf]]:
    """Each leaf with its path, from left to right."""
    waiting: list[tuple[tuple[Condition, ...], Tree]] = [((), tree)]
    while waiting:
        path, node = waiting.pop()
        if isinstance(node, Split):
            waiting += [((*path, ~node.condition), node.no), ((*path, node.condition), node.yes)]
        elif node is not None:
            yield path, node


def features_of(tree: Tree) -> list[Feature]:
    """Those that it reads, in the order of their first use."""
    return list(dict.fromkeys(one for path, _ in leaves(tree) for one in _features_in(path)))


def _features_in(conditions: Iterable[Condition]) -> Iterator[Feature]:
    for condition in conditions:
        if isinstance(condition, Combination):
            yield from _features_in(condition.parts)
        else:
            yield condition.feature


def rule_text(tree: Tree, remarks: Iterable[str] = (), preamble: Iterable[str] = ()) -> str:
    """A whole rule file. `preamble` is its `use` and `input` lines."""
    comments = [f"# {line}".rstrip() for remark in remarks for line in remark.splitlines() or [""]]
    rules = (_rule(f"leaf_{n}", path, leaf) for n, (path, leaf) in enumerate(leaves(tree), 1))
    return "\n\n".join(filter(None, ["\n".join(comments), "\n".join(preamble), *rules])) + "\n"


def _rule(name: str, path: Sequence[Condition], leaf: Leaf) -> str:
    lines = [f"rule {name} {quoted(leaf.description)}" if leaf.description else f"rule {name}"]
    lines.append(f"    when {path[0] if path else 'true'}")
    for condition in path[1:]:
        if len(lines[-1] + f" and {condition}") > LINE_WIDTH:
            lines.append("     ")
        lines[-1] += f" and {condition}"
    return "\n".join([*lines, f"    then {leaf.outcome}"])


def feature_for(heading: str, unit: str, taken: Iterable[str]) -> Feature:
    """An input that reads the column with this heading, under a name that rules can spell."""
    keywords = (terminal.pattern.value for terminal in grammar().terminals)
    reserved = {*keywords, *model.TREE_GATES, *model.OUTPUTS, model.UNAVAILABLE, STABLE, UNSTABLE}
    reserved |= {model.SEPARATING, model.DISTURBANCE, model.WINDOW, model.CONFIRMATION, *taken}
    name = heading if re.fullmatch(r"\w+", heading) else re.sub(r"\W+", "_", heading).strip("_")
    if not re.match(r"[^\W\d]", name):
        name = f"x_{name}"
    while name in reserved:
        name += "_"
    return Feature(name, unit, None if name == heading else heading)


def from_fitted(fitted: Any, features: Sequence[Feature], unstable: object = True) -> Tree:
    """A scikit-learn classifier, as a tree that decides exactly as its `predict` does.

    `unstable` is the class that trips. Where `predict` would guess at a missing value, the tree
    abstains.
    """
    nodes = fitted.tree_
    left, right, columns = nodes.children_left, nodes.children_right, nodes.feature
    built: dict[int, Tree] = {}
    for node in reversed(range(nodes.node_count)):  # children stand after their parents
        if left[node] < 0:
            trips = fitted.classes_[np.argmax(nodes.value[node, 0])] == unstable
            built[node] = Leaf(UNSTABLE if trips else STABLE)
            continue
        feature, threshold = features[columns[node]], float(nodes.threshold[node])
        if threshold == math.inf:  # it parts the missing values from all others
            built[node] = Split(Known(feature), built[left[node]], None)
        else:
            condition = float32_at_most(feature, threshold)
            built[node] = Split(condition, built[left[node]], built[right[node]])
    return built[0]


def float32_at_most(feature: Feature, threshold: float) -> Comparison:
    """`float32(feature) <= threshold`, which is what scikit-learn asks, without the cast."""
    below = np.float32(threshold)
    if float(below) > threshold:
        below = np.nextafter(below, np.float32(-np.inf))
    midway = (float(below) + float(np.nextafter(below, np.float32(np.inf)))) / 2
    last = midway if np.float32(midway) == below else math.nextafter(midway, -math.inf)
    spellings = (
        Comparison(feature, "<=", last),
        Comparison(feature, "<", math.nextafter(last, math.inf)),
    )
    return min(spellings, key=lambda one: len(repr(one.value)))
