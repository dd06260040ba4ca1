"""Fits a card model: the coder's odds, the weight of pressure, and the thresholds."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sigverify.evaluation import Kind, Outcome, Protocol, Writer, evaluate_scorer, trained_on
from sigverify.evaluation.corpora import judgeable
from sigverify.evaluation.protocols import Trial
from sigverify.ink.signature import Floats, require_dynamics
from sigverify.ink.tidying import tidy
from sigverify.research.training import Report
from sigverify.research.training.thresholds import DRAWS, fit_thresholds
from sigverify.storage import save_model
from sigverify.verifier import MAX_REFERENCES
from sigverify.verifiers.base import calibrated_on_tidy_ink
from sigverify.verifiers.card.codec import CONTEXT_EDGES, LEVELS, TOTAL, Codec, symbols
from sigverify.verifiers.card.layout import Contents, Layout
from sigverify.verifiers.card.paths import PenPath, distances, mean_path
from sigverify.verifiers.card.verifier import (
    OVERHEAD,
    Limits,
    Settings,
    make_payload,
    measure,
)

SIZES = {"card": 80, "card-43": 43}
_DRAWS = {count: 3 * times for count, times in DRAWS.items()}
_PRIOR_COUNT = 200


def train(name: str, writers: Sequence[Writer], seed: int, folder: Path, report: Report) -> None:
    seen, writers = trained_on(writers), judgeable(writers, name)
    size = SIZES[name] - OVERHEAD
    trace = cache(lambda ink: PenPath.of(tidy(require_dynamics(ink))))
    report("Fitting the coder", 0, 2)
    firsts = [[trace(ink) for ink in writer.first[:10]] for writer in writers]
    frequencies = _fit_frequencies([traces[:5] for traces in firsts], size)
    layout = Layout(Codec(frequencies), size, MAX_REFERENCES)

    def enrol(traces: Sequence[PenPath]) -> Contents:
        central = traces[distances(traces).sum(axis=0).argmin()]
        return layout.unpack(make_payload(layout, traces, central))

    report("Fitting the limits", 1, 2)
    cards = [enrol(traces[:5]) for traces in firsts]
    drift = [
        abs(trace(ink).pressure - card.pressure)
        for writer, card in zip(writers, cards, strict=True)
        for ink in writer.later
    ]
    apart = np.concatenate([distances(traces).ravel() for traces in firsts])
    low, high = np.percentile([card.usual_cost for card in cards], [2, 98]).tolist()
    limits = Limits(
        stranger=float(np.percentile(apart, 99.5)),
        usual_cost=(low, high),
        pressure_change=float(np.percentile(np.nan_to_num(drift), 99)),
    )

    @cache
    def measured(protocol: Protocol) -> tuple[list[Trial], Floats]:
        """The trials, and for all their tests a row of costs over a row of changes in pressure."""
        rows: list[tuple[float, float]] = []

        def collect(references: list[PenPath], tests: list[PenPath]) -> Floats:
            card = enrol(references)
            rows.extend(measure(card, test, limits) for test in tests)
            return np.zeros(len(tests))

        trials = evaluate_scorer(writers, collect, trace, protocol).trials
        return trials, np.nan_to_num(rows).reshape(-1, 2).T

    def scored(weight: float, protocol: Protocol) -> Outcome:
        trials, (cost, change) = measured(protocol)
        scores = np.split(-cost - weight * change, np.cumsum([len(t.kinds) for t in trials]))
        return Outcome([replace(t, scores=own) for t, own in zip(trials, scores, strict=False)])

    trials, (cost, change) = measured(Protocol(references=5, draws=_DRAWS[5], seed=seed))
    weight = _fit_weight(cost, change, np.concatenate([trial.kinds for trial in trials]))
    pressed, plain = (
        fit_thresholds(partial(scored, w), seed, report, _DRAWS) for w in (weight, 0.0)
    )
    settings = Settings(SIZES[name], limits, weight, pressed, plain, MAX_REFERENCES)
    save_model(
        folder,
        method="card",
        name=name,
        trained_on=seen,
        settings=calibrated_on_tidy_ink(settings),
        arrays={"frequencies": frequencies},
    )


def _fit_frequencies(enrolments: list[list[PenPath]], size: int) -> NDArray[np.uint16]:
    """Counts the levels of real templates, on top of a Laplace prior for each context."""
    means = np.array([CONTEXT_EDGES[0] / 2, *CONTEXT_EDGES])[:, None] * 1.2 / 64
    prior = (means / (1 + np.hypot(1, means))) ** np.abs(LEVELS)
    counts = _PRIOR_COUNT * prior / prior.sum(axis=1, keepdims=True)
    layout = Layout(Codec(_as_frequencies(counts)), size, MAX_REFERENCES)
    for traces in enrolments:
        for central in traces[:2]:
            for at in symbols(layout.compress(mean_path(traces, central))[0]):
                counts[at] += 1
    counts[:, 1::2] = counts[:, 2::2] = (counts[:, 1::2] + counts[:, 2::2]) / 2
    return _as_frequencies(counts)


def _as_frequencies(counts: Floats) -> NDArray[np.uint16]:
    shares = counts / counts.sum(axis=1, keepdims=True)
    frequencies: NDArray[np.uint16] = (1 + shares * (TOTAL - len(LEVELS))).astype(np.uint16)
    frequencies[:, 0] = TOTAL - frequencies[:, 1:].sum(axis=1)
    return frequencies


def _fit_weight(cost: Floats, change: Floats, kinds: NDArray[np.str_]) -> float:
    """Logistic regression of skilled against genuine, scaled so that the path's cost weighs 1."""
    rows = kinds != Kind.RANDOM
    design = np.column_stack([cost, change, np.ones(len(cost))])[rows]
    forged = kinds[rows] == Kind.SKILLED
    fit = np.zeros(design.shape[1])
    for _ in range(25):
        chance = 1 / (1 + np.exp(-design @ fit))
        curvature = design.T * chance * (1 - chance) @ design + np.eye(len(fit))
        fit -= np.linalg.solve(curvature, design.T @ (chance - forged) + fit)
    return max(float(fit[1] / fit[0]), 0.0)
