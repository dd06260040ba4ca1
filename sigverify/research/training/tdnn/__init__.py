"""Trains `synthetic` from nothing, and `default` by fine-tuning another model on a corpus."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np
import torch

from sigverify.errors import SigverifyError
from sigverify.evaluation import Writer, trained_on
from sigverify.evaluation.corpora import judgeable
from sigverify.evaluation.degradations import on_touch_screen
from sigverify.ink.signature import require_dynamics
from sigverify.ink.track import track_of
from sigverify.kernels.jit import Singles
from sigverify.research.training import Report
from sigverify.research.training.synthetic import synthetic_writer
from sigverify.research.training.tdnn.episodes import Tracks, episode, tracks
from sigverify.research.training.tdnn.siamese import fit, initial
from sigverify.research.training.tdnn.tuning import PROTOCOLS, HeldOut, tune
from sigverify.storage import Arrays, load_model, save_model
from sigverify.verifiers import folder_of
from sigverify.verifiers.tdnn.encoder import Encoder, Trace
from sigverify.verifiers.tdnn.tuning import Settings

_TOUCH_EVERY = 8
PARTS = 3
"""Thresholds come from this many further networks, each trained without a part of the corpus."""


@dataclass(frozen=True)
class Recipe:
    steps: int
    rate: float
    real: int
    """Episodes in a batch that come from the corpus."""
    synthetic: int
    synthetic_writers: int
    calibration_writers: int = 0


FROM_NOTHING = Recipe(
    2500, 4e-3, real=0, synthetic=8, synthetic_writers=1000, calibration_writers=40
)
FINE_TUNING = Recipe(400, 1e-3, real=2, synthetic=6, synthetic_writers=500)
"""A few dozen real writers are soon learned by heart, so synthetic ones stay in the majority."""


def train(
    name: str,
    writers: Sequence[Writer],
    seed: int,
    folder: Path,
    report: Report,
    base: str = "synthetic",
    recipe: Recipe | None = None,
) -> None:
    """`base` names the model that `default` starts from."""
    torch.set_num_threads(1)  # More would make the weights depend on the number of cores.
    if name == "synthetic":
        if writers:
            raise SigverifyError("synthetic is trained on no corpus: train default on it instead")
        arrays, held_out = _from_nothing(recipe or FROM_NOTHING, seed, report)
        seen, origin = frozenset[str](), {}
    else:
        start = load_model(folder_of(base))
        if Settings.of(start).first_design:
            raise SigverifyError(f"{base} has the network of release 0.2.0: start from default")
        usable = judgeable(writers, name)
        if known := [writer.id for writer in usable if writer.seen_by(start.trained_on)]:
            raise SigverifyError(
                f"{base} was already trained on {known[0]}, so thresholds set on this corpus would"
                " be too hopeful: start from synthetic"
            )
        arrays, held_out = _fine_tuned(start.arrays, usable, recipe or FINE_TUNING, seed, report)
        seen, origin = trained_on(writers) | start.trained_on, {"base": start.name}

    advance = _progress(report, "Calibrating", 2 * len(PROTOCOLS))
    without = tune(held_out, False, advance)
    inks = (ink for _, part in held_out for w in part for ink in w.genuine + w.forged)
    pressure = all(Trace(track_of(require_dynamics(ink), False), 0.0).has_pressure for ink in inks)
    with_pressure = tune(held_out, True, advance) if pressure else None
    save_model(
        folder,
        method="tdnn",
        name=name,
        trained_on=seen,
        settings=Settings(with_pressure, without, {"seed": seed, **origin}, first_design=False),
        arrays=arrays,
    )


def _from_nothing(recipe: Recipe, seed: int, report: Report) -> tuple[Arrays, HeldOut]:
    invented = _invent(recipe, seed, report)
    start = initial(np.random.default_rng(seed))
    arrays = _fit(start, [], invented, recipe, seed, _progress(report, "Training", recipe.steps))
    numbers = range(len(invented), len(invented) + recipe.calibration_writers)
    return arrays, [(Encoder(arrays), [synthetic_writer(seed, n, 10, harsh=True) for n in numbers])]


def _fine_tuned(
    start: Arrays, writers: Sequence[Writer], recipe: Recipe, seed: int, report: Report
) -> tuple[Arrays, HeldOut]:
    invented, real = _invent(recipe, seed, report), list(map(tracks, writers))
    advance = _progress(report, "Training", (PARTS + 1) * recipe.steps)
    held_out = []
    for part in range(PARTS):
        rest = [writer for n, writer in enumerate(real) if n % PARTS != part]
        arrays = _fit(start, rest, invented, recipe, seed, advance)
        held_out.append((Encoder(arrays), writers[part::PARTS]))
    return _fit(start, real, invented, recipe, seed, advance), held_out


def _invent(recipe: Recipe, seed: int, report: Report) -> list[list[Tracks]]:
    invented = []
    for number in range(recipe.synthetic_writers):
        report("Inventing writers", number, recipe.synthetic_writers)
        writer = synthetic_writer(seed, number, 4)
        invented.append(tracks(writer if number % _TOUCH_EVERY else _on_two_pads(writer)))
    return invented


def _on_two_pads(writer: Writer) -> Writer:
    """With the later visit, and half of the forgeries, on a touch screen."""
    touch = writer.map(lambda ink: on_touch_screen(require_dynamics(ink)))
    mixed = writer.forged[::2] + touch.forged[1::2]
    return replace(writer, later=touch.later, forged=mixed)


def _fit(
    start: Arrays,
    real: Sequence[list[Tracks]],
    invented: Sequence[list[Tracks]],
    recipe: Recipe,
    seed: int,
    advance: Callable[[], object],
) -> Arrays:
    rng = np.random.default_rng([seed, recipe.real])
    sources = [real] * recipe.real + [invented] * recipe.synthetic

    def batch() -> list[Singles]:
        return [inputs for source in sources for inputs in episode(rng, source)]

    return fit(start, batch, recipe.steps, recipe.rate, advance)


def _progress(report: Report, text: str, total: int) -> Callable[[], object]:
    done = count(1)
    return lambda: report(text, next(done), total)
