"""Batches for the 1993 networks: synthetic writers, and real ones altered into new writers."""

import zlib
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sigverify.evaluation import Writer
from sigverify.evaluation.degradations import without_hover
from sigverify.ink.signature import Floats, Signature, require_dynamics
from sigverify.ink.tidying import tidy
from sigverify.kernels.jit import Singles
from sigverify.research.training.synthetic import synthetic_writer
from sigverify.verifiers.bromley_features import features

GENUINE, FORGED = 6, 3
"""Signatures of each writer in a batch."""
SYNTHETIC_WRITERS = 1000
VERSIONS = 16
"""Of each real writer, counting the unaltered one."""
_SYNTHETIC, _REAL = 6, 10
"""Writers in a batch."""
_ONE_VISIT = 0.6
"""The share of writers in a batch whose genuine signatures come from one visit."""


class Alteration(NamedTuple):
    """Done alike to all of a writer's signatures, it makes a new writer with true forgeries."""

    linear: Floats
    tempo: float
    backward: bool

    @classmethod
    def drawn(cls, rng: Generator) -> "Alteration":
        angle = rng.normal(0, 0.25)
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        shear = np.array([[rng.lognormal(0, 0.25), rng.normal(0, 0.3)], [0, 1]])
        mirror = np.diag(rng.choice([-1, 1], 2, p=[0.25, 0.75]))
        return cls(mirror @ turn @ shear, rng.lognormal(0, 0.2), rng.random() < 0.25)

    def of(self, s: Signature) -> Signature:
        way = -1 if self.backward else 1
        x, y = (self.linear @ [s.x, s.y])[:, ::way]
        starts = np.flatnonzero(np.append(True, ~s.joined()[::way])).tolist()
        return Signature(way * self.tempo * s.t[::way], x, y, s.contact[::way], starts=starts)


class Examples:
    """Keeps each writer's features, as versions x signatures x features x time."""

    def __init__(self, columns: list[int], pen_up: bool, seed: int) -> None:
        self._columns, self._pen_up, self._seed = columns, pen_up, seed
        self._frames = cache(self._make_frames)

    def scales(self, writers: Sequence[Writer]) -> Singles:
        """What each feature is divided by, so that the majority of its values lie within 1."""
        sample = np.concatenate([self._frames(w, VERSIONS)[0, : len(w.first)] for w in writers])
        return np.asarray(np.percentile(np.abs(sample), 60, axis=(0, 2)).clip(1), np.float32)

    def batch(self, writers: Sequence[Writer], rng: Generator) -> Singles:
        """Writers x signatures x features x time."""
        numbers = rng.integers(SYNTHETIC_WRITERS, size=_SYNTHETIC).tolist()
        chosen = [(_invented(self._seed, number), 1) for number in numbers]
        chosen += [(writers[n], VERSIONS) for n in rng.integers(len(writers), size=_REAL)]
        return np.array([self._frames(w, n)[rng.integers(n), _drawn(w, rng)] for w, n in chosen])

    def _make_frames(self, writer: Writer, versions: int) -> Singles:
        rng = np.random.default_rng([self._seed, zlib.crc32(writer.id.encode())])
        own = [tidy(require_dynamics(ink)) for ink in writer.genuine + writer.forged]
        altered = (list(map(Alteration.drawn(rng).of, own)) for _ in range(versions - 1))
        return np.array(
            [[features(s, self._pen_up).T[self._columns] for s in v] for v in (own, *altered)],
            np.float32,
        )


@cache
def _invented(seed: int, number: int) -> Writer:
    """Every other one signs on a pad with hover."""
    writer = synthetic_writer(seed, number, FORGED)
    return writer.map(lambda ink: without_hover(require_dynamics(ink))) if number % 2 else writer


def _drawn(writer: Writer, rng: Generator) -> list[int]:
    """Places among the writer's genuine signatures followed by the forgeries."""
    ranks = rng.random(len(writer.genuine))
    if rng.random() < _ONE_VISIT:
        ranks[: len(writer.first)] += 1 if rng.random() < 0.5 else -1
    forged = len(ranks) + rng.permutation(len(writer.forged))
    return [*ranks.argsort()[:GENUINE].tolist(), *(forged.tolist() * FORGED)[:FORGED]]
