"""Tells a copy of a signature from a second signing.

No hand repeats its path exactly. A fingerprint is the pen's position at even steps along its
path, without dots, so timing does not enter it. A copy is a signature whose path, after an affine
map and with its ends perhaps cut, runs through those positions.

A fingerprint is a coarse picture of the signature, so it is biometric data too.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from sigverify.ink.signature import MAX_SECONDS, Floats, Signature
from sigverify.ink.tidying import tidy
from sigverify.kernels.path_fitting import misfits
from sigverify.kernels.path_sums import STEPS, SUBSTEPS, paths_without_dots, running_sums

FINGERPRINT_BYTES = 1 + 2 * STEPS
"""A version, then the x's and the y's, each axis scaled to fill a signed byte."""
_BY_TIME, _BY_DISTANCE = 1, 2
"""Versions. The first, which 0.2.0 stored, takes even steps of time through untidied ink."""

_COPY_MISFIT = 0.017
"""Just under what the two closest genuine signatures of any writer leave."""
_FEW_FINGERPRINTS = 20
_CERTAIN_MISFIT = 0.008
_SHARE_OF_USUAL = 0.46
"""A steady hand comes close to all its signatures, and a copy far closer to one than to the rest.
So between the two misfits above, a copy must also be within this share of the others' median."""
_DOT_SIZES = np.array([0.01, -0.001, 0.005, 0.02])
"""A fingerprint leaves out strokes up to the first share of the signature's size. An edit can move
a stroke across that line, or join it to others, so a candidate is tried with each. The negative
one keeps every stroke."""


def fingerprint(signature: Signature) -> bytes:
    outline = np.diff(_paths(tidy(signature))[0, :, ::SUBSTEPS])
    outline -= outline.min(axis=1, keepdims=True)
    levels = np.rint(254 * outline / (outline.max(axis=1, keepdims=True) + 1e-100)) - 127
    return bytes([_BY_DISTANCE]) + bytes(levels.astype(np.int8).tobytes())


def is_copy(
    signature: Signature, earlier: Iterable[bytes], tidied: Signature | None = None
) -> bool:
    """Whether the signature, as written, is a copy of one of the `earlier` fingerprints.

    Those may be joined end to end, and padded with blank ones. `tidied` saves tidying it again.
    """
    data = b"".join(earlier)
    if len(data) % FINGERPRINT_BYTES:
        raise ValueError(f"a fingerprint has {FINGERPRINT_BYTES} bytes")
    prints = np.frombuffer(data, np.int8).reshape(-1, FINGERPRINT_BYTES)
    versions = data[::FINGERPRINT_BYTES]
    # Among many signatures, the closest is closer by chance: about as the eighth root of the count.
    limit = _COPY_MISFIT / max(len(versions) / _FEW_FINGERPRINTS, 1) ** (1 / 8)

    def matches(path: Floats, version: int) -> bool:
        return _matches(path, prints[prints[:, 0] == version, 1:], limit)

    if _BY_DISTANCE in versions and any(
        matches(path, _BY_DISTANCE) for path in _paths(tidied or tidy(signature))
    ):
        return True
    return _BY_TIME in versions and any(
        matches(running_sums(s.t.copy(), s.x, s.y, s.contact.copy()), _BY_TIME)
        for s in (signature, tidy(signature, max_lift=MAX_SECONDS))
    )


def warm_up(signature: Signature, other: Signature) -> None:
    """Compiles, or loads from the cache, the kernels for fingerprints of each version."""
    outline = fingerprint(other)[1:]
    for version in _BY_TIME, _BY_DISTANCE:
        is_copy(signature, [bytes([version]) + outline])


def _matches(path: Floats, outlines: NDArray[np.int8], limit: float) -> bool:
    closest = float(misfits(path, outlines, limit).min())
    if closest >= limit or closest < _CERTAIN_MISFIT or len(outlines) == 1:
        return closest < limit
    others = np.sort(misfits(path, outlines, np.inf))[1:]
    return closest < _SHARE_OF_USUAL * float(np.median(others))


def _paths(s: Signature) -> Floats:
    return paths_without_dots(s.x, s.y, s.contact, s.joined(), _DOT_SIZES)
