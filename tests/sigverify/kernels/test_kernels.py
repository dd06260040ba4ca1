import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from sigverify import ModelError, Signature, SignatureError
from sigverify.ink.track import track_of
from sigverify.kernels.alignment import Bank
from sigverify.kernels.features import DOWN, MAX_STEPS, PRESSURE, features, pressure_level
from sigverify.kernels.network import Activation, Layer, Network
from sigverify.synthesis import Writer

SHAPES = st.tuples(
    st.integers(1, 70),
    st.integers(1, 9),
    st.integers(1, 3),
    st.integers(0, 4),
    st.sampled_from(Activation),
    st.integers(1, 3),
)


def plain_forward(layers, x):
    for layer in layers:
        outputs, _, width = layer.weight.shape
        x = np.pad(x, [(layer.padding, layer.padding), (0, 0)])
        if len(x) < width:
            x = np.zeros((0, outputs))
            continue
        windows = sliding_window_view(x, width, axis=0)[:: layer.stride]
        x = np.einsum("tiw,oiw->to", windows, layer.weight) + layer.bias
        x = [x, np.maximum(x, 0), np.tanh(x)][layer.activation]
        x = x[: len(x) - len(x) % layer.average].reshape(-1, layer.average, outputs).mean(axis=1)
    return x


def plain_dtw(a, b, penalty):
    sums = np.full((len(a) + 1, len(b) + 1), np.inf)
    sums[0, 0] = 0
    for (i, j), cost in np.ndenumerate(((a[:, None] - b) ** 2).sum(axis=2)):
        sums[i + 1, j + 1] = cost + min(sums[i, j], min(sums[i, j + 1], sums[i + 1, j]) + penalty)
    return sums[-1, -1]


@given(st.integers(1, 20), st.integers(0, 90), st.lists(SHAPES, min_size=1, max_size=3))
@example(16, 37, [(64, 3, 1, 1, Activation.RELU, 1), (32, 3, 1, 0, Activation.NONE, 1)])
@example(16, 2, [(32, 3, 1, 2, Activation.TANH, 2), (32, 3, 1, 0, Activation.RELU, 1)])
@example(16, 45, [(48, 3, 1, 1, Activation.RELU, 1), (24, 3, 1, 1, Activation.NONE, 1)])
def test_any_network_matches_plain_convolutions(inputs, steps, shapes):
    rng = np.random.default_rng(steps)
    x, layers = rng.normal(size=(steps, inputs)), []
    for outputs, width, *rest in shapes:
        weight = rng.normal(size=(outputs, inputs, width)) * 2 / np.sqrt(inputs * width)
        layers.append(Layer(weight, rng.normal(size=outputs), *rest))
        inputs = outputs
    expected = plain_forward(layers, x)
    tolerance = 3e-3 * np.abs(expected).max(initial=1)
    np.testing.assert_allclose(Network(layers)(x), expected, atol=tolerance)


@pytest.mark.parametrize("size", [0, 1e-12, -1, 1e12])
@pytest.mark.parametrize("width", [1, 3, 9])
def test_a_network_matches_on_the_inputs_likeliest_to_overflow(size, width):
    layers = [Layer(np.ones((64, 48, width)), np.zeros(64))]
    for signs in [1, 1], [1, -1]:
        x = size * np.tile(signs, 20)[:, None] * np.ones(48)
        np.testing.assert_allclose(Network(layers)(x), plain_forward(layers, x), rtol=1e-2)


@given(
    st.integers(1, 25),
    st.lists(st.integers(1, 25), min_size=1, max_size=19),
    st.integers(1, 30),
    st.sampled_from([0.0, 0.7]),
    st.booleans(),
)
def test_any_alignment_matches_plain_dtw(count, lengths, channels, penalty, rounded):
    rng, channels = np.random.default_rng(count), channels * (1 + rounded)
    query, *references = (rng.normal(size=(n, channels)).astype("f") for n in (count, *lengths))
    steps = Bank(references, penalty, rounded).paths(query)
    for n, reference in enumerate(references):
        _, i, j = steps[steps[:, 0] == n].T
        assert (i[0], j[0], i[-1], j[-1]) == (count - 1, len(reference) - 1, 0, 0)
        assert set(zip(-np.diff(i), -np.diff(j), strict=True)) <= {(0, 1), (1, 0), (1, 1)}
        sideways = np.sum(np.diff(i) != np.diff(j))
        along = ((query[i] - reference[j]) ** 2).sum() + penalty * sideways
        assert along == pytest.approx(plain_dtw(query, reference, penalty), rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("rounded", [False, True])
def test_alignment_ends_on_values_that_are_not_numbers(rounded):
    frames = np.full((9, 4), np.nan, "f")
    assert len(Bank([frames, frames[:4]], 0.0, rounded).paths(frames)) <= 9 + 9 + 9 + 4


def test_kernels_refuse_shapes_that_they_would_read_past():
    layer = Layer(np.ones((4, 3, 1)), np.ones(4))
    with pytest.raises(ModelError):
        Network([layer, layer])
    with pytest.raises(ValueError, match="3 channels"):
        Network([layer])(np.ones((5, 2)))
    with pytest.raises(ValueError, match="do not fit"):
        Bank([np.ones((5, 2), "f")], 0.0).paths(np.ones((5, 3), "f"))
    with pytest.raises(SignatureError, match="two points"):
        track_of(Signature([0, 1], [0, 1], [0, 1], [0, 1]), hover=True)


def test_a_track_runs_through_a_lift_with_no_pressure():
    t = np.r_[0:50, 80:130] / 100
    track = track_of(Signature(t, 10 * t, 0 * t, t >= 0, 0.5 + 0 * t), hover=False)
    np.testing.assert_allclose(track[0, 3:-3], np.linspace(0, 1, 130)[3:-3], atol=1e-5)
    np.testing.assert_allclose(track[DOWN, [20, 65, 100]], [1, 0, 1], atol=1e-6)
    np.testing.assert_allclose(track[PRESSURE, [20, 65, 100]], [0.5, 0, 0.5], atol=1e-6)
    assert np.isnan(pressure_level(track)), "a pressure that never varies is only contact"


def test_a_track_does_not_depend_on_the_rate():
    slow, fast = (track_of(Writer(3).sign(0, rate=rate), True)[:2] for rate in (200, 1000))
    assert np.abs(slow[:, :50] - fast[:, :50]).max() < 0.03


def test_the_longest_signature_has_a_bounded_track():
    t = np.linspace(0, 300, 100_000)
    track = track_of(Signature(t, np.sin(t), np.cos(3 * t), t >= 0), hover=True)
    assert track.shape == (4, MAX_STEPS)
    assert np.isfinite(features(track, 1j, False)).all()


def run_python(script, cache, **settings):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)} | settings
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


MATCHING_TESTS = f"""
import sys, pytest
sys.exit(pytest.main([{__file__!r}, "-q", "-k", "matches", "-p", "no:cacheprovider"]))
"""
on_x86 = pytest.mark.skipif(os.uname().machine != "x86_64", reason="names x86 processors")


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["AVX512", "AVX2", "SSE2", "PORTABLE"])
def test_every_tile_shape_gives_the_same_results_on_this_processor(shape, tmp_path):
    """LLVM splits vectors that are too wide, so only the instruction has to be left out."""
    setup = f"tiles.SHAPE = tiles.{shape}._replace(pair_instruction=None)"
    run_python(f"from sigverify.kernels import tiles; {setup}{MATCHING_TESTS}", tmp_path)


@on_x86
@pytest.mark.slow
def test_an_old_processors_own_instruction_gives_the_same_results(tmp_path):
    run_python(MATCHING_TESTS, tmp_path, NUMBA_CPU_NAME="nehalem", NUMBA_CPU_FEATURES="")


@on_x86
@pytest.mark.slow
@pytest.mark.parametrize(
    ("processor", "register"), [("nehalem", "xmm"), ("haswell", "ymm"), ("skylake-avx512", "zmm")]
)
def test_each_processor_gets_its_widest_instruction(processor, register, tmp_path):
    """Compiled but not run, so this processor need not have it."""
    script = f"""
import re, numba
from sigverify.kernels.network import _forward
_forward.compile((numba.float32[:, ::1], numba.int64[:, ::1], numba.float32[::1]))
assert re.search("pmaddwd.*%{register}", _forward.inspect_asm(_forward.signatures[0]))
"""
    run_python(script, tmp_path, NUMBA_CPU_NAME=processor, NUMBA_CPU_FEATURES="")
