import cmath
import math
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kbrun.kb.functions import widest_gap
from kbrun.kb.screening import Stray, Wild
from kbrun.kb.tracking import Coast, Jump, RotorAngle

NAN = math.nan


def run(memory, values, *constants):
    return [memory.step(frame / 50, value, *constants) for frame, value in enumerate(values)]


def test_jump_ignores_a_trend_and_a_lost_frame():
    jumps = run(Jump(), [0, 1, 2, NAN, 4, 9, 9.5, 5])
    assert jumps == pytest.approx([0, 1, 0, NAN, 0, 4, 0, -4.5], nan_ok=True)


def test_coast_follows_the_slope_for_a_while():
    coasted = run(Coast(0.04), [0, 1, NAN, NAN, NAN, 7])
    assert coasted == pytest.approx([0, 1, 2, 3, NAN, 7], nan_ok=True)


@given(st.floats(-10, 10), st.floats(40, 320), st.integers(10, 30))
def test_wild_refuses_just_the_odd_frame_of_a_turning_angle(step, error, odd):
    angles = [(step * frame + error * (frame == odd) + 180) % 360 - 180 for frame in range(40)]
    verdicts = run(Wild(0.15), angles, 15)
    assert [frame for frame in range(10, 40) if verdicts[frame]] == [odd]


def test_wild_finds_the_angle_again_after_a_short_fault_turned_its_course():
    verdicts = run(Wild(0.15), [14, 14, 14, 34, 45, 49, 51, 32, 25, 25, 26, 27, 29], 15)
    assert not any(verdicts[8:])


def strays(frames):
    """The frames that are refused, of (voltage, current) behind 0.25 pu."""
    stray = Stray(0.15)
    return [
        frame
        for frame, (voltage, current) in enumerate(frames)
        if stray.step(frame / 100, voltage + 0.25j * current, voltage, 0.025, 0.2)
    ]


def machine(frame, slip=0.0, faulted=False):
    """A flux of 1.1 pu that turns by `slip` radians a frame, against a bus or a short circuit."""
    flux = cmath.rect(1.1, 0.5 + slip * frame)
    current = flux / 0.4j if faulted else (flux - 1) / 0.65j
    return flux - 0.25j * current, current


@given(st.floats(-0.1, 0.1), st.integers(5, 20))
def test_stray_accepts_a_fault_and_its_clearing(slip, length):
    frames = [machine(frame, slip, 10 <= frame < 10 + length) for frame in range(60)]
    assert strays(frames) == []


@given(
    st.sampled_from([0.5, 1.4, 5, 1j, -1, cmath.rect(1, 0.4)]),
    st.sampled_from([(1, 0), (0, 1), (1, 1)]),
    st.integers(1, 10),
)
def test_stray_refuses_just_the_frames_with_a_wrong_size_or_angle(error, powers, length):
    frames = [machine(frame, 0.003) for frame in range(140)]
    wrong = list(range(120, 120 + length))
    for frame in wrong:
        frames[frame] = [x * error**power for x, power in zip(frames[frame], powers, strict=True)]
    assert strays(frames) == wrong


def test_stray_accepts_a_flux_that_moves_only_on_the_frame_after_the_fault():
    steady, stepped = (1.0, 0.8), (0.8, 0.8 - 0.8j)  # the same flux
    frames = [steady] * 100 + [stepped] + [(0.8, 0.8 - 0.4j)] * 10
    assert strays(frames) == []


def test_stray_bears_with_a_noisy_pmu():
    noise = Random(0).gauss
    frames = [[x * complex(noise(1, 0.01), noise(0, 0.01)) for x in machine(0)] for _ in range(400)]
    assert strays(frames) == []


@given(st.floats(0.1, 1.1), st.floats(-0.5, 0.5), st.floats(-3, 3))
def test_in_steady_state_the_rotor_lies_behind_xq_and_unwraps(size, lag, hertz):
    rotor, current = RotorAngle(1, 0.07), cmath.rect(size, -lag)
    for frame in range(100):
        turn = cmath.rect(1, 2 * math.pi * hertz * frame / 50)
        angle = rotor.step(
            frame / 50, (1 + 0.23j * current) * turn, current * turn, (1.76, 0.65, 0.23)
        )
    expected = math.degrees(cmath.phase(1 + 1.76j * current)) + 360 * hertz * 99 / 50
    assert angle == pytest.approx(expected, abs=1e-6)


def test_widest_gap():
    assert widest_gap((200.0, -20.0, 10.0, 180.0)) == 95
    assert math.isnan(widest_gap((1.0, NAN)))
