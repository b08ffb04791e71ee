import numpy as np
import pytest

from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.networks.backend import keras
from glaucoma_fusion.networks.onnx_export import to_onnx
from glaucoma_fusion.networks.porting import assign, tensors_of
from glaucoma_fusion.networks.registry import BACKBONES
from glaucoma_fusion.networks.trunk import build_stages
from glaucoma_fusion.networks.weights import WeightsUnavailable, resolve
from glaucoma_fusion.runtime import Graph

from .parity import REFERENCE, excerpt, seeded_image, seeded_tensor


def trunk(name, size=None):
    image, stages = build_stages(BACKBONES[name], size)
    return keras.Model(image, stages.maps[-1])


def relative_error(ours, theirs):
    return np.abs(ours - theirs).max() / np.abs(theirs).max()


@pytest.mark.parametrize("name", [name for name, backbone in BACKBONES.items() if backbone.hub])
def test_port_gives_the_features_of_the_pytorch_original_in_keras_and_onnx(name):
    model = trunk(name)
    image = seeded_image(BACKBONES[name].size)
    references = dict(np.load(REFERENCE / f"{name}.npz"))
    if "seeded" in references:
        assign(model.layers, {n: seeded_tensor(n, t.shape) for n, t in tensors_of(model.layers).items()}, "seeds")
        assert relative_error(excerpt(model(image)), references["seeded"]) < 1e-3
    if "published" in references:
        try:
            assign(model.layers, resolve(BACKBONES[name]).tensors(), name)
        except WeightsUnavailable as error:
            pytest.skip(str(error))
        assert relative_error(excerpt(model(image)), references["published"]) < 1e-3
    assert relative_error(Graph(to_onnx(model))(image)[0], np.asarray(model(image))) < 1e-4


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda tensors: tensors.pop("conv2.weight"), "lacks conv2.weight"),
        (lambda tensors: tensors.update({"bn1.bias": np.zeros(3)}), r"bn1.bias is \(3,\), not \(64,\)"),
        (lambda tensors: tensors.update({"bn1.bias": np.full(64, np.nan)}), "not numbers"),
    ],
)
def test_weights_that_do_not_fit_are_refused_by_name(damage, message):
    model = trunk("alexnet")
    tensors = tensors_of(model.layers)
    damage(tensors)
    with pytest.raises(GfuseError, match=message):
        assign(model.layers, tensors, "the file")
