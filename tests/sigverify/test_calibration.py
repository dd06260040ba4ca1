import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sigverify import OperatingPoint
from sigverify.calibration import PASS_SCORES, SKILLED_RATES, Calibration

SKILLED = np.random.default_rng(0).normal(size=5000)
CALIBRATION = Calibration.fit(SKILLED)


@pytest.mark.parametrize("point", OperatingPoint)
def test_each_point_admits_its_share_and_sits_at_its_score(point):
    verdicts = [CALIBRATION.result(distance, point).verdict for distance in SKILLED]
    assert verdicts.count("accept") / len(SKILLED) == pytest.approx(SKILLED_RATES[point], abs=3e-4)
    assert CALIBRATION.score(getattr(CALIBRATION, point)) == pytest.approx(PASS_SCORES[point])


def test_random_forgeries_can_tighten_balanced():
    assert np.mean(Calibration.fit(SKILLED, SKILLED).balanced >= SKILLED) <= 0.001


@given(st.floats(-8, 8), st.floats(1e-3, 1e300))
def test_the_score_falls_with_distance(distance, more):
    assert 0 <= CALIBRATION.score(distance + more) < CALIBRATION.score(distance) <= 1


def test_a_distance_that_is_not_a_number_fails_closed():
    result = CALIBRATION.result(float("nan"), OperatingPoint.LENIENT)
    assert (result.verdict, result.score, result.confident) == ("reject", 0, False)
