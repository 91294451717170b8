"""Frames on one time axis, as the engine takes them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from kbrun.kb.diagnostics import InputError, did_you_mean
from kbrun.kb.encoding import code_page_hint
from kbrun.kb.units import PLAIN, PU, Unit, parse_quantity, parse_unit

Floats = NDArray[np.float64]
Item = TypeVar("Item")


@dataclass(frozen=True)
class Channel:
    """One signal. NaN is unknown; a column of words holds `str` objects and None."""

    values: NDArray[Any]
    unit: str = ""
    base: str | None = None  # what 1 pu is, such as "63.5 kV"

    @property
    def is_text(self) -> bool:
        return bool(self.values.dtype == object)

    def factor_to(self, unit: Unit, name: str, where: str = "") -> float:
        """What turns these values into `unit`. `name` and `where` are for the error."""
        try:
            given = parse_unit(self.unit)
        except InputError as error:
            message = f"'{name}' has the unknown unit '{self.unit}'"
            hint = code_page_hint(self.unit) or error.problems[0].help
            raise InputError(message, where, hint) from None
        if given == PLAIN and unit != PLAIN:
            hint = f"head the column '{name} [{unit}]', or give its unit under [units] in a map"
            raise InputError(f"'{name}' has no unit, and {unit} is needed", where, hint)
        if (factor := given.factor_to(unit)) is not None:
            return factor
        if self.base is not None and unit != PLAIN:
            size, base = parse_quantity(self.base)
            if (factor := given.factor_to(base * unit)) is not None:
                return factor / size
            if (factor := (given * base).factor_to(unit)) is not None:
                return factor * size
        message = f"'{name}' is in {given}, but {str(unit) or 'a plain number'} is needed"
        physical = unit if given == PU else given
        if self.base is None and PU in (given, unit) and "current" in dict(physical.dimension):
            hint = "give the element's `nominal` voltage and `rating` (MVA) in a map"
        elif self.base is None and PU in (given, unit) and "voltage" in dict(physical.dimension):
            hint = "give the line-to-line voltage with --nominal, or as `nominal` in a map"
        else:
            raise InputError(message, where)
        raise InputError(f"{message}, and its base is not known", where, hint)


def spelling(name: str) -> str:
    """Names match in any letter case, and with spaces or underscores between their words."""
    return " ".join(name.casefold().replace("_", " ").split())


class Deferred(Mapping[str, Item]):
    """Items that are made when first asked for: a relay has hundreds that no rule reads."""

    def __init__(self, makers: Mapping[str, Callable[[], Item]]) -> None:
        self._makers = makers
        self._made: dict[str, Item] = {}

    def __getitem__(self, name: str) -> Item:
        if name not in self._made:
            self._made[name] = self._makers[name]()
        return self._made[name]

    def __contains__(self, name: object) -> bool:
        return name in self._makers

    def __iter__(self) -> Iterator[str]:
        return iter(self._makers)

    def __len__(self) -> int:
        return len(self._makers)


@dataclass(frozen=True)
class Record:
    name: str
    time: Floats  # seconds, strictly rising
    channels: Mapping[str, Channel]  # by "ELEMENT.signal", or by a bare name
    kinds: Mapping[str, str] = field(default_factory=dict)  # element: "line", where a map says
    status: Mapping[str, Floats] = field(default_factory=dict)  # the relay's bits: 0, 1 or NaN
    start: datetime | None = None  # the clock at time 0
    files: tuple[Path, ...] = ()  # everything it was read from
    frequency: float | None = None  # nominal, in Hz, where it is stated
    notes: tuple[str, ...] = ()  # what the reader assumed or left out, to show as warnings
    hint: str = ""  # why channels may be missing, such as "this record needs a map"

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {spelling(name): name for name in (*self.status, *self.channels)}

    def find(self, name: str) -> Channel | None:
        """The channel or status bit of this name, in any letter case."""
        if name not in self.channels and name not in self.status:
            name = self._spellings.get(spelling(name), name)
        if name in self.channels:
            return self.channels[name]
        return Channel(self.status[name]) if name in self.status else None

    def channel(self, name: str) -> Channel:
        found = self.find(name)
        if found is None:
            hint = self.hint or did_you_mean(name, self._spellings.values(), cutoff=0)
            raise InputError(f"there is no channel '{name}'", self.name, hint)
        return found

    def values(self, name: str, unit: Unit) -> Floats:
        """A channel's numbers, converted to `unit`."""
        channel = self.channel(name)
        if channel.is_text:
            from kbrun.records.cells import numbers_among_words

            numbers = numbers_among_words(channel.values, name, self.name)
        else:
            numbers = channel.values
        return np.asarray(numbers * channel.factor_to(unit, name, self.name), dtype=np.float64)
