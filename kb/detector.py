"""A trained detector as plain data: stages that turn a window of one signal into a score.

Each stage takes the output of the stage before it, if there is one, and then as many samples of
the window as it has inputs left, newest first.
"""

import json
import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from math import nan
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from kbrun.kb.diagnostics import InputError
from kbrun.kb.files import validated
from kbrun.kb.sliding import LARGEST
from kbrun.kb.units import parse_unit

FORMAT = 1
MAX_CHARACTERS = 1_000_000
MAX_WINDOW = 10.0  # seconds
MAX_WIDTH = 200  # samples in a window, neurons in a layer, or fuzzy rules
MAX_DEPTH = 8  # stages, or layers in one
DIGITS = 7

Floats = NDArray[np.float64]
Number = Annotated[float, Field(ge=-LARGEST, le=LARGEST)]
Width = Annotated[float, Field(ge=1 / LARGEST, le=LARGEST)]
Numbers = Annotated[list[Number], Field(min_length=1, max_length=MAX_WIDTH)]


class _Data(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, strict=True)


class Neuron(_Data):
    weights: Numbers
    bias: Number


Layer = Annotated[list[Neuron], Field(min_length=1, max_length=MAX_WIDTH)]


class Perceptron(_Data):
    """Layers of tanh neurons, and one logistic neuron last."""

    kind: Literal["perceptron"] = "perceptron"
    layers: list[Layer] = Field(min_length=1, max_length=MAX_DEPTH)

    @model_validator(mode="after")
    def _layers_fit(self) -> Self:
        needed = self.inputs
        for number, layer in enumerate(self.layers):
            if any(len(neuron.weights) != needed for neuron in layer):
                raise ValueError(f"each neuron of layers.{number} needs {needed} weights")
            needed = len(layer)
        if needed != 1:
            raise ValueError("the last layer must have one neuron")
        return self

    @property
    def inputs(self) -> int:
        return len(self.layers[0][0].weights)

    @cached_property
    def _arrays(self) -> list[tuple[Floats, Floats]]:
        return [
            (np.array([one.weights for one in layer]).T, np.array([one.bias for one in layer]))
            for layer in self.layers
        ]

    def output(self, inputs: Floats) -> Floats:
        *hidden, (last_weights, last_bias) = self._arrays
        for weights, biases in hidden:
            inputs = np.tanh(inputs @ weights + biases)
        # The logistic function, in a form that cannot overflow.
        return 0.5 + 0.5 * np.tanh((inputs @ last_weights + last_bias)[..., 0] / 2)


class FuzzyRule(_Data):
    """If each input is near its centre, then the output is `slopes` · inputs + `constant`."""

    centres: Numbers
    widths: list[Width] = Field(max_length=MAX_WIDTH)
    slopes: Numbers
    constant: Number


def rule_shares(inputs: Floats, centres: Floats, widths: Floats) -> Floats:
    """Each rule's product of Gaussian memberships, as a share of that of all rules."""
    distance = (((inputs[..., None, :] - centres) / widths) ** 2).sum(-1) / 2
    strength = np.exp(distance.min(-1, keepdims=True) - distance)
    return np.asarray(strength / strength.sum(-1, keepdims=True))


class Sugeno(_Data):
    """A first-order Sugeno system: the weighted average of its rules' outputs."""

    kind: Literal["sugeno"] = "sugeno"
    rules: list[FuzzyRule] = Field(min_length=1, max_length=MAX_WIDTH)

    @model_validator(mode="after")
    def _rules_fit(self) -> Self:
        for number, rule in enumerate(self.rules):
            if {len(rule.centres), len(rule.widths), len(rule.slopes)} != {self.inputs}:
                raise ValueError(f"rules.{number} needs {self.inputs} centres, widths and slopes")
        return self

    @property
    def inputs(self) -> int:
        return len(self.rules[0].centres)

    @cached_property
    def _arrays(self) -> list[Floats]:
        return [
            np.array([getattr(one, key) for one in self.rules]) for key in FuzzyRule.model_fields
        ]

    def output(self, inputs: Floats) -> Floats:
        centres, widths, slopes, constants = self._arrays
        shares = rule_shares(inputs, centres, widths)
        return np.asarray((shares * (inputs @ slopes.T + constants)).sum(-1))


Stage = Annotated[Perceptron | Sugeno, Field(discriminator="kind")]


class Detector(_Data):
    format: int
    unit: str  # that the signal is taken in
    window: float = Field(gt=0, le=MAX_WINDOW)  # seconds from the oldest sample to the newest
    samples: int = Field(ge=2, le=MAX_WIDTH)
    stages: list[Stage] = Field(min_length=1, max_length=MAX_DEPTH)

    @field_validator("unit")
    @classmethod
    def _is_a_unit(cls, unit: str) -> str:
        try:
            parse_unit(unit)
        except InputError as error:
            raise ValueError(error.problems[0].message) from None
        return unit

    @model_validator(mode="after")
    def _stages_fit(self) -> Self:
        for number, stage in enumerate(self.stages):
            if stage.inputs > self.samples + bool(number):
                raise ValueError(f"stages.{number} has more inputs than there are samples")
        return self

    @cached_property
    def ages(self) -> Floats:
        return sample_ages(self.window, self.samples)

    def score(self, windows: Floats) -> Floats:
        """Of one window, or of each row of many."""
        first, *others = self.stages
        output = first.output(windows[..., : first.inputs])
        for stage in others:
            output = stage.output(chained(output, windows[..., : stage.inputs - 1]))
        return output

    def score_at(self, time: float, times: Sequence[float], values: Sequence[float]) -> float:
        window = sampled(times, values, time - self.ages)
        return nan if np.isnan(window).any() else float(self.score(window))

    def as_json(self) -> str:
        """With each list of numbers on one line."""
        text = json.dumps(self.model_dump(), indent=1)
        return (
            re.sub(r"\[[^][{]*]", lambda numbers: json.dumps(json.loads(numbers[0])), text) + "\n"
        )


def chained(output: Floats, samples: Floats) -> Floats:
    """The inputs of a stage that follows another."""
    return np.concatenate((output[..., None], samples), axis=-1)


def rounded(values: Floats) -> Any:
    """Numbers as they are stored: a float, or lists of them."""
    return np.vectorize(lambda value: float(f"{value:.{DIGITS}g}"))(values).tolist()


def sample_ages(window: float, samples: int) -> Floats:
    return np.linspace(0, window, samples)


def sampled(times: Any, values: Any, at: Floats) -> Floats:
    """A signal between its frames. It is unknown before the first, and beside an unknown one."""
    return np.asarray(np.interp(at, times, values, left=nan))


@lru_cache(maxsize=16)
def parse_detector(text: str, where: str = "") -> Detector:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"is larger than the limit of {MAX_CHARACTERS / 1e6:g} MB", where)
    try:
        data = json.loads(text)
    except json.JSONDecodeError as error:
        place = f"{where}:{error.lineno}:{error.colno}"
        raise InputError(f"is not valid JSON: {error.msg}", place) from None
    except (RecursionError, ValueError):
        raise InputError("nests too deeply, or has a number that is too long", where) from None
    if not isinstance(data, dict):
        raise InputError("this is not a trained model", where, "make one: kbrun learn --model ann")
    if data.get("format", FORMAT) != FORMAT:
        message = f"is in format {data['format']!r}, and this kbrun reads format {FORMAT}"
        raise InputError(message, where, "a higher number needs a newer kbrun")
    return validated(Detector, data, where)
