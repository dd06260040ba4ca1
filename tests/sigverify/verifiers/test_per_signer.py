"""What `committee` and `static` promise alike, and the committee's features."""

import json
import subprocess
import sys

import numpy as np
import pytest

import sigverify
from sigverify.evaluation import Kind, Protocol, evaluate, read_corpus
from sigverify.evaluation.degradations import at_rate, moved_and_scaled, scanned, without_hover
from sigverify.evaluation.metrics import eer
from sigverify.imaging.drawing import draw
from sigverify.research.training.per_signer import train
from sigverify.storage import pack_template, unpack_template
from sigverify.synthesis import Writer
from sigverify.verifiers.committee_features import CROSSINGS, DENSITY, MOTION, Motion, features
from tests.sigverify.evaluation.corpus import design_corpus

SIGNER = Writer(3, spread=0.8)
REFERENCES = [SIGNER.sign(seed) for seed in range(5)]


@pytest.fixture(scope="module", params=["committee", "static"])
def verifier(request):
    return sigverify.load(request.param)


@pytest.fixture(scope="module")
def template(verifier):
    return verifier.enroll(REFERENCES)


def test_the_signer_outscores_forgers_and_strangers(verifier, template):
    def scores(inks):
        return [verifier.verify(template, ink).score for ink in inks]

    own = scores(SIGNER.sign(seed) for seed in range(10, 15))
    assert np.median(own) > np.median(scores(map(SIGNER.forge, range(5))))
    assert np.median(own) > 0.25 > max(scores(Writer(seed).sign(0) for seed in range(10, 15)))


def test_a_template_is_the_same_when_rebuilt_or_reloaded(verifier, template):
    data, ink = template.to_bytes(), SIGNER.sign(9)
    assert verifier.enroll(REFERENCES).to_bytes() == data
    assert verifier.verify(verifier.template_from_bytes(data), ink) == verifier.verify(
        template, ink
    )


def test_a_template_with_any_array_missing_or_misshapen_is_refused(verifier, template):
    arrays = unpack_template(verifier.model_id, template.to_bytes())
    for name, array in arrays.items():
        others = {key: value for key, value in arrays.items() if key != name}
        missing = [] if name.endswith("paths") else [{}]  # A template of pictures has no paths.
        for changed in *missing, {name: array.ravel()[:0]}, {name: array[None]}:
            with pytest.raises(sigverify.TemplateError):
                verifier.template_from_bytes(pack_template(verifier.model_id, others | changed))


def test_another_models_template_is_refused():
    static, committee = sigverify.load("static"), sigverify.load("committee")
    with pytest.raises(sigverify.TemplateError, match="another model"):
        committee.verify(static.enroll(REFERENCES[:1]), REFERENCES[1])


@pytest.mark.parametrize(
    ("odd", "reason"), [(REFERENCES[0], "copy"), (Writer(4).sign(0), "unlike the others")]
)
def test_a_copy_or_a_stranger_among_the_references_is_set_aside(verifier, odd, reason):
    with pytest.raises(sigverify.EnrollmentError, match=reason) as raised:
        verifier.enroll([*REFERENCES[:3], odd])
    assert raised.value.set_aside == (3,)


@pytest.mark.parametrize("count", [0, 21])
def test_the_number_of_references_is_bounded(verifier, count):
    with pytest.raises(sigverify.EnrollmentError, match="1 to 20"):
        verifier.enroll(REFERENCES[:1] * count)


def test_learning_a_signature_raises_the_score_of_its_like(verifier, template):
    later = [SIGNER.sign(seed, visit=3) for seed in range(20, 28)]
    updated = verifier.enroll(REFERENCES, later[:5])
    before, after = (
        sum(verifier.verify(t, s).score for s in later[5:]) for t in (template, updated)
    )
    assert after > before


def test_a_capture_with_a_loss_is_a_retry(verifier, template):
    ink = SIGNER.sign(9)
    lossy = sigverify.Signature(ink.t, ink.x, ink.y, ink.contact, lost=20, longest_loss=0.1)
    assert verifier.verify(template, lossy).verdict == "retry"


def test_the_committee_refuses_replays_and_sends_images_to_static():
    committee = sigverify.load("committee")
    template = committee.enroll(REFERENCES)
    assert "a copy" in committee.verify(template, REFERENCES[2]).reason
    with pytest.raises(sigverify.SignatureError, match="use 'static'"):
        committee.verify(template, draw(REFERENCES[0]))
    with pytest.raises(sigverify.SignatureError, match="use 'static'"):
        committee.enroll([ink.shape() for ink in REFERENCES])


def test_features_of_an_l_written_at_steady_speed():
    t = np.linspace(0, 1.4, 141)
    down, across = np.minimum(t, 0.6), np.maximum(t - 0.6, 0)
    values = features(Motion.of(sigverify.Signature(t, 50 * across, 50 * down, t >= 0)))
    assert values.shape == (86,)
    inked = values[DENSITY].reshape(6, 8) > 0
    assert inked[:, 0].all() and inked[-1].all() and inked.sum() == 13
    assert values[CROSSINGS].tolist() == [1] * 26
    assert np.exp(values[MOTION][:4]) == pytest.approx([1.4, 1, 1, 1], abs=0.02)
    assert values[MOTION][4:] ** 2 == pytest.approx([20, 0, 15, 0, 0, 0, 0, 0], abs=1.3)


@pytest.mark.parametrize(
    "change", [lambda s: moved_and_scaled(s, 2.5), lambda s: at_rate(s, 100), without_hover]
)
def test_features_do_not_depend_on_the_pad(change):
    original, changed = (features(Motion.of(s)) for s in (REFERENCES[0], change(REFERENCES[0])))
    next_time = features(Motion.of(REFERENCES[1]))
    assert np.abs(original - changed).mean() < np.abs(original - next_time).mean() / 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "form", "skilled", "random"),
    [("static", scanned, 15, 2), ("committee", lambda ink: ink, 32, 8)],
)
def test_a_rebuilt_model_judges_unseen_real_writers(shared, tmp_path, name, form, skilled, random):
    writers = read_corpus(*design_corpus(shared))
    train(name, writers[:5], 1, tmp_path, lambda *_: None)
    unseen = [writer.map(form) for writer in writers[25::2]]
    outcome = evaluate(unseen, [sigverify.load(tmp_path)], Protocol(references=10, draws=1))
    assert eer(outcome, Kind.SKILLED) <= skilled
    assert eer(outcome, Kind.RANDOM) <= random


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "row", "plots"),
    [
        (["committee", "--writers", "1", "--draws", "1"], "Committee, in the paper", 6),
        (["static"], "Five writers in one", 12),
        (["fusion", "--draws", "1", "--model"], "50% committee", 0),
    ],
)
def test_the_papers_experiments_run_from_the_command_line(tmp_path, arguments, row, plots):
    for number in range(5):
        writer, folder = Writer(number), tmp_path / "corpus" / str(number)
        folder.mkdir(parents=True)
        for seed in range(12):
            sigverify.write(writer.sign(seed), folder / f"genuine-{seed}.json")
            sigverify.write(writer.forge(seed), folder / f"forged-{seed}.json")
    report = tmp_path / "report.html"
    options = ["--report", report] if plots else ["static"]
    command = [sys.executable, "-m", "sigverify", "experiment", *arguments, *options, "--json"]
    output = subprocess.run([*command, tmp_path / "corpus"], capture_output=True, check=True).stdout
    assert any(row in figures["rows"] for figures in json.loads(output))
    assert not plots or report.read_text().count("<img") == plots
