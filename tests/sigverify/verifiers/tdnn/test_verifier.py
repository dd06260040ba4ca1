import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sigverify
from sigverify import EnrollmentError, OperatingPoint, Signature, SignatureError, TemplateError
from sigverify.evaluation.degradations import (
    at_dpi,
    at_rate,
    moved_and_scaled,
    rotated,
    without_hover,
    without_pressure,
)
from sigverify.storage import pack_template, unpack_template
from sigverify.synthesis import Writer
from sigverify.verifiers.tdnn.encoder import View
from tests.sigverify.verifiers.test_released import RELEASED

WRITER = Writer(7)
REFERENCES = [WRITER.sign(n) for n in range(5)]


@pytest.fixture(scope="module")
def verifier():
    return sigverify.load()


@pytest.fixture(scope="module")
def template(verifier):
    return verifier.enroll(REFERENCES)


def plainest(signature):
    return at_dpi(without_hover(without_pressure(at_rate(signature, 100))), 100)


@pytest.mark.parametrize("name", ["default", "synthetic"])
def test_a_pressureless_300_dpi_pad_tells_signers_from_forgers(name):
    verifier, genuine, forged = sigverify.load(name), [], []
    for writer in map(Writer, range(12)):
        inks = [make(n, pressure=False) for make in (writer.sign, writer.forge) for n in range(8)]
        inks = [at_dpi(ink, 300) for ink in inks]
        template = verifier.enroll(inks[:5])
        genuine += [verifier.verify(template, ink).verdict for ink in inks[5:8]]
        forged += [verifier.verify(template, ink).verdict for ink in inks[8:]]
    assert genuine.count("accept") >= 0.94 * len(genuine)
    assert forged.count("reject") >= 0.97 * len(forged)


@pytest.mark.parametrize("count", [1, 2, 4, 20])
def test_any_number_of_references_will_do(verifier, count):
    template = verifier.enroll([WRITER.sign(n) for n in range(count)])
    inks = WRITER.sign(50), WRITER.forge(0), Writer(8).sign(0)
    assert [verifier.verify(template, i).verdict for i in inks] == ["accept", "reject", "reject"]


def test_place_size_and_tilt_do_not_matter(verifier, template):
    ink = WRITER.sign(9)
    score = verifier.verify(template, ink).score
    for other in moved_and_scaled(ink, 0.3), moved_and_scaled(ink, 40), rotated(ink, 15):
        assert verifier.verify(template, other).score == pytest.approx(score, abs=1e-3)


@pytest.mark.parametrize("count", [1, 5])
def test_little_over_half_of_a_signature_is_not_enough(verifier, count):
    for writer in map(Writer, range(8)):
        template, s = verifier.enroll([writer.sign(n) for n in range(count)]), writer.sign(9)
        for kept in s.t < 0.6 * s.duration, s.t > 0.4 * s.duration:
            part = Signature(s.t[kept], s.x[kept], s.y[kept], s.contact[kept], s.pressure[kept])
            assert verifier.verify(template, part).verdict != "accept"


def test_one_side_may_have_a_plainer_pad(verifier, template):
    plain = verifier.enroll([plainest(reference) for reference in REFERENCES])
    mixed = verifier.enroll([plainest(REFERENCES[0]), *REFERENCES[1:]])
    for enrolled, pad in (template, plainest), (plain, lambda ink: ink), (mixed, lambda ink: ink):
        assert verifier.verify(enrolled, pad(WRITER.sign(9))).verdict == "accept"
        assert verifier.verify(enrolled, pad(WRITER.forge(9))).verdict == "reject"


def test_hover_counts_only_where_both_sides_have_it(verifier, template):
    s = WRITER.sign(9)
    assert not s.contact.all()
    waved = Signature(s.t, s.x, s.y + 15 * ~s.contact, s.contact, s.pressure, hover=True)
    blind = verifier.enroll([without_hover(reference) for reference in REFERENCES])
    assert verifier.verify(template, waved).score < verifier.verify(template, s).score
    assert verifier.verify(blind, waved) == verifier.verify(blind, s)


def test_a_copy_of_a_reference_is_rejected(verifier, template):
    copy = at_dpi(moved_and_scaled(without_pressure(REFERENCES[3]), 0.8), 300)
    result = verifier.verify(template, copy, OperatingPoint.LENIENT)
    assert (result.verdict, result.confident) == ("reject", False)
    assert "a copy" in result.reason


def test_what_cannot_be_judged_is_a_retry_or_an_error(verifier, template):
    result = verifier.verify(template, Signature([], [], [], []))
    assert (result.verdict, result.score) == ("retry", 0)
    with pytest.raises(SignatureError, match="needs pen timing"):
        verifier.verify(template, REFERENCES[0].shape())


@pytest.mark.parametrize(
    ("changes", "set_aside"),
    [
        ({0: Writer(1).sign(0)}, (0,)),
        ({1: Writer(1).sign(0), 4: Writer(1).sign(1)}, (1, 4)),
        ({3: REFERENCES[1]}, (3,)),
        ({2: Signature([0], [0], [0], [1])}, (2,)),
    ],
)
def test_enrolment_sets_aside_what_does_not_belong(verifier, changes, set_aside):
    with pytest.raises(EnrollmentError) as error:
        verifier.enroll([changes.get(n, reference) for n, reference in enumerate(REFERENCES)])
    assert error.value.set_aside == set_aside


@pytest.mark.parametrize("count", [2, 3, 5])
def test_unrelated_references_make_no_template(verifier, count):
    with pytest.raises(EnrollmentError, match="not the same signature"):
        verifier.enroll([Writer(n).sign(0) for n in range(count)])


def test_the_spread_is_what_aligning_each_reference_with_the_rest_gives(template):
    (variant,), view = template.variants, View(True, True)
    gallery, costs = variant.galleries[view], []
    for own, specimen in enumerate(variant.references):
        match = gallery.match(specimen.hovering)
        pooled = np.mean(np.delete(match.costs, own, axis=0) ** -2, axis=0) ** -0.5
        costs.append(np.exp(np.average(np.log(pooled), weights=match.weights)))
    assert variant.profiles[view].spread == pytest.approx(np.log(np.mean(costs)), abs=2e-3)


def test_a_sloppy_enrolment_does_not_open_the_door(verifier):
    references = [WRITER.forge(n, skill=0.7) for n in range(5)]
    for spare in range(5, 40):
        try:
            template = verifier.enroll(references)
            break
        except EnrollmentError as error:
            references[error.set_aside[0]] = WRITER.forge(spare, skill=0.7)
    for stranger in map(Writer, range(20, 50)):
        assert verifier.verify(template, stranger.sign(0)).verdict == "reject"


def test_learning_follows_the_signer(verifier, template):
    visit = [WRITER.sign(n, visit=3) for n in range(9)]
    learned = verifier.enroll(REFERENCES, visit[:5])
    learned = verifier.template_from_bytes(learned.to_bytes())
    before, after = ([verifier.verify(t, s).score for s in visit[5:]] for t in (template, learned))
    assert np.mean(after) > np.mean(before)
    assert "a copy" in verifier.verify(learned, visit[0]).reason


def test_forgeries_cannot_be_learned_even_if_handed_in(verifier, template):
    forgeries = [WRITER.forge(n) for n in range(5)]
    assert verifier.enroll(REFERENCES, forgeries).to_bytes() == template.to_bytes()


def test_learning_from_a_plainer_pad_keeps_pressure_in_use(verifier, template):
    learned = verifier.enroll(REFERENCES, [without_pressure(WRITER.sign(8))])
    assert verifier.verify(learned, WRITER.sign(9)) == verifier.verify(template, WRITER.sign(9))


def test_threads_and_stored_templates_give_the_same_results(verifier, template):
    stored = verifier.template_from_bytes(template.to_bytes())
    inks = [pad(WRITER.sign(n)) for n in range(5, 9) for pad in (plainest, without_hover)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda ink: verifier.verify(stored, ink), inks))
    assert results == [verifier.verify(template, ink) for ink in inks]


def test_another_models_template_gets_no_score(template):
    other = sigverify.load("synthetic")
    with pytest.raises(TemplateError, match="another model"):
        other.template_from_bytes(template.to_bytes())
    with pytest.raises(TemplateError, match="another model"):
        other.verify(template, WRITER.sign(9))


@pytest.mark.parametrize("name", ["members", "profiles", "fingerprints", "inked0", "hovering4"])
@pytest.mark.parametrize("value", [np.zeros(0), np.zeros((4, 3)), np.full((4, 20), 1e30)])
def test_wrong_contents_under_a_right_checksum_are_refused(verifier, template, name, value):
    arrays = dict(unpack_template(verifier.model_id, template.to_bytes()))
    with pytest.raises(TemplateError):
        verifier.template_from_bytes(pack_template(verifier.model_id, arrays | {name: value}))


@given(st.integers(0, 999), st.integers(2, 400), st.floats(1e-9, 1e6), st.floats(1e-3, 0.7))
def test_no_scribble_is_accepted_or_breaks_the_score(verifier, template, seed, count, size, step):
    x, y, contact, pressure = np.random.default_rng(seed).random((4, count))
    t = step * np.arange(count)
    scribble = Signature(t, size * x, size * y, contact > 0.1, pressure, scale_known=False)
    result = verifier.verify(template, scribble, OperatingPoint.LENIENT)
    assert result.verdict != "accept"
    assert 0 <= result.score < 0.25


def test_departures_point_at_the_changed_part(verifier, template):
    s = WRITER.sign(9)
    changed = np.abs(s.t - s.duration / 2) < 0.15
    y = s.y + changed * 4 * np.sin(60 * s.t)
    departures = verifier.departures(template, Signature(s.t, s.x, y, s.contact, s.pressure))
    assert departures[changed].mean() > 2 * np.median(departures[~changed])


@pytest.mark.slow
def test_after_warming_up_a_verdict_compiles_nothing_and_needs_no_torch():
    script = """
import sys, sigverify.verifiers
from numba.core.dispatcher import Dispatcher
from sigverify.synthesis import Writer
sigverify.verifiers.warm_up(sigverify.load())
Dispatcher._compile_for_args = None
verifier, writer = sigverify.load(), Writer(7)
template = verifier.enroll([writer.sign(n) for n in range(5)], [writer.sign(5)])
for full in True, False:
    ink = writer.sign(6, hover=full, pressure=full)
    verifier.verify(verifier.template_from_bytes(template.to_bytes()), ink)
    verifier.departures(template, ink)
    verifier.is_complete(template, ink)
verifier.enroll((), confirmed=[writer.sign(0), Writer(8).sign(0), writer.sign(1)])
released = verifier.template_from_bytes(open(sys.argv[1], "rb").read())
verifier.verify(released, ink)
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, RELEASED / "default.template"], check=True)
