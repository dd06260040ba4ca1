"""Sets a model's limits and thresholds, from writers scored by networks that never saw them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from statistics import NormalDist

import numpy as np

from sigverify.calibration import SKILLED_RATES, Calibration
from sigverify.evaluation import Kind, Outcome, Protocol, Visit, Writer, evaluate_scorer
from sigverify.evaluation.thresholds import strictest
from sigverify.ink.signature import Ink, require_dynamics
from sigverify.ink.tidying import tidy_up
from sigverify.verifiers.tdnn.encoder import Encoder, Trace, View
from sigverify.verifiers.tdnn.gallery import Cues, Gallery, Profile
from sigverify.verifiers.tdnn.template import Specimen
from sigverify.verifiers.tdnn.tuning import Fusion, Tuning, Weights

# Part of the design, since fits to a few dozen writers do worse on the next ones. They lie between
# the best for Task 2, for Task 2 with each writer's steadiness, tempo and width changed, and for
# synthetic writers.
_SHARED = Weights(cost=0.5, motion=0.2, skipped=3, harder=0.05)
SINGLE = replace(_SHARED, less_ink=0.15, slower=0.28, pauses=0.1, softer=0.27, aspect=0.06)
SEVERAL = replace(
    _SHARED, less_ink=0.2, slower=0.07, pauses=0.07, softer=0.2, spread=-0.22, aspect=0.03
)

_DRAWS = {
    Visit.LATER: {1: 6, 2: 4, 3: 4, 5: 6, 10: 1},
    Visit.ANY: {1: 4, 2: 3, 3: 3, 5: 3, 10: 2, 19: 1},
}
"""Enrolments of each writer, by the number of references."""
PROTOCOLS = [Protocol(visit, *plan) for visit, plans in _DRAWS.items() for plan in plans.items()]
_USUAL = Protocol(Visit.LATER, 5, _DRAWS[Visit.LATER][5])
_WIDEST_PERCENTILE = 99
_MOTION_PERCENTILE = 99
_RESAMPLES = 200
_CAUTION_PERCENTILES = (5, 12, 8)
"""For `strict`, `balanced` and `lenient`."""
_SINGLE_MARGINS, _MARGINS = (0.8, 0.8, 0.85), (1, 1, 0.85)
"""The share of each point's allowed rate that is aimed at. A lone reference is often the signer's
first try on a pad, which is slower than usual and so easier to forge."""
_STRICT_MARGIN = 0.4

HeldOut = Sequence[tuple[Encoder, Sequence[Writer]]]


class _Attempts:
    """The cues of every attempt in a protocol, kept until the fusion's limits are known."""

    def __init__(
        self,
        held_out: HeldOut,
        pressure: bool,
        trace: Callable[[Ink], Trace],
        protocol: Protocol,
    ) -> None:
        self.count, self._pressure = protocol.references, pressure
        self.rows: list[tuple[Cues, Profile]] = []
        outcomes = (
            evaluate_scorer(writers, partial(self._note, encoder), trace, protocol)
            for encoder, writers in held_out
        )
        self._outcome = sum(outcomes, Outcome())

    def genuine(self) -> list[tuple[Cues, Profile]]:
        return [self.rows[int(row)] for row in self._outcome.scores(Kind.GENUINE)]

    def scored(self, fusion: Fusion) -> Outcome:
        scores = -np.array([fusion.distance(*row, self.count) for row in self.rows])
        trials = self._outcome.trials
        return Outcome([replace(t, scores=scores[t.scores.astype(int)]) for t in trials])

    def _note(self, encoder: Encoder, references: list[Trace], tests: list[Trace]) -> range:
        """Stands in for a scorer: each test's "score" is the number of its row."""
        gallery = Gallery(encoder, references, self.count, self._pressure)
        profile = gallery.profile()
        self.rows += [(gallery.cues(gallery.match(test), self.count), profile) for test in tests]
        return range(len(self.rows) - len(tests), len(self.rows))


def tune(held_out: HeldOut, pressure: bool, advance: Callable[[], object]) -> Tuning:
    @cache
    def trace(ink: Ink) -> Trace:
        return Specimen.of(tidy_up(require_dynamics(ink))).trace(View(pressure, hover=True))

    attempts = {}
    for protocol in PROTOCOLS:
        if all(protocol.fits(writer) for _, writers in held_out for writer in writers):
            attempts[protocol] = _Attempts(held_out, pressure, trace, protocol)
        advance()
    motions, spreads = np.array([(c.motion, p.spread) for c, p in attempts[_USUAL].genuine()]).T
    usual, widest = np.percentile(spreads, [50, _WIDEST_PERCENTILE]).tolist()
    fusion = Fusion(
        SINGLE, SEVERAL, usual, widest, float(np.percentile(motions, _MOTION_PERCENTILE))
    )

    # A till cannot tell whether references come from one visit or several, so both must hold.
    candidates: dict[int, list[Calibration]] = {}
    for made in attempts.values():
        candidates.setdefault(made.count, []).append(_thresholds(made.scored(fusion), made.count))
    return Tuning(fusion, {count: strictest(each) for count, each in candidates.items()})


def _thresholds(outcome: Outcome, references: int) -> Calibration:
    """The stricter of what the forgeries show and what the bulk of them predicts.

    The tail is a matter of one or two writers who are easy to forge, and a corpus may hold none.
    So a normal distribution is also fitted to the median and the lower fifth, and its quantiles are
    taken as they hold in most resamplings of the writers.
    """
    shown = Calibration.fit(-outcome.scores(Kind.SKILLED), -outcome.scores(Kind.RANDOM))
    writers = [-own.scores(Kind.SKILLED) for own in outcome.by_writer().values()]
    draws = np.random.default_rng(0).integers(len(writers), size=(_RESAMPLES, len(writers)))
    samples = (np.concatenate([writers[n] for n in drawn]) for drawn in draws)
    fifth, median = np.array([np.quantile(sample, [0.2, 0.5]) for sample in samples]).T
    rates = np.multiply(_MARGINS if references > 1 else _SINGLE_MARGINS, [*SKILLED_RATES.values()])
    z = np.array([NormalDist().inv_cdf(rate) for rate in (0.2, *rates)])
    predicted = median + np.outer(z[1:] / z[0], fifth - median)
    cautious = np.sort(list(map(np.percentile, predicted, _CAUTION_PERCENTILES)))
    if references > 1:
        # The tail is then shorter than a normal one, which would refuse signers for nothing.
        rare = Calibration.fit(-outcome.scores(Kind.SKILLED), margin=_STRICT_MARGIN).strict
        cautious[0] = min(rare, (cautious[0] + cautious[1]) / 2)
    return strictest([shown, Calibration(*cautious.tolist())])
