"""Maps read from a network's layers: Grad-CAM and activations. Only Grad-CAM imports Keras, and only for the head."""

import warnings
from typing import Any

import cv2
import numpy as np

from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.explain.subject import Subject
from glaucoma_fusion.members.network import NetworkMember
from glaucoma_fusion.networks.registry import middle_margin

SMOOTHING = 0.03  # of the crop's side; single cells of the shallow maps are mostly noise
FINE_FROM = 16  # cells across; a lone peak in such a map is an artefact, like those that DINOv2 leaves on blank retina


def gradcam(subject: Subject) -> np.ndarray:
    heats = [(_plain if each.network.backbone.scratch else _by_pool)(each, subject) for each in subject.networks]
    return np.mean(heats, axis=0)


def activations(subject: Subject) -> np.ndarray:
    """How far the layers' response at each place lies from their median response. It is the same for every class."""
    sizes = []
    for member in subject.networks:
        for maps in member.network.maps(subject.crop):
            size = _without_edge_effect(np.linalg.norm(maps - np.median(maps, axis=(0, 1)), axis=2))
            if len(size) >= FINE_FROM:
                size = cv2.medianBlur(size, 3)
            sizes.append(_enlarged(size / (size.mean() or 1), len(subject.crop)))
    heat = np.mean(sizes, axis=0)
    return heat - np.median(heat)


def _by_pool(member: NetworkMember, subject: Subject) -> np.ndarray:
    """Grad-CAM of every map that the head pools, added up in logits per pixel.

    The head is cut loose from the trunk, or a shallow map would be credited again with what the deeper ones make of it.
    It weighs each feature's distance from the training mean, so that is what it is given.
    """
    from glaucoma_fusion.system.backend import keras, layers

    head, side = member.head, len(subject.crop)
    kernel = (head.kernel / np.sqrt(head.variance)).T
    heat, start = np.zeros((side, side)), 0
    for whole in member.network.maps(subject.crop):
        for margin in (0,) if member.network.published_head else (0, middle_margin(len(whole))):
            maps = whole[margin : len(whole) - margin, margin : len(whole) - margin]
            own = slice(start, start := start + maps.shape[-1])
            pool = keras.Sequential(
                [keras.Input(maps.shape), layers.GlobalAveragePooling2D(), layers.Dense(len(head.bias), use_bias=False)]
            )
            pool.set_weights([kernel[own]])
            model = keras.Model(pool.inputs[0], pool.outputs[0])
            cam = _cam(model, (maps - head.mean[own])[None], model.layers[0], subject)
            heat += _in_logits(np.pad(cam, margin) if margin else _without_edge_effect(cam), side)
    return heat


def _plain(member: NetworkMember, subject: Subject) -> np.ndarray:
    """At the last map of a small network, whose head need not pool."""
    classifier = member.keras_network()
    layer = classifier.model.get_layer(classifier.maps[-1])
    return _in_logits(_cam(classifier.model, member.inputs(subject.crop[None]), layer, subject), len(subject.crop))


def _cam(model: Any, inputs: np.ndarray, layer: Any, subject: Subject) -> np.ndarray:
    from glaucoma_fusion.system.backend import keras

    if keras.backend.backend() != "tensorflow":
        raise GfuseError("Grad-CAM needs Keras on TensorFlow. Unset KERAS_BACKEND, or leave gradcam out of --method.")
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # its import from SciPy
        from tf_keras_vis.gradcam import Gradcam

    return Gradcam(model)(
        lambda logits: keras.ops.sum(logits * subject.contrast, axis=1),
        inputs,
        penultimate_layer=layer,
        seek_penultimate_conv_layer=False,
        activation_modifier=None,  # evidence against the class at one depth must offset that for it at another
        expand_cam=False,
        normalize_cam=False,
    )[0]


def _in_logits(cam: np.ndarray, side: int) -> np.ndarray:
    return _enlarged(cam, side) * cam.size / side**2


def _without_edge_effect(cells: np.ndarray) -> np.ndarray:
    """Zero padding lifts or sinks a map's whole outer rows in any picture. Level them with the next rows in."""
    cells = cells.copy()
    for rows in (cells, cells[::-1], cells.T, cells.T[::-1]):
        rows[0] -= np.median(rows[0] - rows[1])
    for turned in (np.rot90(cells, quarter) for quarter in range(4)):
        turned[0, 0] = (turned[0, 1] + turned[1, 0]) / 2
    return cells


def _enlarged(cells: np.ndarray, side: int) -> np.ndarray:
    return cv2.GaussianBlur(cv2.resize(cells, (side, side), interpolation=cv2.INTER_LINEAR), (0, 0), SMOOTHING * side)
