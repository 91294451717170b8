"""`let score = model(signal, file: "ann.json")`: a trained detector's way into the rules."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from kbrun.kb.builtins import MODEL, Builtin
from kbrun.kb.diagnostics import InputError, SourceFile, did_you_mean
from kbrun.kb.model import Call, Definition, Literal, Option, Statement
from kbrun.kb.units import Unit, parse_unit

SUFFIX = ".json"


class ModelText(str):
    """A model file's checked text, which stands in a rule where the file's name was."""

    unit: Unit


def with_model(statement: Statement, folder: Path, read: Callable[[Path], SourceFile]) -> Statement:
    """The statement, holding the model that it names, if it names one."""
    if not isinstance(statement, Definition):
        return statement
    call = statement.expression
    if not isinstance(call, Call) or call.function != MODEL:
        return statement
    options = tuple(_loaded(option, folder, read) for option in call.options)
    return replace(statement, expression=replace(call, options=options))


def _loaded(option: Option, folder: Path, read: Callable[[Path], SourceFile]) -> Option:
    from kbrun.kb.detector import parse_detector  # slow to import, and seldom needed

    name = option.value
    if option.name != "file" or not isinstance(name, Literal) or not isinstance(name.value, str):
        return option
    beside = [path.name for path in folder.glob(f"*{SUFFIX}") if path.is_file()]
    if name.value not in beside:
        hint = did_you_mean(name.value, beside) or f"a model is a {SUFFIX} file in the same folder"
        raise InputError(f"there is no model '{name.value}' beside this file", name.span, hint)
    file = read(folder / name.value)
    text = ModelText(file.text)
    text.unit = parse_unit(parse_detector(file.text, file.name).unit)
    return option._replace(value=replace(name, value=text))


def for_model(call: Call, builtin: Builtin) -> Builtin:
    """The built-in, taking its signal in the unit that the model was trained in."""
    for name, value, _ in call.options:
        if name != "file":
            continue
        if not isinstance(value, Literal) or not isinstance(value.value, ModelText):
            hint = f'write: let score = {MODEL}(…, file: "ann{SUFFIX}")'
            raise InputError("a model stands alone in a 'let', and names its file", call.span, hint)
        signal = builtin.parameters[0]._replace(unit=value.value.unit)
        return replace(builtin, parameters=(signal,))
    return builtin
