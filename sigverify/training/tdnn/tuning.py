"""Sets a model's thresholds, from writers scored by networks that never saw them."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from sigverify.evaluation import Outcome, Protocol, Writer, evaluate_scorer
from sigverify.evaluation.thresholds import cautious_calibration
from sigverify.signature import Ink, require_dynamics
from sigverify.verifiers.tdnn.encoder import Encoder, Trace
from sigverify.verifiers.tdnn.gallery import SPREAD_POWER, Gallery, Spreads
from sigverify.verifiers.tdnn.verifier import Tuning

DRAWS = {1: 4, 2: 3, 3: 3, 5: 6, 10: 1}
"""Enrolments a writer, for each number of references."""
_USUAL_REFERENCES = 5
_WIDEST_PERCENTILE = 95
_STRANGER_PERCENTILE = 99

HeldOut = Sequence[tuple[Encoder, Sequence[Writer]]]


def tune(held_out: HeldOut, pressure: bool, advance: Callable[[], object]) -> Tuning:
    @cache
    def trace(ink: Ink) -> Trace:
        return Trace.of(require_dynamics(ink), hover=True)

    measured, pairs = [], []
    for encoder, writers in held_out:
        for visit in (visit for w in writers for visit in (w.first, w.later)):
            if len(visit) >= _USUAL_REFERENCES:
                traces = list(map(trace, visit[:_USUAL_REFERENCES]))
                spread, table = Gallery(encoder, traces, len(traces), pressure).spread()
                measured.append(spread)
                pairs.append(((table + table.T) / 2)[np.triu_indices(len(traces), 1)])
    spreads = Spreads(*np.percentile(measured, [50, _WIDEST_PERCENTILE]).tolist())

    def score(encoder: Encoder, references: list[Trace], tests: list[Trace]) -> list[float]:
        count = len(references)
        gallery = Gallery(encoder, references, count, pressure)
        allowance = SPREAD_POWER * spreads.believed(gallery.spread()[0], count)
        return [allowance - gallery.cost(test, gallery.shares(test), count) for test in tests]

    thresholds = {}
    for count, draws in DRAWS.items():
        protocol = Protocol(references=count, draws=draws)
        if all(protocol.fits(writer) for _, writers in held_out for writer in writers):
            outcomes = (
                evaluate_scorer(writers, partial(score, encoder), trace, protocol)
                for encoder, writers in held_out
            )
            thresholds[count] = cautious_calibration(sum(outcomes, Outcome()))
        advance()
    stranger = float(np.percentile(np.concatenate(pairs), _STRANGER_PERCENTILE))
    return Tuning(spreads, stranger, thresholds)
