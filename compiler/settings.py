"""Replace settings, from kb.toml or from `--set`."""

from collections.abc import Mapping
from dataclasses import replace

from kbrun.compiler.typecheck import split_name
from kbrun.kb.diagnostics import InputError, Problem, did_you_mean
from kbrun.kb.model import Definition, RuleBase, Type, Value
from kbrun.kb.units import quantity_in

Settings = Mapping[str, bool | float | str]  # "limit" or "G9.limit": "120 deg"


def value_of(text: str, type_: Type) -> Value:
    """A typed value such as "120 deg" or "true", in the unit of `type_`."""
    if type_.kind == "text":
        return text
    if type_.kind == "bool":
        truths = {"true": True, "1": True, "false": False, "0": False}
        if text.strip().casefold() not in truths:
            raise InputError(f"'{text}' is neither true nor false")
        return truths[text.strip().casefold()]
    if type_.kind == "phasor":
        raise InputError("a phasor cannot be typed as one value", help="set its parts")
    return float(f"{quantity_in(text, str(type_.unit)):.15g}")


def with_settings(base: RuleBase, settings: Settings, where: str) -> RuleBase:
    known = {
        name: one
        for name, one in base.names.items()
        if isinstance(one, Definition) and one.keyword == "setting"
    }
    values, problems = dict(base.settings), []
    # Those for all elements come first, so that one element's own value stands.
    for written in sorted(settings, key=lambda name: split_name(name, known)[0] is not None):
        element, name = split_name(written, known)
        try:
            if name not in known:
                raise InputError("there is no such setting", help=did_you_mean(name, known, 0.3))
            listed = base.elements.get(known[name].per or "")
            if element and (not known[name].per or (listed and element not in listed)):
                raise InputError(f"'{element}' has no such setting")
            if element is None:
                values = {key: value for key, value in values.items() if key[0] != name}
            values[name, element] = value_of(str(settings[written]), known[name].type)
        except InputError as error:
            cause = error.problems[0]
            problems.append(Problem(f"{written}: {cause.message}", where, cause.help))
    if problems:
        raise InputError.of(problems)
    return replace(base, settings=values)
