"""Labelled rows to learn from, whether they came from events or from a plain table."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from kbrun.compiler.trees import Feature
from kbrun.kb.diagnostics import InputError, did_you_mean
from kbrun.kb.model import STABLE, UNSTABLE
from kbrun.records.record import Floats

Flags = NDArray[np.bool_]
Numbers = NDArray[np.intp]

LARGEST = float(np.finfo(np.float32).max)  # scikit-learn takes no more


@dataclass(frozen=True)
class Rows:
    features: tuple[Feature, ...]  # one for each column of x
    x: Floats
    unstable: Flags
    event: Numbers  # its place in the library
    family: Numbers  # cross-validation never splits one
    time: Floats
    categories: Mapping[int, str] = field(default_factory=dict)  # a column that is 1 for this word
    notes: tuple[str, ...] = ()

    def only(self, kept: Flags) -> "Rows":
        arrays = ("x", "unstable", "event", "family", "time")
        return replace(self, **{name: getattr(self, name)[kept] for name in arrays})

    def complete(self) -> "Rows":
        """Without unknown values: a tree abstains on them, so it cannot learn from them.

        A feature that would cost half of the rows goes in their place.
        """
        known = np.abs(self.x) <= LARGEST
        needed = known.any(axis=1).sum() / 2
        columns, notes = list(np.argsort(known.sum(axis=0), kind="stable")), list(self.notes)
        while len(columns) > 1 and known[:, columns].all(axis=1).sum() < needed:
            notes.append(f"'{self.features[columns.pop(0)].name}' is left out: too often unknown")
        columns.sort()
        kept = np.all(known[:, columns], axis=1)
        if not kept.all():
            notes.append(f"{(~kept).sum()} of {len(kept)} rows are left out: a value is unknown")
        return replace(
            self if kept.all() else self.only(kept),
            features=tuple(self.features[old] for old in columns),
            x=self.x[np.ix_(kept, columns)],
            categories={
                new: self.categories[old]
                for new, old in enumerate(columns)
                if old in self.categories
            },
            notes=tuple(dict.fromkeys(notes)),
        )


def class_reader(
    classes: Iterable[str], unstable: Collection[str], where: str
) -> Callable[[str], bool]:
    """Tells whether a class is an unstable one. Nothing is guessed of codes such as 0 and 1."""
    found = {_spelling(name): name for name in classes}
    listed = ", ".join(f"'{name}'" for name in sorted(found.values())[:10])
    if not unstable and not found.keys() <= {STABLE, UNSTABLE}:
        hint = "say which of them must trip with --unstable CLASS"
        raise InputError(f"the classes are {listed}, not {STABLE} and {UNSTABLE}", where, hint)
    for name in unstable:
        if _spelling(name) not in found:
            hint = did_you_mean(name, found.values()) or f"the classes are {listed}"
            raise InputError(f"there is no class '{name}'", where, hint)
    tripping = {*map(_spelling, unstable or [UNSTABLE])}
    return lambda name: _spelling(name) in tripping


def _spelling(name: str) -> str:
    try:
        return repr(float(name))
    except ValueError:
        return name.strip().casefold()
