"""The console's short views: rules, settings, signals, and the state on one frame."""

from collections.abc import Iterator, Sequence

import numpy as np
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from kbrun.engine import findings
from kbrun.engine.explain import shown
from kbrun.engine.history import History
from kbrun.engine.knowledge import KnowledgeBase
from kbrun.engine.moment import Moment
from kbrun.engine.phrases import listed
from kbrun.engine.result import State
from kbrun.engine.typed import inputs_of
from kbrun.kb.diagnostics import InputError, did_you_mean
from kbrun.kb.model import OPERATOR, OSB, OST, UNAVAILABLE, UNSTABLE, Definition, Name, Rule
from kbrun.report.answers import veto_tree
from kbrun.report.strip_chart import strip_chart
from kbrun.report.terminal import DECISION_STYLES, SOURCE_NAMES, plain, text_table

MAX_CHARTS = 10


def state_line(time: float, state: State) -> Text:
    outputs = {OST: state.ost, OSB: state.osb, UNAVAILABLE: state.unavailable}
    words = "; ".join(f"{name} for {listed(on)}" for name, on in outputs.items() if on)
    return Text.assemble(
        f"{time:.3f} s: ", plain(words or "NONE, no output is on", DECISION_STYLES[state.decision])
    )


def _action(rule: Rule) -> str:
    return "veto " * rule.veto + " and ".join(rule.actions)


def rules(kb: KnowledgeBase) -> Iterator[RenderableType]:
    rows = [
        (rule.name, _action(rule), str(rule.priority), rule.description)
        for rule in kb.base.rules_of(OPERATOR)
    ]
    if rows:
        yield text_table(("operator rule", "then", "priority", "description"), rows)
    for source in kb.base.trees:
        leaves = kb.base.rules_of(source)
        tripping = sum(UNSTABLE in leaf.actions for leaf in leaves)
        yield plain(
            f"{SOURCE_NAMES[source]}: {len(leaves)} leaves, {tripping} unstable ('rules {source}')"
        )


def rule_texts(kb: KnowledgeBase, name: str) -> Iterator[RenderableType]:
    """The rules of this name, or all of this source."""
    found = [rule for rule in kb.base.rules if name in (rule.name, rule.source)]
    if not found:
        names = [word for rule in kb.base.rules for word in (rule.name, rule.source)]
        raise InputError(f"there is no rule '{name}'", help=did_you_mean(name, names, cutoff=0.3))
    for rule in found:
        yield Text.assemble(plain(rule.name, "bold"), plain(f"  {rule.span.place}", "dim"))
        yield plain(f"  when {rule.condition.span.text} then {_action(rule)}")


def settings_of(kb: KnowledgeBase) -> dict[str, Definition]:
    definitions = (one for one in kb.base.names.values() if isinstance(one, Definition))
    return {one.name: one for one in definitions if one.keyword == "setting"}


def settings(kb: KnowledgeBase) -> Table:
    rows = []
    for name, setting in sorted(settings_of(kb).items()):
        given = {
            element: shown(value, setting.type.unit)
            for (own, element), value in kb.base.settings.items()
            if own == name
        }
        usual = given.pop(None, setting.expression.span.text)
        own = "".join(f"; {element}: {value}" for element, value in given.items())
        tried = any(name == written.rpartition(".")[2] for written in kb.overrides)
        rows.append((name, usual + own, "changed" * tried))
    return text_table(("setting", "value", ""), rows)


def inputs(kb: KnowledgeBase) -> Table:
    rows = [
        (name, str(one.type), f"each {one.per}" if one.per else "")
        for name, one in inputs_of(kb).items()
    ]
    return text_table(("input", "is", "for"), rows)


def values(moment: Moment, words: Sequence[str], element: str) -> Table:
    """On one frame, the signals whose names hold any of these words."""
    base, rows = moment.program.base, []
    for name, one in sorted(base.names.items()):
        wanted = not words or any(word.casefold() in name.casefold() for word in words)
        if wanted and name in base.needed and not one.type.constant:
            owners = moment.program.elements[one.per] if one.per else (None,)
            for owner in [element] if element in owners else owners:
                value = moment.value(Name(name, one.span, one.type), owner)
                rows.append((f"{owner}.{name}" if owner else name, shown(value, one.type.unit)))
    if not rows:
        hint = did_you_mean("".join(words[:1]), base.needed, cutoff=0.3)
        raise InputError("no signal that the rules read has such a name", help=hint)
    return text_table(("signal", f"at {moment.time:.3f} s"), rows)


def vetoes_at(moment: Moment, elements: Sequence[str]) -> Iterator[RenderableType]:
    """Elements that have the same vetoes are shown once."""
    alike: dict[tuple[findings.Finding, ...], list[str]] = {}
    firsts: dict[object, tuple[findings.Finding, ...]] = {}
    for element in elements:
        vetoes = findings.vetoes(moment, element)
        key = tuple((veto.rule, veto.conditions) for veto in vetoes)
        alike.setdefault(firsts.setdefault(key, vetoes), []).append(element)
    for vetoes, names in alike.items():
        yield veto_tree(vetoes, f"Vetoes at {moment.time:.3f} s for {listed(names)}")


def charts(
    history: History, name: str, element: str | None, now: float | None, width: int
) -> Iterator[RenderableType]:
    """A signal of the rules or, failing that, a channel or bit of the record."""
    kb, record, result = history.kb, history.record, history.result
    if name.rpartition(".")[2] not in kb.base.names and (channel := record.find(name)):
        channels = {name: channel}
    else:
        channels = dict(kb.signals(record, [name]).channels)
    if (own := f"{element}.{name}") in channels:
        channels = {own: channels[own]}
    events = [
        (result.osb_time, "B", "first block"),
        (result.ost_time, "T", "first trip"),
        (now, "^", "now"),
    ]
    marks = [(at, letter, meaning) for at, letter, meaning in events if at is not None]
    for title, channel in list(channels.items())[:MAX_CHARTS]:
        if channel.is_text:
            raise InputError(f"'{title}' is text, which cannot be plotted")
        numbers = channel.values
        if np.iscomplexobj(numbers):
            title, numbers = f"abs({title})", np.abs(numbers)
        title += f" [{channel.unit}]" if channel.unit else ""
        yield strip_chart(title, record.time, numbers, [(at, m) for at, m, _ in marks], width)
    notes = [f"{letter} {meaning}, {at:.3f} s" for at, letter, meaning in marks]
    if len(channels) > MAX_CHARTS:
        notes.append(f"{len(channels) - MAX_CHARTS} more are left out: name an element")
    yield plain("; ".join(notes), "dim")
