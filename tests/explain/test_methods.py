from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glaucoma_fusion.data.sources import load_inputs
from glaucoma_fusion.errors import UsageError
from glaucoma_fusion.explain.methods import MapMethods, placed
from glaucoma_fusion.explain.overlay import colours
from glaucoma_fusion.explain.target import ExplanationTarget, targets_of
from glaucoma_fusion.inference.prediction import Predictor
from glaucoma_fusion.members.network_maps import NetworkMaps
from glaucoma_fusion.networks.feature_extractor import FeatureExtractor
from glaucoma_fusion.networks.linear_head import LinearHead
from glaucoma_fusion.networks.registry import BACKBONES
from glaucoma_fusion.networks.weights import resolve
from glaucoma_fusion.preprocessing.views import Frame, cut


class Watcher:
    """Stands for a network whose second class rises with the brightness of one box of the crop."""

    def __init__(self, top, left):
        self.box = np.s_[:, top : top + 40, left : left + 40]

    def logits(self, crops):
        return np.outer(crops[self.box].mean(axis=(1, 2, 3)), [0, 1])


@pytest.fixture
def two_spots():
    crop = np.full((300, 300, 3), 80, np.uint8)
    crop[40:80, 200:240] = crop[220:260, 60:100] = 250
    return crop


@pytest.mark.parametrize("method", ["lime", "occlusion"])
def test_the_ensembles_map_holds_what_each_member_reads_and_nothing_else(method, two_spots):
    def spots(*networks, target=1):
        heat = MapMethods(samples=100).on_crop(
            method, ExplanationTarget(networks, two_spots, Frame(0, 0, 300), target, 2)
        )
        return np.round(np.array([heat[60, 220], heat[240, 80], heat[240, 240]]) / np.abs(heat).max()).tolist()

    first, second = Watcher(40, 200), Watcher(220, 60)
    assert spots(first) == [1, 0, 0]
    assert spots(first, second) == [1, 1, 0]
    assert spots(first, target=0) == [-1, 0, 0]


def test_lime_follows_its_seed_and_prints_nothing(two_spots, capsys):
    subject = ExplanationTarget((Watcher(40, 200),), two_spots, Frame(0, 0, 300), 1, 2)
    first, again, other = (MapMethods(seed=seed, samples=30).on_crop("lime", subject) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)
    assert capsys.readouterr() == ("", "")


def test_gradcam_adds_up_to_the_score_even_where_the_softmax_saturates(planted_run, patched, monkeypatch):
    monkeypatch.setattr("glaucoma_fusion.members.network_maps.without_edge_effect", lambda cam: cam)
    predictor = Predictor(planted_run)
    member = predictor.networks["alexnet"]
    head = replace(member.head, kernel=member.head.kernel * 100)
    sure = replace(member, head=head, network=replace(member.network, learned=member.network.learned | head.tensors()))
    [(case, _)] = predictor.answers(load_inputs(patched))
    [subject] = targets_of(case, {"alexnet": sure}, predictor.classes, "glaucoma")
    normal, glaucoma = member.logits(subject.crop[None])[0] - head.bias
    assert 100 * (glaucoma - normal) > 50
    assert MapMethods().on_crop("gradcam", subject).sum() == pytest.approx(100 * (glaucoma - normal), rel=0.03)


def test_gradcam_of_the_published_head_is_the_class_activation_map(two_spots):
    kernel = np.random.default_rng(0).normal(size=(3, 256))
    head = LinearHead(np.zeros(256, np.float32), np.ones(256), kernel, np.zeros(3))
    weights = resolve(BACKBONES["alexnet"])
    network = FeatureExtractor(BACKBONES["alexnet"], weights, 3, published_head=True, learned=head.tensors())
    subject = ExplanationTarget((NetworkMaps(network, head, "disc"),), two_spots, Frame(0, 0, 300), 2, 3)
    model = network.classifier.model
    last = type(model)(model.input, model.get_layer(network.classifier.maps[0]).output)(network.inputs([two_spots]))
    expected = np.asarray(last)[0] @ (kernel[2] - kernel[:2].mean(axis=0))
    found = cv2.resize(MapMethods().on_crop("gradcam", subject), expected.shape, interpolation=cv2.INTER_AREA)
    assert np.corrcoef(found[1:-1, 1:-1].ravel(), expected[1:-1, 1:-1].ravel())[0, 1] > 0.9


@given(st.floats(-40, 200), st.floats(-40, 120), st.floats(90, 400))
def test_a_map_returns_to_where_its_crop_was_cut(x, y, side):
    picture = np.zeros((200, 300), np.float32)
    row, column = round(y) + 55, round(x) + 70
    picture[row - 3 : row + 4, column - 3 : column + 4] = 1
    frame = Frame(x, y, side)
    back = cv2.moments(placed(cut(picture, frame, cv2.BORDER_CONSTANT), frame, picture.shape))
    assert (back["m10"] / back["m00"], back["m01"] / back["m00"]) == pytest.approx((column, row), abs=0.2)


def test_the_colour_scale_only_gets_lighter():
    scale = colours(np.linspace(0, 1, 32)[None])
    assert (np.diff(cv2.cvtColor(scale[..., :3].copy(), cv2.COLOR_RGB2LAB)[0, :, 0].astype(int)) > 0).all()
    assert scale[0, 0, 3] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [({"methods": ("shap",)}, "gradcam, lime"), ({"seed": -1}, "--seed"), ({"samples": 2}, "between 30 and 10000")],
)
def test_wrong_options_are_named(options, message):
    with pytest.raises(UsageError, match=message):
        MapMethods(**options)
