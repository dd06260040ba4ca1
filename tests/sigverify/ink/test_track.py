import numpy as np
import pytest

from sigverify import Signature
from sigverify.ink.track import track_of
from sigverify.kernels.features import ink_and_pace


def circle(rate, lifted=(0, 0)):
    t = np.arange(rate + 1) / rate
    t = t[(t <= lifted[0]) | (t >= lifted[1])]
    return Signature(t, np.cos(2 * np.pi * t), np.sin(2 * np.pi * t), t >= 0, rate=rate)


@pytest.mark.parametrize("rate", [60, 100, 400])
def test_a_curved_lift_follows_the_path_that_the_pen_would_have_taken(rate):
    whole, broken = track_of(circle(rate), False)[:2], circle(rate, (0.1, 0.25))
    straight, curved = (track_of(broken, False, each)[:2] - whole for each in (False, True))
    assert np.abs(curved).max() < np.abs(straight).max() / 5


def test_ink_and_pace_are_in_units_of_size():
    ink, pace = np.exp(ink_and_pace(track_of(circle(100), False)))
    assert (ink, pace) == pytest.approx((2 * np.pi, 2 * np.pi / 100), rel=0.02)
