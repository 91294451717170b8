"""Put the recordings of one event on one axis of frames."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import PureWindowsPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kbrun.kb.diagnostics import InputError
from kbrun.records import phasors
from kbrun.records.columns import Columns, not_a_phasor
from kbrun.records.phasors import SLACK, Phasors
from kbrun.records.record import Floats
from kbrun.records.recording import Column, Recording, usual_step

LONG_GAP = 0.1  # seconds; and at least five steps
CLOCK_TOLERANCE = 0.001  # frames of two files that are this close are one frame
FREQUENCIES = (10, 500)


def aligned(recordings: Sequence[Recording], offsets: Mapping[str, float]) -> list[Recording]:
    """The recordings on the time axis of the first."""
    shifts = [0.0] * len(recordings)
    for name, offset in offsets.items():
        shifts[_index_of(name, recordings)] = offset
    first, *others = recordings
    if not others:
        return [first]
    moved = [
        replace(each, time=each.time + (_clock_ahead(each, first) + shift - shifts[0]))
        for each, shift in zip(recordings, shifts, strict=True)
    ]
    in_order = sorted(moved, key=lambda each: each.time.min())
    reached = in_order[0]
    for each in in_order[1:]:
        if (apart := each.time.min() - reached.time.max()) > 0:
            message = f"begins {apart:g} s after {reached.path.name} ends, by their clocks"
            hint = "if it is the same event, correct its clock under [offsets] in a map"
            raise InputError(message, str(each.path), hint)
        reached = max(reached, each, key=lambda one: one.time.max())
    return moved


def _clock_ahead(recording: Recording, first: Recording) -> float:
    if recording.start is None and first.start is None:
        return 0.0
    if recording.start is None or first.start is None:
        without, other = (recording, first) if recording.start is None else (first, recording)
        message = f"has no date and time, so it cannot be aligned with {other.path.name}"
        raise InputError(message, str(without.path))
    clocks: list[datetime] = [recording.start, first.start]
    if not all(clock.tzinfo for clock in clocks):
        clocks = [clock.replace(tzinfo=None) for clock in clocks]
    return (clocks[0] - clocks[1]).total_seconds()


def _index_of(name: str, recordings: Sequence[Recording]) -> int:
    parts = PureWindowsPath(name.casefold()).parts  # takes both kinds of slash
    found = [
        index
        for index, recording in enumerate(recordings)
        for path in (recording.path, recording.path.with_suffix(""))
        if PureWindowsPath(str(path).casefold()).parts[-len(parts) :] == parts
    ]
    if len(set(found)) != 1:
        hint = f"its files are {', '.join(str(recording.path) for recording in recordings)}"
        raise InputError(f"the map's file '{name}' is not one file of this event", help=hint)
    return found[0]


def line_frequency(recording: Recording) -> float:
    frequency = recording.frequency
    if frequency is None or not FREQUENCIES[0] <= frequency <= FREQUENCIES[1]:
        hint = 'give it with --frequency, or as frequency = "50 Hz" in a map'
        message = "its waveforms need the nominal frequency, and it states no usable one"
        raise InputError(message, str(recording.path), hint)
    return frequency


def common_frames(recordings: Sequence[Recording], waveforms: Sequence[Recording]) -> Floats:
    """The frames of the fastest recording, and those of the others where it has none."""
    axes = [
        phasors.frame_times(each.time[each.rows], line_frequency(each))
        if any(each is waveform for waveform in waveforms)
        else each.time[each.rows]
        for each in recordings
    ]
    frames, *others = sorted(axes, key=lambda axis: round(usual_step(axis), 4) or np.inf)
    step = usual_step(frames)
    for axis in others:
        before = np.searchsorted(frames, axis - 0.75 * step, side="left")
        after = np.searchsorted(frames, axis + 0.75 * step, side="right")
        frames = np.union1d(frames, axis[before == after])
    # Frames at both ends of a long gap show the rules that nothing is known there.
    gaps = np.flatnonzero(np.diff(frames) > max(LONG_GAP, 5 * step))
    if len(gaps) and step:
        frames = np.union1d(frames, [frames[gaps] + step, frames[gaps + 1] - step])
    return frames


class FramedColumns(Columns):
    """The columns of an event's recordings, each given at the common frames."""

    def __init__(self, recordings: Sequence[Recording], frames: Floats) -> None:
        columns = [column for each in recordings for column in (*each.analog, *each.status)]
        super().__init__(columns, ", ".join(str(each.path) for each in recordings))
        self.recordings = recordings
        self.frames = frames

    def of_file(self, name: str | None) -> "FramedColumns":
        if name is None or len(self.recordings) == 1:
            return self
        return FramedColumns([self.recordings[_index_of(name, self.recordings)]], self.frames)

    def owner(self, column: Column) -> Recording:
        return self.recordings[self._owner_index(column)]

    def _owner_index(self, column: Column) -> int:
        if len(self.recordings) == 1:
            return 0
        return next(
            index
            for index, each in enumerate(self.recordings)
            if any(column is own for own in (*each.analog, *each.status))
        )

    @cached_property
    def _lookups(self) -> list[tuple[Any, NDArray[np.bool_] | None]]:
        return [
            _latest_rows(each, self.frames, len(self.recordings) > 1) for each in self.recordings
        ]

    def values(self, column: Column) -> NDArray[Any]:
        rows, stale = self._lookups[self._owner_index(column)]
        values: NDArray[Any] = column.values[rows]
        if stale is not None:
            values[stale] = None if column.is_text else np.nan
        return values

    def phasors(self, phases: Sequence[Column]) -> list[Phasors]:
        recording = self.owner(phases[0])
        frequency, frames = line_frequency(recording), self.frames
        estimates = [self._fourier(column, frequency) for column in phases]
        time = recording.time[recording.rows]
        ends = time[np.maximum(np.searchsorted(time, frames + SLACK) - 1, 0)]
        offsets = phasors.frequency_offsets(estimates, ends, frequency)
        if np.mean(np.abs(offsets) > phasors.TRACKED_RANGE) > 0.5:
            actual = frequency * (1 + np.nanmedian(offsets))
            message = (
                f"'{phases[0].name}' runs at {actual:.0f} Hz, not the nominal {frequency:g} Hz"
            )
            raise InputError(message, str(recording.path), "give the right one with --frequency")
        return [
            phasors.corrected(estimate, offsets, ends + column.skew, frames, frequency)
            for estimate, column in zip(estimates, phases, strict=True)
        ]

    def _fourier(self, column: Column, frequency: float) -> Phasors:
        recording = self.owner(column)
        if recording.step * frequency > phasors.LONGEST_STEP:
            raise not_a_phasor(column, str(recording.path))
        wave = Columns([], self.where).numbers(column)[recording.rows]
        if column.measures("pu"):
            wave = wave * np.sqrt(2)  # simulators write waveforms per unit of the peak
        time = recording.time[recording.rows]
        return phasors.fourier(time, wave, self.frames, frequency, column.skew)


def _latest_rows(
    recording: Recording, frames: Floats, among_others: bool
) -> tuple[Any, NDArray[np.bool_] | None]:
    """For each frame the latest row, and whether that is too old to stand for it."""
    time = recording.time[recording.rows]
    if np.array_equal(time, frames):
        return recording.rows, None
    tolerance = min(CLOCK_TOLERANCE, recording.step / 4) if among_others else 0
    latest = np.searchsorted(time, frames + tolerance + SLACK) - 1
    oldest = max(0.9 * recording.step, SLACK)
    if recording.rates:  # a recorder's next sample is due a whole step later
        oldest = max(oldest, 1 / min(recording.rates) - SLACK)
    elif recording.step < 0.004:
        oldest = 1.5 * recording.step + SLACK
    stale = (latest < 0) | (frames - time[latest] > oldest)
    return np.arange(len(recording.time))[recording.rows][latest], stale
