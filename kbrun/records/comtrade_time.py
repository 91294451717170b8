"""When each COMTRADE sample was taken, from the declared rates and the timestamps."""

import numpy as np

from kbrun.kb.diagnostics import InputError
from kbrun.records.comtrade_config import Config
from kbrun.records.record import Floats

WRAP = 2.0**32


def sample_times(stamps: Floats, config: Config, name: str) -> Floats:
    """Seconds from the first sample. The rates are exact; the timestamps reveal gaps."""
    if not config.segments:
        return _by_stamps(stamps, config, name)
    time = _by_rates(config)
    if np.ptp(stamps * config.tick - time) < 0.5 / max(rate for rate, _ in config.segments):
        return time
    known = np.flatnonzero(np.isfinite(stamps))
    jumps = _jumps(stamps[known], time[known], config) if len(known) > 2 else None
    if jumps is None or not jumps.any():
        return time
    # A step back is a counter that wrapped, unless a new segment overlaps the one before.
    opens_segment = np.isin(known[1:], [segment.last_sample for segment in config.segments])
    jumps[(jumps < 0) & ~(opens_segment & (stamps[known[1:]] > stamps[known[0]]))] = 0
    shifts = np.zeros_like(time)
    shifts[known[1:]] = jumps
    return time + np.cumsum(shifts)


def _by_rates(config: Config) -> Floats:
    time, done = np.arange(config.samples, dtype=np.float64), 1
    for rate, last in config.segments:
        segment = time[done:last]
        segment -= done - 1
        segment /= rate
        segment += time[done - 1]
        done = last
    return time


def _by_stamps(stamps: Floats, config: Config, name: str) -> Floats:
    known = np.flatnonzero(np.isfinite(stamps))
    if not len(known) or known[-1] - known[0] + 1 < len(stamps):
        raise InputError("the CFG gives no sample rate, and timestamps are missing", name)
    steps = _steps(stamps[known])
    if (steps < 0).any() or (len(steps) and not steps.any()):
        sample = known[np.argmin(steps) + 1] + 1
        message = f"the CFG gives no sample rate, and time does not advance at sample {sample}"
        raise InputError(message, name)
    time = np.append(0, np.cumsum(steps)) * config.tick
    return np.asarray(np.interp(np.arange(len(stamps)), known, time))


def _steps(stamps: Floats) -> Floats:
    steps = np.diff(stamps)
    steps[steps < -WRAP / 2] += WRAP
    return steps


def _jumps(stamps: Floats, time: Floats, config: Config) -> Floats | None:
    """By how much each step outlasts the rate, or None if the timestamps tell another story."""
    stamped, declared = _steps(stamps) * config.tick, np.diff(time)
    if not (stamped > 0).any():
        return None
    is_coarse = np.mean(stamped == 0) > 0.1
    resolution = stamped[stamped > 0].min() if is_coarse else 0
    excess = stamped - declared
    jumped = np.abs(excess) > 0.6 * declared + resolution
    if jumped.mean() > 0.2 or abs(excess[~jumped].sum()) > 0.1 * declared[~jumped].sum():
        return None
    wild = np.flatnonzero(jumped[:-1] & (np.abs(excess[:-1] + excess[1:]) < 0.5 * declared[1:]))
    jumped[wild] = jumped[wild + 1] = False  # one wrong timestamp: out and straight back
    excess[~jumped] = 0
    return excess
