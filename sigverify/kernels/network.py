"""The forward pass of a time-delay network.

Activations are time-major, so a convolution's window is one contiguous run and a layer is a
matrix product over overlapping rows.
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
    WIDE,
    aligned,
    narrow_tile,
    wide_tile,
    winograd_merge,
    winograd_split,
)

_SPARE_ROWS = 2 * ROWS
_PAIRED = 0
"""In place of a tile's width: the layer makes two frames from four products, not six."""
_WINOGRAD = np.array([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]])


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
            taps = layer.weight.transpose(2, 1, 0)
            if (width, layer.stride, inputs % LANES, outputs % WIDE) == (3, 1, 0, 0):
                lines = np.zeros((4, 1 + inputs, outputs))
                lines[1, 0], lines[:, 1:] = layer.bias, np.einsum("pw,wio->pio", _WINOGRAD, taps)
                tile = _PAIRED
            else:
                lines = np.vstack([layer.bias, taps.reshape(-1, outputs)])
            panels.append(to_panels(lines.reshape(-1, outputs), tile or WIDE))
            shape = (outputs, width, layer.stride, layer.padding, layer.average)
            table.append((*shape, layer.activation, tile, offset))
            channels, offset = outputs, offset + len(panels[-1])
        self.layers = tuple(layers)
        self._table = np.array(table, np.int64)
        self._panels = aligned(np.concatenate(panels))

    def __call__(self, frames: NDArray[Any]) -> Singles:
        if frames.ndim != 2 or frames.shape[1] != self.inputs:
            raise ValueError(f"the network takes frames of {self.inputs} channels")
        return _forward(np.ascontiguousarray(frames, np.float32), self._table, self._panels)


def to_panels(matrix: NDArray[Any], tile: int) -> Singles:
    """Cuts a matrix into panels of `tile` columns, as the tiles read them."""
    padded = np.zeros((len(matrix), -(-matrix.shape[1] // tile) * tile), np.float32)
    padded[:, : matrix.shape[1]] = matrix
    return padded.reshape(len(matrix), -1, tile).transpose(1, 0, 2).ravel()


@helper
def _clear(values: Singles, start: int, stop: int) -> None:
    for i in range(np.uint64(start), np.uint64(stop)):
        values[i] = 0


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
def _average(values: Singles, frames: int, channels: int, run: int) -> None:
    for frame in range(frames):
        for channel in range(channels):
            total = np.float32(0)
            for k in range(run):
                total += values[np.uint64((frame * run + k) * channels + channel)]
            values[np.uint64(frame * channels + channel)] = total / np.float32(run)


@helper
def _paired(
    room: Singles,
    source: int,
    target: int,
    count: int,
    inputs: int,
    outputs: int,
    panels: Singles,
    floor: np.float32,
) -> None:
    """A convolution of width 3 by Winograd's F(2, 3), a tile of frame pairs at a time."""
    scratch, hop = np.empty(4 * ROWS * (WIDE + inputs), np.float32), 4 * inputs
    parts = 4 * ROWS * WIDE
    for first in range(0, count, 2 * ROWS):
        for pair in range(ROWS):
            start = source + (first + 2 * pair) * inputs
            for k in range(0, inputs, LANES):
                winograd_split(room, start + k, scratch, parts + pair * hop + k, inputs)
        for column in range(0, outputs, WIDE):
            for n in range(4):
                start, panel = parts + n * inputs, (4 * column + n * WIDE) * (inputs + 1)
                wide_tile(
                    scratch, start, hop, inputs, panels, panel, scratch, n * WIDE, 4 * WIDE, -np.inf
                )
            for pair in range(ROWS):
                at = target + (first + 2 * pair) * outputs + column
                for k in range(0, WIDE, LANES):
                    winograd_merge(scratch, 4 * WIDE * pair + k, room, at + k, outputs, floor)


@kernel
def _forward(frames: Singles, table: Indices, panels: Singles) -> Singles:
    count, channels = frames.shape
    length, widest, margin, spare = count, channels, 0, 0
    for layer in range(len(table)):
        widest, margin = max(widest, table[layer, 0]), max(margin, table[layer, 3])
        length, spare = length + 2 * table[layer, 3], max(spare, table[layer, 2] * _SPARE_ROWS)
    margin *= widest
    size = margin + (length + spare) * widest + WIDE
    room = np.empty(2 * size, np.float32)
    source, target = margin, size + margin
    flat, first = frames.reshape(frames.size), room[source:]
    for i in range(len(flat)):
        first[i] = flat[i]

    for layer in range(len(table)):
        outputs, width, stride, padding, average, activation, tile, offset = table[layer]
        end = source + count * channels
        _clear(room, source - padding * channels, source)
        _clear(room, end, end + (padding + stride * _SPARE_ROWS) * channels)
        source -= padding * channels
        count = max((count + 2 * padding - width) // stride + 1, 0)
        hop, depth = stride * channels, width * channels
        floor = np.float32(0 if activation == _RELU else -np.inf)
        if tile == _PAIRED:
            _paired(room, source, target, count, channels, outputs, panels[offset:], floor)
        else:
            # Last panel first: its unused columns spill into the next row, which the others mend.
            for column in range((outputs - 1) // tile * tile, -1, -tile):
                panel = offset + column * (depth + 1)
                for row in range(0, count, ROWS if tile == WIDE else NARROW_ROWS):
                    start, at = source + row * hop, target + row * outputs + column
                    if tile == WIDE:
                        wide_tile(room, start, hop, depth, panels, panel, room, at, outputs, floor)
                    else:
                        narrow_tile(
                            room, start, hop, depth, panels, panel, room, at, outputs, floor
                        )
        if activation == _TANH:
            _tanh(room[target : target + count * outputs])
        if average > 1:
            count //= average
            _average(room[target:], count, outputs, average)
        source, target, channels = target, source + padding * channels, outputs

    result, last = np.empty(count * channels, np.float32), room[source:]
    for i in range(len(result)):
        result[i] = last[i]
    return result.reshape(count, channels)
