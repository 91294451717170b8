"""Tie a stream's signals to the inputs of a knowledge base, once for each configuration."""

from cmath import isfinite, phase
from collections.abc import Callable, Sequence
from dataclasses import replace
from math import degrees, nan
from typing import Any, NamedTuple

import numpy as np

from kbrun.compiler.program import Row
from kbrun.engine.binding import channel_name, frames
from kbrun.engine.knowledge import KnowledgeBase
from kbrun.kb.model import DISTURBANCE, FAULT, SWING, Input, RuleBase
from kbrun.kb.units import Unit
from kbrun.live.measurements import Source
from kbrun.live.played import Played
from kbrun.live.signals import NO_VALUES, Signal, stream_signals, with_bases
from kbrun.records.channel_map import ChannelMap
from kbrun.records.record import Channel, Record

TRIGGERS = (FAULT, SWING, DISTURBANCE)  # facts that begin a saved event, as outputs do
MAX_LISTED = 24
_PARTS: dict[str, Callable[[complex], float]] = {
    "real": lambda value: value.real,
    "magnitude": abs,
    "angle": lambda value: degrees(phase(value)),
}


class Setup(NamedTuple):
    """What the user asked to watch, and with what."""

    stream: str
    kb: KnowledgeBase
    channel_map: ChannelMap | None = None
    nominal: float | None = None  # kV, for elements that the map gives none


class Wiring:
    """Turns a frame's values into `channels`: the inputs, and their elements' other signals."""

    def __init__(self, setup: Setup, sources: Sequence[Source], played: Played | None) -> None:
        kb, channel_map = setup.kb, setup.channel_map or ChannelMap.model_validate({})
        signals = _signals(setup, channel_map, sources, played)
        mapped = {name: kind for kind, name, _ in channel_map.elements()}
        record = Record(
            setup.stream,
            NO_VALUES,
            {name: signal.channel for name, signal in signals.items()},
            mapped or (played.kinds if played else {}),
            hint=_listing(sources),
        )
        self.program = kb.program(kb.elements_in(record), watched=_triggers(kb.base))
        next(frames(self.program, record), None)  # raises what a replay would say is missing
        inputs = [channel_name(column, signals) for column in self.program.columns]
        owners = {name.casefold() for names in self.program.elements.values() for name in names}
        kept = [n for n in signals if n in inputs or n.rpartition(".")[0].casefold() in owners]
        self._words = {n: played.words[n] for n in kept if played and n in played.words}
        self._tie(inputs, {name: signals[name] for name in kept})

    def signals(self, values: list[complex]) -> list[float]:
        """One number for each of `channels`."""
        values, signals = [*values, 1.0], []
        for terms, part, factor in self._sums:
            total = 0j
            for place, weight in terms:
                total += values[place] * weight
            signals.append(part(total) * factor if isfinite(total) else nan)
        return signals

    def row(self, signals: Sequence[float]) -> Row:
        """The values of the program's columns."""
        numbers: list[Any] = list(signals)
        for name, words in self._words.items():
            numbers[self._order[name]] = _word(numbers[self._order[name]], words)
        return [
            default if place is None else numbers[place] if factor == 1 else numbers[place] * factor
            for place, factor, default in self._inputs
        ]

    def record(self, times: Sequence[float], rows: Sequence[bytes]) -> Record:
        """Frames of `signals`, each packed as doubles, as an event that needs no map."""
        channels = {}
        table = np.frombuffer(b"".join(rows)).reshape(len(rows), len(self.channels))
        for (name, channel), values in zip(self.channels.items(), table.T, strict=True):
            if name in self._words:
                values = np.array([_word(n, self._words[name]) for n in values], dtype=object)
            channels[name] = replace(channel, values=values)
        return Record("", np.array(times), channels)

    def is_like(self, other: "Wiring") -> bool:
        """Whether both give the same channels to the same program."""
        mine, theirs = ([(n, c.unit) for n, c in one.channels.items()] for one in (self, other))
        return self.program is other.program and mine == theirs

    def _tie(self, inputs: list[str], signals: dict[str, Signal]) -> None:
        self._order = {name: place for place, name in enumerate(signals)}
        columns = list(zip(inputs, self.program.columns, strict=True))
        units = {
            name: column.input.type.unit
            for name, column in columns
            if name in signals and column.input.type.kind == "number"
        }
        self.channels, factors = _in_units(signals, units)
        self._inputs: list[tuple[int | None, float, Any]] = [
            (
                self._order.get(name),
                self.channels[name].factor_to(column.input.type.unit, name) if name in units else 1,
                column.input.default,
            )
            for name, column in columns
        ]
        self._sums = [
            (tuple(signal.weights.items()), _PARTS[signal.part], factor)
            for signal, factor in zip(signals.values(), factors, strict=True)
        ]


def _triggers(base: RuleBase) -> tuple[str, ...]:
    """Those that are defined, and need no input beyond those of the rules."""
    unused = {n for n, one in base.names.items() if isinstance(one, Input)} - base.needed
    return tuple(
        name
        for name in TRIGGERS
        if name in base.names
        and base.names[name].type.kind == "bool"
        and unused.isdisjoint(base.behind({name}) | {name})
    )


def _signals(
    setup: Setup, channel_map: ChannelMap, sources: Sequence[Source], played: Played | None
) -> dict[str, Signal]:
    named = {one.full_name.casefold() for one in sources if one.is_named}
    usable = {  # a played event's frequency is an estimate that its replay would not have
        place: one
        for place, one in enumerate(sources)
        if one.is_named or not (played or one.full_name.casefold() in named)
    }
    has_generators = any(one.per == "generator" for one in setup.kb.base.names.values())
    kind = "generator" if has_generators else "line"
    signals = stream_signals(usable, channel_map, setup.nominal, kind, setup.stream)
    return with_bases(signals, played.bases) if played else signals


def _in_units(
    signals: dict[str, Signal], units: dict[str, Unit]
) -> tuple[dict[str, Channel], list[float]]:
    """An event table holds no bases, so inputs and their like are kept in the rules' units."""

    def family(name: str) -> tuple[str, str, str | None]:
        channel = signals[name].channel
        return name.rpartition(".")[0].casefold(), channel.unit, channel.base

    shared = {family(name): unit for name, unit in units.items() if signals[name].channel.unit}
    channels, factors = {}, []
    for name, (_, _, channel) in signals.items():
        unit = units.get(name, shared.get(family(name)))
        channels[name] = channel if unit is None else replace(channel, unit=str(unit))
        factors.append(1.0 if unit is None else channel.factor_to(unit, name))
    return channels, factors


def _word(number: float, words: list[str]) -> str | None:
    return words[int(number)] if 0 <= number < len(words) else None


def _listing(sources: Sequence[Source]) -> str:
    names = [one.full_name for one in sources if one.is_phasor]
    names = names or [one.full_name for one in sources]
    more = f" and {len(names) - MAX_LISTED} more" * (len(names) > MAX_LISTED)
    return (
        f"name its channels in a map (--map); the stream has {', '.join(names[:MAX_LISTED])}{more}"
    )
