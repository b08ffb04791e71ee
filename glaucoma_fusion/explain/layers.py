"""Maps read from a network's layers: Grad-CAM and activations. Importing this imports Keras."""

import warnings
from typing import Any

import cv2
import numpy as np

from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.explain.subject import Subject
from glaucoma_fusion.members.network import NetworkMember
from glaucoma_fusion.networks.backend import keras, layers

SMOOTHING = 0.03  # of the crop's side; single cells of the shallow maps are mostly noise


def gradcam(subject: Subject) -> np.ndarray:
    return np.mean([_gradcam(network, subject) for network in subject.networks], axis=0)


def activations(subject: Subject) -> np.ndarray:
    """How far the layers' response at each place lies from their median response. It is the same for every class."""
    sizes = []
    for network in subject.networks:
        classifier = network.keras_network()
        tensors = [classifier.model.get_layer(name).output for name in classifier.maps]
        for maps in _read(network, tensors, subject.crop):
            size = _without_edge_effect(np.linalg.norm(maps - np.median(maps, axis=(0, 1)), axis=2))
            sizes.append(_enlarged(size / (size.mean() or 1), len(subject.crop)))
    heat = np.mean(sizes, axis=0)
    return heat - np.median(heat)


def _gradcam(network: NetworkMember, subject: Subject) -> np.ndarray:
    """Grad-CAM of every map that the head pools, added up in logits per pixel.

    The head is cut loose from the trunk, or a shallow map would be credited again with what the deeper ones make of it.
    It weighs each feature's distance from the training mean, so that is what it is given.
    """
    if keras.backend.backend() != "tensorflow":
        raise GfuseError("Grad-CAM needs Keras on TensorFlow. Unset KERAS_BACKEND, or leave gradcam out of --method.")
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # its import from SciPy
        from tf_keras_vis.gradcam import Gradcam

    classifier, side = network.keras_network(), len(subject.crop)
    pooled = _pooled_maps(classifier.head[0].input)
    head = keras.Model(pooled, classifier.model.output)
    means = np.split(network.head.mean, np.cumsum([tensor.shape[-1] for tensor in pooled])[:-1])
    excess = [(maps - mean)[None] for maps, mean in zip(_read(network, pooled, subject.crop), means, strict=True)]
    heat = np.zeros((side, side))
    for tensor, entry in zip(pooled, head.inputs, strict=True):
        cam = Gradcam(head)(
            lambda logits: keras.ops.sum(logits * subject.contrast, axis=1),
            excess,
            penultimate_layer=_layer_of(entry),
            seek_penultimate_conv_layer=False,
            activation_modifier=None,  # evidence against the class at one depth must offset that for it at another
            expand_cam=False,
            normalize_cam=False,
        )[0]
        source = _layer_of(tensor)
        cam = np.pad(cam, source.cropping) if isinstance(source, layers.Cropping2D) else _without_edge_effect(cam)
        heat += _enlarged(cam, side) * cam.size / side**2
    return heat


def _without_edge_effect(cells: np.ndarray) -> np.ndarray:
    """Zero padding lifts or sinks a map's whole outer rows in any picture. Level them with the next rows in."""
    cells = cells.copy()
    for rows in (cells, cells[::-1], cells.T, cells.T[::-1]):
        rows[0] -= np.median(rows[0] - rows[1])
    for turned in (np.rot90(cells, quarter) for quarter in range(4)):
        turned[0, 0] = (turned[0, 1] + turned[1, 0]) / 2
    return cells


def _pooled_maps(features: Any) -> list[Any]:
    """The tensors whose averages make up `features`, in their order."""
    layer = _layer_of(features)
    if isinstance(layer, layers.Concatenate):
        return [tensor for part in layer.input for tensor in _pooled_maps(part)]
    assert isinstance(layer, layers.GlobalAveragePooling2D)
    return [layer.input]


def _layer_of(tensor: Any) -> Any:
    return tensor._keras_history.operation


def _read(network: NetworkMember, tensors: list[Any], crop: np.ndarray) -> list[np.ndarray]:
    probe = keras.Model(network.keras_network().model.input, tensors)
    values = keras.tree.flatten(probe(network.inputs(crop[None]), training=False))
    return [keras.ops.convert_to_numpy(value)[0] for value in values]


def _enlarged(cells: np.ndarray, side: int) -> np.ndarray:
    return cv2.GaussianBlur(cv2.resize(cells, (side, side), interpolation=cv2.INTER_LINEAR), (0, 0), SMOOTHING * side)
