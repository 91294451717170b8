"""A stream's channels under the names that rules read, as a map says or as they are named."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from kbrun.kb.diagnostics import InputError
from kbrun.live.measurements import Source
from kbrun.records.channel_map import ChannelMap, Element, Input, Phasor
from kbrun.records.columns import Columns, with_units
from kbrun.records.mapping import element_signals, with_base
from kbrun.records.phasors import sequences
from kbrun.records.quality import STATUS_NAMES
from kbrun.records.record import Channel
from kbrun.records.recording import Column

ONE = -1  # the place of a 1 that follows the stream's values, for constants
NO_VALUES = np.empty(0)


class Signal(NamedTuple):
    """A part of a weighted sum of the stream's values."""

    weights: dict[int, complex]  # by place among the values
    part: Literal["real", "magnitude", "angle"]
    channel: Channel  # its unit and base


def _polar(name: str, weights: dict[int, complex], unit: str) -> dict[str, Signal]:
    return {
        name: Signal(weights, "magnitude", Channel(NO_VALUES, unit)),
        f"{name}_angle": Signal(weights, "angle", Channel(NO_VALUES, "deg")),
    }


class StreamColumns(Columns):
    """A channel is "STATION.NAME", or just "NAME" where only one station has it."""

    def __init__(self, sources: dict[int, Source], units: dict[str, str], where: str) -> None:
        columns = with_units(
            (Column(one.full_name, NO_VALUES, one.unit) for one in sources.values()), units
        )
        super().__init__(columns, where)
        self._places = dict(zip(map(id, columns), sources, strict=True))
        self._sources = sources
        bare = (Column(one.name, NO_VALUES) for one in sources.values())
        self._bare = Columns(bare)
        self._in_full = dict(zip(map(id, self._bare.named.values()), columns, strict=False))

    def find(self, name: str) -> Column | None:
        return super().find(name) or self._in_full.get(id(self._bare.find(name)))

    def place(self, column: Column) -> int:
        return self._places[id(column)]

    def is_phasor(self, column: Column) -> bool:
        return self._sources[self.place(column)].is_phasor

    def plain_signals(self) -> dict[str, Signal]:
        signals: dict[str, Signal] = {}
        for name, column in self.named.items():
            if self.is_phasor(column):
                signals |= _polar(name, {self.place(column): 1}, column.unit)
            else:
                signals[name] = self.bound(Input(column=name))
        return signals

    def bound(self, given: Input) -> Signal:
        column = self.get(given.column)
        place, unit = self.place(column), column.unit if given.unit is None else given.unit
        return Signal(
            {place: -given.scale, ONE: 1} if given.invert else {place: given.scale},
            "magnitude" if self.is_phasor(column) else "real",
            Channel(NO_VALUES, unit),
        )

    def named_phases(self, element: str, letter: str) -> tuple[Phasor, ...]:
        """A station's VA, VB and VC, or its V."""
        for endings in ("abc", [""]):
            names = [f"{element}.{letter}{ending}" for ending in endings]
            if all((found := self.find(name)) and self.is_phasor(found) for name in names):
                return tuple(Phasor(column=name) for name in names)
        return ()

    def phasor(self, given: Phasor) -> Column:
        if given.column is None or not self.is_phasor(column := self.get(given.column)):
            name = given.column or given.magnitude or given.real
            hint = 'give each phasor by its name alone: voltage = ["VA", "VB", "VC"]'
            raise InputError(f"'{name}' is not mapped as a phasor of the stream", self.where, hint)
        return column


def _phasor_signals(
    name: str, field: str, phases: Sequence[Phasor], element: Element, columns: StreamColumns
) -> dict[str, Signal]:
    """A map only adds and scales phasors, so what it makes of unit phasors are the weights."""
    found = [columns.phasor(phase) for phase in phases]
    units = Columns(
        (
            Column(str(phase.column), unit_phasor, column.unit)
            for phase, column, unit_phasor in zip(
                phases, found, np.eye(len(found), dtype=complex), strict=True
            )
        ),
        columns.where,
    )
    bare: dict[str, object] = {
        "voltage": (),
        "current": (),
        "inputs": {},
        "status": None,
        "nominal": None,
    }
    made = element_signals(name, element.model_copy(update=bare | {field: phases}), units)
    letter = "v" if field == "voltage" else "i"
    sums = {
        signal: channel.values * np.exp(1j * np.radians(made[f"{signal}_angle"].values))
        for signal, channel in made.items()
        if f"{signal}_angle" in made
    }
    if len(phases) == 3:
        sums[f"{letter}0"], _, sums[f"{letter}2"] = sequences(*(sums[letter + p] for p in "abc"))
    signals: dict[str, Signal] = {}
    for signal, factors in sums.items():
        pairs = zip(found, factors, strict=True)
        weights = {columns.place(column): w for column, w in pairs if abs(w) > 1e-15}
        signals |= _polar(signal, weights, made[letter].unit)
    return {signal: signals[signal] for signal in made}


def _element_signals(name: str, element: Element, columns: StreamColumns) -> dict[str, Signal]:
    is_stat = str(element.status).rpartition(".")[2].casefold() in STATUS_NAMES
    if element.status and not is_stat and columns.find(element.status):
        message = f"'{element.status}' cannot be the status of {name}: a stream has its STAT word"
        hint = "bind this channel under `inputs`, and give it a veto"
        raise InputError(message, columns.where, hint)
    signals: dict[str, Signal] = {}
    for field, letter in (("voltage", "v"), ("current", "i")):
        if phases := getattr(element, field) or columns.named_phases(name, letter):
            signals |= _phasor_signals(name, field, phases, element, columns)
    signals |= {signal: columns.bound(given) for signal, given in element.inputs.items()}
    if element.nominal and signals:
        signals["nominal"] = Signal({ONE: element.nominal}, "real", Channel(NO_VALUES, "kV"))
    return signals


def stream_signals(
    sources: dict[int, Source],
    channel_map: ChannelMap,
    nominal: float | None,
    usual_kind: str,
    where: str,
) -> dict[str, Signal]:
    """`sources` are by place. A station that the map leaves out is an element of `usual_kind`."""
    columns = StreamColumns(sources, channel_map.units, where)
    elements = {
        one.station.casefold(): (usual_kind, one.station, Element())
        for one in sources.values()
        if one.station
    }
    elements |= {name.casefold(): (kind, name, one) for kind, name, one in channel_map.elements()}
    named = columns.plain_signals()
    named |= {name: columns.bound(given) for name, given in channel_map.inputs.items()}
    for key, (kind, name, element) in elements.items():
        elements[key] = (
            kind,
            name,
            element.model_copy(update={"nominal": element.nominal or nominal}),
        )
        made = _element_signals(name, elements[key][2], columns)
        named |= {f"{name}.{signal}": one for signal, one in made.items()}
    signals: dict[str, Signal] = {}
    for name, signal in {name.casefold(): (name, one) for name, one in named.items()}.values():
        owner, _, own_name = name.casefold().rpartition(".")
        if owner in elements:
            kind, _, element = elements[owner]
            signal = signal._replace(channel=with_base(signal.channel, own_name, kind, element))
        signals[name] = signal
    return signals


def with_bases(signals: dict[str, Signal], bases: dict[str, str]) -> dict[str, Signal]:
    """Fill in the bases that a played event states, where the map gave none."""
    return {
        name: one._replace(channel=replace(one.channel, base=one.channel.base or bases.get(name)))
        for name, one in signals.items()
    }
