"""Built-ins that follow a machine through a swing, from PMU frames that may be lost."""

from cmath import phase, rect
from math import asin, degrees, exp, inf, nan, pi, tau

from kbrun.kb.memory import TOLERANCE, Memory

LONGEST_GAP = 0.25  # seconds, after which the rotor circuits are no longer known


class Jump(Memory):
    """The change since the last known frame, less what the trend before it explains."""

    def __init__(self) -> None:
        self.time, self.value, self.slope = nan, nan, 0.0

    def step(self, time: float, value: float) -> float:
        if value != value:
            return nan
        change, interval = value - self.value, time - self.time
        self.time, self.value = time, value
        if change != change:
            return 0.0
        expected, self.slope = self.slope * interval, change / interval
        if expected * change <= 0.0:
            return change
        return change - expected if abs(change) > abs(expected) else 0.0


class Coast(Memory):
    """Carries a signal on along its last slope through unknown frames."""

    def __init__(self, over: float) -> None:
        self.over = over + TOLERANCE
        self.time, self.value = -inf, nan
        self.earlier_time, self.earlier_value = -inf, 0.0

    def step(self, time: float, value: float) -> float:
        if value == value:
            self.earlier_time, self.earlier_value = self.time, self.value
            self.time, self.value = time, value
            return value
        if time - self.time > self.over:
            return nan
        slope = (self.value - self.earlier_value) / (self.time - self.earlier_time)
        return self.value + slope * (time - self.time) if slope == slope else self.value


class RotorAngle(Memory):
    """The angle of the q axis, unwrapped, from the voltage behind X″ and the current.

    That voltage lags the q axis by its own d component, which the two q-axis rotor circuits
    build from the q-axis current. No field voltage is needed. It starts from steady state.
    """

    def __init__(self, tq_transient: float, tq_subtransient: float) -> None:
        self.slow, self.fast = max(tq_transient, TOLERANCE), max(tq_subtransient, TOLERANCE)
        self.time, self.angle = -inf, 0.0
        self.ed_1 = self.ed_2 = self.iq = 0.0  # E′d, E″d and Iq

    def step(
        self, time: float, flux: complex, current: complex, xq: float, xq_1: float, x_2: float
    ) -> float:
        if flux != flux or current != current:
            return nan
        elapsed = self.time - time
        if elapsed < -LONGEST_GAP:
            iq = (current * rect(1.0, -phase(flux + 1j * (xq - x_2) * current))).real
            self.ed_1, self.ed_2, self.iq, elapsed = (xq - xq_1) * iq, (xq - x_2) * iq, iq, 0.0
        ed_1, ed_2, iq = self.ed_1, self.ed_2, self.iq
        self.ed_1 = ed_1 = ed_1 + (1.0 - exp(elapsed / self.slow)) * ((xq - xq_1) * iq - ed_1)
        # By the trapezium rule E″d is `known + gain * Iq`, and the new Iq depends on the angle
        # sought. Moving that term into the phasor solves for both at once.
        share = 1.0 - exp(elapsed / self.fast)
        gain = share * (xq_1 - x_2) / 2.0
        known = ed_2 + share * (ed_1 - ed_2) + gain * iq
        behind = flux + 1j * gain * current
        size = abs(behind)
        lag = asin(known / size) if abs(known) < size else pi / 2 if known > 0 else -pi / 2
        angle = self.angle + (phase(behind) + lag - self.angle + pi) % tau - pi
        self.iq = iq = (current * rect(1.0, -angle)).real
        self.time, self.angle, self.ed_2 = time, angle, known + gain * iq
        return degrees(angle)
