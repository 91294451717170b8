"""Turn named columns into the channels that rules read, as a map says."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kbrun.kb.diagnostics import InputError
from kbrun.kb.units import RADIAN, parse_unit
from kbrun.records.channel_map import ChannelMap, Element, Input, Phasor
from kbrun.records.columns import Columns
from kbrun.records.phasors import Phasors, sequences
from kbrun.records.quality import blanked, flagged_bad
from kbrun.records.record import Channel
from kbrun.records.recording import Column, known_unit

DEFAULT_RATING = 100.0  # MVA; a generator's must be given
ROOT_3 = math.sqrt(3)
QUANTITIES = {"v": ("voltage", "V"), "i": ("current", "A")}


def map_channels(channel_map: ChannelMap, columns: Columns) -> dict[str, Channel]:
    """Every channel that the map defines, by "ELEMENT.signal" or by its input name."""
    channels = {name: _bound(given, columns) for name, given in channel_map.inputs.items()}
    for kind, name, element in channel_map.elements():
        signals = element_signals(name, element, columns.of_file(element.file))
        channels |= {
            f"{name}.{signal}": with_base(channel, signal, kind, element)
            for signal, channel in signals.items()
        }
    return channels


def element_signals(name: str, element: Element, columns: Columns) -> dict[str, Channel]:
    signals: dict[str, Channel] = {}
    if voltage := element.voltage or named_phasors(name, "v", columns):
        phases, unit = _phasors(voltage, "v", columns)
        phases = [phase * element.vt_ratio for phase in phases]
        if element.line_to_line:
            phases = _to_earth(phases, unit)
        signals |= _signals("v", phases, unit)
        if element.line_to_line:
            signals.pop("v0", None)  # voltages between phases do not show it
    if current := element.current or named_phasors(name, "i", columns):
        phases, unit = _phasors(current, "i", columns)
        factor = -element.ct_ratio if element.reverse_current else element.ct_ratio
        signals |= _signals("i", [phase * factor for phase in phases], unit)
    signals |= {signal: _bound(given, columns) for signal, given in element.inputs.items()}
    if element.status is not None:
        bad = flagged_bad(columns.values(columns.get(element.status)))
        signals = {
            signal: replace(channel, values=blanked(channel.values, bad))
            for signal, channel in signals.items()
        }
    if element.nominal is not None and signals:
        frames = len(next(iter(signals.values())).values)
        signals["nominal"] = Channel(np.full(frames, element.nominal), "kV")
    return signals


def named_phasors(element: str, letter: str, columns: Columns) -> tuple[Phasor, ...]:
    """The columns of an event table that are named after the element, such as "G1.v"."""

    def named(signal: str) -> Phasor | None:
        stem = f"{element}.{signal}"
        if columns.find(stem) and columns.find(f"{stem}_angle"):
            return Phasor(magnitude=stem, angle=f"{stem}_angle")
        for real, imaginary in (("_re", "_im"), ("_real", "_imag")):
            if columns.find(stem + real) and columns.find(stem + imaginary):
                return Phasor(real=stem + real, imaginary=stem + imaginary)
        return None

    phases = tuple(filter(None, (named(letter + phase) for phase in "abc")))
    return phases if len(phases) == 3 else tuple(filter(None, [named(letter)]))


def with_base(channel: Channel, signal: str, kind: str, element: Element) -> Channel:
    """The channel with what 1 pu is for it, where the element's ratings tell."""
    rating = element.rating or (None if kind == "generator" else DEFAULT_RATING)
    bases = {"MVA": rating}
    if nominal := element.nominal:
        bases["kV"] = nominal if signal == "nominal" else nominal / ROOT_3
        if rating:
            bases |= {"A": 1000 * rating / (ROOT_3 * nominal), "ohm": nominal**2 / rating}
    by_name = {"v": "kV", "i": "A", "p": "MVA", "q": "MVA", "r": "ohm", "x": "ohm", "z": "ohm"}
    given = known_unit(channel.unit)
    for unit, size in bases.items():
        if given is None or size is None:
            continue
        is_named = re.fullmatch("[a-z][abc012]?", signal) and by_name.get(signal[0]) == unit
        if given.factor_to(parse_unit(unit)) or (is_named and not given.dimension):
            return replace(channel, base=f"{size!r} {unit}")
    return channel


def _bound(given: Input, columns: Columns) -> Channel:
    column = columns.get(given.column)
    unit = column.unit if given.unit is None else given.unit
    if column.is_text and not (unit or given.invert or given.scale != 1):
        return Channel(columns.values(column))
    values = columns.numbers(column) * given.scale
    if np.iscomplexobj(values):
        values = np.abs(values)
    return Channel(1 - values if given.invert else values, unit)


def _phasors(phases: Sequence[Phasor], letter: str, columns: Columns) -> tuple[list[Phasors], str]:
    """The phases as complex numbers, all in the unit of the first."""
    sized = [columns.get(each.column or each.magnitude or each.real or "") for each in phases]
    units = [each.unit or column.unit for each, column in zip(phases, sized, strict=True)]
    factors = [
        _factor(column, unit, units[0], letter, columns.where)
        for column, unit in zip(sized, units, strict=True)
    ]
    if all(each.column for each in phases):
        values = columns.phasors(sized)
    else:
        values = [_paired(each, columns) for each in phases]
    return [value * factor for value, factor in zip(values, factors, strict=True)], units[0]


def _factor(column: Column, unit: str, wanted: str, letter: str, where: str) -> float:
    quantity, physical = QUANTITIES[letter]
    measured = replace(column, unit=unit)
    if not (measured.measures(physical) or measured.measures("pu")):
        found = f"is in '{unit}'" if unit else "has no unit"
        hint = f'name the right channel, or list "{column.name}" = "k{physical}" under [units]'
        raise InputError(f"'{column.name}' is mapped as a {quantity}, but {found}", where, hint)
    return Channel(column.stored, unit).factor_to(parse_unit(wanted), column.name, where)


def _paired(phasor: Phasor, columns: Columns) -> Phasors:
    if phasor.column:
        return columns.phasors([columns.get(phasor.column)])[0]
    first = columns.get(phasor.magnitude or phasor.real or "")
    second = columns.get(phasor.angle or phasor.imaginary or "")
    values = columns.numbers(second)
    if phasor.angle:
        unit = phasor.angle_unit or second.unit
        radians = values * Channel(values, unit).factor_to(RADIAN, second.name, columns.where)
        return np.asarray(columns.numbers(first) * np.exp(1j * radians))
    if not phasor.unit:
        wanted = parse_unit(first.unit)
        values = values * Channel(values, second.unit).factor_to(wanted, second.name, columns.where)
    return np.asarray(columns.numbers(first) + 1j * values)


def _to_earth(between_phases: list[Phasors], unit: str) -> list[Phasors]:
    """From AB, BC and CA, or from a positive sequence given as its line-to-line value."""
    size = ROOT_3 if parse_unit(unit).dimension else 1.0
    if len(between_phases) == 1:
        return [between_phases[0] / size]
    return [(between_phases[n] - between_phases[n - 1]) / (ROOT_3 * size) for n in range(3)]


def _signals(letter: str, phases: list[Phasors], unit: str) -> dict[str, Channel]:
    def polar(name: str, phasor: Phasors) -> dict[str, Channel]:
        angle = Channel(np.angle(phasor, deg=True), "deg")
        return {name: Channel(np.abs(phasor), unit), f"{name}_angle": angle}

    if len(phases) == 1:
        return polar(letter, phases[0])
    zero, positive, negative = sequences(*phases)
    signals = polar(letter, positive)
    signals[f"{letter}2"] = Channel(np.abs(negative), unit)
    signals[f"{letter}0"] = Channel(np.abs(zero), unit)
    for name, phase in zip("abc", phases, strict=True):
        signals |= polar(letter + name, phase)
    return signals
