"""Measurements that an operator types in, kept as an event that grows."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import nan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kbrun.compiler.bridge import Column
from kbrun.compiler.settings import value_of
from kbrun.compiler.typecheck import split_name
from kbrun.engine.binding import find_elements
from kbrun.engine.knowledge import KnowledgeBase
from kbrun.kb.diagnostics import InputError, did_you_mean
from kbrun.kb.model import Input, Value
from kbrun.kb.units import PLAIN, parse_quantity
from kbrun.records.record import Channel, Record

NAME = "typed measurements"
PERIOD = 0.01  # seconds between frames
LONGEST = 600.0  # seconds in all


@dataclass(frozen=True)
class Entry:
    """Values that hold for a time, or that are reached at its end."""

    values: Mapping[str, str]  # "angle" for all elements, or "G1.angle": "130 deg"
    seconds: float
    ramp: bool = False


def inputs_of(kb: KnowledgeBase) -> dict[str, Input]:
    """Those that a decision depends on."""
    names = kb.base.names.items()
    return {name: one for name, one in names if isinstance(one, Input) and name in kb.base.needed}


def typed_record(kb: KnowledgeBase, entries: list[Entry]) -> Record:
    """A value holds until it is typed again. One that was never typed is unknown."""
    if sum(entry.seconds for entry in entries) > LONGEST:
        raise InputError(f"typed measurements may last {LONGEST:g} s in all")
    inputs = inputs_of(kb)
    named = [_split(written, inputs) for entry in entries for written in entry.values]
    elements = find_elements(kb.base, [one.channel_of(owner) for owner, one in named if owner])
    for owner, one in named:
        known = elements.get(one.per or "", ())
        if owner and owner.casefold() not in map(str.casefold, known):
            hint = did_you_mean(owner, known, cutoff=0)
            raise InputError(f"there is no element '{owner}' with '{one.name}'", help=hint)
    frames = [max(1, round(entry.seconds / PERIOD)) for entry in entries]
    channels = {
        column.channel: Channel(
            _series(column, entries, frames, inputs), str(column.input.type.unit)
        )
        for column in kb.program(elements).columns
    }
    return Record(NAME, np.round(np.arange(sum(frames)) * PERIOD, 6), channels)


def _split(written: str, inputs: dict[str, Input]) -> tuple[str | None, Input]:
    element, name = split_name(written, inputs)
    if name not in inputs:
        raise InputError(f"there is no input '{name}'", help=did_you_mean(name, inputs, cutoff=0))
    return element, inputs[name]


def _series(
    column: Column, entries: list[Entry], frames: list[int], inputs: dict[str, Input]
) -> NDArray[Any]:
    is_text, parts = column.input.type.kind == "text", []
    value: Any = column.input.default
    for entry, count in zip(entries, frames, strict=True):
        before = value
        for written, text in entry.values.items():
            owner, named = _split(written, inputs)
            is_own = owner is None or owner.casefold() == str(column.element).casefold()
            if named is column.input and is_own:
                value = _value(written, text, named)
        if entry.ramp and isinstance(value, float) and value != before:
            if before is None:
                raise InputError(
                    f"{column.channel} has no value to ramp from", help="measure it first"
                )
            parts.append(np.linspace(before, value, count + 1)[1:])
        elif is_text:
            parts.append(np.full(count, value, object))
        else:
            parts.append(np.full(count, nan if value is None else value, float))
    return np.concatenate(parts)


def _value(written: str, text: str, input_: Input) -> Value:
    """A bare number is in the input's own unit."""
    if text.casefold() == "unknown":
        return None
    try:
        if input_.type.kind == "number" and parse_quantity(text)[1] == PLAIN:
            text = f"{text} {input_.type.unit}"
        return value_of(text.strip('"'), input_.type)
    except InputError as error:
        raise InputError(error.problems[0].message, written, error.problems[0].help) from None
