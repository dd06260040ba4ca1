"""The forward pass of a time-delay network.

Activations are time-major, so a convolution's window is one contiguous run and a layer is a
matrix product over overlapping rows. The product is of 16-bit integers, of which a vector holds
twice as many as floats; outputs are right to about a thousandth of their size.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sigverify.errors import ModelError
from sigverify.kernels.jit import Indices, Singles, helper, kernel
from sigverify.kernels.simd import (
    LANES,
    NARROW_ROWS,
    ROWS,
    SPLIT,
    WIDE,
    add_vectors,
    aligned,
    narrow_paired_tile,
    narrow_tile,
    round_into,
    split,
    wide_paired_tile,
    wide_tile,
)

_SPARE_ROWS = 2 * max(ROWS, NARROW_ROWS)
_LARGEST_INPUT = 2**14 - 1
"""The sum of two must fit 16 bits."""
_WINOGRAD = np.array([[0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [1, 0, 0], [0, 0, 1]])
"""F(2, 3): a convolution of width 3 makes two frames from four products, not six."""


class Activation(IntEnum):
    NONE = 0
    RELU = 1
    TANH = 2


_RELU, _TANH = int(Activation.RELU), int(Activation.TANH)


@dataclass(frozen=True, eq=False)
class Layer:
    """A convolution over time as `torch.nn.Conv1d` has it, an activation, then averaging."""

    weight: NDArray[Any]
    """Outputs x inputs x width."""
    bias: NDArray[Any]
    stride: int = 1
    padding: int = 0
    activation: Activation = Activation.NONE
    average: int = 1
    """Each run of this many frames becomes one; a remainder is dropped."""


class Network:
    """Maps frames x inputs to frames x outputs. Safe to share between threads."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        table, panels, offset = [], [], 0
        self.inputs = channels = layers[0].weight.shape[1]
        for layer in layers:
            outputs, inputs, width = layer.weight.shape
            if inputs != channels or layer.bias.shape != (outputs,) or not layer.weight.size:
                raise ModelError("the network's layers do not fit together")
            if min(layer.stride, layer.average) < 1 or layer.padding < 0:
                raise ModelError("a layer's stride, padding or averaging is out of range")
            tile = min(WIDE, LANES, key=lambda tile: -(-outputs // tile) * tile)
            paired = (width, layer.stride, inputs % SPLIT, outputs % tile) == (3, 1, 0, 0)
            unit, panel = _to_panels(layer, tile, paired)
            bits = np.float32(unit).view(np.int32)  # Kept in the table of integers.
            shape = (outputs, width, layer.stride, layer.padding, layer.average)
            table.append((*shape, layer.activation, tile, paired, offset, int(bits)))
            panels.append(panel)
            channels, offset = outputs, offset + len(panel)
        self.layers = tuple(layers)
        self._table = np.array(table, np.int64)
        self._panels = np.concatenate(panels, out=aligned.py_func(offset))  # type: ignore[attr-defined]

    def __call__(self, frames: NDArray[Any]) -> Singles:
        if frames.ndim != 2 or frames.shape[1] != self.inputs:
            raise ValueError(f"the network takes frames of {self.inputs} channels")
        frames = np.ascontiguousarray(frames, np.float32)
        return _forward(frames, self._table, self._panels)


def _to_panels(layer: Layer, tile: int, paired: bool) -> tuple[float, Singles]:
    """The weights' unit, and panels of `tile` outputs as tiles.py lays them out."""
    taps = layer.weight.transpose(0, 2, 1).astype(np.float64)
    weights = (_WINOGRAD @ taps if paired else taps).reshape(len(taps), -1)
    outputs, depth = weights.shape
    # The finest unit for which each weight fits 16 bits and no sum can overflow 32.
    reach = np.abs(taps).sum(axis=(1, 2)).max() / (2**31 / _LARGEST_INPUT - 2 * depth)
    unit = max(np.abs(weights).max() / 32_767, reach, 1e-15)
    columns = np.zeros((-(-outputs // tile) * tile, 1 + (depth + 1) // 2), np.float32)
    columns[:outputs, 0] = layer.bias
    columns.view(np.int16)[:outputs, 2 : 2 + depth] = np.rint(weights / unit)
    return unit, columns.reshape(-1, tile, columns.shape[1]).transpose(0, 2, 1).ravel()


@helper
def _tanh(values: Singles) -> None:
    """Lambert's continued fraction, cut short; within 4e-6 of tanh."""
    f = np.float32
    for i in range(len(values)):
        x = min(max(values[i], f(-7)), f(7))
        s = x * x
        above = f(654729075) + s * (f(91891800) + s * (f(2837835) + s * (f(25740) + s * f(55))))
        below = f(315315) + s * (f(1485) + s)
        below = f(654729075) + s * (f(310134825) + s * (f(18918900) + s * below))
        values[i] = x * above / below


@helper
def _average(values: Singles, frames: int, channels: int, run: int) -> Singles:
    means = np.empty(frames * channels + LANES, np.float32)
    for column in range((channels - 1) // LANES * LANES, -1, -LANES):
        for frame in range(frames):
            at = frame * channels
            add_vectors(values, at * run + column, channels, run, means, at + column, 1 / run)
    return means[: frames * channels]


@kernel
def _forward(frames: Singles, table: Indices, panels: Singles) -> Singles:
    count, channels = frames.shape
    size, length, inputs = 0, count, channels
    for layer in range(len(table)):
        outputs, width, stride, padding = table[layer, :4]
        size = max(size, (length + 2 * padding + width + stride * _SPARE_ROWS) * inputs)
        length, inputs = (length + 2 * padding) // stride + 1, outputs
        size = max(size, (length + _SPARE_ROWS) * outputs)
    buffer = aligned(size + WIDE + 3 * size // 2 + 1)
    source = buffer[size + WIDE :].view(np.int16)
    values = frames.reshape(frames.size)

    for layer in range(len(table)):
        outputs, width, stride, padding, average, activation = table[layer, :6]
        tile, paired, offset, bits = table[layer, 6:]
        margin = padding * channels
        for i in range(margin):
            source[i] = source[margin + len(values) + i] = 0
        unit = round_into(values, source[margin:], _LARGEST_INPUT)
        unit *= np.int32(bits).view(np.float32)
        count = max((count + 2 * padding - width) // stride + 1, 0)
        hop, depth = stride * channels, (width * channels + 1) // 2
        floor = np.float32(0 if activation == _RELU else -np.inf)
        rows, lines, first = ROWS if tile == WIDE else NARROW_ROWS, depth, 0
        if paired:
            for frame in range(0, count * channels, 2 * channels):
                for at in range(frame, frame + channels, SPLIT):
                    split(source, at, source, size + frame + at, channels)
            rows, lines, first, hop, depth = 2 * rows, 2 * channels, size, 2 * hop, channels // 2
        apart = 2 * hop if paired else hop
        # Last panel first: its unused columns spill into the next row, and are overwritten.
        for column in range((outputs - 1) // tile * tile, -1, -tile):
            panel = offset + column * (lines + 1)
            for row in range(0, count, rows):
                start, at = first + row * hop, row * outputs + column
                job = source, start, apart, depth, panels, panel, buffer, at, outputs, unit, floor
                if paired and tile == WIDE:
                    wide_paired_tile(*job)
                elif paired:
                    narrow_paired_tile(*job)
                elif tile == WIDE:
                    wide_tile(*job)
                else:
                    narrow_tile(*job)
        values, channels = buffer[: count * outputs], outputs
        if activation == _TANH:
            _tanh(values)
        if average > 1:
            count //= average
            values = _average(buffer, count, channels, average)
    return values.reshape(count, channels)
