import numpy as np
import pytest

from glaucoma_fusion import GfuseError, UsageError, distil
from glaucoma_fusion.builders.distillation import folded
from glaucoma_fusion.networks.porting import assign, tensors_of
from glaucoma_fusion.networks.registry import BACKBONES
from glaucoma_fusion.networks.weights import read_tensors, resolve
from glaucoma_fusion.system.backend import layers


def test_student_comes_closer_to_its_teacher_and_is_saved_like_the_shipped_one(other_eyes, tmp_path):
    out = tmp_path / "squeezenet.safetensors"
    losses = distil(other_eyes / "labels.csv", out, "squeezenet", steps=20)
    assert np.mean(losses[-5:]) < 0.97 * np.mean(losses[:5])
    assert read_tensors(out).keys() == resolve(BACKBONES["squeezenet"]).tensors().keys()
    with pytest.raises(GfuseError, match="exists"):
        distil(other_eyes / "labels.csv", out)


def test_folded_convolution_does_what_it_did_with_its_normalisation():
    generator = np.random.default_rng(0)
    x = generator.normal(size=(2, 5, 5, 3)).astype(np.float32)
    convolution, norm = layers.Conv2D(4, 3, bias_initializer="ones", name="conv"), layers.BatchNormalization()
    norm(convolution(x))
    norm.set_weights(generator.uniform(0.5, 2, (4, 4)))
    expected = norm(convolution(x))
    assign([convolution], folded("conv", tensors_of([convolution]), norm), "folding")
    np.testing.assert_allclose(convolution(x), expected, atol=1e-5)


def test_network_with_other_first_weights_is_not_distilled(tmp_path):
    with pytest.raises(UsageError, match="only alexnet and squeezenet"):
        distil(tmp_path, tmp_path / "out", "cnn6")
