"""Frames on one time axis, as the engine takes them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kbrun.kb.diagnostics import InputError, did_you_mean
from kbrun.kb.units import PU, Unit, parse_unit

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Channel:
    """One signal. NaN is unknown; a column of words holds `str` objects and None."""

    values: NDArray[Any]
    unit: str = ""
    base: str | None = None  # what 1 pu is, such as "63.5 kV"


@dataclass(frozen=True)
class Record:
    name: str
    time: Floats  # seconds, strictly rising
    channels: Mapping[str, Channel]  # by "ELEMENT.signal", or by a bare name
    kinds: Mapping[str, str] = field(default_factory=dict)  # element: "line", where a map says
    status: Mapping[str, Floats] = field(default_factory=dict)  # the relay's bits: 0, 1 or NaN
    start: datetime | None = None  # the clock at time 0
    files: tuple[Path, ...] = ()  # everything it was read from

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {name.casefold(): name for name in self.channels}

    def find(self, name: str) -> Channel | None:
        """The channel of this name, in any letter case."""
        return self.channels.get(name) or self.channels.get(
            self._spellings.get(name.casefold(), name)
        )

    def channel(self, name: str) -> Channel:
        found = self.find(name)
        if found is None:
            hint = did_you_mean(name, self.channels, cutoff=0)
            raise InputError(f"there is no channel '{name}'", self.name, hint)
        return found

    def values(self, name: str, unit: Unit) -> Floats:
        """A channel's numbers, converted to `unit`."""
        from kbrun.kb.units import parse_quantity

        channel = self.channel(name)
        given = parse_unit(channel.unit)
        factor = given.factor_to(unit)
        if factor is None and channel.base is not None and unit == PU:
            base, base_unit = parse_quantity(channel.base)
            factor = (given.factor_to(base_unit) or np.nan) / base
        if factor is None:
            raise InputError(f"'{name}' is in '{given}', but the rules need {unit}", self.name)
        return np.asarray(channel.values * factor, dtype=np.float64)
