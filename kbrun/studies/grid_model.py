"""Find and check a `tops` model. A user's model is data, never code."""

import json
import math
import pkgutil
from collections import Counter
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from kbrun.kb.diagnostics import InputError, did_you_mean
from kbrun.kb.files import read_text
from kbrun.studies.network import MAX_BUSES

CONTROLS = ("avr", "gov", "pss")
NAME_COLUMNS = {"name", "bus", "from_bus", "to_bus", "gen"}
NETWORK_TYPES = {
    "lines": "Line",
    "trafos": "Trafo",
    "loads": "Load",
    "shunts": "Shunt",
    "gen": "GEN",
}
OTHER_SPELLINGS = {"transformers": "trafos", "generators": "gen"}

Table = list[list[Any]]  # a header, then one row per unit
Model = dict[str, Any]


def load_model(name: str, folder: Path) -> Model:
    """The model called `name`, or the JSON file of that name in `folder`."""
    if find_spec("tops") is None:
        raise InputError("simulating needs tops", help="pip install 'kbrun[simulate]'")
    if name == "smib":
        return _read(Path(__file__).with_name("smib.json"))
    if name.lower().endswith(".json"):
        return _read(folder / name)
    library = import_module("tops.ps_models")
    names = sorted(module.name for module in pkgutil.iter_modules(library.__path__))
    if name not in names:
        names.append("smib")
        hint = did_you_mean(name, names) or f"give a .json file or one of {', '.join(names)}"
        raise InputError(f"unknown model '{name}'", help=hint)
    return _checked(import_module(f"tops.ps_models.{name}").load(), name)


def rows(table: Table) -> list[dict[str, Any]]:
    return [dict(zip(table[0], row, strict=True)) for row in table[1:]]


def as_table(units: list[dict[str, Any]]) -> Table:
    return [list(units[0]), *(list(unit.values()) for unit in units)]


def _read(path: Path) -> Model:
    try:
        return _checked(json.loads(read_text(path)), str(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"is not valid JSON: {error}", str(path)) from None


def _checked(raw: object, where: str) -> Model:
    """The model with every group as {type: table}, names as text and numbers as floats."""
    if not isinstance(raw, dict):
        raise InputError("a tops model is a JSON object", where)
    given = {OTHER_SPELLINGS.get(key, str(key)): value for key, value in raw.items()}
    model: Model = {"buses": _table(given.pop("buses", None), f"{where}, buses")}
    for key in ("base_mva", "f"):
        model[key] = given.pop(key, None)
        if not isinstance(model[key], int | float) or not 0 < model[key] < math.inf:
            raise InputError(f"'{key}' must be a positive number", where)
    if "slack_bus" in given:
        model["slack_bus"] = str(given.pop("slack_bus"))
    for group, types in given.items():
        if isinstance(types, list):
            types = {NETWORK_TYPES.get(group, group): types}
        for kind, table in types.items() if isinstance(types, dict) else ():
            if len(table := _table(table, f"{where}, {group}")) > 1:
                _check_type(group, kind, where)
                model.setdefault(group, {})[kind] = table
    if "lines" not in model or len(model.get("gen", {}).get("GEN", ())) < 3:
        raise InputError("a model needs a line and at least two generators", where)
    if len(model["buses"]) - 1 > MAX_BUSES:
        raise InputError(f"has more than the limit of {MAX_BUSES} buses", where)
    _check_names(model, where)
    return model


def _table(table: object, where: str) -> Table:
    if not (isinstance(table, list) and table and all(isinstance(row, list) for row in table)):
        raise InputError("must be a list of rows, with the column names first", where)
    header = [str(column) for column in table[0]]
    if "name" not in header:
        raise InputError("has no 'name' column", where)
    for number, row in enumerate(table[1:], 1):
        if len(row) != len(header):
            raise InputError(f"row {number} has {len(row)} values for {len(header)} columns", where)
    return [header, *(list(map(_cell, header, row)) for row in table[1:])]


def _cell(column: str, value: object) -> object:
    if column in NAME_COLUMNS:
        return str(value)
    # tops would keep a column of whole numbers as integers, and round what we scale
    return float(value) if isinstance(value, int) else value


def _check_type(group: str, kind: str, where: str) -> None:
    if group in CONTROLS:
        base = getattr(import_module(f"tops.dyn_models.{group}"), group.upper())
        known = sorted({control.__name__ for control in base.__subclasses__()})
    else:
        known = [NETWORK_TYPES[group]] if group in NETWORK_TYPES else []
    if kind not in known:
        hint = f"{group} can be {', '.join(known)}" if known else ""
        raise InputError(f"{group} of type '{kind}' cannot be simulated", where, hint)


def _check_names(model: Model, where: str) -> None:
    units = {
        group: [unit for table in model.get(group, {}).values() for unit in rows(table)]
        for group in (*NETWORK_TYPES, *CONTROLS)
    } | {"buses": rows(model["buses"])}
    names = {group: Counter(unit["name"] for unit in units[group]) for group in units}
    for group in ("buses", "gen", "lines", "loads"):
        for name, count in names[group].items():
            if count > 1:
                raise InputError(f"'{name}' is in {group} {count} times", where)
    if "slack_bus" in model and model["slack_bus"] not in [it.get("bus") for it in units["gen"]]:
        raise InputError(f"the slack bus '{model['slack_bus']}' has no generator", where)
    for unit in (unit for group in units.values() for unit in group):
        for column in sorted(NAME_COLUMNS.intersection(unit) - {"name"}):
            known = names["gen" if column == "gen" else "buses"]
            if unit[column] not in known:
                message = f"{unit['name']} has the unknown {column} '{unit[column]}'"
                raise InputError(message, where, did_you_mean(unit[column], known))
