from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from tcresnet.backend import keras
from tcresnet.models.registry import STUDY_MODELS, build_model, model_spec

INPUTS = {
    "waveform": (100, 160),
    "mel": (98, 64),
    "mfcc": (98, 20),
    "hubert-base": (49, 768),
    "hubert-large": (49, 1024),
}


def build(name, shape=INPUTS["mel"]):
    return build_model(model_spec(name), shape, 35)


def test_the_families_have_the_papers_numbers_of_models():
    families = Counter(model_spec(name).family for name in STUDY_MODELS)
    assert families == {"TDNN": 5, "DNN": 10, "DNN-GRU": 10, "CNN": 10, "CNN14": 5}


def test_the_forty_span_20k_to_37m_parameters():
    sizes = [build(name).count_params() for name in STUDY_MODELS]
    assert len(set(sizes)) == 40
    assert min(sizes) == pytest.approx(20_000, rel=0.05)
    assert max(sizes) == pytest.approx(37_000_000, rel=0.05)
    page = (Path(__file__).parents[3] / "docs" / "models.md").read_text()
    assert [size for size in sizes if f"| {size:,} |" not in page] == []


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=() if "x0.25" in n else pytest.mark.slow) for n in STUDY_MODELS],
)
def test_a_model_runs_on_every_kind_of_features(name):
    for shape in INPUTS.values():
        clip = np.random.default_rng(0).normal(size=(1, *shape))
        logits = np.asarray(build(name, shape)(clip))
        assert logits.shape == (1, 35)
        assert np.isfinite(logits).all()


@pytest.mark.parametrize(
    ("name", "kind", "full", "shallow"),
    [
        ("dnn-x0.25", keras.layers.Conv1D, 3, 2),
        ("dnn-gru-x0.25", keras.layers.Bidirectional, 2, 1),
        ("cnn-x0.25", keras.layers.Conv2D, 3, 2),
        ("cnn14-x0.25", keras.layers.Conv2D, 12, 6),
    ],
)
def test_depths(name, kind, full, shallow):
    for variant, depth in [(name, full), (f"{name}-shallow", shallow)]:
        layers = build(variant).layers
        assert sum(isinstance(layer, kind) for layer in layers) == depth
        assert sum(isinstance(layer, keras.layers.Dense) for layer in layers) == 2


def test_the_tdnn_has_the_x_vectors_kernels_and_pools_mean_and_deviation():
    model = build("tdnn-x0.25")
    convolutions = [layer for layer in model.layers if isinstance(layer, keras.layers.Conv1D)]
    contexts = [(*layer.kernel_size, *layer.dilation_rate) for layer in convolutions]
    assert contexts == [(5, 1), (3, 2), (3, 3), (1, 1), (1, 1)]
    pooling = keras.Model(model.get_layer("frame5_bn").output, model.get_layer("pool").output)
    x = np.random.default_rng(0).normal(2, 3, size=(2, 98, 96))
    x[:, :, 0] = 5
    expected = np.concatenate([x.mean(axis=1), x.std(axis=1)], axis=1)
    np.testing.assert_allclose(pooling(x), expected, atol=1e-3)
