"""Causal full-cycle Fourier phasors, and sequence components."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from kbrun.kb.model import LARGEST
from kbrun.records.record import Floats

Phasors = NDArray[np.complex128]

FRAMES_PER_CYCLE = 4
LONGEST_STEP = 0.26  # cycles; a window with a longer step between samples is unknown
TRACKED_FRAMES = 13  # over which the frequency must be steady to be believed
STEADY_SPREAD = 0.01  # of the nominal frequency
TRACKED_RANGE = 0.12
SLACK = 1e-7  # seconds of rounding in a time
_TURN = np.exp(2j * np.pi / 3)


class Sequences(NamedTuple):
    zero: Phasors
    positive: Phasors
    negative: Phasors


def sequences(a: Phasors, b: Phasors, c: Phasors) -> Sequences:
    return Sequences(
        (a + b + c) / 3, (a + _TURN * b + _TURN**2 * c) / 3, (a + _TURN**2 * b + _TURN * c) / 3
    )


def frame_times(time: Floats, frequency: float) -> Floats:
    """Frames on a grid through time 0, wherever there are samples."""
    rate = FRAMES_PER_CYCLE * frequency
    ticks = np.ceil((time - SLACK) * rate)
    frames: Floats = ticks[np.append(True, ticks[1:] > ticks[:-1])] / rate + 0.0
    return frames[: max(1, int(np.searchsorted(frames, time[-1] + SLACK)))]


def fourier(time: Floats, wave: Floats, frames: Floats, frequency: float, skew: float) -> Phasors:
    """The RMS phasor of the cycle before each frame, against a cosine that peaks at time 0.

    The window is an integral over time, so the sample rate may be anything and may change.
    """
    known = np.abs(wave) < LARGEST
    if not known.all():
        time, wave = time[known], wave[known]
    if len(time) < 2:
        return np.full(len(frames), np.nan, dtype=np.complex128)
    period, steps = 1 / frequency, np.diff(time)
    last = np.maximum(np.searchsorted(time, frames + SLACK) - 1, 0)
    opening = time[last] - period

    def over_window(areas: NDArray[np.generic]) -> Phasors:
        total = np.append(0, np.cumsum(areas))
        return np.asarray(total[last] - np.interp(opening, time, total))

    def mean(values: Phasors) -> Phasors:
        return over_window((values[1:] + values[:-1]) * steps) / (2 * period)

    reference = np.exp(-2j * np.pi * frequency * (time + skew))
    phasors = _unmixed(np.sqrt(2) * mean(wave * reference), 1.0, mean(reference**2))
    longest = LONGEST_STEP * period
    has_gap = over_window(steps > longest).real > 1e-6
    phasors[has_gap | (opening < time[0] - SLACK) | (frames - time[last] > longest)] = np.nan
    return phasors


def frequency_offsets(phases: list[Phasors], window_ends: Floats, frequency: float) -> Floats:
    """(f − nominal) / nominal at the frames where it has been steady, and NaN elsewhere."""
    offsets = np.full(len(window_ends), np.nan)
    if len(window_ends) < TRACKED_FRAMES + 2:
        return offsets
    # Over half a cycle, the ripple of an off-nominal phasor cancels.
    turned = np.sum([phase[2:] * phase[:-2].conj() for phase in phases], axis=0)
    elapsed = np.maximum(window_ends[2:] - window_ends[:-2], SLACK)
    measured = np.angle(turned) / (2 * np.pi * frequency * elapsed)
    measured[turned == 0] = np.nan
    recent = np.sort(sliding_window_view(measured, TRACKED_FRAMES), axis=1)
    steady = recent[:, -2] - recent[:, 1] < STEADY_SPREAD
    offsets[TRACKED_FRAMES + 1 :] = np.where(steady, recent[:, TRACKED_FRAMES // 2], np.nan)
    return offsets


def corrected(
    phase: Phasors, offsets: Floats, window_ends: Floats, frames: Floats, frequency: float
) -> Phasors:
    """Off nominal frequency, undo the window's droop and ripple, and its lag behind the frame."""
    believed = np.abs(offsets) < TRACKED_RANGE
    latest = np.maximum.accumulate(np.where(believed, np.arange(len(offsets)), 0))
    offset = np.where(believed, offsets, 0)[latest]
    image = np.sinc(2 + offset) * np.exp(-4j * np.pi * frequency * window_ends)
    lag = np.exp(2j * np.pi * frequency * offset * (frames - window_ends))
    return np.asarray(_unmixed(phase, np.sinc(offset), image) * lag)


def _unmixed(seen: Phasors, gain: Floats | float, image: Phasors) -> Phasors:
    """Solve seen = gain·X + image·conj(X) for X."""
    with np.errstate(all="ignore"):
        return np.asarray((gain * seen - image * seen.conj()) / (gain**2 - np.abs(image) ** 2))
