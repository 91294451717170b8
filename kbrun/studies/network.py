"""`network.json`: the buses, branches and machines of a grid."""

import json
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from kbrun.kb.diagnostics import InputError
from kbrun.kb.files import read_text, validated

MAX_BUSES = 2_000


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    name: str


class Bus(_Part):
    kv: float | None = Field(None, gt=0)


class Branch(_Part):
    start: str = Field(alias="from")
    end: str = Field(alias="to")
    r: float = 0.0
    x: float
    b: float = 0.0
    tap_from: float = Field(1.0, gt=0)
    tap_to: float = Field(1.0, gt=0)

    @model_validator(mode="after")
    def _has_impedance(self) -> Self:
        if not (self.r or self.x):
            raise ValueError(f"'{self.name}' has no impedance")
        return self


class Machine(_Part):
    bus: str
    mva: float = Field(gt=0)


class Network(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format: Literal[1]
    base_mva: float = Field(gt=0)
    buses: list[Bus] = Field(min_length=2, max_length=MAX_BUSES)
    branches: list[Branch] = Field(min_length=1)
    machines: list[Machine] = Field(min_length=1)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        for parts in (self.buses, self.branches, self.machines):
            seen = set()
            for part in parts:
                if part.name in seen:
                    raise ValueError(f"'{part.name}' is listed twice")
                seen.add(part.name)
        buses = {bus.name for bus in self.buses}
        ends = [(it.name, bus) for it in self.branches for bus in (it.start, it.end)]
        for name, bus in ends + [(it.name, it.bus) for it in self.machines]:
            if bus not in buses:
                raise ValueError(f"'{name}' is at '{bus}', which is not among the buses")
        return self


def read_network(path: Path) -> Network:
    try:
        data = json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"is not valid JSON: {error}", str(path)) from None
    return validated(Network, data, str(path))
