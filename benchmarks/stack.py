"""The default verifier's cues on NumPy, SciPy, ONNX Runtime and dtaidistance: the baseline.

It borrows our own tidying, and leaves out the checks for stray ink and for copies, which our side
is timed with.
"""

from collections.abc import Callable, Sequence

import numpy as np
import onnxruntime
from dtaidistance import dtw_cc
from onnx import TensorProto, helper, numpy_helper
from scipy.interpolate import CubicHermiteSpline
from scipy.ndimage import correlate1d

from sigverify import Signature
from sigverify.ink.tidying import MAX_LIFT, Tidied, tidy_up
from sigverify.kernels import features
from sigverify.kernels.network import Activation, Layer
from sigverify.verifiers.tdnn import costs, encoder, gallery
from sigverify.verifiers.tdnn.template import Specimen


def onnx_network(layers: Sequence[Layer], steps: int | None = None) -> Callable:
    """Maps 1 x channels x steps to the same. A fixed `steps` lets the runtime plan ahead."""
    nodes, weights = [], []

    def add(operator: str, *inputs: str, **attributes: object) -> None:
        source = nodes[-1].output[0] if nodes else "x"
        nodes.append(
            helper.make_node(operator, [source, *inputs], [f"v{len(nodes)}"], **attributes)
        )

    # As images one row high, which is the form that ONNX Runtime has its fastest kernels for.
    for n, layer in enumerate(layers):
        weights.append(numpy_helper.from_array(np.float32(layer.weight[:, :, None]), f"w{n}"))
        weights.append(numpy_helper.from_array(np.float32(layer.bias), f"b{n}"))
        add("Conv", f"w{n}", f"b{n}", strides=[1, layer.stride], pads=[0, layer.padding] * 2)
        if layer.activation != Activation.NONE:
            add(layer.activation.name.title())
        if layer.average > 1:
            add("AveragePool", kernel_shape=[1, layer.average], strides=[1, layer.average])
    shape = [1, layers[0].weight.shape[1], 1, steps or "steps"]
    graph = helper.make_graph(
        nodes,
        "tdnn",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, None)],
        weights,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda x: session.run(None, {"x": x})[0]


class Stack:
    """An enrolled signer, on a pad with pressure and hover."""

    def __init__(self, layers: Sequence[Layer], references: Sequence[Signature]) -> None:
        self.network = onnx_network(layers)
        tidied = list(map(tidy_up, references))
        self.upright = gallery.upright([Specimen.of(own).hovering for own in tidied])
        tracks = [track(own.signature) for own in tidied]
        self.usual = np.mean(list(map(summary, tracks, tidied)), axis=0)
        self.references = [self.encode(own)[0] for own in tracks]

    def encode(self, track: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = inputs(track, self.upright)
        outputs = self.network(rows[None, :, None])[0, :, 0]
        learned = outputs[:-1] / np.linalg.norm(outputs[:-1], axis=0)
        plain = rows[: encoder.PLAIN_CHANNELS, :: encoder.STRIDE] * encoder.PLAIN_WEIGHT
        weights = np.exp(outputs[-1].clip(-encoder.MAX_LOG_WEIGHT, encoder.MAX_LOG_WEIGHT))
        return np.vstack([learned, plain]).T.astype(float, "C"), weights

    def cues(self, signature: Signature) -> gallery.Cues:
        rows = track((tidied := tidy_up(signature)).signature)
        frames, weights = self.encode(rows)
        nearest, motions, skipped = [], [], []
        for reference in self.references:
            i, j = np.array(dtw_cc.warping_path_ndim(frames, reference, frames.shape[1])).T
            apart = frames[i] - (aligned := reference[j])
            ways = reference.take([j - 1, j + 1], axis=0, mode="clip") - aligned
            towards, lengths = (np.einsum("kij,kij->ki", ways, v) for v in (apart[None], ways))
            way = towards.argmax(axis=0), np.arange(len(j))
            along = (towards[way] / (lengths[way] + 1e-9)).clip(0, 1)
            cost = np.einsum("ij,ij->i", apart, apart)
            cost -= along * (2 * towards[way] - along * lengths[way])
            nearest.append(np.minimum.reduceat(cost, np.searchsorted(i, np.arange(len(frames)))))
            motion = np.square(apart[:, costs.MOTION_FROM : costs.MOTION_TO]).sum()
            motions.append(motion / np.sqrt(len(frames) * len(reference)))
            skipped.append(np.count_nonzero(i[2:] == i[:-2]) / len(reference))
        closeness = ((np.array(nearest) + costs.LEAST_COST) ** -2).mean(axis=0)
        ink, pace, pauses, level = summary(rows, tidied) - self.usual
        return gallery.Cues(
            -np.average(np.log(closeness), weights=weights) / 2,
            np.log(np.mean(motions)),
            max(min(skipped) - gallery.MAX_SKIPPED, 0),
            *np.clip([-ink, -pace, pauses, level, -level], 0, gallery.MAX_LOG_RATIO),
        )


def summary(track: np.ndarray, tidied: Tidied) -> np.ndarray:
    point, inked = track[0] + 1j * track[1], track[3].sum()
    ink = np.abs(np.diff(point)) @ track[3, 1:] / point.std()
    return np.log([ink, ink / inked, MAX_LIFT + tidied.pauses, track[2].sum() / inked])


def track(s: Signature) -> np.ndarray:
    steps = min(int(s.duration * features.RATE + 1.5), features.MAX_STEPS)
    t = np.linspace(s.t[0], s.t[-1], 2 * steps - 1)
    joined, before = s.joined(), np.searchsorted(s.t[1:-1], t)
    down = joined[before]
    x, y, pressure = (np.interp(t, s.t, values) for values in (s.x, s.y, s.pressure))
    for a in np.flatnonzero(~joined & s.contact[:-1] & s.contact[1:]):  # Lifts that were not seen.
        points, ends = np.column_stack([s.x, s.y]), [a, a + 1]
        velocities = (points[[a, a + 3]] - points[[a - 2, a + 1]]) / (s.t[a] - s.t[a - 2])
        curve = CubicHermiteSpline(s.t[ends], points[ends], velocities)
        x[before == a], y[before == a] = curve(t[before == a]).T
    return correlate1d([x, y, pressure * down, down], features.SMOOTHING, mode="nearest")[:, ::2]


def inputs(track: np.ndarray, upright: np.ndarray) -> np.ndarray:
    point, pressure, down = track[0] + 1j * track[1], track[2], track[3]
    travelled = np.abs(np.diff(point, prepend=point[0])).cumsum()
    goals = travelled[-1] * (np.arange(features.OUTLINE_POINTS) + 0.5) / features.OUTLINE_POINTS
    point *= np.exp(1j * np.angle(np.vdot(np.interp(goals, travelled, point), upright)))
    velocity = np.gradient(point)
    velocity *= down.sum() / (np.abs(velocity) @ down)
    speed = np.abs(velocity)
    heading = velocity / (speed + 0.05)
    push = np.gradient(velocity) * heading.conj()
    turning = push.imag / (speed + 0.1)
    radius = (speed + 0.05) / (speed + 0.15 + 5 * np.abs(turning))
    force = pressure * down.sum() / pressure.sum()
    rows = np.array(
        [
            *(point.real, point.imag, velocity.real, velocity.imag, speed),
            *(heading.real, heading.imag, push.real, push.imag, turning, radius),
            *(force, np.gradient(force), 2 * down - 1.5, 2 * np.sqrt(speed) - 2),
            np.linspace(-1.5, 1.5, len(speed)),
        ],
        np.float32,
    )
    centred = rows[: features.STANDARDISED] - rows[: features.STANDARDISED].mean(1, keepdims=True)
    rows[: features.STANDARDISED] = centred / np.sqrt((centred**2).mean(1, keepdims=True) + 1e-4)
    return rows
