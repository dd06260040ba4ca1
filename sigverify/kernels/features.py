"""From a pad's samples to an even track, and from a track to the network's input."""

import numpy as np
from numpy.typing import NDArray

from sigverify.kernels.jit import Doubles, Flags, Singles, helper, kernel

RATE = 100.0
MAX_STEPS = 1200
"""A signature of over 12 s is tracked at a lower rate, which bounds the cost of a verdict."""
MIN_STEPS = 8
X, Y, PRESSURE, DOWN = range(4)
OUTLINE_POINTS = 32
CHANNELS = 16
STANDARDISED = 13
"""The channels before this one have mean 0 and variance 1 within each signature."""

_MAX_DISTANCE = 4.0
"""A hovering pen that strays further than this many signature sizes is held there."""
_VELOCITY_SECONDS = 0.008
"""The pen's velocity at a lift or a landing is measured over at least this long."""
_HALF_TAPS = 4
_GAUSSIAN = np.exp(-0.5 * (np.arange(-_HALF_TAPS, _HALF_TAPS + 1) / 1.6) ** 2)
SMOOTHING = (_GAUSSIAN / _GAUSSIAN.sum()).astype(np.float32)
"""Taps at twice RATE: half power at 16 Hz."""


@helper
def _contact_span(contact: Flags) -> tuple[int, int]:
    """The first and last points with the pen down; not in order if there are under two."""
    first, last = 0, len(contact) - 1
    while first < last and not contact[first]:
        first += 1
    while first < last and not contact[last]:
        last -= 1
    return first, last


@helper
def _velocity(t: Doubles, x: Doubles, y: Doubles, joined: Flags, edge: int, inward: int) -> complex:
    """At one end of a stroke; 0 for a single point."""
    k = edge
    while (
        0 <= k + inward < len(t)
        and joined[min(k, k + inward)]
        and abs(t[k] - t[edge]) < _VELOCITY_SECONDS
    ):
        k += inward
    seconds = max(abs(t[k] - t[edge]), _VELOCITY_SECONDS)
    return inward / seconds * complex(x[k] - x[edge], y[k] - y[edge])


@kernel
def resample(
    t: Doubles,
    x: Doubles,
    y: Doubles,
    contact: Flags,
    joined: Flags,
    pressure: Doubles,
    hover: bool,
    curved: bool,
) -> Singles:
    """For `track_of`: interpolates at twice RATE, smooths, and keeps every other step."""
    first, last = _contact_span(contact)
    if first >= last:
        return np.empty((4, 0), np.float32)
    size = 1e-100
    for k in range(first, last + 1):
        size = max(size, contact[k] * (abs(x[k] - x[first]) + abs(y[k] - y[first])))
    seconds = t[last] - t[first]
    steps = min(max(int(seconds * RATE + 1.5), MIN_STEPS), MAX_STEPS)
    fine = np.empty((4, 2 * steps - 1 + 2 * _HALF_TAPS), np.float32)
    tick, a, b = seconds / (2 * steps - 2), first, first
    chord = leaving = landing = 0j
    for k in range(fine.shape[1]):
        now = t[first] + tick * min(max(k - _HALF_TAPS, 0), 2 * steps - 2)
        while b < last and (t[b] < now or b == first):
            a, b = b, b + 1
            while not (hover or contact[b]):
                b += 1
            chord, leaving, landing = complex(x[b] - x[a], y[b] - y[a]), 0j, 0j
            if curved and not joined[a] and contact[a] and contact[b]:
                leaving = (t[b] - t[a]) * _velocity(t, x, y, joined, a, -1) - chord
                landing = (t[b] - t[a]) * _velocity(t, x, y, joined, b, 1) - chord
        along = (now - t[a]) / (t[b] - t[a])
        down = joined[a]
        moved = chord + (1 - along) * ((1 - along) * leaving - along * landing)  # Cubic Hermite.
        dx = (x[a] - x[first] + along * moved.real) / size
        dy = (y[a] - y[first] + along * moved.imag) / size
        fine[X, k] = min(max(dx, -_MAX_DISTANCE), _MAX_DISTANCE)
        fine[Y, k] = min(max(dy, -_MAX_DISTANCE), _MAX_DISTANCE)
        fine[PRESSURE, k] = down * (pressure[a] + along * (pressure[b] - pressure[a]))
        fine[DOWN, k] = down
    track = np.empty((4, steps), np.float32)
    for row in range(4):
        for step in range(steps):
            total = np.float32(0)
            for tap in range(len(SMOOTHING)):
                total += SMOOTHING[tap] * fine[row, np.uint64(2 * step + tap)]
            track[row, step] = total
    return track


@kernel
def outline(track: Singles) -> NDArray[np.complex128]:
    """Points at even steps along the path, centred and of unit norm, for comparing tilts."""
    steps = track.shape[1]
    travelled = np.zeros(steps)
    for k in range(1, steps):
        dx, dy = track[X, k] - track[X, k - 1], track[Y, k] - track[Y, k - 1]
        travelled[k] = travelled[k - 1] + np.sqrt(dx * dx + dy * dy) + 1e-12
    points, k, centre, norm = np.zeros(OUTLINE_POINTS, np.complex128), 1, 0j, 1e-30
    for point in range(OUTLINE_POINTS):
        goal = travelled[-1] * (point + 0.5) / OUTLINE_POINTS
        while k < steps - 1 and travelled[k] < goal:
            k += 1
        back = (travelled[k] - goal) / (travelled[k] - travelled[k - 1])
        x = track[X, k] - back * (track[X, k] - track[X, k - 1])
        y = track[Y, k] - back * (track[Y, k] - track[Y, k - 1])
        points[point] = complex(x, y)
        centre += points[point] * (1 / OUTLINE_POINTS)
    for point in range(OUTLINE_POINTS):
        points[point] -= centre
        norm += points[point].real ** 2 + points[point].imag ** 2
    for point in range(OUTLINE_POINTS):
        points[point] *= 1 / np.sqrt(norm)
    return points


@helper
def _slope(values: Singles, out: Singles) -> None:
    for k in range(len(values) - 2):
        out[k + 1] = np.float32(0.5) * (values[k + 2] - values[k])
    out[0], out[-1] = values[1] - values[0], values[-1] - values[-2]


@helper
def _standardise(values: Singles) -> None:
    mean = variance = np.float32(0)
    for k in range(len(values)):
        mean += values[k]
    mean /= np.float32(len(values))
    for k in range(len(values)):
        variance += (values[k] - mean) * (values[k] - mean)
    scale = np.float32(1 / np.sqrt(variance / len(values) + 1e-4))
    for k in range(len(values)):
        values[k] = (values[k] - mean) * scale


@kernel
def features(track: Singles, towards: complex, pressure: bool) -> Singles:
    """Steps x CHANNELS, after turning the track by the angle of `towards`."""
    f, steps = np.float32, track.shape[1]
    rows = np.zeros((CHANNELS, steps), np.float32)
    x, y, vx, vy, speed, cos, sin = rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6]
    along, across, turning, radius = rows[7], rows[8], rows[9], rows[10]
    force, force_change, down, pace, progress = rows[11], rows[12], rows[13], rows[14], rows[15]
    length = abs(towards)
    c, s = (f(towards.real / length), f(towards.imag / length)) if length else (f(1), f(0))
    for k in range(steps):
        x[k], y[k] = c * track[X, k] - s * track[Y, k], s * track[X, k] + c * track[Y, k]
    _slope(x, vx)
    _slope(y, vy)
    travelled = pressed = inked = f(1e-6)
    for k in range(steps):
        travelled += np.sqrt(vx[k] * vx[k] + vy[k] * vy[k]) * track[DOWN, k]
        pressed += track[PRESSURE, k]
        inked += track[DOWN, k]
    unit = inked / travelled
    for k in range(steps):
        x[k], y[k], vx[k], vy[k] = x[k] * unit, y[k] * unit, vx[k] * unit, vy[k] * unit
    _slope(vx, along)
    _slope(vy, across)
    for k in range(steps):
        speed[k] = np.sqrt(vx[k] * vx[k] + vy[k] * vy[k])
    for k in range(steps):
        cos[k], sin[k] = vx[k] / (speed[k] + f(0.05)), vy[k] / (speed[k] + f(0.05))
    for k in range(steps):
        ax, ay = along[k], across[k]
        along[k], across[k] = ax * cos[k] + ay * sin[k], ay * cos[k] - ax * sin[k]
    for k in range(steps):
        turning[k] = across[k] / (speed[k] + f(0.1))
    for k in range(steps):
        radius[k] = (speed[k] + f(0.05)) / (speed[k] + f(0.15) + f(5) * abs(turning[k]))
    for k in range(steps):
        down[k] = f(2) * track[DOWN, k] - f(1.5)
        pace[k] = f(2) * np.sqrt(speed[k]) - f(2)
        progress[k] = f(3) * f(k) / f(steps - 1) - f(1.5)
    for k in range(steps if pressure else 0):
        force[k] = track[PRESSURE, k] * inked / pressed
    _slope(force, force_change)
    for row in range(STANDARDISED):
        _standardise(rows[row])
    result = np.empty((steps, CHANNELS), np.float32)
    for k in range(steps):
        for row in range(CHANNELS):
            result[k, row] = rows[row, k]
    return result


@kernel
def ink_and_pace(track: Singles) -> tuple[float, float]:
    """The logs of the ink's length, and of the pen's speed in it, in units of the track's size."""
    steps = track.shape[1]
    length = inked = 1e-9
    centre, squares = 0j, 0.0
    for k in range(steps):
        centre += complex(track[X, k], track[Y, k])
        squares += track[X, k] ** 2 + track[Y, k] ** 2
    for k in range(1, steps):
        dx, dy = track[X, k] - track[X, k - 1], track[Y, k] - track[Y, k - 1]
        length += np.sqrt(dx * dx + dy * dy) * track[DOWN, k]
        inked += track[DOWN, k]
    length /= np.sqrt(max(squares / steps - abs(centre / steps) ** 2, 1e-18))
    return np.log(length), np.log(length / inked)


@kernel
def pressure_level(track: Singles) -> float:
    """The log of the mean pressure; NaN if there is none, or if it only mirrors contact."""
    pressed = inked = varied = 0.0
    for k in range(track.shape[1]):
        pressed += track[PRESSURE, k]
        inked += track[DOWN, k]
    mean = pressed / max(inked, 1e-9)
    for k in range(track.shape[1]):
        varied += abs(track[PRESSURE, k] - mean * track[DOWN, k])
    return float(np.log(mean)) if mean > 0 and varied > 1e-3 * pressed else np.nan
