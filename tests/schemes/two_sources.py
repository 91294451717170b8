"""Two sources behind impedances, as a terminal between them measures them."""

from dataclasses import dataclass

import numpy as np

from kbrun.records.phasors import fourier, frame_times, sequences
from kbrun.records.record import Channel, Record

START = 0.5  # seconds of steady load before anything happens
TURNS = np.exp(-2j * np.pi / 3 * np.arange(3))[:, None]


@dataclass(frozen=True)
class System:
    place: float = 0.3  # of the terminal, as a part of the whole impedance
    ratio: float = 1.0  # of the source voltages
    angle: float = 85.0
    size: float = 0.5
    polarity: int = 1

    @property
    def impedance(self):
        return self.size * np.exp(1j * np.radians(self.angle))

    def sources(self, delta):
        return self.ratio**0.5 * np.exp(1j * np.radians(delta)), self.ratio**-0.5

    def healthy(self, delta):
        near, far = self.sources(delta)
        current = (near - far) / self.impedance
        return near - current * self.place * self.impedance, current * self.polarity

    def faulted(self, delta, distance, shunt):
        """V1, I1, V2 and I2 with a shunt (Z2 + Z0 + 3Zf, as a multiple of Z1) down the line."""
        near, far = self.sources(delta)
        share = self.place + distance * (1 - self.place)
        thevenin = self.impedance * share * (1 - share)
        drawn = (near + (far - near) * share) / (thevenin * (1 + shunt) + 0.002)
        fed = drawn * (1 - share)
        drop = fed * self.place * self.impedance
        voltage, current = self.healthy(delta)
        fed = fed * self.polarity
        return voltage - drop, current + fed, -drop * (shunt > 0), fed * (shunt > 0)


def slipping(time, hertz, start=30.0, run_up=0.3):
    """The slip frequency rises over `run_up` seconds, then stays."""
    elapsed = np.maximum(time - START, 0)
    turns = np.where(elapsed < run_up, elapsed**2 / (2 * run_up), elapsed - run_up / 2)
    return np.sign(hertz) * start + 360 * hertz * turns


def swinging(time, peak, period, start=30.0):
    """Out to `peak` and back, then ever smaller swings."""
    elapsed = np.maximum(time - START, 0)
    fading = np.exp(-np.maximum(elapsed / period - 0.5, 0))
    return np.sign(peak) * (
        start + (abs(peak) - start) * fading * np.sin(np.pi * elapsed / period) ** 2
    )


def table(time, voltage, current, noise=1.0, seed=0, element="L1", **others):
    """Phasors with 0.2% and 0.1° of noise."""
    random = np.random.default_rng(seed)
    channels = {f"{element}.{name}": Channel(abs(value), "pu") for name, value in others.items()}
    for name, phasor in (("v", voltage), ("i", current)):
        size, turn = noise * random.normal(size=(2, len(time)))
        channels[f"{element}.{name}"] = Channel(abs(phasor) * (1 + 0.002 * size), "pu")
        channels[f"{element}.{name}_angle"] = Channel(np.angle(phasor, True) + 0.1 * turn, "deg")
    return Record("synthetic", time, channels)


def phases(time, positive, negative=0, frequency=50.0):
    carrier = np.sqrt(2) * np.exp(2j * np.pi * frequency * time)
    return ((positive * TURNS + negative * TURNS.conj()) * carrier).real


def with_dc_offset(time, currents, at, decay):
    """The current cannot jump, so a fault starts with an offset."""
    first = np.searchsorted(time, at)
    offset = (currents[:, first - 1] - currents[:, first])[:, None]
    return currents + (time >= at) * offset * np.exp(-abs(time - at) / decay)


def sampled(time, voltages, currents, nominal=50.0, seed=0):
    """Waveforms through the full-cycle Fourier filter."""
    frames, random = frame_times(time, nominal), np.random.default_rng(seed)

    def filtered(waves):
        waves = waves + 0.002 * random.normal(size=waves.shape)
        return sequences(*(fourier(time, wave, frames, nominal, 0.0) for wave in waves))

    v, i = filtered(voltages), filtered(currents)
    return table(frames, v.positive, i.positive, noise=0, v2=v.negative, i2=i.negative)
