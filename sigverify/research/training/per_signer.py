"""Builds the `committee` and `static` models: a synthetic cohort, and thresholds.

Nothing else in them is learned beforehand, so every writer is new to the method when the
thresholds are measured. PyTorch is not needed.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sigverify import synthesis
from sigverify.evaluation import Writer, evaluate_scorer, trained_on
from sigverify.evaluation.degradations import scanned
from sigverify.imaging.matching import compare
from sigverify.imaging.tracing import Illegible
from sigverify.ink.quality import retry_reason
from sigverify.ink.signature import Ink, require_dynamics
from sigverify.ink.tidying import tidy
from sigverify.research.training import Report
from sigverify.research.training.synthetic import FIRST_SEED
from sigverify.research.training.thresholds import fit_thresholds
from sigverify.storage import save_model
from sigverify.verifiers import committee, static
from sigverify.verifiers.base import calibrated_on_tidy_ink
from sigverify.verifiers.committee_features import Motion, features
from sigverify.verifiers.per_signer import Cohort
from sigverify.verifiers.thresholds import Thresholds

COHORT = 128
SYNTHETIC_WRITERS = 30

Prepare = Callable[[Ink], Any]
"""Gives what a method builds on and judges, or None for ink that it cannot judge."""


def train(name: str, writers: Sequence[Writer], seed: int, folder: Path, report: Report) -> None:
    """Calibrates on `writers`, or on synthetic ones if there are none."""
    people = writers or [
        _synthetic(FIRST_SEED * (seed + 1) - 1 - n) for n in range(SYNTHETIC_WRITERS)
    ]
    settings: object
    if name == "static":
        drawings = filter(None, map(_drawing, _cohort_ink(seed)))
        cohort = np.array([drawing.outline.overview() for drawing in drawings], np.float16)
        settings = _static_settings(Cohort(cohort), people, seed, report)
    else:
        cohort = committee_cohort(seed)
        method = committee.Method(Cohort(cohort))
        settings = calibrated_on_tidy_ink(_calibrate(method, people, seed, report, _motion))
    save_model(
        folder,
        method=name,
        name=name,
        trained_on=trained_on(writers),
        settings=settings,
        arrays={"cohort": cohort},
    )


def committee_cohort(seed: int) -> NDArray[np.float16]:
    return np.array([features(motion) for motion in motions(_cohort_ink(seed))], np.float16)


def _cohort_ink(seed: int) -> list[Ink]:
    return [synthesis.Writer(FIRST_SEED * (seed + 1) + nth).sign(0) for nth in range(COHORT)]


def _static_settings(
    cohort: Cohort, people: Sequence[Writer], seed: int, report: Report
) -> static.Settings:
    """Thresholds for pictures, and for each further cue that most of the corpus has."""
    method = static.Method(cohort, compare=cache(compare))
    calibrate, drawing = partial(_calibrate, method, people, seed, report), cache(_drawing)

    def ordered(ink: Ink) -> static.Drawing | None:
        found = drawing(ink)
        return found._replace(paced=False) if found and found.paths else None

    def paced(ink: Ink) -> static.Drawing | None:
        found = drawing(ink)
        return found if found and found.paced else None

    scans = calibrate(lambda ink: _drawing(scanned(ink)))
    inks = [ink for writer in people for ink in writer.genuine + writer.forged]
    with_order, with_pace = (
        calibrate(prepare) if 2 * sum(map(bool, map(prepare, inks))) > len(inks) else None
        for prepare in (ordered, paced)
    )
    return static.Settings(scans.references, scans.calibrations, with_order, with_pace)


def _calibrate(
    method: Any, people: Sequence[Writer], seed: int, report: Report, prepare: Prepare
) -> Thresholds:
    prepared, writers = cache(prepare), []
    for done, writer in enumerate(people):
        report("Preparing", done, len(people))
        first, later, forged = (
            tuple(filter(prepared, part)) for part in (writer.first, writer.later, writer.forged)
        )
        writers.append(replace(writer, first=first, later=later, forged=forged))

    def score(references: list[Any], tests: list[Any]) -> list[float]:
        template = method.build(references)
        return [-method.distance(template, test) for test in tests]

    forged_writers = [writer for writer in writers if writer.forged]
    return fit_thresholds(partial(evaluate_scorer, forged_writers, score, prepared), seed, report)


def _synthetic(seed: int) -> Writer:
    writer = synthesis.Writer(seed)
    first, later = (tuple(writer.sign(10 * v + n, visit=v) for n in range(10)) for v in (0, 1))
    return Writer(f"synthetic/{seed}", first, later, tuple(map(writer.forge, range(20))))


def motions(inks: Iterable[Ink]) -> list[Motion]:
    """Of those that can be judged."""
    return list(filter(None, map(_motion, inks)))


def _motion(ink: Ink) -> Motion | None:
    signature = tidy(require_dynamics(ink))
    return None if retry_reason(signature) else Motion.of(signature)


def _drawing(ink: Ink) -> static.Drawing | None:
    try:
        return static.Method.prepare(ink)
    except Illegible:
        return None
