"""An inline test's `set` and `ramp` lines → the values of each frame."""

from collections.abc import Iterator

from kbrun.compiler.typecheck import split_name
from kbrun.kb.diagnostics import InputError, did_you_mean
from kbrun.kb.memory import TOLERANCE
from kbrun.kb.model import Elements, Literal, Option, RuleBase, Step, Timeline, Value

Key = tuple[str, str | None]  # a name, and its element


def frames(
    base: RuleBase, test: Timeline, elements: Elements
) -> Iterator[tuple[float, dict[Key, Value]]]:
    """Each frame's time, and all that the test has set by then."""
    changes = [
        (step, key, assignment.value.value)
        for step in sorted(test.steps, key=lambda step: (step.start, step.verb == "ramp"))
        for assignment in step.assignments
        for key in _keys(base, assignment, elements)
        if isinstance(assignment.value, Literal)
    ]
    values: dict[Key, Value] = {}
    origins: dict[tuple[Step, Key], Value] = {}
    for number in range(int(max(step.end for step in test.steps) / test.period + 1e-6) + 1):
        time = round(number * test.period, 9)
        for change in [one for one in changes if one[0].start <= time + TOLERANCE]:
            step, key, value = change
            if step.verb == "ramp":
                origin = origins.setdefault((step, key), values.get(key))
                value = _ramped(step, key[0], origin, value, time)
            values[key] = value
            if time >= step.end - TOLERANCE:
                changes.remove(change)
        yield time, values


def _keys(base: RuleBase, assignment: Option, elements: Elements) -> list[Key]:
    element, name = split_name(assignment.name, base.names)
    per = base.names[name].per
    if per and element and element not in elements[per]:
        hint = did_you_mean(element, elements[per], cutoff=0)
        raise InputError(f"there is no element '{element}'", assignment.span, hint)
    return [(name, one) for one in (elements[per] if per and not element else [element])]


def _ramped(step: Step, name: str, origin: Value, goal: Value, time: float) -> float:
    if not isinstance(origin, float) or not isinstance(goal, float):
        raise InputError(f"'{name}' has no value to ramp from", step.span, "set it first")
    share = min(1.0, (time - step.start) / (step.end - step.start))
    return float(f"{origin + (goal - origin) * share:.12g}")  # so that round values are hit
