"""The Siamese time-delay networks of Bromley et al. 1993, and its Gaussian model of a signer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from sigverify.errors import ModelError, TemplateError
from sigverify.ink import copies
from sigverify.ink.signature import Floats, Signature
from sigverify.kernels.network import Activation, Layer, Network
from sigverify.storage import Arrays, pack_template, unpack_template
from sigverify.verifier import OperatingPoint, Result
from sigverify.verifiers.base import PenVerifier
from sigverify.verifiers.bromley_features import FEATURES, POINTS, features
from sigverify.verifiers.screening import Reference
from sigverify.verifiers.thresholds import Thresholds, settings_of


class LayerShape(NamedTuple):
    inputs: int
    outputs: int
    width: int
    stride: int
    average: int


ARCHITECTURES = {
    1: (LayerShape(8, 12, 11, 3, 1), LayerShape(12, 16, 10, 3, 1)),
    2: (LayerShape(8, 6, 9, 1, 3), LayerShape(6, 4, 8, 1, 3)),
}
MODELLED = 6
"""A signer is modelled by their last six signatures."""
_PRIOR_SIGNATURES = 1
_MOST_VARIANCE = 2.0


class Inputs(msgspec.Struct, frozen=True):
    """Which eight of the ten features a network takes, and what each is divided by."""

    names: list[str]
    scales: list[float]
    pen_up: bool

    def __post_init__(self) -> None:
        if len(self.scales) != len(self.names) or not set(self.names) <= set(FEATURES):
            raise ValueError("inputs must be features of the paper, each with a scale")

    def of(self, signature: Signature) -> Floats:
        columns = [FEATURES.index(name) for name in self.names]
        return features(signature, self.pen_up)[:, columns] / self.scales


class Settings(msgspec.Struct, frozen=True):
    architecture: int
    inputs: Inputs
    usual_variance: float
    calibration: Thresholds


@dataclass(frozen=True, eq=False, repr=False)
class Gaussian:
    """Independent features that share one variance."""

    mean: Floats
    variance: float

    @classmethod
    def fit(cls, vectors: Sequence[Floats], usual_variance: float) -> "Gaussian":
        """The variance leans on the usual one, and is capped so that sloppiness earns little."""
        last = np.array(vectors[-MODELLED:])
        squares = len(last) * float(last.var(axis=0).mean()) + _PRIOR_SIGNATURES * usual_variance
        variance = squares / (len(last) - 1 + _PRIOR_SIGNATURES)
        return cls(last.mean(axis=0), min(variance, _MOST_VARIANCE * usual_variance))

    def log_p_yes(self, vector: Floats) -> float:
        """The logarithm of the paper's p-yes: the density itself overflows a float."""
        squares = float(np.square(vector - self.mean).sum())
        return -(squares / self.variance + len(vector) * math.log(2 * math.pi * self.variance)) / 2


@dataclass(frozen=True, eq=False, repr=False)
class BromleyTemplate:
    model_id: str
    gaussian: Gaussian
    fingerprints: tuple[bytes, ...]

    def to_bytes(self) -> bytes:
        mean, variance = self.gaussian.mean, np.array([self.gaussian.variance])
        prints = np.frombuffer(b"".join(self.fingerprints), np.uint8)
        arrays: Arrays = {"mean": mean, "variance": variance, "fingerprints": prints}
        return pack_template(self.model_id, arrays)


def log_p_yes(references: list[Floats], tests: list[Floats], usual_variance: float) -> list[float]:
    return list(map(Gaussian.fit(references, usual_variance).log_p_yes, tests))


def network(architecture: int, arrays: Arrays) -> Network:
    return Network(
        [
            Layer(arrays[f"{i}.weight"], arrays[f"{i}.bias"], stride, 0, Activation.TANH, average)
            for i, (_, _, _, stride, average) in enumerate(ARCHITECTURES[architecture])
        ]
    )


def feature_vector(subnetwork: Network, frames: Floats) -> Floats:
    """Of unit length, since training shapes only the angles between vectors."""
    outputs = subnetwork(frames).ravel().astype(np.float64)
    return outputs / math.sqrt(outputs @ outputs + 1e-30)


class BromleyVerifier(PenVerifier[BromleyTemplate]):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.settings = settings_of(self._model, Settings)
        try:
            self.network = network(self.settings.architecture, self._model.arrays)
            self._size = self.network(np.zeros((POINTS, len(self.settings.inputs.names)))).size
        except (KeyError, ValueError):
            raise ModelError(f"model {self.name!r} is not one of the 1993 networks") from None

    def vector(self, signature: Signature) -> Floats:
        return feature_vector(self.network, self.settings.inputs.of(signature))

    def _build(self, references: list[Reference], learned: list[Reference]) -> BromleyTemplate:
        signatures = [own.signature for own in references + learned]
        prints = tuple(own.fingerprint for own in references + learned)
        gaussian = Gaussian.fit(list(map(self.vector, signatures)), self.settings.usual_variance)
        return BromleyTemplate(self.model_id, gaussian, prints)

    def _judge(
        self, template: BromleyTemplate, signature: Signature, point: OperatingPoint
    ) -> Result:
        distance = -template.gaussian.log_p_yes(self.vector(signature))
        count = min(len(template.fingerprints), MODELLED)
        return self.settings.calibration.at(count).result(distance, point)

    def _unpack(self, data: bytes) -> BromleyTemplate:
        arrays = unpack_template(self.model_id, data)
        mean, variance, prints = (
            arrays.get(name, np.empty(0)) for name in ("mean", "variance", "fingerprints")
        )
        if (
            (mean.shape, variance.shape) != ((self._size,), (1,))
            or not 0 < variance[0] <= _MOST_VARIANCE * self.settings.usual_variance
            or prints.dtype != np.uint8
            or not prints.size
            or prints.size % copies.FINGERPRINT_BYTES
        ):
            raise TemplateError("the template is damaged (malformed contents)")
        fingerprints = tuple(map(bytes, prints.reshape(-1, copies.FINGERPRINT_BYTES)))
        return BromleyTemplate(self.model_id, Gaussian(mean, float(variance[0])), fingerprints)
