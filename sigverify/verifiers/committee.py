"""NeuralSignX (Heinen, Engel and Osório): three specialists of five small networks a signer."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from sigverify.errors import TemplateError
from sigverify.ink.copies import FINGERPRINT_BYTES
from sigverify.ink.signature import Ink, Signature, require_dynamics
from sigverify.ink.tidying import tidy
from sigverify.kernels.jit import Singles
from sigverify.kernels.perceptron import Perceptron
from sigverify.storage import pack_template, unpack_template
from sigverify.verifier import MAX_LEARNED, MAX_REFERENCES, OperatingPoint, Result
from sigverify.verifiers import per_signer
from sigverify.verifiers.base import PenVerifier
from sigverify.verifiers.committee_features import (
    COUNT,
    CROSSINGS,
    DENSITY,
    MOTION,
    Motion,
    features,
)
from sigverify.verifiers.per_signer import Cohort
from sigverify.verifiers.screening import Reference
from sigverify.verifiers.thresholds import Thresholds

EPOCHS = 1000
DECAY = 0.5
"""Strong, or the networks would learn the quirks of generated negatives and nothing else."""
VARIANTS = 64
SAME_WRITER = 1.3
"""The root mean square difference of standardised features, past which two hands differ."""


@dataclass(frozen=True)
class Committee:
    """Specialists that each see some of the features, and vote by the mean of their outputs."""

    specialists: tuple[tuple[slice, Perceptron], ...]
    copies: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.copies, sum(network.size for _, network in self.specialists)

    def fit(
        self, examples: Singles, targets: ArrayLike, rng: np.random.Generator, decay: float
    ) -> Singles:
        return np.hstack(
            [
                network.fit_rprop(
                    examples[:, part], targets, rng, copies=self.copies, epochs=EPOCHS, decay=decay
                )
                for part, network in self.specialists
            ]
        )

    def vote(self, weights: Singles, examples: Singles) -> Singles:
        """0..1 for each row of `examples`."""
        ends = np.cumsum([network.size for _, network in self.specialists])
        outputs = [
            network.respond(copy[end - network.size : end], examples[:, part])[:, 0]
            for (part, network), end in zip(self.specialists, ends, strict=True)
            for copy in weights
        ]
        votes: Singles = np.mean(outputs, axis=0)
        return votes


COMMITTEE = Committee(
    (
        (DENSITY, Perceptron.wired(48, 2)),
        (CROSSINGS, Perceptron.wired(26, 3)),
        (MOTION, Perceptron.wired(12, 4)),
    ),
    copies=5,
)
SINGLE_NETWORK = Committee(((slice(0, COUNT), Perceptron.wired(COUNT, 5)),), copies=1)
"""The paper's baseline."""


@dataclass(frozen=True, eq=False, repr=False)
class CommitteeTemplate:
    model_id: str
    weights: Singles
    fingerprints: tuple[bytes, ...]
    """Of the signatures that it was trained on, to recognise a copy of one."""

    def to_bytes(self) -> bytes:
        prints = np.array([np.frombuffer(entry, np.uint8) for entry in self.fingerprints])
        return pack_template(self.model_id, {"weights": self.weights, "fingerprints": prints})


@dataclass(frozen=True)
class Method:
    """Builds and scores templates. Training uses it to find the thresholds."""

    cohort: Cohort
    committee: Committee = COMMITTEE

    @staticmethod
    def prepare(ink: Ink) -> Motion:
        return Motion.of(tidy(require_dynamics(ink)))

    def build(self, motions: Sequence[Motion]) -> Singles:
        examples, targets = self.examples(motions)
        return self.committee.fit(examples, targets, per_signer.generator_for(examples), DECAY)

    def examples(self, motions: Sequence[Motion]) -> tuple[Singles, list[int]]:
        """The references and near variants, against far, slow variants and synthetic writers."""
        rng = per_signer.generator_for(motions[0].places)
        sources = [motions[nth % len(motions)] for nth in range(VARIANTS)]
        # Signers speed up with practice, and forgers are slow.
        near = [m.distorted(rng, 2, rng.lognormal(-0.1, 0.15)) for m in sources[len(motions) :]]
        far = [m.distorted(rng, 5, rng.uniform(1.2, 2.2)) for m in sources]
        examples = np.vstack([self.standard([*motions, *near, *far]), self.cohort.examples])
        return examples, [1] * VARIANTS + [0] * (len(examples) - VARIANTS)

    def distance(self, weights: Singles, motion: Motion) -> float:
        return 1 - float(self.committee.vote(weights, self.standard([motion]))[0])

    def standard(self, motions: Sequence[Motion]) -> Singles:
        return self.cohort.standardise(np.array([features(motion) for motion in motions]))


class CommitteeVerifier(PenVerifier[CommitteeTemplate]):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.method = Method(Cohort.of(self._model, COUNT))
        self._thresholds = self._model.settings_as(Thresholds)

    def _check(self, references: Sequence[Reference]) -> None:
        super()._check(references)
        own = self.method.standard([Motion.of(reference.signature) for reference in references])
        per_signer.require_one_writer(((own[:, None] - own) ** 2).mean(2) < SAME_WRITER**2)

    def _build(self, references: list[Reference], learned: list[Reference]) -> CommitteeTemplate:
        signatures = [own.signature for own in references + learned]
        prints = tuple(own.fingerprint for own in references + learned)
        weights = self.method.build(list(map(Motion.of, signatures)))
        return CommitteeTemplate(self.model_id, weights, prints)

    def _judge(
        self, template: CommitteeTemplate, signature: Signature, point: OperatingPoint
    ) -> Result:
        distance = self.method.distance(template.weights, Motion.of(signature))
        return self._thresholds.at(len(template.fingerprints)).result(distance, point)

    def _unpack(self, data: bytes) -> CommitteeTemplate:
        match unpack_template(self.model_id, data):
            case {"weights": weights, "fingerprints": prints} if (
                (weights.dtype.name, weights.shape) == ("float32", COMMITTEE.shape)
                and (prints.dtype.name, prints.shape[1:]) == ("uint8", (FINGERPRINT_BYTES,))
                and 1 <= len(prints) <= MAX_REFERENCES + MAX_LEARNED
            ):
                return CommitteeTemplate(self.model_id, weights, tuple(map(bytes, prints)))
        raise TemplateError("the template is damaged (malformed contents)")
