import os
import subprocess
import sys

import numpy as np
import pytest

from glaucoma_fusion.builders.backbone_graphs import CONVOLUTIONS, calibrate, weightless_graph
from glaucoma_fusion.data.phantom import draw_eye
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.networks.feature_extractor import FeatureExtractor
from glaucoma_fusion.networks.registry import BACKBONES, PUBLISHED_ENSEMBLE
from glaucoma_fusion.networks.shipped_graphs import read_graph, stem_and_body, with_weights
from glaucoma_fusion.networks.weights import read_tensors, resolve
from glaucoma_fusion.system.onnx_runtime import Graph

ALEXNET = BACKBONES["alexnet"]
FIRST_USE = """
import sys, numpy
from glaucoma_fusion.networks.feature_extractor import FeatureExtractor
from glaucoma_fusion.networks.registry import BACKBONES
from glaucoma_fusion.networks.weights import resolve
FeatureExtractor(BACKBONES["alexnet"], resolve(BACKBONES["alexnet"]), 2).forward([numpy.zeros((300, 300, 3), "uint8")])
assert "keras" not in sys.modules
"""


@pytest.mark.parametrize("name", PUBLISHED_ENSEMBLE)
def test_it_is_what_the_keras_model_gives_today(name):
    is_current = read_graph(BACKBONES[name]) == weightless_graph(BACKBONES[name])
    assert is_current, "run python -m glaucoma_fusion.builders.backbone_graphs"


def test_with_its_weights_it_answers_as_keras_does():
    network = FeatureExtractor(ALEXNET, resolve(ALEXNET), 2)
    crops = [draw_eye(seed, size=300, whole_field=False).pixels for seed in range(2)]
    in_keras = network.classifier.trunk.predict_on_batch(network.inputs(crops))
    for ours, theirs in zip(network.forward(crops), in_keras, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4 * np.abs(theirs).max())


@pytest.mark.parametrize("name", [name for name, backbone in BACKBONES.items() if backbone.fast_path])
def test_stem_and_body_together_are_the_whole_graph(name, published_weights):
    backbone = BACKBONES[name]
    tensors, models = (
        published_weights(backbone).tensors(),
        (read_graph(backbone), *stem_and_body(read_graph(backbone))),
    )
    whole, stem, body = (Graph(with_weights(each, tensors, name).SerializeToString()) for each in models)
    image = draw_eye(0, size=backbone.size, whole_field=False).pixels[None]
    for ours, theirs in zip(body(*stem(image)), whole(image), strict=True):
        np.testing.assert_allclose(np.moveaxis(ours, 1, -1), theirs, atol=1e-4 * np.abs(theirs).max())


def test_its_first_use_needs_no_keras(tmp_path):
    subprocess.run([sys.executable, "-c", FIRST_USE], env=os.environ | {"GFUSE_CACHE": str(tmp_path)}, check=True)


def test_the_weights_of_another_network_are_refused():
    with pytest.raises(
        GfuseError, match=r"the file holds weights of another network: conv1\.weight is \(64, 3, 11, 11\)"
    ):
        with_weights(read_graph(BACKBONES["resnet50"]), resolve(ALEXNET).tensors(), "the file")


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_a_calibration_covers_the_chosen_convolutions_and_the_first_of_its_eyes(name, published_weights):
    backbone = BACKBONES[name]
    shipped = read_tensors(backbone.calibration_file)
    of_two_eyes = calibrate(backbone, published_weights(backbone).tensors(), CONVOLUTIONS[name], eyes=2)
    assert shipped.keys() == of_two_eyes.keys()
    for kernel, (peaks, _) in of_two_eyes.items():
        assert (peaks <= shipped[kernel][0] + 0.1 * peaks.max()).all()
