"""The weights inside an ONNX graph."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import onnx
from onnx import numpy_helper

if TYPE_CHECKING:
    from glaucoma_fusion.system.backend import keras


def with_shuffled_kernels(graph: bytes | Path, rng: np.random.Generator) -> bytes:
    """The same graph with the entries of every kernel in random order."""
    model = onnx.load(graph, "protobuf") if isinstance(graph, Path) else onnx.load_from_string(graph)
    for constant in model.graph.initializer:
        if sum(side > 1 for side in constant.dims) > 1:
            constant.CopyFrom(numpy_helper.from_array(rng.permuted(numpy_helper.to_array(constant)), constant.name))
    return model.SerializeToString()


def read_weights(model: keras.Model, graph: bytes) -> None:
    """Give a transformer the weights of its own "int8" translation by `to_onnx`, which names constants by layer."""
    constants = defaultdict(list)
    for constant in onnx.load_from_string(graph).graph.initializer:
        if constant.data_type != onnx.TensorProto.INT64:
            constants[constant.name.rpartition(":")[0]].append(numpy_helper.to_array(constant).astype(np.float32))
    for layer in (layer for layer in model.layers if layer.weights):
        values, kind = constants[layer.name], type(layer).__name__
        if kind == "Dense":
            values = [values[0] * values[1], values[2]]
        elif kind == "Conv2D":
            values = [values[0].transpose(2, 3, 1, 0), values[1]]
        elif kind == "Tokens":  # the class token is added into its position
            values = [np.zeros_like(values[0][:, :1]), values[0]]
        layer.set_weights(values)
