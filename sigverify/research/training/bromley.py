"""Trains the 1993 networks, on synthetic writers and a corpus."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import avg_pool1d, normalize, softplus

from sigverify.evaluation import Outcome, Protocol, Writer, evaluate_scorer, trained_on
from sigverify.evaluation.corpora import judgeable
from sigverify.ink.signature import Floats, Ink, require_dynamics
from sigverify.ink.tidying import tidy
from sigverify.research.training import Report
from sigverify.research.training.bromley_examples import FORGED, GENUINE, Examples
from sigverify.research.training.thresholds import fit_thresholds
from sigverify.storage import Arrays, save_model
from sigverify.verifiers.base import calibrated_on_tidy_ink
from sigverify.verifiers.bromley import (
    ARCHITECTURES,
    MODELLED,
    Inputs,
    Settings,
    feature_vector,
    log_p_yes,
    network,
)
from sigverify.verifiers.bromley_features import FEATURES, WITH_ACCELERATION

STEPS = 1000
_RATE = 1e-2
_SPREAD_SHARE = 0.6
_PARTS = 3
"""Thresholds come from this many further networks, each trained without a part of the corpus."""
_DRAWS = dict.fromkeys(range(1, MODELLED + 1), 6)

Loss = Callable[[torch.Tensor], torch.Tensor]
"""Takes unit vectors, as writers x signatures x outputs. GENUINE come first, then FORGED."""


class Subnetwork(torch.nn.ModuleList):
    def __init__(self, architecture: int) -> None:
        self.shapes = ARCHITECTURES[architecture]
        super().__init__(torch.nn.Conv1d(*shape[:4]) for shape in self.shapes)

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        """From batch x features x time to batch x outputs x time."""
        for layer, shape in zip(self, self.shapes, strict=True):
            frames = avg_pool1d(layer(frames).tanh(), shape.average)
        return frames

    def arrays(self) -> Arrays:
        return {name: values.numpy().copy() for name, values in self.state_dict().items()}


def ranking_loss(vectors: torch.Tensor) -> torch.Tensor:
    """Each genuine signature should lie nearer the mean of the others than any forgery does.

    As in the Gaussian model, a signer whose signatures spread widely is allowed more.
    """
    genuine, forged = vectors[:, :GENUINE], vectors[:, GENUINE:]
    squares = (genuine - genuine.mean(1, keepdim=True)).square().sum(2)
    others_mean = (genuine.sum(1, keepdim=True) - genuine) / (GENUINE - 1)
    others_spread = squares.sum(1, keepdim=True) - squares * GENUINE / (GENUINE - 1)
    own, theirs = (
        (tests - others_mean[:, :count]).square().sum(2).log()
        - _SPREAD_SHARE * others_spread[:, :count].log()
        for tests, count in ((genuine, GENUINE), (forged, FORGED))
    )
    return softplus(4 * (own.reshape(-1, 1) - theirs.reshape(1, -1))).mean()


def cosine_loss(vectors: torch.Tensor) -> torch.Tensor:
    """The paper's: 50% genuine pairs, 40% with a forgery and 10% with a stranger, whose cosines
    are pulled to 1, -0.9 and -1."""
    references, again = vectors[:, :GENUINE].chunk(2, 1)
    others = again, vectors[:, GENUINE:], references.roll(1, 0)
    errors = [
        share * (references @ other.mT - target).square().mean()
        for other, share, target in zip(others, (0.5, 0.4, 0.1), (1, -0.9, -1), strict=True)
    ]
    return torch.stack(errors).sum()


class Trained:
    """A network, with the variance that is usual among the writers who trained it."""

    def __init__(
        self, architecture: int, inputs: Inputs, arrays: Arrays, writers: Sequence[Writer]
    ) -> None:
        self.inputs, self.arrays = inputs, arrays
        self._network = network(architecture, arrays)
        self.vector = cache(self._vector)
        vectors = (list(map(self.vector, writer.genuine)) for writer in writers)
        self.usual_variance = float(np.mean([np.var(v, axis=0, ddof=1).mean() for v in vectors]))

    def outcome(self, writers: Sequence[Writer], variance: float, protocol: Protocol) -> Outcome:
        """Scores as a network would whose usual variance is `variance`.

        A density depends on the scale of the outputs, which differs from network to network.
        """
        scale = np.sqrt(variance / self.usual_variance)
        return evaluate_scorer(
            writers,
            lambda references, tests: log_p_yes(references, tests, variance),
            lambda ink: scale * self.vector(ink),
            protocol,
        )

    def _vector(self, ink: Ink) -> Floats:
        return feature_vector(self._network, self.inputs.of(tidy(require_dynamics(ink))))


@dataclass(frozen=True)
class Recipe:
    architecture: int
    pen_up: bool
    seed: int
    feature_names: Sequence[str] = WITH_ACCELERATION
    loss: Loss = ranking_loss

    @classmethod
    def usual(cls, architecture: int, seed: int) -> "Recipe":
        """The smaller network leaves out the lifts, whose lengths shift all that follows."""
        return cls(architecture, architecture == 1, seed)

    @cached_property
    def _examples(self) -> Examples:
        return Examples(list(map(FEATURES.index, self.feature_names)), self.pen_up, self.seed)

    def fit(self, writers: Sequence[Writer], report: Report = lambda *_: None) -> Trained:
        torch.set_num_threads(1)  # More would make the weights depend on the number of cores.
        torch.manual_seed(self.seed)
        rng, scales = np.random.default_rng(self.seed), self._examples.scales(writers)
        subnetwork = Subnetwork(self.architecture)
        optimiser = torch.optim.Adam(subnetwork.parameters())
        for step in range(STEPS):
            batch = torch.from_numpy(self._examples.batch(writers, rng) / scales[:, None])
            outputs = subnetwork(batch.flatten(0, 1)).reshape(*batch.shape[:2], -1)
            optimiser.param_groups[0]["lr"] = _RATE * (1 - step / STEPS)
            optimiser.zero_grad()
            torch.autograd.backward(self.loss(normalize(outputs, dim=2)))
            optimiser.step()
            report("Training", step + 1, STEPS)
        inputs = Inputs(list(self.feature_names), scales.tolist(), self.pen_up)
        return Trained(self.architecture, inputs, subnetwork.arrays(), writers)


def train(name: str, writers: Sequence[Writer], seed: int, folder: Path, report: Report) -> None:
    recipe, usable = Recipe.usual(int(name.rpartition("-")[2]), seed), judgeable(writers, name)
    final = recipe.fit(usable, report)
    parts = [usable[start::_PARTS] for start in range(_PARTS)]
    others = [recipe.fit([w for w in usable if w not in part], report) for part in parts]

    def unseen(protocol: Protocol) -> Outcome:
        outcomes = (
            trained.outcome(part, final.usual_variance, protocol)
            for trained, part in zip(others, parts, strict=True)
        )
        return sum(outcomes, Outcome())

    thresholds = fit_thresholds(unseen, seed, report, _DRAWS)
    settings = Settings(recipe.architecture, final.inputs, final.usual_variance, thresholds)
    save_model(
        folder,
        method="bromley",
        name=name,
        trained_on=trained_on(writers),
        settings=calibrated_on_tidy_ink(settings),
        arrays=final.arrays,
    )
