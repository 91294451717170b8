"""An element's impedance, and the borders that the rules draw in its R-X plane.

A border is found from the values that the engine computed, not from names: a comparison whose
two sides differ by exactly a·R + b·X + c is a straight line, whatever its author called it.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kbrun.compiler.signals import is_comparison
from kbrun.engine.history import History
from kbrun.engine.nearness import REGIONS
from kbrun.kb.diagnostics import InputError
from kbrun.kb.model import OPERATOR, Call, Definition, Expression, Name, walk
from kbrun.kb.units import DEGREE, PU, parse_unit
from kbrun.records.record import Record

Points = NDArray[np.complex128]

EXACT = 1e-6  # of a signal's own variation
FEWEST_FRAMES = 8
AXIS_NAMES = (("r", "x"), ("resistance", "reactance"))
_CIRCLE = np.exp(2j * np.pi * np.linspace(0, 1, 181))


class Border(NamedTuple):
    name: str  # of the fact or rule that draws it
    points: Points  # a closed outline; or two points of a line, the first nearest the origin

    @property
    def is_line(self) -> bool:
        return len(self.points) == 2


class Plane(NamedTuple):
    element: str
    unit: str
    path: Points  # on each of the history's frames
    borders: list[Border]


def plane_of(history: History, element: str) -> Plane | None:
    """V/I from the record, unless more of the rules' borders lie in a plane of their own."""
    calls = list(_drawing_calls(history, element))
    axes = _named_axes(history, element)
    nodes = [*axes, *(node for _, call in calls for node in _operands(call))]
    values = dict(zip(nodes, history.series(nodes, element), strict=True))
    paths = list(_recorded(history, element))
    if axes:
        paths.append((str(axes[0].type.unit), values[axes[0]] + 1j * values[axes[1]]))
    regions = [call.arguments[0] for _, call in calls if call.function in REGIONS]
    paths += [(str(node.type.unit), values[node]) for node in regions]
    planes = []
    for unit, path in paths:
        found = (Border(name, p) for name, call in calls for p in _outlines(call, values, path))
        distinct = {np.round(one.points, 6).tobytes(): one for one in reversed(list(found))}
        planes.append(Plane(element, unit or "pu", path, list(distinct.values())[::-1]))
    usable = [plane for plane in planes if np.isfinite(plane.path).any()]
    return max(usable, key=lambda plane: len(plane.borders), default=None)


def recorded_name(record: Record, element: str, signal: str) -> str | None:
    """A lone element's channels may have bare names."""
    return next((name for name in (f"{element}.{signal}", signal) if record.find(name)), None)


def _recorded(history: History, element: str) -> Iterator[tuple[str, Points]]:
    record = history.record
    names = [recorded_name(record, element, one) for one in ("v", "i", "v_angle", "i_angle")]
    v, i, v_angle, i_angle = map(str, names)
    for unit, of_v, of_i in (("ohm", parse_unit("V"), parse_unit("A")), ("pu", PU, PU)):
        with suppress(InputError), np.errstate(all="ignore"):
            angle = np.radians(record.values(v_angle, DEGREE) - record.values(i_angle, DEGREE))
            path = np.full(len(history.times), np.nan, complex)
            frames = np.searchsorted(history.times, record.time)
            path[frames] = record.values(v, of_v) / record.values(i, of_i) * np.exp(1j * angle)
            yield unit, path
            return


def _named_axes(history: History, element: str) -> list[Expression]:
    base, kinds = history.kb.base, (None, history.program.targets[element])
    numbers = {
        name.casefold(): Name(name, one.span, one.type)
        for name, one in base.names.items()
        if name in base.needed and one.type.kind == "number" and one.per in kinds
    }
    pairs = ([numbers[r], numbers[x]] for r, x in AXIS_NAMES if r in numbers and x in numbers)
    return next((list(pair) for pair in pairs if pair[0].type.unit == pair[1].type.unit), [])


def _drawing_calls(history: History, element: str) -> Iterator[tuple[str, Call]]:
    base, kinds = history.kb.base, (None, history.program.targets[element])
    written = [
        (name, one.expression)
        for name, one in base.names.items()
        if isinstance(one, Definition) and name in base.needed
    ] + [(rule.name, rule.condition) for rule in base.rules_of(OPERATOR)]
    for name, expression in written:
        for node in walk(expression):
            draws = isinstance(node, Call) and (is_comparison(node) or node.function in REGIONS)
            if isinstance(node, Call) and draws and node.type.per in kinds:
                yield name, node


def _inside_abs(node: Expression) -> Expression | None:
    return node.arguments[0] if isinstance(node, Call) and node.function == "abs" else None


def _operands(call: Call) -> list[Expression]:
    return [*call.arguments, *filter(None, map(_inside_abs, call.arguments))]


def _outlines(call: Call, values: dict[Expression, Points], path: Points) -> list[Points]:
    if call.function in REGIONS:
        signal, *reaches = (values[one] for one in call.arguments)
        return _mapped(_region(call.function, *map(_usual, reaches)), signal, path)
    side, other = call.arguments[:: -1 if call.arguments[0].type.constant else 1]
    inner, limit = _inside_abs(side), values[other]
    if inner is None:
        return _line(values[side], limit, path)
    if inner.type.kind == "number":
        return _line(values[inner], limit, path) + _line(values[inner], -limit, path)
    return _mapped(limit[0] * _CIRCLE, values[inner], path) if np.ptp(limit.real) == 0 else []


def _usual(values: Points) -> complex:
    """A reach is nearly always a setting. One that adapts is drawn as it began."""
    return complex(next(iter(values[np.isfinite(values)]), np.nan))


def _region(function: str, *reaches: complex) -> Points:
    if function == "mho":
        ahead, behind = reaches
        return np.asarray((ahead - behind) / 2 + abs(ahead + behind) / 2 * _CIRCLE)
    left, right, top, bottom = (reach.real for reach in reaches)
    r, x = (
        np.array([-left, right, right, -left, -left]),
        np.array([-bottom, -bottom, top, top, -bottom]),
    )
    return np.asarray(r + 1j * x)


def _mapped(outline: Points, signal: Points, path: Points) -> list[Points]:
    """An outline in the plane of `signal`, if that is the path scaled, turned or shifted."""
    if not np.isfinite(outline).all():
        return []
    if np.array_equal(signal, path, equal_nan=True):
        return [outline]
    fit = _exact_fit(signal, [path])
    return [] if fit is None else [(outline - fit[1]) / fit[0]]


def _line(signal: Points, limit: Points, path: Points) -> list[Points]:
    if limit[0] and np.ptp(limit.real) == 0 and np.array_equal(signal, path.imag):
        return [np.array([0, 1]) + 1j * limit[0]]  # a reactance that never moves has no fit
    # One axis alone is tried first: a path that is itself straight fits a slanted line too.
    for axes in ([1], [1j], [1, 1j]):
        fit = _exact_fit(signal - limit, [(path / axis).real.astype(complex) for axis in axes])
        if fit is not None:
            normal = np.dot(fit[:-1].real, axes)
            nearest = -fit[-1].real * normal / abs(normal) ** 2
            is_axis = len(axes) == 1 and abs(fit[-1]) < EXACT
            return [] if is_axis else [np.array([nearest, nearest + 1j * normal / abs(normal)])]
    return []


def _exact_fit(signal: Points, terms: list[Points]) -> Points | None:
    """The factors of the terms, then a constant, that give the signal on every known frame."""
    table = np.column_stack([*terms, np.ones(len(signal))])
    known = np.isfinite(signal) & np.isfinite(table).all(axis=1)
    if known.sum() < FEWEST_FRAMES:
        return None
    size = np.abs(table).sum(axis=1)
    known &= size <= 100 * np.median(size[known])  # with no current, V/I is all but infinite
    table, signal = table[known], signal[known]
    factors, _, rank, _ = np.linalg.lstsq(table, signal)
    variation = np.abs(signal - signal[0]).max()
    exact = np.abs(table @ factors - signal).max() < EXACT * variation
    return factors.astype(complex) if exact and rank == table.shape[1] else None
