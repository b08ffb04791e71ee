"""Weights between Keras's layers and PyTorch's names and layouts, in which all of gfuse's weight files are kept."""

import math
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from glaucoma_fusion.networks.weights import Tensors, checked_tensor
from glaucoma_fusion.system.backend import keras

SUFFIXES = {
    "kernel": "weight",
    "gamma": "weight",
    "beta": "bias",
    "block_scale": "gamma",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
}
KERNEL_AXES = {4: (3, 2, 0, 1), 2: (1, 0)}  # Keras to PyTorch, by the kernel's rank
DEPTHWISE_AXES = (2, 3, 0, 1)


def _variables(layers: Iterable[keras.Layer]) -> Iterator[tuple[str, keras.Variable, tuple[int, ...]]]:
    for layer in layers:
        for variable in layer.weights:
            axes = KERNEL_AXES[variable.ndim] if variable.name == "kernel" else tuple(range(variable.ndim))
            axes = DEPTHWISE_AXES if isinstance(layer, keras.layers.DepthwiseConv2D) and variable.ndim == 4 else axes
            yield f"{layer.name}.{SUFFIXES.get(variable.name, variable.name)}", variable, axes


def tensors_of(layers: Iterable[keras.Layer]) -> Tensors:
    return {name: variable.numpy().transpose(axes) for name, variable, axes in _variables(layers)}


def assign(layers: Iterable[keras.Layer], tensors: Tensors, origin: str) -> None:
    """Give every weight of `layers` its tensor. None may be missing; a published classifier's are left over."""
    for name, variable, axes in _variables(layers):
        if variable.name == "position_embeddings" and name in tensors:
            tensors = {**tensors, name: _resized_positions(tensors[name].astype(np.float32), variable.shape[1])}
        tensor = checked_tensor(tensors, name, tuple(variable.shape[axis] for axis in axes), origin)
        variable.assign(tensor.transpose(np.argsort(axes)))


def _resized_positions(positions: np.ndarray, count: int) -> np.ndarray:
    """Positions learned on one grid of patches, for another. OpenCV's bicubic kernel is also PyTorch's."""
    old, new = math.isqrt(positions.shape[1] - 1), math.isqrt(count - 1)
    planes = positions[0, 1:].T.reshape(-1, old, old)
    grid = np.stack([cv2.resize(plane, (new, new), interpolation=cv2.INTER_CUBIC).ravel() for plane in planes], axis=1)
    return np.concatenate([positions[:, :1], grid[None]], axis=1)
