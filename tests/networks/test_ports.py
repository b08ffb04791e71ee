import hashlib
import math

import numpy as np
import pytest
from safetensors.numpy import save

from glaucoma_fusion.ensemble.registry import ENTRIES
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.networks.classifier import build_classifier
from glaucoma_fusion.networks.onnx_export import to_onnx
from glaucoma_fusion.networks.porting import assign, tensors_of
from glaucoma_fusion.networks.registry import BACKBONES
from glaucoma_fusion.networks.trunk import build_stages
from glaucoma_fusion.networks.weights import WeightsUnavailable, read_tensors, resolve
from glaucoma_fusion.system.backend import keras, pad_single_batch
from glaucoma_fusion.system.onnx_runtime import Graph

from .parity import ORIGINALS, REFERENCE, excerpt, seeded_image, seeded_tensor


def trunk(name, size=None):
    image, stages = build_stages(BACKBONES[name], size)
    return keras.Model(image, stages.maps[-1])


def relative_error(ours, theirs):
    return np.abs(ours - theirs).max() / np.abs(theirs).max()


def reference_weights(name, model):
    """The published weights where they can be had, or else seeded ones, with the original's output for them."""
    references = dict(np.load(REFERENCE / f"{name}.npz"))
    if "published" in references:
        try:
            return resolve(BACKBONES[name]).tensors(), references["published"]
        except WeightsUnavailable as error:
            if "seeded" not in references:
                pytest.skip(str(error))
    return {n: seeded_tensor(n, t.shape) for n, t in tensors_of(model.layers).items()}, references["seeded"]


def parameters(model):
    return sum(math.prod(variable.shape) for variable in model.trainable_weights)


@pytest.mark.parametrize("name", ORIGINALS)
def test_port_gives_the_features_of_the_pytorch_original_in_keras_and_onnx(name):
    model = trunk(name)
    assert parameters(model) == BACKBONES[name].parameters
    tensors, expected = reference_weights(name, model)
    assign(model.layers, tensors, name)
    image = seeded_image(BACKBONES[name].size)
    features = np.asarray(model(pad_single_batch(image)))[:1]
    assert relative_error(excerpt(features), expected) < 1e-3
    assert relative_error(Graph(to_onnx(model))(image)[0], features) < 1e-4


@pytest.mark.parametrize("name", [name for name, entry in ENTRIES.items() if entry.backbone and name not in ORIGINALS])
def test_network_without_an_original_has_the_listed_number_of_parameters(name):
    assert parameters(build_classifier(ENTRIES[name].backbone, 2).trunk) == ENTRIES[name].backbone.parameters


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


@pytest.mark.parametrize(
    "layer",
    [
        keras.layers.ReLU(max_value=6),
        keras.layers.ReLU(negative_slope=0.1),
        keras.layers.Concatenate(axis=1),
        keras.layers.BatchNormalization(scale=False),
        keras.layers.MaxPooling2D(2, data_format="channels_first"),
        keras.layers.PReLU(),
    ],
    ids=lambda layer: type(layer).__name__,
)
def test_what_the_translation_would_ignore_is_refused(layer):
    image = keras.Input((4, 4, 3))
    model = keras.Model(image, layer([image, image] if isinstance(layer, keras.layers.Concatenate) else image))
    with pytest.raises(NotImplementedError, match="no translation"):
        to_onnx(model)


@pytest.mark.parametrize("shared", [False, True])
def test_a_damaged_download_is_refused_in_both_layouts_of_the_hubs_cache(tmp_path, shared):
    data = save({"kernel": np.ones(4, np.float32)})
    blob = tmp_path / "models--x" / "blobs" / hashlib.sha256(data).hexdigest()
    stored = tmp_path / "blobs" / "ab" / ("ab" * 32) if shared else blob
    link = tmp_path / "models--x" / "snapshots" / "main" / "model.safetensors"
    for path in (blob, stored, link):
        path.parent.mkdir(parents=True, exist_ok=True)
    if shared:
        blob.symlink_to(stored)
    link.symlink_to(f"../../blobs/{blob.name}")
    stored.write_bytes(data)
    assert read_tensors(link)["kernel"].sum() == 4
    stored.write_bytes(data[:-1] + b"\0")
    with pytest.raises(GfuseError, match=f"{stored.name} is damaged"):
        read_tensors(link)
