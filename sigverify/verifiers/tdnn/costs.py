"""What an alignment costs: squared distances between frames, and their pooling into one number.

`steps` is what `Bank.paths` gives, and `references` holds all references' frames end to end.
"""

import numpy as np

from sigverify.ink.signature import Floats
from sigverify.kernels.jit import Indices, Singles, helper, kernel
from sigverify.verifiers.tdnn.encoder import PLAIN_CHANNELS, Points

LEAST_COST = 1e-3
"""Added to each frame's cost, so that its logarithm has a floor."""
MOTION_FROM, MOTION_TO = 2 - PLAIN_CHANNELS, 7 - PLAIN_CHANNELS
"""Where velocity, speed and heading lie, counted from a frame's end."""
_NEAREST_SHARE = 0.8


def gaps_between(references: Singles) -> Singles:
    """The squared distance from each row to the next."""
    moves = np.diff(references, axis=0, append=references[-1:])
    gaps: Singles = np.einsum("ij,ij->i", moves, moves)
    return gaps


@kernel
def nearest_points(
    frames: Singles, references: Singles, lengths: Indices, steps: Indices, gaps: Singles
) -> tuple[Singles, Floats]:
    """References x frames: the cost to the nearest point of the aligned part, and its row.

    The point may lie between two rows. A fast hand moves far in a frame, and should not pay for
    the moment at which it happened to be sampled. `gaps` is `gaps_between(references)`.
    """
    starts = np.cumsum(lengths) - lengths
    least, shifts = _slide(_triangles(frames, references, starts, lengths, steps, gaps))
    costs = np.full((len(lengths), len(frames)), 1e30, np.float32)
    rows = np.zeros(costs.shape)
    for step in range(len(steps)):
        n, i = np.uint64(steps[step, 0]), np.uint64(steps[step, 1])
        if least[step] < costs[n, i]:
            costs[n, i], rows[n, i] = least[step], starts[n] + steps[step, 2] + shifts[step]
    return costs, rows


@helper
def _triangles(
    frames: Singles,
    references: Singles,
    starts: Indices,
    lengths: Indices,
    steps: Indices,
    gaps: Singles,
) -> Singles:
    """Squared distances at each step: from the frame to its row, to the row before and to the row
    after, then from its row to those two."""
    sides = np.empty((5, len(steps)), np.float32)
    for step in range(len(steps)):
        n, i, j = np.uint64(steps[step, 0]), np.uint64(steps[step, 1]), steps[step, 2]
        row, before = np.uint64(starts[n] + j), np.uint64(starts[n] + max(j - 1, 0))
        after = np.uint64(starts[n] + min(j + 1, lengths[n] - 1))
        to_row = to_before = to_after = np.float32(0)
        for channel in range(frames.shape[1]):
            to_row += (frames[i, channel] - references[row, channel]) ** 2
            to_before += (frames[i, channel] - references[before, channel]) ** 2
            to_after += (frames[i, channel] - references[after, channel]) ** 2
        sides[0, step], sides[1, step], sides[2, step] = to_row, to_before, to_after
        sides[3, step], sides[4, step] = gaps[before] * (before < row), gaps[row] * (after > row)
    return sides


@helper
def _slide(sides: Singles) -> tuple[Singles, Singles]:
    """Each step's least cost, and the signed share of a row by which the point moves to get it."""
    f, count = np.float32, sides.shape[1]
    least, shifts = np.empty(count, np.float32), np.empty(count, np.float32)
    for step in range(count):
        # By the law of cosines: twice the frame's reach towards each neighbour, times their gap.
        backward = sides[0, step] + sides[3, step] - sides[1, step]
        forward = sides[0, step] + sides[4, step] - sides[2, step]
        reach = max(backward, forward)
        gap = sides[4, step] if forward > backward else sides[3, step]
        along = min(max(f(0.5) * reach / gap, f(0)), f(1)) if gap > 0 else f(0)
        least[step] = max(sides[0, step] - along * (reach - along * gap), f(0)) + f(LEAST_COST)
        shifts[step] = along if forward > backward else -along
    return least, shifts


@kernel
def typical_cost(costs: Singles, weights: Singles, count: int, skip: int) -> float:
    """The weighted geometric mean over frames, against the first `count` references but `skip`.

    One slip of the pen hardly moves it. Each frame's nearest reference counts most, since a
    signature may follow one reference in one part and another in the next.
    """
    total, others = 0.0, count - (skip >= 0)
    for i in range(len(weights)):
        closeness = np.float32(0)
        for reference in range(count):
            if reference != skip:
                closeness += np.float32(1) / costs[reference, i] ** 2
        total += weights[i] * np.log(closeness / np.float32(others))
    return float(np.exp(-total / weights.sum() / 2))


@kernel
def summed_costs(
    frames: Singles, references: Singles, lengths: Indices, steps: Indices
) -> tuple[Singles, Singles]:
    """For each reference: what its path's steps cost at each frame, and at each of its own."""
    starts = np.cumsum(lengths) - lengths
    ours = np.zeros((len(lengths), len(frames)), np.float32)
    theirs = np.zeros((len(lengths), lengths.max()), np.float32)
    for step in range(len(steps)):
        n, i, j = np.uint64(steps[step, 0]), np.uint64(steps[step, 1]), np.uint64(steps[step, 2])
        row, cost = np.uint64(starts[n]) + j, np.float32(0)
        for channel in range(frames.shape[1]):
            cost += (frames[i, channel] - references[row, channel]) ** 2
        ours[n, i] += cost
        theirs[n, j] += cost
    return ours, theirs


def mean_cost(costs: Singles, lengths: Indices, count: int, skip: int) -> float:
    """How models of release 0.2.0 pool `summed_costs`. Their thresholds were set on it."""
    others = costs[:count][np.arange(count) != skip]
    each = _NEAREST_SHARE * others.min(axis=0) + (1 - _NEAREST_SHARE) * others.mean(axis=0)
    return float(each.sum() / np.sqrt(len(each) * lengths[:count].mean()))


@kernel
def motion_costs(frames: Singles, references: Singles, lengths: Indices, steps: Indices) -> Floats:
    """For each reference: its path's cost in the plain channels of motion, for each frame."""
    starts, motions = np.cumsum(lengths) - lengths, np.zeros(len(lengths))
    for step in range(len(steps)):
        n, i = np.uint64(steps[step, 0]), np.uint64(steps[step, 1])
        row, motion = np.uint64(starts[n] + steps[step, 2]), np.float32(0)
        for back in range(MOTION_FROM, MOTION_TO):
            plain = np.uint64(frames.shape[1] + back)
            motion += (frames[i, plain] - references[row, plain]) ** 2
        motions[n] += motion
    for reference in range(len(lengths)):
        motions[reference] /= np.sqrt(len(frames) * lengths[reference])
    return motions


@kernel
def least_skipped(lengths: Indices, steps: Indices, count: int) -> float:
    """The share of a reference's frames that the signature passes at over twice its pace, for
    that of the first `count` where it is least."""
    skipped = np.zeros(len(lengths))
    for step in range(2, len(steps)):
        n = steps[step, 0]
        if n == steps[step - 2, 0] and steps[step, 1] == steps[step - 2, 1]:
            skipped[n] += 1 / lengths[n]
    return float(skipped[:count].min())


@kernel
def shape_costs(places: Points, references: Points, lengths: Indices, steps: Indices) -> Floats:
    """For each reference: the share of its places that the aligned ones cannot explain."""
    starts, sums = np.cumsum(lengths) - lengths, np.zeros((len(lengths), 6), np.complex128)
    for step in range(len(steps)):
        n = steps[step, 0]
        a, b = places[steps[step, 1]], references[starts[n] + steps[step, 2]]
        for column, term in enumerate(
            (1 + 0j, a, b, a * a.conjugate(), b * b.conjugate(), a * b.conjugate())
        ):
            sums[n, column] += term
    shapes = np.empty(len(lengths))
    for n in range(len(lengths)):
        count, a, b = sums[n, 0].real, sums[n, 1], sums[n, 2]
        ours, theirs = sums[n, 3].real - abs(a) ** 2 / count, sums[n, 4].real - abs(b) ** 2 / count
        shared = abs(sums[n, 5] - a * b.conjugate() / count) ** 2
        shapes[n] = np.sqrt(max(1 - shared / (ours * theirs + 1e-30), 0.0))
    return shapes
