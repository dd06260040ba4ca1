"""Aligns a signature with a signer's references, and measures how it differs from them."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sigverify.ink.signature import Floats
from sigverify.kernels.alignment import Bank
from sigverify.kernels.jit import Indices, Singles
from sigverify.verifiers.tdnn import costs
from sigverify.verifiers.tdnn.encoder import Encoded, Encoder, Points, Summary, Trace

MAX_LOG_RATIO = 0.7
"""A difference in ink, pace, pauses or pressure counts up to about a factor of two."""
MAX_SKIPPED = 0.12
"""Almost no whole signature skips more of its nearest reference."""
_TINY = 1e-6


class Cues(NamedTuple):
    """How a signature differs from references. Larger is less alike.

    All but `skipped` are logarithms, and those after it are 0 for a difference the other way.
    """

    cost: float
    """Of the alignment, for each frame."""
    motion: float
    """The cost in the plain channels of motion alone, where strangers stand out."""
    skipped: float
    """The share of the references that is missing, beyond MAX_SKIPPED. `cost` does not see it."""
    less_ink: float
    """Forgers simplify."""
    slower: float
    pauses: float
    harder: float
    softer: float


class Profile(NamedTuple):
    """What the references alone say about the costs to expect. Both are logarithms."""

    spread: float
    """The cost of a reference against the others; 0 if there is only one."""
    aspect: float
    """Length over breadth. A long, flat signature aligns cheaply, whoever writes it."""


class Match(NamedTuple):
    """A signature aligned with each reference."""

    trace: Trace
    frames: Singles
    weights: Singles
    steps: Indices
    costs: Singles
    """References x frames."""
    motions: Floats


class Gallery:
    """References, turned to lie alike and encoded. The first `enrolled` were not learned."""

    def __init__(
        self, encoder: Encoder, traces: Sequence[Trace], enrolled: int, pressure: bool
    ) -> None:
        self._encoder, self.enrolled, self.pressure = encoder, enrolled, pressure
        self.traces, self.upright = traces, upright(traces[:enrolled])
        encoded = list(map(self._encode, traces))
        self._bank = Bank([own.frames for own in encoded], 0.0, rounded=True)
        self._weights = [own.weights for own in encoded]
        self._gaps = costs.gaps_between(self._bank.frames)
        totals = np.cumsum([trace.summary for trace in traces], axis=0)
        means = totals / np.arange(1, len(traces) + 1)[:, None]
        self._usual = list(map(Summary._make, means.tolist()))

    @property
    def lengths(self) -> Indices:
        """The frames of each trace."""
        return self._bank.lengths

    def match(self, trace: Trace) -> Match:
        return self._align(trace, self._encode(trace))

    def cues(self, match: Match, count: int) -> Cues:
        """Against the first `count` references."""
        own, usual = match.trace.summary, self._usual[count - 1]
        level = own.level - usual.level if self.pressure else 0.0
        return Cues(
            cost=math.log(self._cost(match, count) + _TINY),
            motion=math.log(sum(match.motions.tolist()[:count]) / count + _TINY),
            skipped=max(costs.least_skipped(self.lengths, match.steps, count) - MAX_SKIPPED, 0.0),
            less_ink=_excess(usual.ink - own.ink),
            slower=_excess(usual.pace - own.pace),
            pauses=_excess(own.pauses - usual.pauses),
            harder=_excess(level),
            softer=_excess(-level),
        )

    def reference_costs(self, match: Match) -> Singles:
        """What each frame of each reference costs."""
        return costs.summed_costs(match.frames, self._bank.frames, self.lengths, match.steps)[1]

    def strangeness(self, match: Match) -> Floats:
        """Against each reference, by motion and shape, which mean the same for every model."""
        shapes = costs.shape_costs(match.trace.places, self._places, self.lengths, match.steps)
        far: Floats = np.log(match.motions + _TINY) + np.log(shapes + _TINY) / 2
        return far

    def profile(self) -> Profile:
        count = self.enrolled
        spread = math.log(self.own_costs().mean() + _TINY) if count > 1 else 0.0
        return Profile(spread, sum(trace.aspect for trace in self.traces[:count]) / count)

    def own_costs(self) -> Floats:
        """Each of two or more references' cost against the rest."""
        return np.array(
            [self._cost(own, self.enrolled, n) for n, own in enumerate(self.own_matches())]
        )

    def own_matches(self) -> list[Match]:
        """Of the enrolled references themselves."""
        each = zip(np.split(self._bank.frames, self.lengths.cumsum()), self._weights, strict=False)
        return list(map(self._align, self.traces[: self.enrolled], map(Encoded._make, each)))

    @cached_property
    def _places(self) -> Points:
        return np.concatenate([trace.places for trace in self.traces])

    def _encode(self, trace: Trace) -> Encoded:
        return self._encoder(trace.inputs(self.upright, self.pressure))

    def _align(self, trace: Trace, encoded: Encoded) -> Match:
        steps = self._bank.paths(encoded.frames)
        aligned = encoded.frames, self._bank.frames, self.lengths, steps
        if self._encoder.first_design:
            each_frame = costs.summed_costs(*aligned)[0]
        else:
            each_frame = costs.nearest_points(*aligned, self._gaps)[0]
        return Match(trace, *encoded, steps, each_frame, costs.motion_costs(*aligned))

    def _cost(self, match: Match, count: int, skip: int = -1) -> float:
        if self._encoder.first_design:
            return costs.mean_cost(match.costs, self.lengths, count, skip)
        return costs.typical_cost(match.costs, match.weights, count, skip)


def _excess(log_ratio: float) -> float:
    return min(log_ratio, MAX_LOG_RATIO) if log_ratio > 0 else 0.0


def upright(traces: Sequence[Trace]) -> Points:
    """The traces' mean outline, each turned to lie as the first does."""
    outlines = np.array([trace.outline for trace in traces])
    mean: Points = np.exp(1j * np.angle(outlines.conj() @ outlines[0])) @ outlines
    return mean
