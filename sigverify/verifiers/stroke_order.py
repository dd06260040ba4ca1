"""Compares shapes by the way that the pen went through them, which a picture does not show.

A path is stepped through at the hand's pace, which a shape gives away in two ways. Hands slow down
where they turn. And if nobody has thinned or evened out the points that a pad took at its steady
rate, they lie closer together where the pen was slow.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sigverify.ink.signature import Floats, Shape
from sigverify.ink.tidying import DOT_SIZE
from sigverify.kernels.alignment import Bank
from sigverify.kernels.features import features, outline
from sigverify.kernels.jit import Flags, Singles

STEPS = 200
SPREAD_SHARE = 0.6
USUAL_SPREAD, WIDEST_SPREAD = -2.5, -2.3
"""Logarithms of a reference's cost against the signer's others."""
_FINE_STEPS = 3 * STEPS
_WEIGHTS = np.array([15, 15, 10, 10, 10, 20, 20, 5, 10, 10, 10, 0, 0, 10, 0, 0], np.float32) / 100
"""For the channels of `features`."""
_SLOWEST_TENTH, _ROUGHEST = 0.46, 0.42
"""Shares of the mean gap between points. A pad's own points nearly always stay within both."""
_LONGEST_LIFT = 0.05
"""As a share of the time spent writing."""


class Paths(NamedTuple):
    """Tracks of STEPS, as `features` takes them, without the dots."""

    by_curves: Singles
    by_spacing: Singles

    @classmethod
    def of(cls, shape: Shape) -> "Paths":
        sizes = np.array([np.hypot(*np.ptp(stroke, axis=0)) for stroke in shape.strokes])
        whole = np.hypot(*np.ptp(np.concatenate(shape.strokes), axis=0))
        kept = sizes >= min(DOT_SIZE * whole / 2, sizes.max())
        strokes = [stroke for stroke, keep in zip(shape.strokes, kept, strict=True) if keep]
        points = np.concatenate(strokes) @ [1, 1j]
        inked = np.concatenate([np.arange(len(stroke)) > 0 for stroke in strokes])
        # Some pads repeat the place of a resting pen, and some do not.
        moved = np.append(True, np.diff(points) != 0)
        points, inked = points[moved] - points[0], inked[moved]
        points /= np.abs(points).max() + 1e-300
        return cls(_by_curves(points, inked), _by_spacing(points, inked))


def shows_pace(shape: Shape) -> bool:
    """Whether the points look evenly spaced in time.

    Their gaps then shrink where the pen slows, which resampling or a least distance prevents, and
    change gradually, which dropping points prevents.
    """
    strokes = [np.hypot(*np.diff(stroke, axis=0).T) for stroke in shape.strokes]
    strokes = [gaps[gaps > 0] for gaps in strokes]
    gaps, changes = np.concatenate(strokes), np.concatenate(list(map(np.diff, strokes)))
    return bool(
        len(changes)
        and np.percentile(gaps, 10) < _SLOWEST_TENTH * gaps.mean()
        and np.abs(changes).mean() < _ROUGHEST * gaps.mean()
    )


def _by_curves(points: NDArray[np.complex128], inked: Flags) -> Singles:
    travelled = np.abs(np.diff(points, prepend=0)).cumsum()
    marks = np.linspace(0, travelled[-1], _FINE_STEPS)
    even, down = np.interp(marks, travelled, points), inked[np.searchsorted(travelled, marks)]
    heading = np.gradient(_smoothed(even, np.hanning(9)))
    turning = np.abs(np.angle(heading[1:] * heading[:-1].conj()))
    clock = np.append(0, np.sqrt(turning + 0.01)).cumsum()
    ticks, taps = np.linspace(0, clock[-1], STEPS), np.array([1, 3, 1])
    return _track(*(_smoothed(np.interp(ticks, clock, row), taps) for row in (even, down)))


def _by_spacing(points: NDArray[np.complex128], inked: Flags) -> Singles:
    """Each point takes one tick, and a lift as many as the pen needs at its mean speed."""
    gaps, written = np.abs(np.diff(points, prepend=0)), max(inked.sum(), 1)
    lifts = np.minimum(gaps * written / (gaps @ inked + 1e-100), _LONGEST_LIFT * written)
    clock = np.where(inked, 1, lifts).cumsum()
    ticks = np.linspace(0, clock[-1], 2 * STEPS)
    rows = np.interp(ticks, clock, points), inked[np.searchsorted(clock, ticks)]
    return _track(*(_smoothed(row, np.hanning(7))[::2] for row in rows))


def _track(path: NDArray[np.complex128], down: Floats) -> Singles:
    """In half precision, as a template stores it."""
    return np.array([path.real, path.imag, np.zeros(STEPS), down], np.float16).astype(np.float32)


class StrokeOrder:
    """A signer's paths."""

    def __init__(self, paths: Sequence[Singles]) -> None:
        self.paths, self._upright = paths, outline(paths[0])
        self._bank = Bank(list(map(self._frames, paths)), 0.0)
        spread = USUAL_SPREAD
        if len(paths) > 1:
            costs = [_typical(np.delete(self._costs(own), n, 0)) for n, own in enumerate(paths)]
            spread += (1 - 1 / len(paths)) * (float(np.mean(costs)) - USUAL_SPREAD)
        self._allowance = SPREAD_SHARE * min(spread, WIDEST_SPREAD)

    def distance(self, path: Singles) -> float:
        return _typical(self._costs(path)) - self._allowance

    def _frames(self, path: Singles) -> Singles:
        channels = features(path, complex(np.vdot(outline(path), self._upright)), False)
        return (channels[::2] * _WEIGHTS).astype(np.float32)

    def _costs(self, path: Singles) -> Floats:
        """References x frames."""
        frames = self._frames(path)
        reference, ours, theirs = self._bank.paths(frames).T
        apart = frames[ours] - self._bank.frames[reference * len(frames) + theirs]
        costs = np.bincount(reference * len(frames) + ours, np.linalg.norm(apart, axis=1))
        return costs.astype(np.float64).reshape(-1, len(frames))


def _typical(costs: Floats) -> float:
    """The mean logarithm of each frame's lowest cost, in which a slip of the pen counts little."""
    return float(np.log(costs.min(axis=0) + 1e-3).mean())


def _smoothed(values: NDArray[Any], taps: NDArray[Any]) -> NDArray[Any]:
    return np.convolve(np.pad(values, len(taps) // 2, "edge"), taps / taps.sum(), "valid")
