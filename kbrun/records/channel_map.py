"""The channel map: which columns of a record are which element's voltages and currents."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from kbrun.kb.diagnostics import InputError, did_you_mean
from kbrun.kb.files import in_known_case, read_toml, validated
from kbrun.kb.units import parse_unit, quantity_in


def _complaining(check: Callable[[Any], Any]) -> BeforeValidator:
    def validate(value: Any) -> Any:
        try:
            return check(value)
        except InputError as error:
            problem = error.problems[0]
            raise ValueError("; ".join(filter(None, (problem.message, problem.help)))) from None

    return BeforeValidator(validate)


def positive_quantity(value: object, unit: str) -> float:
    """ "110 kV" in `unit`. A plain number will do for Hz, where nothing else could be meant."""
    text = str(value).strip()
    if unit == "Hz" and text[-1:].isdigit():
        text += " Hz"
    if not 1e-6 <= (size := quantity_in(text, unit)) <= 1e9:
        raise InputError(f"'{value}' must be above zero, and of a plausible size")
    return size


def _unit(text: object) -> object:
    parse_unit(str(text))
    return text


def _ratio(value: object) -> object:
    primary, slash, secondary = str(value).replace(":", "/").partition("/")
    return float(primary) / (float(secondary) or float("nan")) if slash else value


Kilovolts = Annotated[float, _complaining(lambda value: positive_quantity(value, "kV"))]
Megavoltamperes = Annotated[float, _complaining(lambda value: positive_quantity(value, "MVA"))]
Hertz = Annotated[float, _complaining(lambda value: positive_quantity(value, "Hz"))]
UnitName = Annotated[str, _complaining(_unit)]
Ratio = Annotated[float, BeforeValidator(_ratio), Field(gt=0, allow_inf_nan=False)]
Name = Annotated[str, BeforeValidator(lambda n: f"column {n}" if type(n) is int else n)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, data: Any) -> Any:
        is_short = "column" in cls.model_fields and not isinstance(data, dict | BaseModel)
        return {"column": data} if is_short else in_known_case(data, cls)


class Phasor(_Table):
    """A waveform or a complex column, or two columns in polar or rectangular form."""

    column: Name | None = None
    magnitude: Name | None = None
    angle: Name | None = None
    real: Name | None = None
    imaginary: Name | None = None
    unit: UnitName | None = None
    angle_unit: UnitName | None = None

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        given = {key for key, value in self if value is not None} - {"unit", "angle_unit"}
        if given not in ({"column"}, {"magnitude", "angle"}, {"real", "imaginary"}):
            raise ValueError("give a channel's name, magnitude and angle, or real and imaginary")
        return self


def _phases(value: Any) -> Any:
    phases = value if isinstance(value, list | tuple) else [value]
    if len(phases) not in (1, 3):
        raise ValueError("give the three phases A, B and C, or the positive sequence alone")
    if any(phases.count(phase) > 1 for phase in phases):
        raise ValueError("the same channel is given for two phases")
    return phases


Phases = Annotated[tuple[Phasor, ...], BeforeValidator(_phases)]


class Input(_Table):
    column: Name
    unit: UnitName | None = None
    scale: Annotated[float, Field(allow_inf_nan=False)] = 1.0
    invert: bool = False  # for a bit


class Element(_Table):
    nominal: Kilovolts | None = None  # line to line
    rating: Megavoltamperes | None = None
    file: str | None = None
    voltage: Phases = ()
    current: Phases = ()
    line_to_line: bool = False
    reverse_current: bool = False
    vt_ratio: Ratio = 1.0
    ct_ratio: Ratio = 1.0
    status: Name | None = None
    inputs: dict[str, Input] = {}


class ChannelMap(BaseModel):
    """Every table that is not listed here is a kind of element, such as [line.NAME]."""

    model_config = ConfigDict(extra="allow", frozen=True)
    __pydantic_extra__: dict[str, dict[str, Element]] = Field(init=False)

    format: Literal[1] = 1
    files: tuple[str, ...] = ()
    offsets: dict[str, Annotated[float, _complaining(lambda t: quantity_in(str(t), "s"))]] = {}
    encoding: str | None = None
    sheet: str | None = None
    time: Name | None = None
    rate: Hertz | None = None
    frequency: Hertz | None = None
    units: dict[str, UnitName] = {}
    inputs: dict[str, Input] = {}

    @model_validator(mode="before")
    @classmethod
    def _has_known_keys(cls, data: Any) -> Any:
        data = in_known_case(data, cls)
        for key, value in data.items():
            is_kind = isinstance(value, dict) and all(
                isinstance(element, dict | Element) for element in value.values()
            )
            if key not in cls.model_fields and not is_kind:
                hint = did_you_mean(key, cls.model_fields) or "an element begins [line.NAME]"
                raise ValueError(f"unknown key '{key}'; {hint}")
        return data

    @model_validator(mode="after")
    def _has_distinct_names(self) -> Self:
        names = [name.casefold() for _, name, _ in self.elements()]
        for _, name, _ in self.elements():
            if names.count(name.casefold()) > 1:
                raise ValueError(f"two elements are named '{name}'")
            if "." in name:
                raise ValueError(f"an element's name cannot hold a dot, as '{name}' does")
        return self

    def elements(self) -> Iterator[tuple[str, str, Element]]:
        """Each element's kind, name and description."""
        for kind, elements in (self.model_extra or {}).items():
            for name, element in elements.items():
                yield kind.lower(), name, element


def load_map(path: str | Path) -> ChannelMap:
    return validated(ChannelMap, read_toml(Path(path)), str(path))
