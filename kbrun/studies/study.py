"""The study file: which grid to simulate, and the population of events to draw."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from kbrun.kb.files import in_known_case, read_toml, validated

FAULT_TIME = 1.0  # s; the first disturbance falls within one frame after this
SETTLING_TIME = 0.5  # s that a record must run on after its last switching
MAX_EVENTS = 1_000_000

Kind = Literal["bus_fault", "line_fault", "line_trip", "load_step"]
FaultType = Literal["LLL", "LLG", "LL", "LG"]
Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0, le=1e6)]
Range = tuple[float, float]


def _within(lowest: float, highest: float) -> AfterValidator:
    def check(bounds: Range) -> Range:
        if not lowest <= bounds[0] <= bounds[1] <= highest:
            raise ValueError(f"must be [from, to], rising, between {lowest:g} and {highest:g}")
        return bounds

    return AfterValidator(check)


def _some_weight(weights: dict[str, float]) -> dict[str, float]:
    if not any(weights.values()):
        raise ValueError("needs a share above 0")
    return weights


Seconds = Annotated[Range, _within(0.001, 10)]


class Study(BaseModel):
    """Ranges are drawn uniformly. docs/simulate.md describes every key."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    format: Literal[1] = 1
    model: str
    seed: int = Field(0, ge=0)
    events: int = Field(0, ge=0, le=MAX_EVENTS)

    critical_cases: int = Field(0, ge=0, le=MAX_EVENTS)
    critical_runs: int = Field(6, ge=2, le=16)
    critical_keep: int = Field(4, ge=1, le=16)

    loading: Annotated[Range, _within(0.01, 5)] = (0.8, 1.15)
    load_spread: Share = 0.05
    dispatch_spread: Share = 0
    inertia_scale: Annotated[Range, _within(0.05, 20)] = (1, 1)
    inertia_choices: list[Annotated[float, Field(ge=0.05, le=20)]] = Field([1], min_length=1)
    governor_limit: float = Field(0, ge=0)
    line_out_share: Share = 0

    kinds: Annotated[dict[Kind, Weight], AfterValidator(_some_weight)] = {
        "bus_fault": 0.3,
        "line_fault": 0.62,
        "line_trip": 0.04,
        "load_step": 0.04,
    }
    buses: list[str] | None = None
    lines: list[str] | None = None
    position: Annotated[Range, _within(0.001, 0.999)] = (0.02, 0.98)
    clearing: Seconds = (0.06, 0.4)
    open_share: Share = 0.67
    reclose_share: Share = 0
    dead_time: Seconds = (0.3, 0.5)
    load_step: Annotated[Range, _within(-1, 5)] = (-1, -0.3)

    fault_types: Annotated[dict[FaultType, Weight], AfterValidator(_some_weight)] = {"LLL": 1}
    zero_sequence_ratio: Annotated[Range, _within(0.01, 100)] = (1, 3)
    impedance_share: Share = 0
    impedance: Annotated[Range, _within(0, 100)] = (0.002, 0.02)
    impedance_angles: list[Annotated[float, Field(ge=0, le=90)]] = Field([0], min_length=1)

    second_fault_share: Share = 0
    second_fault_delay: Seconds = (0.05, 1.2)
    second_fault_clearing: Seconds = (0.05, 0.25)

    machines: list[str] | None = Field(None, min_length=1)
    record_buses: bool = False
    duration: float = Field(4, le=60)
    frame_rate: float = Field(60, ge=1, le=1000)
    magnitude_noise: float = Field(0.002, ge=0, le=0.1)
    angle_noise: float = Field(0.1, ge=0, le=10)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not (self.events or self.critical_cases):
            raise ValueError("set events or critical_cases: there is nothing to simulate")
        if self.critical_keep > self.critical_runs:
            raise ValueError("critical_keep cannot be more than critical_runs")
        if (self.critical_cases or self.second_fault_share) and not self.fault_kinds:
            raise ValueError("kinds needs a share of bus_fault or line_fault")
        reclosing = self.dead_time[1] if self.reclose_share else 0
        second = self.second_fault_delay[1] + self.second_fault_clearing[1]
        later = max(reclosing, second if self.second_fault_share else 0)
        needed = FAULT_TIME + 1 / self.frame_rate + self.clearing[1] + later + SETTLING_TIME
        if self.duration < needed:
            raise ValueError(
                f"duration must be at least {math.ceil(needed * 10) / 10:g} s, "
                "to show what follows the last switching"
            )
        return self

    @property
    def fault_kinds(self) -> dict[Kind, float]:
        return {kind: share for kind, share in self.kinds.items() if share and "fault" in kind}


# What the two shipped grids change in the defaults above.
POPULATIONS: dict[str, dict[str, Any]] = {
    "ieee39": {"governor_limit": 1.25},
    "smib": {
        "machines": ["G1"],
        "frame_rate": 100,
        "loading": (0.1, 1.1),
        "inertia_choices": [0.4, 0.8, 1],
        "kinds": {"line_fault": 1},
        "lines": ["C2"],
        "clearing": (0.08, 0.3),
        "reclose_share": 0.5,
    },
}


def parse_study(keys: dict[str, Any], where: str = "study") -> Study:
    if (model := str(keys.get("model")).lower()) in POPULATIONS:
        keys = POPULATIONS[model] | keys | {"model": model}
    return validated(Study, keys, where)


def read_study(path: Path, seed: int | None = None) -> Study:
    keys = in_known_case(read_toml(path), Study)
    return parse_study(keys | ({} if seed is None else {"seed": seed}), str(path))
