import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sigverify
from sigverify import EnrollmentError, Signature, TemplateError
from sigverify.evaluation import (
    Protocol,
    Visit,
    degradations,
    evaluate,
    folds,
    read_corpus,
    summarise,
)
from sigverify.research.training.trainers import trainer
from sigverify.storage import load_model
from sigverify.verifiers import MODELS
from sigverify.verifiers.card.codec import LARGEST, Codec, restore
from sigverify.verifiers.card.paths import PenPath, Target
from tests.sigverify.evaluation.corpus import design_corpus, loops, writer

REFERENCES = [loops(2 + n / 50, n / 20) for n in range(5)]
CODEC = Codec(load_model(MODELS / "card").arrays["frequencies"])


@pytest.fixture(scope="module", params=["card", "card-43"])
def verifier(request):
    return sigverify.load(request.param)


@given(st.lists(st.integers(-LARGEST, LARGEST), max_size=90))
def test_levels_survive_coding(levels):
    assert CODEC.decode(CODEC.encode(levels), 200) == list(np.trim_zeros(levels, "b"))


def test_more_room_keeps_more_of_the_path():
    ink = writer(0).first[0]
    path = ink.x + 1j * ink.y
    likeness = []
    for size in 25, 40, 60:
        levels = CODEC.quantise(path, 256**size)
        assert CODEC.encode(levels) < 256**size
        likeness.append(abs(np.corrcoef(np.diff(restore(levels, len(path))), np.diff(path))[0, 1]))
    assert likeness == sorted(likeness)
    assert likeness[-1] > 0.9


@pytest.mark.parametrize(("seconds", "count"), [(1, 1), (2, 20), (250, 2)])
def test_every_template_has_the_cards_size(verifier, seconds, count):
    data = verifier.enroll([loops(seconds, n / 50) for n in range(count)]).to_bytes()
    assert len(data) == {"card": 80, "card-43": 43}[verifier.name]
    assert verifier.template_from_bytes(data).to_bytes() == data


def test_it_tells_signers_from_forgers(verifier):
    summary = summarise(evaluate([writer(n) for n in range(8)], [verifier], Protocol(draws=1)))
    assert summary.skilled_eer.value < 20
    assert summary.random_eer.value < 5
    assert summary.enrolments_refused == 0


def test_place_size_angle_rate_and_hover_hardly_matter(verifier):
    template, ink = verifier.enroll(writer(1).first[:5]), writer(1).first[5]
    score = verifier.verify(template, ink).score
    for changed in (
        degradations.moved_and_scaled(ink, 0.5),
        degradations.rotated(ink, 15),
        degradations.at_rate(ink, 200),
        degradations.without_hover(ink),
    ):
        assert verifier.verify(template, changed).score == pytest.approx(score, abs=0.08)


def test_pressure_counts_only_where_both_sides_have_it(verifier):
    ink = loops(2.05, 0.1)
    light, constant, none = (
        Signature(**vars(ink) | {"pressure": pressure})
        for pressure in (ink.pressure / 2, np.ones(len(ink)), None)
    )
    template = verifier.enroll(REFERENCES)
    assert verifier.verify(template, light).score < verifier.verify(template, ink).score
    assert verifier.verify(template, constant) == verifier.verify(template, none)
    bare = verifier.enroll(list(map(degradations.without_pressure, REFERENCES)))
    assert verifier.verify(bare, light) == verifier.verify(template, none)


def test_references_side_by_side_cost_what_each_does_alone():
    traces = [PenPath.of(ink) for ink in writer(0, first=10).first]
    target = Target(traces[0].path)
    assert target.costs(traces) == pytest.approx(list(map(target.cost, traces)), abs=1e-4)


def test_bad_references_are_named(verifier):
    for stray in writer(0).first[0], loops(0.1):
        with pytest.raises(EnrollmentError, match="reference 3") as error:
            verifier.enroll([*REFERENCES[:2], stray, *REFERENCES[2:]])
        assert error.value.set_aside == (2,)
    with pytest.raises(EnrollmentError, match="not all the same"):
        verifier.enroll([writer(n).first[0] for n in range(5)])
    with pytest.raises(EnrollmentError, match="1 to 20"):
        verifier.enroll([])
    t = np.arange(100) / 100
    circle = Signature(t, 9 * np.cos(6.28 * t), 9 * np.sin(6.28 * t), np.ones(100))
    with pytest.raises(EnrollmentError, match="too simple"):
        verifier.enroll([circle] * 5)
    with pytest.raises(sigverify.SignatureError, match="static"):
        verifier.enroll([loops().shape()])


def test_a_damaged_template_gives_no_score(verifier):
    data = verifier.enroll(REFERENCES).to_bytes()
    flipped = (data[:i] + bytes([data[i] ^ 1]) + data[i + 1 :] for i in range(len(data)))
    for damaged in b"", data[:-1], data + b"\0", *flipped:
        with pytest.raises(TemplateError):
            verifier.template_from_bytes(damaged)


@given(st.binary(min_size=68, max_size=68))
def test_any_payload_is_refused_or_scored(payload):
    card = sigverify.load("card")
    with contextlib.suppress(TemplateError):
        assert 0 <= card.verify(card.template_from_payload(payload), REFERENCES[0]).score <= 1


def test_training_needs_enough_writers(tmp_path):
    with pytest.raises(sigverify.SigverifyError, match="8 or more writers"):
        trainer("card")("card", [writer(0)], 0, tmp_path, lambda *_: None)


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_it_meets_its_targets_on_unseen_writers(shared, tmp_path):
    writers, models = read_corpus(*design_corpus(shared)), []
    for fold, (training, _) in enumerate(folds(writers)):
        trainer("card")("card", training, 0, tmp_path / str(fold), lambda *_: None)
        models.append(sigverify.load(tmp_path / str(fold)))
    later, anytime = (summarise(evaluate(writers, models, Protocol(v, draws=3))) for v in Visit)
    assert later.skilled_eer.value < 11
    assert anytime.accepted_at_80_caught >= 95.5
    assert later.enrolments_refused < 2
