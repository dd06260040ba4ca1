"""A signature as the network sees it, and the frames that the network makes of it."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sigverify.errors import ModelError
from sigverify.ink.tidying import MAX_LIFT
from sigverify.kernels.features import (
    CHANNELS,
    RATE,
    X,
    Y,
    features,
    ink_and_pace,
    outline,
    pressure_level,
)
from sigverify.kernels.jit import Singles, kernel
from sigverify.kernels.network import Activation, Layer, Network
from sigverify.storage import Arrays

STRIDE = 2
PLAIN_CHANNELS = 12
PLAIN_WEIGHT = 0.5 / math.sqrt(PLAIN_CHANNELS)
"""A frame ends with the first input channels, which tell strangers apart with no training."""
MAX_LOG_WEIGHT = 3.0

Points = NDArray[np.complex128]


class View(NamedTuple):
    """Which of a pad's optional abilities a comparison uses."""

    pressure: bool
    hover: bool


class Summary(NamedTuple):
    """Logarithms of what describes a signature as a whole."""

    ink: float
    pace: float
    pauses: float
    level: float
    """The mean pressure, or NaN if the pad has none."""


class Trace:
    """One signature's track, with or without its hover points. `pauses` is `Tidied`'s."""

    def __init__(self, track: Singles, pauses: float) -> None:
        self.track, self.pauses, self.seconds = track, pauses, track.shape[1] / RATE
        level = pressure_level(track)
        self.summary = Summary(*ink_and_pace(track), math.log(MAX_LIFT + pauses), level)
        self.has_pressure = not math.isnan(level)

    @cached_property
    def outline(self) -> Points:
        return outline(self.track)

    @cached_property
    def places(self) -> Points:
        return _places(self.track)

    @cached_property
    def aspect(self) -> float:
        """The logarithm of length over breadth."""
        centred = self.places - self.places.mean()
        total, along = np.vdot(centred, centred).real, abs(centred @ centred)
        return math.log((total + along + 1e-30) / (total - along + 1e-3 * total + 1e-30)) / 2

    def inputs(self, upright: Points, pressure: bool) -> Singles:
        """The network's input, after turning the signature to lie as `upright` does."""
        return features(self.track, complex(np.vdot(self.outline, upright)), pressure)


class Encoded(NamedTuple):
    frames: Singles
    weights: Singles
    """How much each frame says about the writer. Lifts, above all, say little."""


class Encoder:
    """The network. Only its input is padded, so that training can join signatures end to end.

    Its last output is the log of the frame's weight, unless it is of the `first_design`, that of
    release 0.2.0.
    """

    def __init__(self, arrays: Arrays, first_design: bool = False) -> None:
        self.first_design = first_design
        try:
            pairs = [(arrays[f"{n}.weight"], arrays[f"{n}.bias"]) for n in range(len(arrays) // 2)]
            widths = [weight.shape[2] for weight, _ in pairs]
            fits = pairs[0][0].shape[1] == CHANNELS and all(width % 2 for width in widths)
            fits &= len(pairs[-1][1]) % 2 == (0 if first_design else 1)
        except (KeyError, IndexError):
            fits = False
        if not fits:
            raise ModelError("the model's arrays are not this release's network")
        self.network = Network(
            [
                Layer(
                    weight,
                    bias,
                    stride=1 if n else STRIDE,
                    padding=0 if n else reach(widths),
                    activation=Activation.RELU if n < len(pairs) - 1 else Activation.NONE,
                )
                for n, (weight, bias) in enumerate(pairs)
            ]
        )

    def __call__(self, inputs: Singles) -> Encoded:
        return Encoded(*_frames(self.network(inputs), inputs, not self.first_design))


def reach(widths: list[int]) -> int:
    """How many input steps a frame sees on each side."""
    return widths[0] // 2 + STRIDE * sum(width // 2 for width in widths[1:])


@kernel
def _places(track: Singles) -> Points:
    """Where the pen is at each frame."""
    places = np.empty((track.shape[1] - 1) // STRIDE + 1, np.complex128)
    for frame in range(len(places)):
        places[frame] = complex(track[X, frame * STRIDE], track[Y, frame * STRIDE])
    return places


@kernel
def _frames(outputs: Singles, inputs: Singles, weighted: bool) -> tuple[Singles, Singles]:
    """Each output scaled to unit length and followed by the plain channels, and its weight."""
    count, learned = len(outputs), outputs.shape[1] - weighted
    weights, limit = np.ones(count, np.float32), np.float32(MAX_LOG_WEIGHT)
    frames = np.empty((count, learned + PLAIN_CHANNELS), np.float32)
    for i in range(count):
        norm = np.float32(1e-12)
        for channel in range(learned):
            norm += outputs[i, channel] * outputs[i, channel]
        scale = np.float32(1) / np.sqrt(norm)
        for channel in range(learned):
            frames[i, channel] = outputs[i, channel] * scale
        for channel in range(PLAIN_CHANNELS):
            frames[i, learned + channel] = inputs[i * STRIDE, channel] * np.float32(PLAIN_WEIGHT)
        if weighted:
            weights[i] = np.exp(min(max(outputs[i, learned], -limit), limit))
    return frames, weights
