"""Spoil a record as real PMUs and their links do, the same way on every run."""

import zlib
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kbrun.kb.diagnostics import InputError
from kbrun.kb.units import parse_unit
from kbrun.records.record import Channel, Deferred, Floats, Record
from kbrun.records.recording import known_unit

PHASOR_SIZES = ("pu", "V", "A")


@dataclass(frozen=True)
class Impairments:
    noise: float = 0.0  # standard deviation, as a share of each magnitude
    angle_noise: float = 0.0  # standard deviation, in degrees
    dropouts: float = 0.0  # the share of its frames that each PMU loses
    delay: float = 0.0  # seconds
    frame_rate: float = 0.0  # frames per second; 0 keeps them all
    angle_offset: float = 0.0  # degrees
    frequency_offset: float = 0.0  # Hz
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("noise", "angle_noise", "dropouts", "delay", "frame_rate"):
            if getattr(self, name) < 0:
                raise InputError("this cannot be negative", f"--{name.replace('_', '-')}")
        if self.dropouts > 1:
            raise InputError("no more than all frames can be lost", "--dropouts", "write '2 %'")

    def apply(self, record: Record) -> Record:
        if self == Impairments(seed=self.seed):
            return record
        kept = self._kept_frames(record.time)
        channels = {name: partial(self._spoiled, record, name, kept) for name in record.channels}
        status = {name: bits[kept] for name, bits in record.status.items()}
        time = record.time[kept] + self.delay
        return replace(record, time=time, channels=Deferred(channels), status=status)

    def _kept_frames(self, time: Floats) -> NDArray[np.intp]:
        if not self.frame_rate or len(time) < 2:
            return np.arange(len(time))
        slack = np.median(np.diff(time)) / 4  # stamps are rounded
        slots = np.floor((time - time[0] + slack) * self.frame_rate)
        return np.unique(slots, return_index=True)[1]

    def _random(self, record: Record, *purpose: str) -> np.random.Generator:
        """Seeded by names, so that neither the order of events nor the workers matter."""
        words = (Path(record.name).name, *purpose)
        return np.random.default_rng([self.seed, *(zlib.crc32(ascii(w).encode()) for w in words)])

    def _spoiled(self, record: Record, name: str, kept: NDArray[np.intp]) -> Channel:
        channel = record.channels[name]
        values: NDArray[Any] = channel.values[kept]
        if not channel.is_text:
            scatter = self._random(record, "noise", name).standard_normal(len(kept))
            if degrees := _factor(channel, "deg"):
                turn = self.angle_offset + 360 * self.frequency_offset * record.time[kept]
                turn += self.angle_noise * scatter
                if turn.any():
                    values = ((values * degrees + turn + 180) % 360 - 180) / degrees
            elif hertz := _factor(channel, "Hz"):
                values = values + self.frequency_offset / hertz
            elif any(_factor(channel, unit) for unit in PHASOR_SIZES):
                values = values * (1 + self.noise * scatter)
        element = name.rpartition(".")[0]
        lost = self._random(record, "dropouts", element).random(len(kept)) < self.dropouts
        blank: Any = None if channel.is_text else np.nan
        return replace(channel, values=np.where(lost, blank, values))


def _factor(channel: Channel, unit: str) -> float | None:
    given = known_unit(channel.unit) if channel.unit else None
    return given.factor_to(parse_unit(unit)) if given else None
