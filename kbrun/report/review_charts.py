"""The review page's charts of signals against time, and of the R-X plane."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kbrun.engine.history import History
from kbrun.engine.result import Result
from kbrun.engine.typed import inputs_of
from kbrun.kb.diagnostics import InputError
from kbrun.kb.model import OSB, OST
from kbrun.kb.units import DEGREE
from kbrun.records.record import Floats, Record
from kbrun.report.characteristic import Plane, Points, recorded_name
from kbrun.report.page import DECISION_COLOURS

MAX_CURVES = 10
MAX_INPUT_PANELS = 4
WIDEST_ANGLE = 400.0  # degrees; a machine that slips runs on for thousands
SPEED_WINDOW = 0.05  # seconds
BORDER_COLOURS = ("#2e7d32", "#6a1b9a", "#00838f", "#ad1457", "#5d4037", "#827717")
PATH_COLOUR, FAINT = "#1f5f99", "#9aa3ad"


class Panel(NamedTuple):
    label: str
    curves: dict[str, Floats]  # by element
    limit: float | None = None  # of the view, either side of 0


def panels_of(history: History, elements: Sequence[str]) -> list[Panel]:
    """The rules' own `angle` and `speed`, or else what the phasors or the inputs show."""
    kb, record, elements = history.kb, history.record, elements[:MAX_CURVES]
    numbers = [name for name, one in kb.base.names.items() if one.type.kind == "number"]
    own = {n: _from_rules(history, [n], elements) for n in ("angle", "speed") if n in numbers}
    angles = own.get("angle") or _voltage_angles(record, elements)
    speeds = own.get("speed") or [_speed_of(one, record) for one in angles if "[deg]" in one.label]
    recorded = [_from_record(record, signal, elements) for signal in ("v", "i")]
    panels = [*angles, *speeds, *filter(None, recorded)]
    if not any(recorded):
        inputs = [
            name for name in inputs_of(kb) if name in numbers and name not in ("angle", "speed")
        ]
        panels += _from_rules(history, inputs[:MAX_INPUT_PANELS], elements)
    return panels


def _from_rules(history: History, names: list[str], elements: Sequence[str]) -> list[Panel]:
    panels = []
    for name in names:
        channels = history.kb.signals(history.record, [name]).channels
        by_element = {key.removesuffix(name).rstrip("."): one for key, one in channels.items()}
        shown = [one for one in elements if one in by_element] or list(by_element)[:MAX_CURVES]
        unit = by_element[shown[0]].unit
        limit = WIDEST_ANGLE if name == "angle" and unit == "deg" else None
        curves = {element: by_element[element].values for element in shown}
        panels.append(Panel(f"{name} [{unit}]" if unit else name, curves, limit))
    return panels


def _from_record(record: Record, signal: str, elements: Sequence[str]) -> Panel | None:
    names = {element: recorded_name(record, element, signal) for element in elements}
    channels = {element: record.channel(name) for element, name in names.items() if name}
    channels = {element: one for element, one in channels.items() if not one.is_text}
    if not channels:
        return None
    unit = next(iter(channels.values())).unit
    curves = {element: one.values for element, one in channels.items() if one.unit == unit}
    return Panel(f"{'voltage' if signal == 'v' else 'current'} [{unit}]", curves)


def _voltage_angles(record: Record, elements: Sequence[str]) -> list[Panel]:
    angles = {}
    for element in elements:
        with suppress(InputError):
            name = str(recorded_name(record, element, "v_angle"))
            angles[element] = _unwrapped(record.values(name, DEGREE))
    return [Panel("voltage angle [deg]", angles)] if angles else []


def _unwrapped(degrees: Floats) -> Floats:
    angle, known = degrees.copy(), np.isfinite(degrees)
    angle[known] = np.unwrap(angle[known], period=360)
    return angle


def _speed_of(angles: Panel, record: Record) -> Panel:
    before = np.searchsorted(record.time, record.time - SPEED_WINDOW, side="right") - 1
    elapsed = np.where(before < 0, np.nan, record.time - record.time[before])
    turns = {element: _unwrapped(angle) / 360 for element, angle in angles.curves.items()}
    return Panel("its speed [Hz]", {e: (one - one[before]) / elapsed for e, one in turns.items()})


def mark_outputs(axes: Axes, result: Result, labelled: bool = False) -> None:
    for output, time in ((OSB, result.osb_time), (OST, result.ost_time)):
        if time is not None:
            colour = DECISION_COLOURS[output]
            axes.axvline(time, color=colour, linewidth=1, linestyle="--")
            if labelled:
                side = "right" if output == OSB else "left"
                at = axes.get_xaxis_transform()
                axes.text(
                    time, 1.02, f" {output} {time:.3f} s ", color=colour, ha=side, transform=at
                )


def draw_panels(figure: Figure, history: History, panels: list[Panel], focus: str) -> None:
    time = history.record.time
    colours: dict[str, str] = {}
    all_axes = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for axes, panel in zip(all_axes, panels, strict=True):
        for element, values in panel.curves.items():
            colour = colours.setdefault(element, f"C{len(colours)}")
            axes.plot(time, values, color=colour, linewidth=1.9 if element == focus else 0.9)
        if panel.limit:
            low, high = axes.get_ylim()
            if low < panel.limit and high > -panel.limit:
                axes.set_ylim(max(low, -panel.limit), min(high, panel.limit))
        axes.set_ylabel(panel.label)
        axes.margins(x=0)
        mark_outputs(axes, history.result, labelled=axes is all_axes[0])
    all_axes[-1].set_xlabel("time [s]")
    figure.align_ylabels()
    if names := sorted(filter(None, colours), key=lambda name: (len(name), name)):
        keys = [all_axes[0].plot([], color=colours[name])[0] for name in names]
        figure.legend(keys, names, loc="outside right upper")


def draw_plane(figure: Figure, history: History, plane: Plane) -> None:
    axes, path = figure.subplots(), plane.path
    times, keys = np.array(history.times), {}
    outputs = [one for one in history.result.outputs if one.element == plane.element]
    firsts = {one.output: one.on for one in reversed(outputs)}
    trip = int(np.searchsorted(times, firsts.get(OST, times[-1])))
    axes.axhline(0, color=FAINT, linewidth=0.7)
    axes.axvline(0, color=FAINT, linewidth=0.7)
    after, before = path[trip:], path[: trip + 1]
    if len(after) > 1:
        keys["after the trip"] = axes.plot(after.real, after.imag, color=FAINT, linewidth=0.5)[0]
    keys["impedance"] = axes.plot(
        before.real, before.imag, ".-", color=PATH_COLOUR, linewidth=0.8, markersize=2.5
    )[0]
    names = list(dict.fromkeys(border.name for border in plane.borders))
    for border in plane.borders:
        colour = BORDER_COLOURS[names.index(border.name) % len(BORDER_COLOURS)]
        if border.is_line:
            first, second = ((point.real, point.imag) for point in border.points)
            keys[border.name] = axes.axline(first, second, color=colour)
        else:
            keys[border.name] = axes.plot(border.points.real, border.points.imag, color=colour)[0]
    for output, time in firsts.items():
        at = path[np.searchsorted(times, time)]
        marker, colour = "X" if output == OST else "s", DECISION_COLOURS[output]
        keys[f"{output} {time:.3f} s"] = axes.plot(at.real, at.imag, marker, color=colour, ms=7)[0]
    centre, half = _view(plane, before)
    axes.set(
        xlim=(centre.real - half, centre.real + half),
        ylim=(centre.imag - half, centre.imag + half),
        xlabel=f"R [{plane.unit}]",
        ylabel=f"X [{plane.unit}]",
        aspect="equal",
    )
    axes.set_title(plane.element)
    figure.legend(keys.values(), keys, loc="outside lower center", ncols=3)


def _view(plane: Plane, path: Points) -> tuple[complex, float]:
    """The characteristic, and the part of the path that comes near it."""
    path = path[np.isfinite(path)]
    wanted = [np.zeros(1), *(b.points[:1] if b.is_line else b.points for b in plane.borders)]
    if len(path):
        sizes = np.abs(path)
        reach = np.abs(np.concatenate(wanted)).max()
        near = max(2 * reach, 1.5 * sizes.min()) if reach else 10 * np.quantile(sizes, 0.02)
        wanted.append(path[sizes <= near])
    points = np.concatenate(wanted)
    low, high = (complex(pick(points.real), pick(points.imag)) for pick in (np.min, np.max))
    return (low + high) / 2, 0.58 * max((high - low).real, (high - low).imag) or 1.0
