"""A PMML TreeModel → a tree. Where PMML would guess at a missing value, the tree abstains."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NoReturn
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from kbrun.compiler.trees import (
    Combination,
    Comparison,
    Condition,
    Feature,
    Known,
    Leaf,
    Presence,
    Split,
    Tree,
    float32_at_most,
)
from kbrun.kb.diagnostics import InputError
from kbrun.kb.model import STABLE, UNSTABLE
from kbrun.learn.importing import Reading
from kbrun.learn.rows import LARGEST, class_reader
from kbrun.records.cells import number

MAX_NESTING = 30  # of predicates, and of derived fields
PREDICATES = ("SimplePredicate", "SimpleSetPredicate", "CompoundPredicate", "True", "False")
OPERATORS = {
    "lessOrEqual": "<=",
    "lessThan": "<",
    "greaterOrEqual": ">=",
    "greaterThan": ">",
    "equal": "==",
    "notEqual": "!=",
}
_ARRAY_ITEM = re.compile(r'"((?:\\"|[^"])*)"|(\S+)')

Test = Condition | bool


def read_pmml(text: str, reading: Reading) -> Tree:
    try:
        root = fromstring(text)
    except ParseError as error:
        raise InputError(f"is not well-formed XML: {error}", reading.where) from None
    except DefusedXmlException:
        raise InputError("declares XML entities, which are refused", reading.where) from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    models = root.findall("TreeModel")
    if len(models) != 1:
        found = ", ".join(one.tag for one in root if one.tag.endswith("Model")) or "no model"
        raise InputError(f"one PMML TreeModel is needed, and this holds {found}", reading.where)
    if models[0].get("functionName") == "regression":
        raise InputError("this is a regression tree", reading.where, "a classifier is needed")
    return _Document(root, models[0], reading).tree()


class _Document:
    def __init__(self, root: Element, model: Element, reading: Reading) -> None:
        self.model, self.reading = model, reading
        self.fields = {one.get("name", ""): one for one in root.iter("DataField")}
        self.derived = {one.get("name", ""): one for one in root.iter("DerivedField")}
        self.values: dict[str, set[str]] = defaultdict(set)  # what each field is compared with
        for element in root.iter():
            self.values[element.get("field", "")].update(_values_in(element))
        targets = (
            self.fields.get(one.get("name", ""), one)
            for one in model.iter("MiningField")
            if one.get("usageType") in ("predicted", "target")
        )
        self.class_names = {  # SPSS codes the classes, and names them here
            value.get("value", ""): value.get("displayValue") or value.get("value", "")
            for target in targets
            for value in target.findall("Value")
            if value.get("property", "valid") == "valid"
        }
        if self.reading.unstable and set(self.reading.unstable) <= self.class_names.keys():
            self.class_names = {code: code for code in self.class_names}

    def tree(self) -> Tree:
        nodes = list(self.model.iter("Node"))
        if not nodes:
            self._refuse("the TreeModel has no Node")
        keeps_last = self.model.get("noTrueChildStrategy") == "returnLastPrediction"
        ends = [node for node in nodes if keeps_last or node.find("Node") is None]
        classes = {node: name for node in ends if (name := self._class_of(node)) is not None}
        named = [*classes.values(), *self.class_names.values()]
        trips = class_reader(named, self.reading.unstable, self.reading.where)
        built: dict[Element, Tree] = {}
        for node in reversed(nodes):
            own = None
            if node in classes:
                own = Leaf(UNSTABLE if trips(classes[node]) else STABLE, self._description(node))
            elif node.find("Node") is None:
                self._refuse(f"the leaf '{node.get('id', '')}' has no score")
            children = [(self._test_of(child), built[child]) for child in node.findall("Node")]
            built[node] = _first_that_holds(children, own)
        tree = _first_that_holds([(self._test_of(nodes[0]), built[nodes[0]])], None)
        present = tuple(one for one in self._tests_of_presence() if not isinstance(one, bool))
        return Split(Presence("and", present), tree, None) if present else tree

    def _tests_of_presence(self) -> Iterator[Test]:
        """Against the values, such as 9999, that the document says stand for "missing"."""
        for name in (name for name in self.fields if name in self.reading.fields):
            holds_words = self._feature(name).unit == "text"
            for value in self.fields[name].findall("Value"):
                code = value.get("value", "")
                if value.get("property", "valid") != "valid" and (holds_words or _is_number(code)):
                    yield self._comparison(name, "!=", code)
        for field in self.model.iter("MiningField"):
            name = field.get("name", "")
            if field.get("outliers") == "asMissingValues" and name in self.reading.fields:
                for key, operator in (("lowValue", ">="), ("highValue", "<=")):
                    if key in field.attrib:
                        yield self._comparison(name, operator, field.attrib[key])

    def _class_of(self, node: Element) -> str | None:
        code, counts = node.get("score"), self._counts(node)
        if code is None and counts:
            code = max(counts, key=lambda name: counts[name])
        if code and code.removesuffix(".0") in self.class_names:  # 1.0 is the class 1
            code = code.removesuffix(".0")
        return None if code is None else self.class_names.get(code, code)

    def _counts(self, node: Element) -> dict[str, float]:
        return {
            one.get("value", ""): self._number(
                one.get("recordCount") or one.get("probability", "0")
            )
            for one in node.findall("ScoreDistribution")
        }

    def _description(self, node: Element) -> str:
        counts = (f"{n:.10g} {self.class_names.get(c, c)}" for c, n in self._counts(node).items())
        name = f"node {node.get('id')}" if node.get("id") else ""
        return ": ".join(filter(None, [name, ", ".join(counts)]))

    def _test_of(self, node: Element) -> Test:
        predicate = next((one for one in node if one.tag in PREDICATES), None)
        if predicate is None:
            self._refuse(f"the node '{node.get('id', '')}' has no predicate")
        if predicate.get("operator") == "isMissing":
            return Known(self._feature(predicate.get("field", "")), wanted=False)
        return self._test(predicate)

    def _test(self, predicate: Element, depth: int = 0) -> Test:
        name = predicate.get("field", "")
        operator = predicate.get("booleanOperator") or predicate.get("operator")
        if predicate.tag in ("True", "False"):
            return predicate.tag == "True"
        if predicate.tag == "CompoundPredicate":
            return self._compound(predicate, depth)
        if operator in ("isIn", "isNotIn"):
            among = _joined("or", [self._comparison(name, "==", v) for v in _values_in(predicate)])
            return among if operator == "isIn" else _negated(among)
        if operator in ("isMissing", "isNotMissing"):
            return operator == "isNotMissing" and Known(self._feature(name))
        if operator not in OPERATORS or "value" not in predicate.attrib:
            self._refuse(f"the test '{operator}' of '{name}' is not one that PMML defines")
        return self._comparison(name, OPERATORS[operator], predicate.attrib["value"])

    def _compound(self, predicate: Element, depth: int) -> Test:
        operator = predicate.get("booleanOperator")
        parts = [one for one in predicate if one.tag in PREDICATES]
        if depth > MAX_NESTING or not parts:
            self._refuse(f"a CompoundPredicate is empty, or nests deeper than {MAX_NESTING}")
        if operator == "surrogate":
            note = "surrogate splits are left out: on a missing value the tree abstains"
            self.reading.notes += [note] * (note not in self.reading.notes)
            return self._test(parts[0], depth + 1)
        if operator not in ("and", "or"):
            self._refuse(f"a CompoundPredicate with '{operator}' cannot be imported")
        return _joined(operator, [self._test(part, depth + 1) for part in parts])

    def _comparison(self, name: str, operator: str, value: str) -> Test:
        source, is_float32, category = self._source(name)
        if category is not None:  # a column that is 1 for one category, and else 0
            limit = self._number(value)
            is_it = self._comparison(source, "==", category)
            for_it, for_others = (_holds(x, operator, limit) for x in (1, 0))
            return for_it if for_it == for_others else is_it if for_it else _negated(is_it)
        feature = self._feature(name)
        if feature.unit == "text":
            if operator not in ("==", "!="):
                return self._ordinal(source, operator, value)
            return Comparison(feature, operator, value)
        limit = self._number(value)
        if math.isinf(limit):
            return _holds(0, operator, limit) and Known(feature)
        if not is_float32 or operator in ("==", "!=") or abs(limit) >= LARGEST:
            return Comparison(feature, operator, limit)
        if self._type_of(name) == "float":
            limit = float(np.float32(limit))
        strict = operator in ("<", ">=")
        at_most = float32_at_most(feature, math.nextafter(limit, -math.inf) if strict else limit)
        return at_most if operator.startswith("<") else ~at_most

    def _ordinal(self, name: str, operator: str, value: str) -> Test:
        order = [one.get("value", "") for one in self.fields[name].findall("Value")]
        if value not in order:
            self._refuse(f"'{name}' holds words, and their order does not list '{value}'")
        kept = (word for n, word in enumerate(order) if _holds(n, operator, order.index(value)))
        return _joined("or", [self._comparison(name, "==", word) for word in kept])

    def _source(self, name: str) -> tuple[str, bool, str | None]:
        """The data field behind a name, whether it is cast to float32, and a one-hot category."""
        is_float32, category = False, None
        for _ in range(MAX_NESTING):
            is_float32 |= self._type_of(name) == "float"
            if name in self.fields:
                return name, is_float32, category
            if name not in self.derived:
                self._refuse(f"the field '{name}' is not in the DataDictionary")
            steps = [one for one in self.derived[name] if one.tag in ("FieldRef", "NormDiscrete")]
            if not steps:
                break
            name, category = steps[0].get("field", ""), steps[0].get("value", category)
        self._refuse(f"the field '{name}' is computed in the PMML: train on a plain column instead")

    def _type_of(self, name: str) -> str | None:
        field = self.fields.get(name, self.derived.get(name))
        return None if field is None else field.get("dataType")

    def _feature(self, name: str) -> Feature:
        source, _, category = self._source(name)
        # Categories such as "1" and "2" are numbers in a record, whatever PMML calls them.
        compared = self.values[source] | (self.values[name] if category is None else set())
        has_words = not all(_is_number(value) for value in compared)
        return self.reading.feature(source, has_words and self._type_of(source) in ("string", None))

    def _number(self, text: str) -> float:
        if not _is_number(text):
            self._refuse(f"'{text[:40]}' is not a number")
        return number(text) or 0.0

    def _refuse(self, message: str) -> NoReturn:
        raise InputError(message, self.reading.where)


def _is_number(text: str) -> bool:
    value = number(text)
    return value is not None and not math.isnan(value)


def _values_in(predicate: Element) -> list[str]:
    if predicate.tag == "SimpleSetPredicate":
        items = _ARRAY_ITEM.findall(predicate.findtext("Array", ""))
        return [bare or quoted.replace('\\"', '"') for quoted, bare in items]
    return [predicate.attrib["value"]] if "value" in predicate.attrib else []


def _holds(value: float, operator: str, limit: float) -> bool:
    if operator == "!=":
        return value != limit
    return ("<" if value < limit else ">" if value > limit else "=") in operator


def _negated(test: Test) -> Test:
    return not test if isinstance(test, bool) else ~test


def _joined(operator: str, tests: Iterable[Test]) -> Test:
    settles = operator == "or"
    parts: list[Condition] = []
    for test in tests:
        if test is settles:
            return settles
        if not isinstance(test, bool):
            parts.append(test)
    if len(parts) > 1:
        return Combination(operator, tuple(parts))
    return parts[0] if parts else not settles


def _first_that_holds(children: list[tuple[Test, Tree]], otherwise: Tree) -> Tree:
    """PMML takes the first child whose predicate is true."""
    tree = otherwise
    for test, child in reversed(children):
        if isinstance(test, bool):
            tree = child if test else tree
            continue
        if isinstance(tree, Split) and tree.condition == ~test:
            tree = tree.yes
        if isinstance(test, Known):
            child, tree = (child, None) if test.wanted else (None, tree)
        tree = Split(test, child, tree)
    return tree
