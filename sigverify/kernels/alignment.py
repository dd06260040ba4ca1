"""Dynamic time warping of one sequence of frames against several at once.

Squared distances between frames are a matrix product. The references' frames are interleaved,
so that the recurrence, which cannot be vectorised along a row, runs across references.
"""

from collections.abc import Sequence

import numpy as np

from sigverify.kernels.jit import Indices, Singles, helper, kernel
from sigverify.kernels.simd import GROUP, ROWS, WIDE, aligned, warp_row, wide_tile

_FAR = np.float32(1e30)


class Bank:
    """References, laid out for alignment. Each is a float32 array of frames x channels."""

    def __init__(self, references: Sequence[Singles], penalty: float) -> None:
        """`penalty` is the cost of each step that advances only one of the two sequences."""
        self.channels = references[0].shape[1]
        if any(r.ndim != 2 or r.shape[1] != self.channels or not len(r) for r in references):
            raise ValueError("references must be frames of the same channels")
        self.lengths = np.array([len(reference) for reference in references])
        self._penalty = penalty
        self.frames = np.concatenate(references, dtype=np.float32)
        self._panels = aligned(_interleave(self.frames, self.lengths))

    def costs(self, frames: Singles) -> Singles:
        """The cost of the cheapest path to each reference."""
        return self._align(frames, False)[0]

    def paths(self, frames: Singles) -> tuple[Singles, Indices]:
        """The costs, and for each step of each path, last first: reference, frame, its frame."""
        return self._align(frames, True)[:2]

    def shares(self, frames: Singles) -> tuple[Singles, Indices]:
        """What each frame adds to each path's cost (references x frames), and the paths' steps."""
        _, steps, shares = self._align(frames, True)
        return shares, steps

    def _align(self, frames: Singles, trace: bool) -> tuple[Singles, Indices, Singles]:
        if frames.ndim != 2 or frames.shape[1] != self.channels or not len(frames):
            raise ValueError("the frames do not fit the references")
        return _align(frames, self._panels, self.lengths, self._penalty, trace)


@helper
def _layout(lengths: Indices, first: int) -> tuple[int, int, int]:
    """The references, frames and padded columns of the group that starts at `first`."""
    lanes, longest = min(GROUP, len(lengths) - first), 0
    for lane in range(lanes):
        longest = max(longest, lengths[first + lane])
    return lanes, longest, (lanes * longest + WIDE - 1) // WIDE * WIDE


@kernel
def _interleave(frames: Singles, lengths: Indices) -> Singles:
    """Panels that turn a frame q into |r|^2 - 2 q.r for every reference frame r."""
    channels, size = frames.shape[1], 0
    for first in range(0, len(lengths), GROUP):
        size += _layout(lengths, first)[2] * (channels + 1)
    panels, offset, row = np.zeros(size, np.float32), 0, 0
    for first in range(0, len(lengths), GROUP):
        lanes, _, columns = _layout(lengths, first)
        for lane in range(lanes):
            for frame in range(lengths[first + lane]):
                column = frame * lanes + lane
                at = offset + column // WIDE * WIDE * (channels + 1) + column % WIDE
                norm = np.float32(0)
                for channel in range(channels):
                    value = frames[row, channel]
                    panels[np.uint64(at + (channel + 1) * WIDE)] = np.float32(-2) * value
                    norm += value * value
                panels[at] = norm
                row += 1
        offset += columns * (channels + 1)
    return panels


@kernel
def _align(
    frames: Singles, panels: Singles, lengths: Indices, penalty: float, trace: bool
) -> tuple[Singles, Indices, Singles]:
    count, channels = frames.shape
    query = np.zeros((count + ROWS) * channels, np.float32)
    norms = np.zeros(count, np.float32)
    for i in range(count):
        norm = np.float32(0)
        for channel in range(channels):
            query[np.uint64(i * channels + channel)] = frames[i, channel]
            norm += frames[i, channel] * frames[i, channel]
        norms[i] = norm
    totals, most = np.zeros(len(lengths), np.float32), 0
    for reference in range(len(lengths) if trace else 0):
        most += count + lengths[reference]
    steps, taken, offset = np.empty((most, 3), np.int64), 0, 0
    shares = np.zeros((len(lengths), count if trace else 0), np.float32)
    kept = count + 1 if trace else 2

    for first in range(0, len(lengths), GROUP):
        lanes, longest, columns = _layout(lengths, first)
        line = columns + 2 * GROUP
        costs = np.zeros(ROWS * line, np.float32)
        sums = np.empty(kept * line, np.float32)
        for k in range(line):
            sums[k] = 0 if k < lanes else _FAR
        for i in range(count):
            if i % ROWS == 0:
                for column in range(0, columns, WIDE):
                    panel = offset + column * (channels + 1)
                    wide_tile(
                        query,
                        i * channels,
                        channels,
                        channels,
                        panels,
                        panel,
                        costs,
                        column,
                        line,
                        -_FAR,
                    )
            above, row = i % kept * line + lanes, (i + 1) % kept * line + lanes
            for k in range(GROUP):
                sums[row - lanes + k] = _FAR
            warp_row(
                costs, i % ROWS * line, sums, above, sums, row, longest, lanes, norms[i], penalty
            )
        offset += columns * (channels + 1)

        for lane in range(lanes):
            i, j = count - 1, lengths[first + lane] - 1
            at = count % kept * line + (j + 1) * lanes + lane
            totals[first + lane] = max(sums[at], 0)
            while trace and i >= 0 and j >= 0:
                steps[taken, 0], steps[taken, 1], steps[taken, 2] = first + lane, i, j
                taken += 1
                up, left = sums[at - line] + penalty, sums[at - lanes] + penalty
                both = sums[at - line - lanes] <= min(up, left)
                upward = up <= left
                rises, slides = int(both | upward), int(both | (not upward))
                before = at - rises * line - slides * lanes
                shares[first + lane, i] += sums[at] - sums[before]
                i, j, at = i - rises, j - slides, before
    return totals, steps[:taken], shares
