"""Built-ins that follow a machine through a swing, from PMU frames that may be lost."""

from cmath import phase, rect
from math import asin, copysign, exp, inf, nan, pi, tau

from kbrun.kb.memory import TOLERANCE, Memory

LONGEST_GAP = 0.25  # seconds, after which the rotor circuits are no longer known
DEGREES = 180 / pi  # in a radian

Reactances = tuple[float, float, float]  # Xq, X′q and X″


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

    packs = 3

    def __init__(self, tq_transient: float, tq_subtransient: float) -> None:
        self.slow, self.fast = max(tq_transient, TOLERANCE), max(tq_subtransient, TOLERANCE)
        self.time, self.angle, self.turns = -inf, 0.0, 0.0
        self.ed_1 = self.ed_2 = self.iq = 0.0  # E′d, E″d and Iq
        self.interval, self.reactances = nan, (nan, nan, nan)  # which the factors were made for

    def step(self, time: float, flux: complex, current: complex, reactances: Reactances) -> float:
        off_beat = time - self.time - self.interval
        if not (off_beat < TOLERANCE and off_beat > -TOLERANCE and reactances is self.reactances):
            self._make_factors(time, flux, current, reactances)
        iq, ed_2 = self.iq, self.ed_2
        ed_1 = self.slow_kept * self.ed_1 + self.slow_gain * iq
        # By the trapezium rule E″d is `known + gain * Iq`, and the new Iq depends on the angle
        # sought. Moving that term into the phasor solves for both at once.
        known = ed_2 + self.fast_share * (ed_1 - ed_2) + self.gain * iq
        behind = flux + self.j_gain * current
        size = abs(behind)
        if known < size and -known < size:
            angle = phase(behind) + asin(known / size)
        elif size == size and known == known:
            angle = phase(behind) + copysign(pi / 2, known)
        else:
            return nan
        turned = angle - self.angle
        if turned > pi or turned < -pi:
            self.turns -= 360.0 * round(turned / tau)
        self.iq = iq = (current * rect(1.0, -angle)).real
        self.time, self.angle = time, angle
        self.ed_1, self.ed_2 = ed_1, known + self.gain * iq
        return angle * DEGREES + self.turns

    def _make_factors(
        self, time: float, flux: complex, current: complex, reactances: Reactances
    ) -> None:
        xq, xq_1, x_2 = self.reactances = reactances
        self.interval = interval = time - self.time
        if interval > LONGEST_GAP:
            iq = (current * rect(1.0, -phase(flux + 1j * (xq - x_2) * current))).real
            self.ed_1, self.ed_2, self.iq = (xq - xq_1) * iq, (xq - x_2) * iq, iq
            self.interval, interval = nan, 0.0
        self.slow_kept = exp(-interval / self.slow)
        self.slow_gain = (1.0 - self.slow_kept) * (xq - xq_1)
        self.fast_share = 1.0 - exp(-interval / self.fast)
        self.gain = self.fast_share * (xq_1 - x_2) / 2.0
        self.j_gain = 1j * self.gain
