import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import sigverify
from sigverify import SigverifyError
from sigverify.evaluation.degradations import without_pressure
from sigverify.ink.track import track_of
from sigverify.storage import load_model
from sigverify.synthesis import Writer
from sigverify.verifiers import folder_of
from sigverify.verifiers.tdnn.encoder import Encoder, Trace
from sigverify.verifiers.tdnn.gallery import Gallery
from tests.sigverify.verifiers.test_released import RELEASED


def quiet(*progress):
    pass


@pytest.fixture
def training():
    from sigverify.research.training import tdnn

    return tdnn


@pytest.mark.torch
def test_numba_and_pytorch_give_the_same_frames_and_costs(training):
    from sigverify.research.training.tdnn.episodes import REFERENCES, SIZE

    arrays = load_model(folder_of("default")).arrays
    encoder, writer = Encoder(arrays), Writer(5)
    traces = [Trace(track_of(writer.sign(n, visit=n // 4), True), 0) for n in range(SIZE)]
    gallery = Gallery(encoder, traces[:REFERENCES], REFERENCES, pressure=False)
    inputs = [trace.inputs(gallery.upright, False) for trace in traces]
    batch = training.siamese.Siamese(arrays)(inputs)
    costs = training.siamese.FrameCosts.apply(batch.frames, batch.starts, batch.lengths)
    for trace, start, length in zip(traces, batch.starts, batch.lengths, strict=True):
        match = gallery.match(trace)
        frames, weights, own = (t[start : start + length].detach() for t in (*batch[:2], costs))
        np.testing.assert_allclose(match.frames, frames, atol=5e-3)
        np.testing.assert_allclose(match.weights, weights, rtol=0.02)
        # Rounding may send a path another way for a frame or two.
        assert np.isclose(match.costs.T, own, atol=5e-3).mean() > 0.97
    assert batch.weights.count_nonzero() == batch.lengths.sum()


@pytest.mark.torch
def test_the_gradient_of_the_costs_is_their_slope(training):
    import torch

    from sigverify.research.training.tdnn.episodes import SIZE

    rng, lengths = np.random.default_rng(0), np.full(SIZE, 20)
    walks = rng.normal(0, 0.3, (21, 6)).cumsum(axis=0) + rng.normal(0, 0.1, (SIZE, 21, 6))
    frames = torch.tensor(walks.reshape(-1, 6), dtype=torch.float32, requires_grad=True)

    def total(frames):
        costs = training.siamese.FrameCosts.apply(frames, 21 * np.arange(SIZE), lengths)
        return costs.view(SIZE, 21, -1)[:, :20].sum()

    total(frames).backward()
    step = 1e-2 * frames.grad / frames.grad.norm()
    rise = (total(frames + step) - total(frames - step)).item() / 2
    assert rise == pytest.approx(1e-2 * frames.grad.norm().item(), rel=0.05)


@pytest.mark.torch
def test_a_seed_decides_the_model(training, tmp_path):
    recipe = replace(training.FROM_NOTHING, steps=3, synthetic_writers=4, calibration_writers=2)
    for name, seed in ("a", 1), ("b", 1), ("c", 2):
        training.train("synthetic", [], seed, tmp_path / name, quiet, recipe=recipe)
    a, b, c = (sigverify.load(tmp_path / name).model_id for name in "abc")
    assert a == b != c


@pytest.mark.torch
def test_fine_tuning_on_a_pressureless_corpus(training, tmp_path):
    writers = [training.synthetic_writer(9, n, 5).map(without_pressure) for n in range(8)]
    recipe = replace(training.FINE_TUNING, steps=3, synthetic_writers=4)
    training.train("default", writers, 0, tmp_path, quiet, "default", recipe)
    tuned, writer = sigverify.load(tmp_path), Writer(7)
    assert tuned.trained_on == sigverify.load().trained_on | {writer.id for writer in writers}
    template = tuned.enroll([writer.sign(n) for n in range(5)])
    template, ink = tuned.template_from_bytes(template.to_bytes()), writer.sign(5)
    assert tuned.verify(template, ink) == tuned.verify(template, without_pressure(ink))
    assert tuned.verify(template, ink).verdict == "accept"
    assert tuned.verify(template, writer.forge(0)).verdict == "reject"
    with pytest.raises(SigverifyError, match="already trained on"):
        training.train("default", writers, 0, tmp_path / "again", quiet, str(tmp_path), recipe)


@pytest.mark.torch
def test_a_model_of_the_first_design_is_no_base(training, tmp_path):
    with pytest.raises(SigverifyError, match="start from default"):
        training.train("default", [], 0, tmp_path, quiet, str(RELEASED / "model"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["best"], "choose from default, synthetic"),
        (["default"], 'pip install ".[train]"'),
        (["card", "--base", "default"], "only default"),
        (["card"], "already holds a model"),
    ],
)
def test_the_command_explains_mistakes(tmp_path, arguments, message):
    (tmp_path / "model.json").write_text("{}")
    script = "import sys; sys.modules['torch'] = None; from sigverify.cli import main; main()"
    out = tmp_path if arguments == ["card"] else tmp_path / "new"
    command = [sys.executable, "-c", script, "train", *arguments, "--out", out]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert message in done.stderr
    assert "Traceback" not in done.stderr
