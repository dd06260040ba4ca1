"""Dynamic time warping of one sequence of frames against several at once.

Squared distances between frames are a matrix product. The references' frames are interleaved,
so that the recurrence, which cannot be vectorised along a row, runs across references.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sigverify.kernels.jit import Indices, Shorts, Singles, helper, kernel
from sigverify.kernels.simd import (
    GROUP,
    INFINITE,
    ROWS,
    WIDE,
    aligned,
    round_into,
    warp_rows,
    wide_tile,
)

_BLOCK = math.lcm(ROWS, 2)
"""Frames that are aligned at a time: whole tiles, and whole pairs of rows."""


class Bank:
    """References, laid out for alignment. Each is a float32 array of frames x channels."""

    def __init__(
        self, references: Sequence[Singles], penalty: float, rounded: bool = False
    ) -> None:
        """`penalty` is the cost of each step that advances only one of the two sequences.

        `rounded` chooses paths by 16-bit values, which is faster and needs channels in pairs.
        """
        self.channels = references[0].shape[1]
        if any(r.ndim != 2 or r.shape[1] != self.channels or not len(r) for r in references):
            raise ValueError("references must be frames of the same channels")
        self.lengths = np.array([len(reference) for reference in references])
        self.frames = np.concatenate(references, dtype=np.float32)
        self._penalty, self._rounded = penalty, rounded
        self._limit = min(math.isqrt(2**31 // self.channels) - 1, 32_767)
        values, self._unit = self._prepared(self.frames)
        weights = values if rounded else -2 * values
        self._panels = _interleave(self.frames, weights.view(np.int32), self.lengths)

    def paths(self, frames: Singles) -> Indices:
        """For each step of each cheapest path, last first: reference, frame, its frame."""
        if frames.ndim != 2 or frames.shape[1] != self.channels or not len(frames):
            raise ValueError("the frames do not fit the references")
        frames = np.ascontiguousarray(frames, np.float32)
        query, unit = self._prepared(frames)
        unit *= -2 * self._unit
        return _align(frames, query, unit, self._panels, self.lengths, self._penalty)

    def _prepared(self, frames: Singles) -> tuple[Singles | Shorts, float]:
        """The frames as the tiles multiply them, with a block's spare rows, and their unit."""
        if self._rounded:
            return _rounded(frames, self._limit)
        return np.concatenate([frames, np.zeros((_BLOCK, self.channels), np.float32)]), 1.0


@kernel
def _rounded(frames: Singles, limit: int) -> tuple[Shorts, float]:
    shorts = np.empty((len(frames) + _BLOCK, frames.shape[1]), np.int16)
    return shorts, float(round_into(frames.ravel(), shorts.ravel(), limit))


@helper
def _layout(lengths: Indices, first: int) -> tuple[int, int, int]:
    """The references, frames and padded columns of the group that starts at `first`."""
    lanes, longest = min(GROUP, len(lengths) - first), 0
    for lane in range(lanes):
        longest = max(longest, lengths[first + lane])
    return lanes, longest, (lanes * longest + WIDE - 1) // WIDE * WIDE


@helper
def _norm(frames: Singles, row: int) -> np.float32:
    norm = np.float32(0)
    for channel in range(frames.shape[1]):
        norm += frames[row, channel] * frames[row, channel]
    return norm


@kernel
def _interleave(frames: Singles, weights: NDArray[np.int32], lengths: Indices) -> Singles:
    """Panels that turn a frame q into |r|^2 - 2 q.r for every reference frame r."""
    lines, size = 1 + weights.shape[1], 0
    for first in range(0, len(lengths), GROUP):
        size += _layout(lengths, first)[2] * lines
    panels, offset, row = aligned(size), 0, 0
    words = panels.view(np.int32)
    for i in range(size):
        words[i] = 0
    for first in range(0, len(lengths), GROUP):
        lanes, _, columns = _layout(lengths, first)
        for lane in range(lanes):
            for frame in range(lengths[first + lane]):
                column = frame * lanes + lane
                at = offset + column // WIDE * WIDE * lines + column % WIDE
                panels[at] = _norm(frames, row)
                for line in range(lines - 1):
                    words[np.uint64(at + (line + 1) * WIDE)] = weights[row, line]
                row += 1
        offset += columns * lines
    return panels


@kernel
def _align(
    frames: Singles,
    query: Singles | Shorts,
    unit: float,
    panels: Singles,
    lengths: Indices,
    penalty: float,
) -> Indices:
    count, hop = frames.shape
    depth, most = hop * query.itemsize // 4, 0
    for reference in range(len(lengths)):
        most += count + lengths[reference]
    steps, taken, offset = np.empty((most, 3), np.int64), 0, 0

    for first in range(0, len(lengths), GROUP):
        lanes, longest, columns = _layout(lengths, first)
        costs, sums = aligned(_BLOCK * columns + GROUP), aligned(longest * GROUP)
        for k in range(GROUP):
            costs[_BLOCK * columns + k] = 0
        for k in range(len(sums)):
            sums[k] = INFINITE
        moves = np.empty(2 * (count + 1) * longest, np.uint8)
        for top in range(0, count, _BLOCK):
            for row in range(0, _BLOCK, ROWS):
                for at in range(0, columns, WIDE):
                    start, panel, to = (
                        (top + row) * hop,
                        offset + at * (depth + 1),
                        row * columns + at,
                    )
                    wide_tile(
                        query, start, hop, depth, panels, panel, costs, to, columns, unit, -INFINITE
                    )
            for i in range(top, min(top + _BLOCK, count), 2):
                row, at, corner = (i - top) * columns, 2 * i * longest, INFINITE if i else 0.0
                a, b = _norm(frames, i), _norm(frames, min(i + 1, count - 1))
                warp_rows(
                    costs, row, sums, 0, moves, at, longest, lanes, columns, a, b, corner, penalty
                )
        offset += columns * (depth + 1)

        for lane in range(lanes):
            i, j = count - 1, lengths[first + lane] - 1
            while i >= 0 and j >= 0:
                steps[taken, 0], steps[taken, 1], steps[taken, 2] = first + lane, i, j
                taken += 1
                cell = np.uint64(2 * (i * longest + j))
                up, left = moves[cell] >> lane & 1, moves[cell + np.uint64(1)] >> lane & 1
                i, j = i - np.int64(1 - left), j - np.int64(left | (1 - up))
    return steps[:taken]
