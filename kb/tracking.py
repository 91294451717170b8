"""Built-ins that follow a machine through a swing, from PMU frames that may be lost or wrong."""

from cmath import phase, rect
from math import asin, degrees, exp, inf, isnan, nan, pi, tau

from kbrun.kb.memory import TOLERANCE, Memory, Truth

COURSE_LAG = 0.05  # seconds; so that one odd frame does not turn an angle's course
WIDEST = 3.0  # times a wild angle's limit
NOISE_MARGIN = 5.0  # times a flux's usual distance from its course, which noise does not reach
NOISE_SHARE = 0.03  # of each frame, in that usual distance
SETTLING = 0.015  # seconds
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


class Wild(Memory):
    """Whether an angle lies off the course that its accepted frames set, and far from the last
    of them too, since switching can end a course.

    The limit widens while frames are refused, since the course grows less sure. After `over`
    with none accepted, it takes the angle as it comes.
    """

    def __init__(self, over: float) -> None:
        self.over = over
        self.time, self.angle, self.speed = -inf, 0.0, 0.0
        self.widening = 1.0

    def step(self, time: float, angle: float, limit: float) -> Truth:
        if angle != angle:
            return None
        interval = time - self.time
        if interval > self.over:
            self.speed = 0.0
        else:
            ahead = self.speed * interval
            off_course = (angle - self.angle - ahead + 180.0) % 360.0 - 180.0
            limit *= self.widening
            if abs(off_course) > limit and abs(off_course + ahead) > limit:
                self.widening = min(self.widening + 1.0, WIDEST)
                return True
            self.speed += off_course / (interval if interval > COURSE_LAG else COURSE_LAG)
        self.time, self.angle, self.widening = time, angle, 1.0
        return False


class Stray(Memory):
    """Whether a machine's flux has left its course by more than a switching explains.

    A switching steps the voltage and the current together, and their steps nearly cancel in the
    flux. A wrong size or angle moves only one of them, or moves both the same way.
    """

    def __init__(self, over: float) -> None:
        self.over = over
        self.noise = 0.0  # the flux's usual distance from its course
        self.step_size, self.step_time = 0.0, -inf  # of the latest switching
        self.last = self.earlier = (-inf, 0j, 0j, 0j)  # accepted: time, flux, its slope, voltage

    def step(
        self, time: float, flux: complex, voltage: complex, limit: float, most: float
    ) -> Truth:
        last_time, last_flux, slope, _ = last = self.last
        interval, change = time - last_time, flux - last_flux
        off_course = abs(change - slope * interval)
        if not off_course <= limit or interval > self.over:
            if isnan(abs(flux + voltage) + limit + most):
                return None
            if interval > self.over:
                self.earlier, self.last = (-inf, flux, 0j, voltage), (time, flux, 0j, voltage)
                return False
            limit = max(limit, NOISE_MARGIN * self.noise)
            if not self._is_explained(time, flux, voltage, limit, most):
                self.noise += NOISE_SHARE * (limit - self.noise)
                return True
            off_course = min(off_course, limit)
        self.noise += NOISE_SHARE * (off_course - self.noise)
        self.earlier, self.last = last, (time, flux, change / interval, voltage)
        return False

    def _is_explained(
        self, time: float, flux: complex, voltage: complex, limit: float, most: float
    ) -> bool:
        time_1, flux_1, slope_1, voltage_1 = self.last
        time_2, flux_2, slope_2, voltage_2 = self.earlier
        if time_2 == -inf:  # one frame sets no course
            return abs(flux - flux_1) <= most
        ahead = (time - time_1) / (time_1 - time_2)
        flux_step = flux - flux_1 - slope_1 * (time - time_1)
        voltage_step = voltage - voltage_1 - (voltage_1 - voltage_2) * ahead
        step_size = min(abs(voltage_step), abs(flux_step - voltage_step))
        # The rotor circuits go on moving the flux for some frames after a switching.
        settling = self.step_size * exp((self.step_time - time) / SETTLING)
        turned = abs(flux_1 - flux_2) * max(ahead, 1.0)
        curve = 1.5 * turned * turned / max(abs(flux_1), 0.1)  # the course is an arc, not a line
        widening = min(max(ahead, 1.0), WIDEST)
        allowed = min(limit * widening + 2.0 * step_size + settling, most * widening) + curve
        if abs(flux_step) > allowed:
            if abs(slope_1 - slope_2) * (time_1 - time_2) > limit / 2:  # the last frame was odd
                return abs(flux - flux_2 - slope_2 * (time - time_2)) <= 2.0 * (limit + curve)
            return abs(flux - flux_1) <= limit  # switching can end a course
        if step_size > settling:
            self.step_size, self.step_time = step_size, time
        return True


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
