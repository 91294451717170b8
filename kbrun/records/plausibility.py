"""Refuse a map that cannot be right: swapped phases, a reversed phase, a wrong nominal voltage."""

import math
from collections.abc import Mapping

import numpy as np

from kbrun.kb.diagnostics import InputError
from kbrun.kb.units import PU, parse_unit
from kbrun.records.record import Channel, Floats

PLAUSIBLE_VOLTAGE = (0.7, 1.35)  # pu
MOSTLY = 0.8


def check_element(name: str, channels: Mapping[str, Channel], where: str) -> None:
    for letter, quantity in (("v", "voltages"), ("i", "currents")):
        if f"{name}.{letter}2" in channels and f"{name}.{letter}" in channels:
            _check_phases(f"{name}.{letter}", f"the {quantity} of {name}", channels, where)
    voltage, nominal = channels.get(f"{name}.v"), channels.get(f"{name}.nominal")
    if voltage and nominal and voltage.base and parse_unit(voltage.unit).dimension:
        per_unit = voltage.values * voltage.factor_to(PU, f"{name}.v", where)
        _check_nominal(name, per_unit, float(nominal.values[0]), where)


def steady_level(magnitude: Floats) -> float | None:
    """The highest level that the signal holds for a while, or None for noise and dead data."""
    live = np.sort(magnitude[magnitude > 0])
    if not len(live):
        return None
    level = float(live[int(0.97 * len(live))])
    return level if np.mean(np.abs(live / level - 1) < 0.05) > 0.1 else None


def _check_phases(signal: str, what: str, channels: Mapping[str, Channel], where: str) -> None:
    positive, negative = channels[signal].values, channels[f"{signal}2"].values
    live = positive + negative > 0
    if live.sum() < 4 or steady_level(negative) is None:
        return

    def outweighs(other: Floats) -> bool:
        return bool(np.mean(other[live] > 1.5 * positive[live]) > MOSTLY)

    if not outweighs(negative):
        return
    if f"{signal}0" in channels and outweighs(channels[f"{signal}0"].values):
        message = f"one phase of {what} seems to have its polarity reversed"
        raise InputError(message, where, "check the wiring, or the sign of its multiplier")
    message = f"two phases of {what} are swapped: they turn A, C, B"
    raise InputError(message, where, "list them in the map in the order in which they peak")


def _check_nominal(name: str, per_unit: Floats, nominal: float, where: str) -> None:
    level = steady_level(per_unit)
    low, high = PLAUSIBLE_VOLTAGE
    if level is None or (level >= low and np.nanmedian(per_unit) <= high):
        return
    hint = "`nominal` is the line-to-line voltage"
    if abs(level / math.sqrt(3) - 1) < 0.15:
        hint += "; if the record's values are line to line too, set line_to_line = true"
    elif level < 0.02 or level > 50:
        hint = "check V against kV; for secondary values, give vt_ratio and ct_ratio in a map"
    message = (
        f"the nominal voltage of {name}, {nominal:g} kV, is implausible: "
        f"the record shows {level * nominal:.4g} kV line to line"
    )
    raise InputError(message, where, hint)
