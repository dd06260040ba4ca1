"""Pen paths as running sums of position, from which the mean of any stretch can be read."""

import numpy as np

from sigverify.kernels.jit import Doubles, Flags, helper, kernel

STEPS = 64
SUBSTEPS = 4
"""Running sums are kept this many times a step."""

_SLACK = 0.004
"""Movement within this share of the signature's size is tremor or noise, and adds no length."""


@kernel
def paths_without_dots(
    x: Doubles, y: Doubles, contact: Flags, joined: Flags, dot_sizes: Doubles
) -> Doubles:
    """The distinct paths, in steps of distance, that leaving out strokes up to each size gives."""
    sizes = _stroke_sizes(x, y, contact, joined)
    paths = np.empty((len(dot_sizes), 2, STEPS * SUBSTEPS + 1))
    counts, made = np.full(len(dot_sizes), -1), 0
    for dot in dot_sizes:
        used = sizes > dot
        count = used.sum()
        if not (counts == count).any():
            counts[made] = count
            paths[made] = running_sums(_distance_clock(x, y, used), x, y, used)
            made += 1
    return paths[:made]


@helper
def _stroke_sizes(x: Doubles, y: Doubles, contact: Flags, joined: Flags) -> Doubles:
    """For each point, its stroke's diagonal as a share of all the ink's; -1 in the air."""
    sizes, first = np.full(len(x), -1.0), 0
    whole = _diagonal(x, y, contact, 0, len(x)) + 1e-100
    for k in range(len(x)):
        if k == len(x) - 1 or not joined[k]:
            if contact[k]:
                sizes[first : k + 1] = _diagonal(x, y, contact, first, k + 1) / whole
            first = k + 1
    return sizes


@helper
def _diagonal(x: Doubles, y: Doubles, used: Flags, start: int, stop: int) -> float:
    left, right, top, bottom = np.inf, -np.inf, np.inf, -np.inf
    for k in range(start, stop):
        if used[k]:
            left, right = min(left, x[k]), max(right, x[k])
            top, bottom = min(top, y[k]), max(bottom, y[k])
    return float(np.sqrt((right - left) ** 2 + (bottom - top) ** 2))


@helper
def _distance_clock(x: Doubles, y: Doubles, used: Flags) -> Doubles:
    """The length of the line through the used points, up to each of them.

    It is measured after a shear that evens out the pen's directions, so that stretching the
    signature along one axis hardly changes it.
    """
    points, clock = np.nonzero(used)[0], np.zeros(len(x))
    xx = xy = yy = 0.0
    for n in range(1, len(points)):
        dx, dy = x[points[n]] - x[points[n - 1]], y[points[n]] - y[points[n - 1]]
        share = 1 / np.sqrt(dx * dx + dy * dy + 1e-30)
        xx, xy, yy = xx + share * dx * dx, xy + share * dx * dy, yy + share * dy * dy
    total = xx + yy + 1e-100
    xx, xy, yy = xx / total + 0.01, xy / total, yy / total + 0.01
    # What is measured is a point that the pen drags on a string, which tremor does not move.
    slack, dx, dy = _SLACK * _diagonal(x, y, used, 0, len(x)), 0.0, 0.0
    for n in range(1, len(points)):
        a, b = points[n - 1], points[n]
        dx, dy, clock[b] = dx + x[b] - x[a], dy + y[b] - y[a], clock[a]
        if dx * dx + dy * dy > slack * slack:
            kept = slack / np.sqrt(dx * dx + dy * dy)
            clock[b] += (1 - kept) * np.sqrt(yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy)
            dx, dy = kept * dx, kept * dy
    return clock


@kernel
def running_sums(clock: Doubles, x: Doubles, y: Doubles, used: Flags) -> Doubles:
    """The path through the used points, relative to the first."""
    sums, points = np.zeros((2, STEPS * SUBSTEPS + 1)), np.nonzero(used)[0]
    if len(points) < 2 or clock[points[-1]] <= clock[points[0]]:
        return sums
    first = points[0]
    scale = STEPS * SUBSTEPS / (clock[points[-1]] - clock[first])
    for n in range(len(points) - 1):
        a, b = points[n], points[n + 1]
        start, end = (clock[a] - clock[first]) * scale, (clock[b] - clock[first]) * scale
        for part in range(int(start), min(int(end) + 1, STEPS * SUBSTEPS)):
            low, high = max(start, part), min(end, part + 1)
            if high > low:
                along, share = ((low + high) / 2 - start) / (end - start), (high - low) / SUBSTEPS
                sums[0, part + 1] += share * (x[a] - x[first] + along * (x[b] - x[a]))
                sums[1, part + 1] += share * (y[a] - y[first] + along * (y[b] - y[a]))
    for part in range(STEPS * SUBSTEPS):
        sums[0, part + 1] += sums[0, part]
        sums[1, part + 1] += sums[1, part]
    return sums
