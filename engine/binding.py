"""Tie a record's channels to the inputs of a knowledge base."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kbrun.compiler.bridge import Column
from kbrun.compiler.program import Program, Row
from kbrun.kb.diagnostics import InputError, Problem
from kbrun.kb.model import Definition, Elements, Input, Name, RuleBase, walk
from kbrun.records.record import Record

ROWS_AT_ONCE = 4096  # Python numbers take four times the room of an array's
MAX_CHANNEL_PROBLEMS = 8


def find_elements(
    base: RuleBase, channels: Collection[str], kinds: Mapping[str, str] | None = None
) -> Elements:
    """The elements that kb.toml lists, else those of the map, else those the channels name."""
    elements = dict(base.elements)
    for kind in sorted({one.per for one in (*base.names.values(), *base.rules) if one.per}):
        signals = {
            (one.channel or one.name).casefold()
            for one in base.names.values()
            if isinstance(one, Input) and one.per == kind
        }
        mapped = [name for name, own in (kinds or {}).items() if own == kind]
        parts = (channel.rpartition(".") for channel in channels)
        named = {e.casefold(): e for e, _, signal in parts if e and signal.casefold() in signals}
        # Channels with bare names belong to a single element, called after its kind.
        elements.setdefault(kind, tuple(mapped or named.values() or [kind]))
    return elements


def mentioned_elements(base: RuleBase) -> Elements:
    """Before any channel is known: those that kb.toml lists, or that rules and settings name."""
    written = [one.expression for one in base.names.values() if isinstance(one, Definition)]
    written += [rule.condition for rule in base.rules]
    names = (node for one in written for node in walk(one) if isinstance(node, Name))
    pairs = [*base.settings, *((node.name, node.element) for node in names)]
    kinds = {element: str(base.names[name].per) for name, element in pairs if element}
    return find_elements(base, (), kinds)


def channel_name(column: Column, channels: Collection[str]) -> str:
    """The column's channel as `channels` spells it, or its proper name where it is absent."""
    wanted = [column.channel]
    if column.element and column.element == column.input.per:
        wanted.append(column.channel.removeprefix(f"{column.element}."))
    if wanted[0] in channels:
        return wanted[0]
    spellings = {name.casefold(): name for name in channels}
    return next((spellings[n.casefold()] for n in wanted if n.casefold() in spellings), wanted[-1])


def _values(column: Column, record: Record) -> NDArray[Any]:
    name, type_ = channel_name(column, record.channels), column.input.type
    if column.input.default is not None and record.find(name) is None:
        return np.full(len(record.time), column.input.default, dtype=object)
    if type_.kind == "number":
        return record.values(name, type_.unit)
    values = record.channel(name).values
    if type_.kind == "text":
        return values
    if values.dtype == object:
        raise InputError(f"'{name}' holds words, but the rules need true or false", record.name)
    return np.where(np.isnan(values), np.array(None), (values != 0).astype(object))


def frames(program: Program, record: Record) -> Iterator[tuple[float, Row]]:
    """Each frame's time, and its values in the order and units of the program's columns."""
    columns: list[NDArray[Any]] = []
    problems: list[Problem] = []
    for column in program.columns:
        try:
            columns.append(_values(column, record))
        except InputError as error:
            problems += error.problems
            if len(problems) >= MAX_CHANNEL_PROBLEMS:
                break
    if problems:
        raise InputError.of(problems)
    for start in range(0, len(record.time), ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        times = record.time[part].tolist()
        rows = zip(*(values[part].tolist() for values in columns), strict=True)
        yield from zip(times, rows if columns else [()] * len(times), strict=True)
