"""Fits one pen path to the coarse outline of another, for `copies`.

An outline is a row of x and a row of y: the mean position in each of STEPS equal steps of some
clock. A path is kept as the running sums of path_sums.py.
"""

import numpy as np
from numpy.typing import NDArray

from sigverify.kernels.jit import Doubles, Singles, helper, kernel
from sigverify.kernels.path_sums import STEPS, SUBSTEPS

_LENGTHS = (-3, -1.5, 0, 1.5, 3, 4.5, 6, 8, 10, 12, 14, 16, 18)
_CUTS = np.array([(a, b) for a in _LENGTHS for b in _LENGTHS if a + b <= max(_LENGTHS)], float)
"""The steps that a path may lack at its start and its end, tried to find a first alignment."""
_SPAN = 2
"""That search takes this many steps at a time."""
_COARSE = STEPS // _SPAN
_EDGES = (
    (np.arange(0, STEPS + 1, _SPAN)[:, None] - _CUTS[:, 0]) * STEPS / (STEPS - _CUTS.sum(axis=1))
)
_INSIDE = ((_EDGES[:-1] >= -0.2) & (_EDGES[1:] <= STEPS + 0.2)).astype(np.float32)
_PARTS = (_EDGES * SUBSTEPS).clip(0, STEPS * SUBSTEPS - 1).astype(np.uint16)
_FRACTIONS = _EDGES * SUBSTEPS - _PARTS
"""Coarse steps x cuts: where each step begins, whether the path covers it, and the same place as
an index into the running sums and a remainder."""
_LEVEL = _INSIDE / np.linalg.norm(_INSIDE, axis=0)
"""For each cut, the unit vector that is constant where the path is."""
_ROUNDS = 12
_STIFFNESS = 0.05
"""The cost of shifting a step against its neighbour, relative to that of a misfit."""
_OUTLIER = 0.15
"""A step that misses by this many standard deviations has half its weight."""
_ROUNDING, _EXACT = 0.003, 0.004
"""Storing an outline as bytes causes misses of the first size, so smaller ones count as no better.
An exact copy then has about the second as its misfit."""
_USUAL_STEP = 0.36
"""Standard deviations. Outlines with shorter steps are simple, and a hand repeats them closely."""
_X, _Y, _WEIGHT, _SLOPE_X, _SLOPE_Y = range(5)


@kernel
def misfits(sums: Doubles, outlines: NDArray[np.int8], wanted: float) -> Doubles:
    """How nearly the path can be made into each of the outlines, each a row of x's then y's.

    The path may be cut at its ends, mapped by any affine map, and advanced by a smoothly changing
    clock. A fit is abandoned once it clearly will not come down to `wanted`.
    """
    coarse, target = _coarse_paths(sums), np.empty((2, STEPS))
    found = np.full(len(outlines), np.inf)
    for row in range(len(outlines)):
        if _standardise(outlines[row], target):
            unexplained = _coarse_fits(coarse, target)
            best = unexplained.argmin()
            found[row] = _refine(sums, target, _CUTS[best, 0], _CUTS[best, 1], wanted)
    return found


@helper
def _coarse_paths(sums: Doubles) -> Singles:
    """Axes x coarse steps x cuts. The cuts come last, so that loops over them fill vectors.

    Each cut's two axes are centred and made orthonormal, which turns an affine fit into two
    projections.
    """
    cuts, one = len(_CUTS), np.uint16(1)
    coarse, edges = np.empty((2, _COARSE, cuts), np.float32), np.empty((_COARSE + 1, cuts))
    for axis in range(2):
        line = sums[axis]
        for k in range(_COARSE + 1):
            for n in range(cuts):
                at = _PARTS[k, n]
                edges[k, n] = line[at] + (line[at + one] - line[at]) * _FRACTIONS[k, n]
        for k in range(_COARSE):
            for n in range(cuts):
                coarse[axis, k, n] = (edges[k + 1, n] - edges[k, n]) * _INSIDE[k, n]
    x, y = coarse[0], coarse[1]
    _remove(x, _LEVEL)
    _remove(y, _LEVEL)
    _normalise(x)
    _remove(y, x)
    _normalise(y)
    return coarse


@helper
def _dots(a: Singles, b: Singles) -> Singles:
    """Of each column of `a` with the same column of `b`."""
    dots = np.zeros(len(_CUTS), np.float32)
    for k in range(_COARSE):
        for n in range(len(_CUTS)):
            dots[n] += a[k, n] * b[k, n]
    return dots


@helper
def _remove(columns: Singles, units: Singles) -> None:
    """Takes from each column its part along a unit vector."""
    along = _dots(columns, units)
    for k in range(_COARSE):
        for n in range(len(_CUTS)):
            columns[k, n] -= along[n] * units[k, n]


@helper
def _normalise(columns: Singles) -> None:
    scales = np.float32(1) / np.sqrt(_dots(columns, columns) + np.float32(1e-30))
    for k in range(_COARSE):
        for n in range(len(_CUTS)):
            columns[k, n] *= scales[n]


@helper
def _coarse_fits(coarse: Singles, target: Doubles) -> Singles:
    """For each cut, the shares of variance that an affine map leaves over, summed for both axes."""
    cuts = len(_CUTS)
    unexplained = np.full(cuts, 2, np.float32)
    for axis in range(2):
        sums = np.zeros((4, cuts), np.float32)
        for k in range(_COARSE):
            t = np.float32(target[axis, _SPAN * k : _SPAN * (k + 1)].sum())
            for n in range(cuts):
                sums[0, n] += t * coarse[0, k, n]
                sums[1, n] += t * coarse[1, k, n]
                sums[2, n] += t * _LEVEL[k, n]
                sums[3, n] += t * t * _INSIDE[k, n]
        for n in range(cuts):
            variance = sums[3, n] - sums[2, n] ** 2
            unexplained[n] -= (sums[0, n] ** 2 + sums[1, n] ** 2) / max(variance, np.float32(1e-3))
    return unexplained


@helper
def _read_steps(sums: Doubles, starts: Doubles, width: float, steps: Doubles) -> None:
    """Sums the path from each start. Steps that reach well beyond its ends get no weight."""
    last, one = STEPS * SUBSTEPS - 1.0, np.uint32(1)
    for k in range(STEPS):
        steps[_WEIGHT, k] = (starts[k] >= -0.2) & (starts[k] <= STEPS - width + 0.2)
        low, high = starts[k] * SUBSTEPS, (starts[k] + width) * SUBSTEPS
        i, j = np.uint32(min(max(low, 0.0), last)), np.uint32(min(max(high, 0.0), last))
        for axis in range(2):
            before, after = sums[axis, i + one] - sums[axis, i], sums[axis, j + one] - sums[axis, j]
            steps[axis, k] = sums[axis, j] + after * (high - j) - sums[axis, i] - before * (low - i)
            steps[_SLOPE_X + axis, k] = (after - before) * SUBSTEPS


@helper
def _standardise(outline: NDArray[np.int8], out: Doubles) -> bool:
    """Gives each axis mean 0 and variance 1. False if one never varies."""
    for axis in range(2):
        mean = square = 0.0
        for k in range(STEPS):
            out[axis, k] = outline[axis * STEPS + k]
            mean, square = mean + out[axis, k] / STEPS, square + out[axis, k] ** 2 / STEPS
        if square - mean * mean < 1:
            return False
        scale = 1 / np.sqrt(square - mean * mean)
        for k in range(STEPS):
            out[axis, k] = (out[axis, k] - mean) * scale
    return True


@helper
def _fit_affine(steps: Doubles, target: Doubles) -> tuple[float, float, float]:
    """One axis of the target as a * x + b * y + c, by weighted least squares."""
    n = sx = sy = st = xx = xy = yy = tx = ty = 0.0
    for k in range(STEPS):
        w, x, y, t = steps[_WEIGHT, k], steps[_X, k], steps[_Y, k], target[k]
        n, sx, sy, st = n + w, sx + w * x, sy + w * y, st + w * t
        xx, xy, yy = xx + w * x * x, xy + w * x * y, yy + w * y * y
        tx, ty = tx + w * t * x, ty + w * t * y
    n += 1e-9
    xx, xy, yy = xx - sx * sx / n, xy - sx * sy / n, yy - sy * sy / n
    tx, ty = tx - st * sx / n, ty - st * sy / n
    inverse = 1 / (xx * yy - xy * xy + 1e-9 * xx * yy + 1e-100)
    a, b = (tx * yy - ty * xy) * inverse, (ty * xx - tx * xy) * inverse
    return a, b, (st - a * sx - b * sy) / n


@helper
def _refine(
    sums: Doubles, target: Doubles, cut_start: float, cut_end: float, wanted: float
) -> float:
    """Fits the affine map and the clock by turns, and returns the misfit.

    That is the geometric mean of the steps' misses, which the few that straddle a lift cannot
    dominate, relative to how much detail the outline has.
    """
    width = STEPS / (STEPS - cut_start - cut_end)
    starts, weights = np.empty(STEPS), np.ones(STEPS)
    steps, diagonal, right_side = np.empty((5, STEPS)), np.empty(STEPS), np.empty(STEPS)
    for k in range(STEPS):
        starts[k] = (k - cut_start) * width
    misfit, length = np.inf, 0.0
    for k in range(1, STEPS):
        dx, dy = target[0, k] - target[0, k - 1], target[1, k] - target[1, k - 1]
        length += np.sqrt(dx * dx + dy * dy)
    detail = min(length / (STEPS - 1) / _USUAL_STEP, 1.0) ** 1.5
    for done in range(_ROUNDS):
        _read_steps(sums, starts, width, steps)
        for k in range(STEPS):
            steps[_WEIGHT, k] *= weights[k]
        xx, xy, x0 = _fit_affine(steps, target[0])
        yx, yy, y0 = _fit_affine(steps, target[1])
        product, count = 1.0, 0
        for k in range(STEPS):
            error_x = target[0, k] - xx * steps[_X, k] - xy * steps[_Y, k] - x0
            error_y = target[1, k] - yx * steps[_X, k] - yy * steps[_Y, k] - y0
            slope_x = xx * steps[_SLOPE_X, k] + xy * steps[_SLOPE_Y, k]
            slope_y = yx * steps[_SLOPE_X, k] + yy * steps[_SLOPE_Y, k]
            miss, weight = (error_x * error_x + error_y * error_y) / 2, steps[_WEIGHT, k]
            diagonal[k] = weight * (slope_x * slope_x + slope_y * slope_y) + 1e-9
            right_side[k] = weight * (slope_x * error_x + slope_y * error_y)
            weights[k] = 1 / (1 + miss / _OUTLIER**2)
            # The factor keeps the product from underflowing.
            product *= 100 * (miss + _ROUNDING**2) if weight > 0 else 1.0
            count += weight > 0
        if count < 0.6 * STEPS:
            return np.inf
        excess = np.sqrt(product ** (1 / count) / 100) - _EXACT
        before, misfit = misfit, _EXACT + excess / detail
        # Give up if even improving at this rate in every remaining round would fall short.
        if done > 1 and misfit * (misfit / before) ** (_ROUNDS - done) > 1.2 * wanted:
            break
        _shift_starts(starts, width, diagonal, right_side)
    return misfit


@helper
def _shift_starts(starts: Doubles, width: float, diagonal: Doubles, right_side: Doubles) -> None:
    """One Gauss-Newton step. Neighbours are tied by springs, so the system is tridiagonal."""
    for k in range(STEPS - 1):
        spring = _STIFFNESS * (starts[k + 1] - starts[k] - width)
        diagonal[k], diagonal[k + 1] = diagonal[k] + _STIFFNESS, diagonal[k + 1] + _STIFFNESS
        right_side[k], right_side[k + 1] = right_side[k] + spring, right_side[k + 1] - spring
    # The pivots replace the diagonal as reciprocals, since each division would wait for the last.
    pivots = diagonal
    pivots[0] = 1 / diagonal[0]
    for k in range(1, STEPS):
        right_side[k] += _STIFFNESS * pivots[k - 1] * right_side[k - 1]
        pivots[k] = 1 / (diagonal[k] - _STIFFNESS**2 * pivots[k - 1])
    shift = 0.0
    for k in range(STEPS - 1, -1, -1):
        shift = (right_side[k] + _STIFFNESS * shift) * pivots[k]
        starts[k] += shift
