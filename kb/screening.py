"""Built-ins that tell a PMU's wrong frames from those of a switching or a swing."""

from math import exp, inf, isnan

from kbrun.kb.memory import Memory, Truth

COURSE_LAG = 0.05  # seconds; so that one odd frame does not turn an angle's course
WIDEST = 3.0  # times a limit, while frames are refused
NOISE_MARGIN = 5.0  # times a flux's usual distance from its course, which noise does not reach
NOISE_SHARE = 0.03  # of each frame, in that usual distance
CLEARLY = 1.3  # times what is allowed: a step of the flux that no good frame has
SETTLING = 0.015  # seconds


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
        self.error, self.error_time = 0j, -inf  # of the latest refused frames, if clearly wrong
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
                self.noise = 0.6 * limit  # ample, until the PMU's own is known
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
        if self.error_time > time_1 and abs(flux_step - self.error) < abs(flux_step):
            self.error = flux_step  # it has not stepped back, so it is still wrong
            return False
        voltage_step = voltage - voltage_1 - (voltage_1 - voltage_2) * ahead
        step_size = min(abs(voltage_step), abs(flux_step - voltage_step))
        # The rotor circuits go on moving the flux for some frames after a switching. One just
        # before the last frame has not moved it yet, and so was not noted.
        moved = abs(flux_1 - flux_2)
        unnoted = abs(voltage_1 - voltage_2) - moved
        settling = max(
            self.step_size * exp((self.step_time - time) / SETTLING),
            unnoted * exp((time_1 - time) / SETTLING),
        )
        frames = ahead if ahead > 1.0 else 1.0
        turned = moved * frames
        curve = 1.5 * turned * turned / max(abs(flux_1), 0.1)  # the course is an arc, not a line
        widening = frames if frames < WIDEST else WIDEST
        allowed = min(limit * widening + 2.0 * (step_size + settling), most * widening) + curve
        if abs(flux_step) <= allowed:
            if step_size > settling:
                self.step_size, self.step_time = step_size, time
            return True
        if abs(slope_1 - slope_2) * (time_1 - time_2) > limit / 2:  # the last frame was odd
            if abs(flux - flux_2 - slope_2 * (time - time_2)) <= 2.0 * (limit + curve):
                return True
        elif abs(flux - flux_1) <= limit:  # switching can end a course
            return True
        if self.error_time <= time_1:  # the first refusal in a row; later ones are less sure
            is_clear = abs(flux_step) > CLEARLY * allowed
            self.error, self.error_time = flux_step if is_clear else 0j, time
        return False
