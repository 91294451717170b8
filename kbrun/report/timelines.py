"""What `kbrun test` shows: in the terminal, as JSON, and as JUnit XML."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any
from xml.etree import ElementTree

from rich.console import Console
from rich.text import Text
from rich.tree import Tree

from kbrun.engine.timelines import Failure, Report, Suite
from kbrun.kb.model import OPERATOR
from kbrun.report.colouring import coloured
from kbrun.report.terminal import SOURCE_NAMES, counted, plain
from kbrun.report.traces import add_proofs

PROOF_DEPTH = 4


def _lines(failure: Failure) -> list[str]:
    values = ", ".join(f"{name} = {value}" for name, value in failure.values.items())
    return [
        f"{failure.step.span.place}: at {failure.time * 1e3:g} ms",
        f"expected: {failure.expected}",
        f"actual:   {failure.actual}",
        *([f"with:     {values}"] if values else []),
    ]


def _failed_test(report: Report) -> Tree:
    test = report.test
    tree = Tree(
        Text.assemble(
            ("FAILED ", "bold red"), plain(test.title), plain(f"  {test.span.place}", "dim")
        )
    )
    wrong = {failure.step for failure in report.failures}
    timeline = tree.add(Text(f"the timeline, every {test.period * 1e3:g} ms", "bold"))
    for step in test.steps:
        marked = step in wrong
        timeline.add(Text.assemble(coloured(step.span.text), ("  <- fails" * marked, "bold red")))
    for failure in report.failures:
        branch = tree.add(plain("\n".join(_lines(failure))))
        add_proofs(branch, failure.conditions, depth=PROOF_DEPTH)
    return tree


def _unfired_leaves(suite: Suite) -> Counter[str]:
    return Counter(rule.source for rule in suite.unfired if rule.source != OPERATOR)


def _unfired(suite: Suite) -> Iterator[str]:
    for rule in suite.unfired:
        if rule.source == OPERATOR:
            yield f"{rule.span.place}: no test fires rule {rule.name}"
    for source, count in _unfired_leaves(suite).items():
        yield f"no test reaches {counted(count, 'leaf', 'leaves')} of the {SOURCE_NAMES[source]}"


def show_suite(out: Console, suite: Suite) -> None:
    for report in suite.failed:
        out.print(_failed_test(report), "")
    failed, total = len(suite.failed), len(suite.reports)
    if failed:
        summary = Text(f"{failed} of {counted(total, 'test')} failed", "bold red")
    elif total:
        summary = Text(f"{counted(total, 'test')} passed", "bold green")
    else:
        summary = Text("there are no tests", "bold yellow")
    out.print(Text.assemble(plain(f"{suite.name}: "), summary), soft_wrap=True)
    for line in _unfired(suite):
        out.print(plain(f"  {line}", "yellow"), soft_wrap=True)


def suite_as_dict(suite: Suite) -> dict[str, Any]:
    if suite.error:
        return {"kb": suite.name, "error": str(suite.error)}
    tests = [
        {
            "title": report.test.title,
            "place": report.test.span.place,
            "passed": not report.failures,
            "failures": [
                {"place": one.step.span.place}
                | {key: getattr(one, key) for key in ("time", "expected", "actual", "values")}
                for one in report.failures
            ],
        }
        for report in suite.reports
    ]
    return {
        "kb": suite.name,
        "passed": len(suite.reports) - len(suite.failed),
        "failed": len(suite.failed),
        "tests": tests,
        "unfired_rules": [rule.name for rule in suite.unfired if rule.source == OPERATOR],
        "unfired_leaves": dict(_unfired_leaves(suite)),
    }


def _node(parent: ElementTree.Element, tag: str, text: str = "", **about: object) -> Any:
    """XML cannot hold control characters, even escaped."""
    words = {key: plain(str(value)).plain for key, value in about.items()}
    node = ElementTree.SubElement(parent, tag, words)
    node.text = plain(text).plain
    return node


def junit(suites: Sequence[Suite]) -> str:
    root = ElementTree.Element("testsuites")
    for suite in suites:
        errors = int(suite.error is not None)
        counts = {"tests": len(suite.reports) + errors, "failures": len(suite.failed)}
        group = _node(root, "testsuite", "", name=suite.name, errors=errors, **counts)
        if suite.error:
            case = _node(group, "testcase", name="compiles", classname=suite.name)
            _node(case, "error", str(suite.error), message=suite.error.problems[0].message)
        for report in suite.reports:
            title, span = report.test.title, report.test.span
            place = {"file": span.file.name, "line": span.line}
            case = _node(group, "testcase", "", name=title, classname=suite.name, **place)
            if report.failures:
                first = report.failures[0]
                text = "\n".join(line for one in report.failures for line in _lines(one))
                _node(case, "failure", text, message=f"expected {first.expected}: {first.actual}")
        _node(group, "system-out", "\n".join(_unfired(suite)))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
