"""Tell when an angle that a rule waited for peaked short of its limit, and fell again."""

from collections.abc import Iterator

import numpy as np

from kbrun.compiler.signals import is_comparison
from kbrun.engine.history import History
from kbrun.engine.misses import Route, rule_needs
from kbrun.engine.moment import Moment
from kbrun.engine.nearness import Gauge
from kbrun.kb.model import Call, Expression
from kbrun.kb.units import DEGREE

LEAST_FALL = 5.0  # degrees; less could be noise
FOLDING = 170.0  # degrees; beyond it, a wrapped angle falls although the swing goes on


def turning_point(history: History, moment: Moment, route: Route) -> str:
    """A sentence on the angle that kept this rule from holding, or "" if it did not turn."""
    for angle, element in _angles_too_small(moment, route):
        values = history.series([angle], element)[0].real
        if np.isnan(values).all():
            continue
        top = int(np.nanargmax(values))
        peak, lowest = values[top], values[top:].min()  # unknown if any later frame is
        rise = peak - np.nanmin(values[: top + 1])
        if peak < FOLDING and rise >= LEAST_FALL and peak - lowest >= LEAST_FALL:
            return (
                f"The swing turned back at {history.times[top]:.3f} s: {angle.span.text} "
                f"peaked at {peak:.0f} deg, and then fell as far as {lowest:.0f} deg."
            )
    return ""


def _angles_too_small(moment: Moment, route: Route) -> Iterator[tuple[Expression, str]]:
    needs = rule_needs(route.rule, route.element) if route.rule else []
    for node, element, wanted in Gauge.of(moment).obstacles(needs):
        if isinstance(node, Call) and is_comparison(node) and wanted:
            angle, limit = node.arguments
            if node.function.startswith(">") and angle.type.unit == DEGREE and limit.type.constant:
                yield angle, element or route.element
