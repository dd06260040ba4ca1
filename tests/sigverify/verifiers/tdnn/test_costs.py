import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sigverify.kernels.alignment import Bank
from sigverify.verifiers.tdnn.costs import LEAST_COST, gaps_between, nearest_points, typical_cost


def nearest(frames, *references):
    bank = Bank([np.float32(reference) for reference in references], 0.0)
    frames = np.float32(frames)
    return nearest_points(
        frames, bank.frames, bank.lengths, bank.paths(frames), gaps_between(bank.frames)
    )


def test_a_frame_between_two_of_the_reference_pays_only_for_leaving_its_line():
    costs, rows = nearest([[0, 0], [1.25, 0.5], [1.75, 0], [3, 0]], [[n, 0] for n in range(4)])
    np.testing.assert_allclose(costs[0] - LEAST_COST, [0, 0.25, 0, 0], atol=1e-6)
    np.testing.assert_allclose(rows[0], [0, 1.25, 1.75, 3], atol=1e-6)


@given(st.integers(0, 999), st.lists(st.integers(1, 12), min_size=2, max_size=7))
def test_each_cost_is_to_a_point_of_its_own_reference(seed, lengths):
    rng = np.random.default_rng(seed)
    frames, *references = (rng.normal(size=(length, 4)) for length in lengths)
    first = 0
    for reference, costs, rows in zip(references, *nearest(frames, *references), strict=True):
        assert first <= rows.min() <= rows.max() <= first + len(reference) - 1
        points = [np.interp(rows - first, range(len(reference)), c) for c in reference.T]
        squares = ((frames.T - points) ** 2).sum(axis=0)
        np.testing.assert_allclose(costs - LEAST_COST, squares, atol=1e-4)
        first += len(reference)


def test_the_typical_cost_follows_the_weights_and_the_nearest_reference():
    costs, weights = np.float32([[1, 16, 100], [1e4, 1e4, 1]]), np.float32([3, 1, 0])
    assert typical_cost(costs, weights, 1, -1) == pytest.approx(2)
    assert typical_cost(costs, weights, 2, 1) == pytest.approx(2)
    assert typical_cost(costs, weights, 2, -1) == pytest.approx(2 * np.sqrt(2), rel=1e-3)
