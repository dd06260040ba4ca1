"""Sets thresholds for each number of references."""

from collections.abc import Callable

from sigverify.calibration import Calibration
from sigverify.errors import SigverifyError
from sigverify.evaluation import Kind, Outcome, Protocol, Visit
from sigverify.evaluation.thresholds import cautious_calibration, strictest
from sigverify.research.training import Report
from sigverify.verifiers.thresholds import Thresholds

DRAWS = {1: 4, 2: 3, 3: 2, 5: 2, 10: 1, 19: 1}
"""Enrolments of each writer, by the number of references."""
MIN_FORGERIES = 20
_MARGINS = {"strict": 0.4, "balanced": 0.9, "lenient": 1.0}
"""The share of each allowed rate that is aimed at. The best forgeries are those of one or two
writers, whom a small corpus may lack."""


def fit_thresholds(
    run: Callable[[Protocol], Outcome], seed: int, report: Report, draws: dict[int, int] = DRAWS
) -> Thresholds:
    """`run` gives a protocol's trials, with negated distances for scores.

    A till cannot tell whether references come from one visit or several, so both must hold.
    """
    fitted = {}
    for done, (count, times) in enumerate(draws.items()):
        report("Setting thresholds", done, len(draws))
        outcomes = [run(Protocol(visit, count, times, seed)) for visit in Visit]
        if enough := list(filter(_is_enough, outcomes)):
            fitted[count] = strictest(map(_calibration, enough))
    if not fitted:
        raise SigverifyError(
            f"setting thresholds takes two writers with {MIN_FORGERIES} skilled forgeries in all"
        )
    return Thresholds(list(fitted), list(fitted.values()))


def _is_enough(outcome: Outcome) -> bool:
    forgeries = {
        ink
        for trial in outcome.trials
        for ink, kind in zip(trial.tests, trial.kinds, strict=True)
        if kind == Kind.SKILLED
    }
    return len(outcome.by_writer()) > 1 and len(forgeries) >= MIN_FORGERIES


def _calibration(outcome: Outcome) -> Calibration:
    strict, balanced, lenient = (
        getattr(cautious_calibration(outcome, margin), point) for point, margin in _MARGINS.items()
    )
    return Calibration(strict, balanced, lenient)
