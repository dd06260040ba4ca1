"""Compares a signature with a signer's references, as one view shows them."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np

from sigverify.kernels.alignment import Bank
from sigverify.kernels.jit import Indices, Singles, kernel
from sigverify.signature import Floats
from sigverify.verifiers.tdnn.encoder import Encoder, Outline, Trace

NEAREST_SHARE = 0.8
"""A frame costs mostly what its nearest reference asks, since a hand mixes its own variants."""
SPREAD_POWER = 0.5
LEVEL_WEIGHT = 0.4
LEVEL_LIMIT = 0.6
"""Pressing harder or softer counts only this far, because another pad may read differently."""


class Spreads(msgspec.Struct, frozen=True):
    """The log cost of a reference against a signer's others, over a population of signers."""

    usual: float
    widest: float

    def believed(self, measured: float, references: int) -> float:
        """Few references say little, and sloppy ones must not buy a lax threshold."""
        trust = (references - 1) / references
        return min(self.usual + trust * (measured - self.usual), self.widest)


class Gallery:
    """The first `enrolled` traces are the references; any others were learned since."""

    def __init__(
        self, encoder: Encoder, traces: Sequence[Trace], enrolled: int, pressure: bool
    ) -> None:
        self._encoder, self.enrolled, self.pressure = encoder, enrolled, pressure
        self.upright = upright(traces[:enrolled])
        self.frames = [self.encode(trace) for trace in traces]
        self.bank = Bank(self.frames, 0.0)
        self._levels = [trace.level for trace in traces]

    def encode(self, trace: Trace) -> Singles:
        return self._encoder(trace.inputs(self.upright, self.pressure))

    def shares(self, trace: Trace) -> Singles:
        """What each of the trace's frames costs against each reference."""
        return self.bank.shares(self.encode(trace))[0]

    def cost(self, trace: Trace, shares: Singles, count: int) -> float:
        """The log cost of the trace against the first `count` references."""
        cost = self._log_cost(shares, count, -1)
        if self.pressure:
            off = abs(trace.level - sum(self._levels[:count]) / count)
            cost += LEVEL_WEIGHT * min(off, LEVEL_LIMIT)
        return cost

    def spread(self) -> tuple[float, Floats]:
        """The log cost of a reference against the others; and of each against each, as a table."""
        count = self.enrolled
        if count < 2:
            return 0.0, np.zeros((1, 1))
        shares = [self.bank.shares(frames)[0] for frames in self.frames[:count]]
        costs = [math.exp(self._log_cost(share, count, own)) for own, share in enumerate(shares)]
        lengths = self.bank.lengths[:count]
        totals = np.array([share[:count].sum(axis=1) for share in shares], np.float64)
        pairs = np.log(np.maximum(totals, 1e-6) / np.sqrt(np.outer(lengths, lengths)))
        return math.log(sum(costs) / count), pairs

    def _log_cost(self, shares: Singles, count: int, skip: int) -> float:
        return _log_cost(shares, self.bank.lengths, count, skip)


def upright(traces: Sequence[Trace]) -> Outline:
    """The traces' mean outline, each turned to lie as the first does."""
    first = traces[0].outline
    turned = (t.outline * np.exp(1j * np.angle(np.vdot(t.outline, first))) for t in traces)
    return sum(turned, np.zeros_like(first))


@kernel
def _log_cost(shares: Singles, lengths: Indices, count: int, skip: int) -> float:
    frames, others, length = shares.shape[1], count - (skip >= 0), 0
    nearest, total = np.empty(frames, np.float32), np.float32(0)
    for i in range(frames):
        nearest[i] = np.inf
    for reference in range(count):
        length += lengths[reference]
        for i in range(frames if reference != skip else 0):
            nearest[i] = min(nearest[i], shares[reference, i])
            total += shares[reference, i]
    cost = (1 - NEAREST_SHARE) * total / others
    for i in range(frames):
        cost += NEAREST_SHARE * nearest[i]
    return float(np.log(max(cost, 1e-6) / np.sqrt(frames * length / count)))
