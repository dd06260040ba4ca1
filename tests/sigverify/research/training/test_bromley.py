from dataclasses import replace

import numpy as np
import pytest

import sigverify
from sigverify.research.experiments import bromley as experiment
from sigverify.verifiers.bromley import network
from tests.sigverify.evaluation.corpus import writer

pytestmark = pytest.mark.torch


@pytest.fixture
def training(monkeypatch):
    from sigverify.research.training import bromley, bromley_examples

    monkeypatch.setattr(bromley, "STEPS", 3)
    monkeypatch.setattr(bromley_examples, "SYNTHETIC_WRITERS", 4)
    monkeypatch.setattr(bromley_examples, "VERSIONS", 2)
    return bromley


def writers(count):
    return [writer(n, first=8) for n in range(count)]


@pytest.mark.parametrize("architecture", [1, 2])
def test_the_kernels_agree_with_pytorch(training, architecture):
    import torch

    torch.manual_seed(0)
    subnetwork, frames = training.Subnetwork(architecture), 2 * torch.randn(1, 8, 200)
    ours = network(architecture, subnetwork.arrays())(frames[0].numpy().T)
    assert pytest.approx(subnetwork(frames)[0].detach().numpy(), abs=1e-3) == ours.T


@pytest.mark.parametrize("name", ["ranking_loss", "cosine_loss"])
def test_a_loss_is_least_when_only_the_forgeries_point_away(training, name):
    import torch

    torch.manual_seed(0)
    hands = torch.randn(4, 1, 9) + 0.1 * torch.randn(4, 9, 9)
    forged, drifted = hands.clone(), hands.clone()
    forged[:, 6:] *= -1
    drifted[:, 3:6] *= -1
    loss = getattr(training, name)
    losses = [loss(torch.nn.functional.normalize(v, dim=2)) for v in (forged, hands, drifted)]
    assert losses[0] < min(losses[1:]) / 2


def test_a_seed_decides_the_model(training, tmp_path):
    for name, seed in ("a", 0), ("b", 0), ("c", 1):
        training.train("bromley-2", writers(8), seed, tmp_path / name, lambda *_: None)
    a, b, c = (sigverify.load(tmp_path / name) for name in "abc")
    assert a.model_id == b.model_id != c.model_id
    assert a.trained_on == {f"shop/{n}" for n in range(8)}


def test_the_experiment_fills_its_table(training):
    corpus = [replace(w, fold=0 if n < 2 else None) for n, w in enumerate(writers(10))]
    (figures,) = experiment.run(corpus, draws=1, seed=0, progress=lambda *_: None).figures
    *measured, papers = figures.rows.values()
    assert (np.shape(measured), papers[-1]) == ((6, 4), 95.5)
    assert all(0 <= value <= 100 for row in measured for value in row)
