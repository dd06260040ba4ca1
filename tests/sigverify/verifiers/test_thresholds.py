import msgspec
import numpy as np
import pytest

import sigverify
from sigverify.calibration import SKILLED_RATES, Calibration
from sigverify.evaluation import Kind, Protocol, Visit, evaluate_scorer
from sigverify.research.training.thresholds import fit_thresholds
from sigverify.synthesis import Writer
from sigverify.verifiers.thresholds import Thresholds
from tests.sigverify.evaluation.corpus import writer


def balanced_at(references, first, last):
    ends = [Calibration(middle - 1, middle, middle + 1) for middle in (first, last)]
    return Thresholds([1, 4], ends).at(references).balanced


def test_thresholds_follow_the_log_of_the_count_and_only_tighten_past_the_last():
    assert [balanced_at(n, 5, 3) for n in (1, 2, 4, 8)] == pytest.approx([5, 4, 3, 2])
    assert [balanced_at(n, 3, 5) for n in (1, 2, 4, 8)] == pytest.approx([3, 4, 5, 5])


def test_one_calibration_holds_for_any_count():
    only = Calibration(1, 2, 3)
    assert Thresholds([5], [only]).at(1) == Thresholds([5], [only]).at(20) == only


def test_fitted_thresholds_hold_for_each_count_and_for_references_from_two_visits():
    writers, rng = [writer(n, first=6) for n in range(8)], np.random.default_rng(0)
    later = {ink for own in writers for ink in own.later}

    def score(references, tests):
        """Each reference helps a forger, and one from a later visit most of all."""
        return rng.normal(len(references) + 3 * bool(later & set(references)), 1, len(tests))

    def run(protocol):
        return evaluate_scorer(writers, score, protocol=protocol)

    thresholds = fit_thresholds(run, 0, lambda *_: None, {1: 20, 2: 20, 5: 20})
    for count in 1, 2, 5:
        distances = -run(Protocol(Visit.ANY, count, draws=20, seed=1)).scores(Kind.SKILLED)
        limits = msgspec.structs.astuple(thresholds.at(count))
        assert all(np.mean(distances[:, None] <= limits, axis=0) <= list(SKILLED_RATES.values()))


@pytest.mark.parametrize("name", ["card", "card-43"])
@pytest.mark.parametrize("count", [1, 4, 20])
def test_a_card_knows_how_many_references_made_it(name, count):
    verifier = sigverify.load(name)
    data = verifier.enroll([Writer(3).sign(n) for n in range(count)]).to_bytes()
    assert verifier.template_from_bytes(data).contents.references == count
