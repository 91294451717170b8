"""Rows to learn from, out of a plain labelled table."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from kbrun.compiler.trees import Feature
from kbrun.kb.diagnostics import InputError, did_you_mean
from kbrun.kb.model import STABLE, UNSTABLE
from kbrun.learn.rows import Rows, class_reader
from kbrun.records.cells import TRUTH, is_value, numbers_among_words
from kbrun.records.record import Floats
from kbrun.records.recording import Column
from kbrun.records.table import read_table
from kbrun.records.table_body import Table

LABEL_HEADINGS = ("label", "class", "target", "outcome", "stability", "status", "state")
GROUP_HEADINGS = ("family", "event", "event_id", "case", "case_id", "scenario", "run", "file")
BOOKKEEPING = ("time", "t", "timestamp", "date", "id", "index", "row", "column 1", "unnamed: 0")
MAX_CATEGORIES = 32
_MEASURED = re.compile(r"[-+]?\d+[.,]\d")  # "12.5 deg" is no category, though "3LG" is

FeatureMaker = Callable[[str, str], Feature]  # from a heading and a unit


@dataclass(frozen=True)
class Choice:
    """Which signals or columns to learn from. A name may hold `*`."""

    wanted: Sequence[str] = ()
    ignored: Sequence[str] = ()

    def among(self, offered: Collection[str], usual: Sequence[str], where: str) -> list[str]:
        chosen = self._matching(self.wanted, offered, where) if self.wanted else usual
        ignored = self._matching(self.ignored, offered, where)
        if kept := [name for name in dict.fromkeys(chosen) if name not in ignored]:
            return kept
        raise InputError("there is no feature to learn from", where, "name some with --feature")

    @staticmethod
    def _matching(patterns: Sequence[str], offered: Collection[str], where: str) -> list[str]:
        names = []
        for pattern in patterns:
            literal = pattern.casefold().replace("[", "[[]")
            found = [name for name in offered if fnmatchcase(name.casefold(), literal)]
            if not found:
                hint = did_you_mean(pattern, offered, cutoff=0.3)
                raise InputError(f"there is no feature '{pattern}'", where, hint)
            names += found
        return names


@dataclass(frozen=True)
class Layout:
    label: str | None = None  # the column of classes
    unstable: Sequence[str] = ()  # the classes that trip
    group: str | None = None  # the column that names each row's event
    sheet: str | None = None
    encoding: str | None = None


def table_rows(path: Path, layout: Layout, choice: Choice, feature: FeatureMaker) -> Rows:
    where, table = str(path), read_table(path, encoding=layout.encoding, sheet=layout.sheet)
    label = _column(table, layout.label, where) if layout.label else _label_column(table, where)
    usual_group = next(filter(None, map(table.find, GROUP_HEADINGS)), None)
    group = _column(table, layout.group, where) if layout.group else usual_group
    offered = {one.name: one for one in table.columns if one is not label and one is not group}
    if len(offered) + len({id(label), id(group or label)}) < len(table.columns):
        raise InputError("two columns have the same heading", where, "rename one")
    usual = [name for name in offered if name.casefold() not in (*BOOKKEEPING, *GROUP_HEADINGS)]
    notes = list(table.notes)
    if not choice.wanted and (skipped := [name for name in offered if name not in usual]):
        notes.append(f"not taken as features: {', '.join(skipped)}")

    features: list[Feature] = []
    columns: list[Floats] = []
    categories = {}
    for name in choice.among(offered, usual, where):
        encoded = _encoded(offered[name], where)
        if not encoded:
            notes.append(f"'{name}' is left out: it holds over {MAX_CATEGORIES} different words")
        for word, values in encoded.items():
            if word is not None:
                categories[len(columns)] = word
            features.append(feature(name, offered[name].unit if word is None else "text"))
            columns.append(values)
    if not columns:
        raise InputError("no column holds numbers or categories to learn from", where)

    classes = _words(label, where)
    tripping = [f"{TRUTH.get(name.casefold(), name)}" for name in layout.unstable]
    trips = class_reader(set(classes), layout.unstable if label.is_text else tripping, where)
    if group is None:
        notes.append(
            "no column names each row's event, so cross-validation splits by row and flatters "
            "the tree: give --group COLUMN"
        )
    event = np.unique(_words(group, where), return_inverse=True)[1] if group else None
    event = np.arange(len(classes)) if event is None else event
    return Rows(
        tuple(features),
        np.column_stack(columns),
        np.array([trips(name) for name in classes]),
        event,
        event,
        np.full(len(classes), np.nan),
        categories,
        tuple(notes),
    ).complete()


def _column(table: Table, name: str, where: str) -> Column:
    if column := table.find(name):
        return column
    hint = did_you_mean(name, (one.name for one in table.columns), cutoff=0)
    raise InputError(f"there is no column '{name}'", where, hint)


def _label_column(table: Table, where: str) -> Column:
    found = [
        column
        for column in table.columns
        if column.is_text and str(column.values[0]).casefold() in (STABLE, UNSTABLE)
    ] or list(filter(None, map(table.find, LABEL_HEADINGS)))
    if len(found) != 1:
        raise InputError("it is not clear which column holds the classes", where, "give --label")
    return found[0]


def _words(column: Column, where: str) -> list[str]:
    values = column.values.tolist()
    for row, value in enumerate(values, 1):
        if value is None or value != value:
            raise InputError(f"'{column.name}' is empty", f"{where}, data row {row}")
    return values if column.is_text else [f"{value:.15g}" for value in values]


def _encoded(column: Column, where: str) -> dict[str | None, Floats]:
    """A column of numbers as it is, and one of words as a column of 0 and 1 for each word."""
    if not column.is_text:
        return {None: column.values}
    words = [cell for cell in column.values if cell is not None]
    measured = [is_value(word) or bool(_MEASURED.match(word)) for word in words[:1000]]
    if 2 * sum(measured) > len(measured):
        return {None: numbers_among_words(column.values, column.name, where)}
    if len(set(words)) > MAX_CATEGORIES:
        return {}
    blank = np.array([cell is None for cell in column.values])
    return {word: np.where(blank, np.nan, column.values == word) for word in sorted(set(words))}
