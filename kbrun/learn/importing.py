"""Read a tree that another program made, from its text. Nothing here unpickles or runs it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kbrun.compiler.trees import Feature, Tree, leaves
from kbrun.kb.diagnostics import InputError, did_you_mean
from kbrun.kb.files import read_text
from kbrun.kb.model import UNSTABLE
from kbrun.kb.units import parse_unit
from kbrun.records.table_header import split_heading

MAX_BYTES = 50_000_000
MAX_CONDITIONS = 200_000  # over all paths: 10,000 leaves at a depth of 20
PICKLES = (".pkl", ".pickle", ".joblib", ".sav")


@dataclass
class Reading:
    """What the user says of a foreign tree, and what its reader has to tell."""

    where: str
    make_feature: Callable[[str, str], Feature]  # from a heading and a unit
    unstable: Sequence[str] = ()  # the classes that trip
    renamed: Mapping[str, str] = field(default_factory=dict)  # field: "signal [unit]"
    categorical: Sequence[str] = ()  # columns that were one-hot encoded
    notes: list[str] = field(default_factory=list)
    fields: set[str] = field(default_factory=set)
    _units: dict[str, tuple[str, str]] = field(default_factory=dict)  # by heading, with the field

    def feature(self, name: str, is_text: bool = False) -> Feature:
        self.fields.add(name)
        heading, unit = split_heading(self.renamed.get(name, name))
        if name in self.renamed:
            parse_unit(unit)
        first_unit, first = self._units.setdefault(heading, (unit, name))
        if first_unit != unit:
            message = f"'{first}' and '{name}' would be one signal"
            raise InputError(message, self.where, f'name one anew: --field "{name}=other [{unit}]"')
        return self.make_feature(heading, "text" if is_text else unit)


def read_tree(path: Path, reading: Reading, encoding: str | None = None) -> Tree:
    from kbrun.learn.export_text import read_export_text
    from kbrun.learn.pmml import read_pmml

    hint = "export the tree as PMML, or with scikit-learn's export_text"
    if path.suffix.casefold() in PICKLES:
        raise InputError("a pickle can run any code, so kbrun opens none", reading.where, hint)
    text = read_text(path, encoding, MAX_BYTES)
    if text.lstrip().startswith("<"):
        tree = read_pmml(text.lstrip(), reading)
    elif "|-" in text:
        tree = read_export_text(text, reading)
    else:
        raise InputError("this is neither PMML nor export_text", reading.where, hint)
    for name in (*reading.renamed, *reading.categorical):
        if name not in reading.fields:
            hint = did_you_mean(name, reading.fields, cutoff=0)
            raise InputError(f"the tree reads no field '{name}'", reading.where, hint)
    conditions, outcomes = 0, set()
    for conditions_of_leaf, leaf in leaves(tree):
        outcomes.add(leaf.outcome)
        if (conditions := conditions + len(conditions_of_leaf)) > MAX_CONDITIONS:
            message = f"its paths have more conditions than the limit of {MAX_CONDITIONS}"
            raise InputError(message, reading.where, "prune the tree")
    if not outcomes:
        raise InputError("no leaf of this tree can be reached", reading.where)
    if UNSTABLE not in outcomes:
        reading.notes.append("no leaf of this tree trips")
    return tree
