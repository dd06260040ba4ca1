"""Training examples: one enrolment and the attempts against it, by a writer made anew each time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from sigverify.evaluation import Writer
from sigverify.ink.signature import Floats, require_dynamics
from sigverify.ink.tidying import tidy
from sigverify.ink.track import track_of
from sigverify.kernels.features import DOWN, PRESSURE, X, Y
from sigverify.kernels.jit import Singles, kernel
from sigverify.verifiers.tdnn.encoder import Trace
from sigverify.verifiers.tdnn.gallery import upright

REFERENCES, GENUINE, FORGED = 4, 3, 4
SIZE = REFERENCES + GENUINE + FORGED + 1
"""An episode holds those in that order, and last a stranger's signature."""
_LONGEST = 700
_UNSTEADINESS = 0.06
"""Noise in the pen's velocity, as a share of its mean. Synthetic hands repeat the fine detail of a
stroke twice as exactly as people do, and the network must not come to rely on it."""
_UNSTEADY_PRESSURE = 0.05
_RECOVERY = 0.85
"""The share of the pen's departure from its path that is left after a step."""
_NOISE_TAPS = np.exp(-0.5 * (np.arange(-7, 8) / 2) ** 2) / np.sqrt(2 * np.sqrt(np.pi))
"""They smooth white noise over 20 ms, and keep its variance."""


@dataclass(frozen=True, repr=False)
class Tracks:
    """A writer's signatures, all with their hover points or all without."""

    first: list[Singles]
    later: list[Singles]
    forged: list[Singles]


def tracks(writer: Writer) -> list[Tracks]:
    parts = [
        [tidy(require_dynamics(ink)) for ink in part]
        for part in (writer.first, writer.later, writer.forged)
    ]
    views = (False,) if all(signature.contact.all() for signature in parts[0]) else (False, True)
    return [
        Tracks(*([track_of(s, hover, curved=True) for s in part] for part in parts))
        for hover in views
    ]


def episode(rng: Generator, writers: Sequence[list[Tracks]]) -> list[Singles]:
    """The network's inputs for SIZE signatures.

    Turning, mirroring, shearing or reversing all of a writer's signatures alike makes a new
    writer, whose forgeries are as true as the old one's.
    """
    own, other = (writers[n] for n in rng.choice(len(writers), 2, replace=False))
    writer = own[rng.integers(len(own))]

    def shuffled(part: list[Singles]) -> list[Singles]:
        return [part[n] for n in rng.permutation(len(part))]

    visit, again = shuffled(writer.first), shuffled(writer.later)
    if len(again) >= REFERENCES and rng.random() < 0.5:
        visit, again = again, visit
    if len(visit) >= REFERENCES + GENUINE and rng.random() < 0.2:
        again = visit[REFERENCES:]
    chosen = visit[:REFERENCES] + (again * GENUINE)[:GENUINE]
    chosen += (shuffled(writer.forged) * FORGED)[:FORGED] + shuffled(other[0].first)[:1]

    angle, width = rng.uniform(-np.pi, np.pi), rng.lognormal(0, 0.25) * rng.choice([-1, 1])
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    attempt = np.arange(SIZE) >= REFERENCES
    posture = rng.normal(0, 0.05, (SIZE, 2, 2))
    posture[attempt] += rng.normal(0, 0.09, (2, 2))
    maps = turn @ np.array([[width, rng.normal(0, 0.25)], [0, 1]]) @ (np.eye(2) + posture)
    tempos = np.exp(rng.normal(rng.normal(0, 0.18), 0.01, SIZE) + attempt * rng.normal(0, 0.1))
    curves = rng.lognormal(rng.normal(0, 0.3), 0.04, SIZE)
    lags, backward = rng.normal(0, 0.004, (SIZE, 2)), bool(rng.random() < 0.5)
    traces, unsteadiness = [], _UNSTEADINESS * rng.lognormal(0, 0.25)
    for n, steady in enumerate(chosen):
        noise = rng.standard_normal((3, steady.shape[1] + len(_NOISE_TAPS)))
        track = _unsteady(steady, unsteadiness, noise)
        steps = min(max(int(track.shape[1] * tempos[n]), 20), _LONGEST)
        traces.append(Trace(_altered(track, maps[n], steps, lags[n], backward, curves[n]), 0.0))
    pressure = rng.random() > 0.35 and all(trace.has_pressure for trace in traces)
    mean = upright(traces[:REFERENCES])
    return [trace.inputs(mean, pressure) for trace in traces]


@kernel
def _unsteady(track: Singles, amount: float, noise: Floats) -> Singles:
    """The track as a less steady hand would write it. `noise` is white, for X, Y and PRESSURE."""
    out, departure = track.copy(), 0j
    step = amount * np.abs(np.diff(track[X] + 1j * track[Y])).mean()
    for k in range(track.shape[1]):
        push, force = 0j, 0.0
        for tap, weight in enumerate(_NOISE_TAPS):
            push += weight * complex(noise[X, k + tap], noise[Y, k + tap])
            force += weight * noise[PRESSURE, k + tap]
        departure = _RECOVERY * departure + step * push
        out[X, k] += departure.real
        out[Y, k] += departure.imag
        out[PRESSURE, k] *= np.exp(_UNSTEADY_PRESSURE * force)
    return out


@kernel
def _altered(
    track: Singles, linear: Floats, steps: int, lag: Floats, backward: bool, curve: float
) -> Singles:
    """The track in another number of steps, unevenly, mapped, and with another pressure curve."""
    out, last = np.empty((4, steps), np.float32), track.shape[1] - 1
    for k in range(steps):
        u = k / (steps - 1)
        u = min(max(u + lag[0] * np.sin(np.pi * u) + lag[1] * np.sin(2 * np.pi * u), 0.0), 1.0)
        u = (1 - u if backward else u) * last
        i = min(int(u), last - 1)
        f = u - i
        for row in range(4):  # A Catmull-Rom spline: straight lines would add ripple.
            a, b = track[row, max(i - 1, 0)], track[row, i]
            c, d = track[row, i + 1], track[row, min(i + 2, last)]
            bend = 2 * a - 5 * b + 4 * c - d + f * (3 * (b - c) + d - a)
            out[row, k] = b + 0.5 * f * (c - a + f * bend)
        x, y = out[X, k], out[Y, k]
        out[X, k], out[Y, k] = (
            linear[0, 0] * x + linear[0, 1] * y,
            linear[1, 0] * x + linear[1, 1] * y,
        )
        out[PRESSURE, k] = max(out[PRESSURE, k], 0.0) ** curve
        out[DOWN, k] = min(max(out[DOWN, k], 0.0), 1.0)
    return out
