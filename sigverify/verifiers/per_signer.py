"""What the two verifiers that train a network for each signer have in common."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sigverify.errors import EnrollmentError, ModelError
from sigverify.kernels.jit import Singles
from sigverify.storage import Model
from sigverify.verifiers.screening import set_aside


class Cohort:
    """Features of synthetic writers, used as negative examples since a shop has no forgeries."""

    def __init__(self, features: NDArray[Any]) -> None:
        self._mean = features.mean(0, dtype=np.float32)
        deviations = features.std(0, dtype=np.float32)
        # A feature that synthetic writers hardly vary must not drown the rest for a real one.
        self._scale = np.maximum(deviations, np.median(deviations) / 2)
        self.examples = self.standardise(features)

    @classmethod
    def of(cls, model: Model, width: int) -> "Cohort":
        features = model.arrays.get("cohort")
        if features is None or features.shape[1:] != (width,) or len(features) < 2:
            raise ModelError(f"model {model.name!r} has no cohort of {width} features")
        return cls(features)

    def standardise(self, features: NDArray[Any]) -> Singles:
        standard: Singles = ((features - self._mean) / self._scale).astype(np.float32)
        return standard


def require_one_writer(alike: NDArray[np.bool_]) -> None:
    """`alike` tells for each pair of references whether one hand could have written both."""
    joined = alike | alike.T | np.eye(len(alike), dtype=np.bool_)
    for _ in range(len(alike).bit_length()):
        joined = joined @ joined
    group = joined[joined.sum(1).argmax()]
    if 2 * group.sum() <= len(group):
        raise EnrollmentError("the references are too unlike each other to be one person's")
    set_aside([None if member else "unlike the others" for member in group])


def generator_for(features: NDArray[Any]) -> np.random.Generator:
    """Seeded by the references, so that a template that is rebuilt gives the same verdicts."""
    return np.random.default_rng(zlib.crc32(features.tobytes()))
