"""Columns looked up by the names that a map uses."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kbrun.kb.diagnostics import InputError, did_you_mean
from kbrun.records.cells import numbers_among_words
from kbrun.records.phasors import Phasors
from kbrun.records.record import spelling
from kbrun.records.recording import Column
from kbrun.records.table_header import split_heading


class Columns:
    """Named columns of equal length. Those that share a name become "Ia #1", "Ia #2"."""

    def __init__(self, columns: Iterable[Column], where: str = "") -> None:
        self.where = where
        self.named = distinctly_named(columns)

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for name in self.named:
            spellings.setdefault(spelling(name), []).append(name)
        return spellings

    def find(self, name: str) -> Column | None:
        """In any letter case and spacing, and with or without the heading's unit."""
        if name in self.named:
            return self.named[name]
        for written in (name, split_heading(name)[0]):
            if len(matches := self._spellings.get(spelling(written), [])) == 1:
                return self.named[matches[0]]
        return None

    def get(self, name: str) -> Column:
        if found := self.find(name):
            return found
        alike = [
            key for key, column in self.named.items() if spelling(column.name) == spelling(name)
        ]
        if alike:
            hint = f"write {' or '.join(map(repr, alike[:4]))}"
            raise InputError(f"{len(alike)} channels are named '{name}'", self.where, hint)
        hint = did_you_mean(name, self.named, cutoff=0)
        if not name.isascii():
            hint += " If the names look garbled, give the code page with --encoding."
        raise InputError(f"there is no channel '{name}'", self.where, hint)

    def of_file(self, name: str | None) -> "Columns":
        """The columns of one of an event's files."""
        return self

    def values(self, column: Column) -> NDArray[Any]:
        """One value for each frame."""
        return column.values

    def numbers(self, column: Column) -> NDArray[Any]:
        values = self.values(column)
        return numbers_among_words(values, column.name, self.where) if column.is_text else values

    def phasors(self, phases: Sequence[Column]) -> list[Phasors]:
        """The phasors of columns that each stand for a whole phase."""
        for column in phases:
            if not np.iscomplexobj(column.stored):
                raise not_a_phasor(column, self.where)
        return [self.values(column) for column in phases]


def not_a_phasor(column: Column, where: str) -> InputError:
    message = f"'{column.name}' is neither a phasor nor a waveform with 4 samples a cycle"
    return InputError(message, where, 'map it as { magnitude = "…", angle = "…" }')


def distinctly_named(columns: Iterable[Column]) -> dict[str, Column]:
    columns = list(columns)
    total = Counter(column.name for column in columns)
    seen: Counter[str] = Counter()
    named = {}
    for column in columns:
        name = column.name
        if total[name] > 1:
            seen[name] += 1
            name = f"{name} #{seen[name]}"
        named[name] = column
    return named


def with_units(columns: Iterable[Column], units: Mapping[str, str]) -> tuple[Column, ...]:
    """Apply a map's [units]. A name with * stands for many, and fills only missing units."""
    exact = {spelling(name): unit for name, unit in units.items()}
    patterns = {
        ".*".join(map(re.escape, re.split(r"\*+", name, maxsplit=4))): unit
        for name, unit in exact.items()
        if "*" in name
    }

    def unit_of(column: Column) -> str:
        name = spelling(column.name)
        matching = (unit for pattern, unit in patterns.items() if re.fullmatch(pattern, name))
        return exact.get(name, column.unit or next(matching, ""))

    return tuple(replace(column, unit=unit_of(column)) for column in columns)
