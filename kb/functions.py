"""Built-ins without memory that are too long for a line of the table."""

from math import isnan, nan
from operator import sub

from kbrun.kb.memory import Truth

Numbers = tuple[float, ...]


def highest(values: Numbers) -> float:
    """A plain loop is faster than `max` and a search for NaN."""
    top = values[0]
    for value in values:
        if not value <= top:
            if value != value:
                return nan
            top = value
    return top


def lowest(values: Numbers) -> float:
    bottom = values[0]
    for value in values:
        if not value >= bottom:
            if value != value:
                return nan
            bottom = value
    return bottom


def top_place(values: Numbers) -> int | None:
    top = highest(values)
    return values.index(top) if top == top else None


def widest_gap(values: Numbers) -> float:
    """The middle of the widest gap between neighbours."""
    if isnan(sum(values)):
        return nan
    ordered = sorted(values)
    gaps: list[float] = [*map(sub, ordered[1:], ordered)]
    if not gaps:
        return ordered[0]
    widest = max(gaps)
    return ordered[gaps.index(widest)] + widest / 2


def any_element(truths: tuple[Truth, ...]) -> Truth:
    return True if True in truths else None if None in truths else False


def all_elements(truths: tuple[Truth, ...]) -> Truth:
    return False if False in truths else None if None in truths else True


def mho(impedance: complex, ahead: complex, behind: complex) -> Truth:
    """Inside the circle whose diameter runs from `-behind` to `ahead`."""
    margin = abs(ahead + behind) / 2 - abs(impedance - (ahead - behind) / 2)
    return bool(margin >= 0) if margin == margin else None


def quad(impedance: complex, left: float, right: float, ahead: float, behind: float) -> Truth:
    check = impedance + left + right + ahead + behind
    if check != check:
        return None
    return bool(-left <= impedance.real <= right and -behind <= impedance.imag <= ahead)
