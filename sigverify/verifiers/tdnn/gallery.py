"""Compares a signature with a signer's references, as one view shows them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sigverify.kernels.alignment import Bank
from sigverify.kernels.jit import Indices, Singles, kernel
from sigverify.signature import Floats
from sigverify.verifiers.tdnn.encoder import PLAIN_CHANNELS, Encoder, Outline, Trace

NEAREST_SHARE = 0.8
"""A frame costs mostly what its nearest reference asks, since a hand mixes its own variants."""
MOTION_FROM, MOTION_TO = 2 - PLAIN_CHANNELS, 7 - PLAIN_CHANNELS
"""Where velocity, speed and heading lie, counted from a frame's end."""
_TINY = 1e-6


class Cues(NamedTuple):
    """How a signature differs from references."""

    cost: float
    """The log cost of alignment, for each frame."""
    motion: float
    """The same in the plain channels of motion alone, where strangers stand out."""
    level: float
    """The difference in log mean pressure; 0 without pressure."""


class Match(NamedTuple):
    """A signature aligned with each reference."""

    shares: Singles
    """What each of its frames costs against each reference."""
    motions: Singles
    level: float


class Gallery:
    """The first `enrolled` traces are the references; any others were learned since."""

    def __init__(
        self, encoder: Encoder, traces: Sequence[Trace], enrolled: int, pressure: bool
    ) -> None:
        self._encoder, self.enrolled, self.pressure = encoder, enrolled, pressure
        self.upright = upright(traces[:enrolled])
        self.frames = [self._encode(trace) for trace in traces]
        self._bank = Bank(self.frames, 0.0)
        self._levels = [trace.level for trace in traces]

    def match(self, trace: Trace) -> Match:
        return self._match(self._encode(trace), trace.level)

    def cues(self, match: Match, count: int) -> Cues:
        """Against the first `count` references."""
        cost, span = _pooled(match.shares, self._bank.lengths, count, -1)
        motion = sum(match.motions.tolist()[:count]) / count
        level = abs(match.level - sum(self._levels[:count]) / count) if self.pressure else 0.0
        return Cues(math.log(cost / span), math.log(max(motion, _TINY) / span), level)

    def spread(self) -> tuple[float, Floats]:
        """The log cost of a reference against the others, and each pair's motion cue."""
        count, lengths = self.enrolled, self._bank.lengths
        if count < 2:
            return 0.0, np.zeros((1, 1))
        matches = [self._match(frames, 0.0) for frames in self.frames[:count]]
        pooled = [_pooled(match.shares, lengths, count, own) for own, match in enumerate(matches)]
        motions = np.array([match.motions[:count] for match in matches], np.float64)
        pairs = (motions + motions.T) / 2 / np.sqrt(np.outer(lengths, lengths)[:count, :count])
        return math.log(sum(cost / span for cost, span in pooled) / count), np.log(pairs + _TINY)

    def _match(self, frames: Singles, level: float) -> Match:
        shares, steps = self._bank.shares(frames)
        return Match(shares, _motions(frames, self._bank.frames, self._bank.lengths, steps), level)

    def _encode(self, trace: Trace) -> Singles:
        return self._encoder(trace.inputs(self.upright, self.pressure))


def upright(traces: Sequence[Trace]) -> Outline:
    """The traces' mean outline, each turned to lie as the first does."""
    outlines = np.array([trace.outline for trace in traces])
    mean: Outline = np.exp(1j * np.angle(outlines.conj() @ outlines[0])) @ outlines
    return mean


@kernel
def _pooled(shares: Singles, lengths: Indices, count: int, skip: int) -> tuple[float, float]:
    """The cost against the first `count` references but `skip`, and the frames that it spans."""
    frames, others, length = shares.shape[1], count - (skip >= 0), 0
    nearest, total = np.empty(frames, np.float32), np.float32(0)
    for i in range(frames):
        nearest[i] = np.inf
    for reference in range(count):
        length += lengths[reference]
        for i in range(frames if reference != skip else 0):
            nearest[i] = min(nearest[i], shares[reference, i])
            total += shares[reference, i]
    cost = (1 - NEAREST_SHARE) * float(total) / others
    for i in range(frames):
        cost += NEAREST_SHARE * nearest[i]
    return max(cost, _TINY), np.sqrt(frames * length / count)


@kernel
def _motions(frames: Singles, references: Singles, lengths: Indices, steps: Indices) -> Singles:
    """The cost of each path in the channels of motion."""
    totals, starts = np.zeros(len(lengths), np.float32), np.zeros(len(lengths), np.int64)
    for n in range(1, len(lengths)):
        starts[n] = starts[n - 1] + lengths[n - 1]
    for step in range(len(steps)):
        n, total = steps[step, 0], np.float32(0)
        ours, theirs = np.uint64(steps[step, 1]), np.uint64(starts[n] + steps[step, 2])
        for back in range(MOTION_FROM, MOTION_TO):
            channel = np.uint64(frames.shape[1] + back)
            total += (frames[ours, channel] - references[theirs, channel]) ** 2
        totals[n] += total
    return totals
