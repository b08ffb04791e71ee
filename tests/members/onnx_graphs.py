"""Small ONNX feature extractors: one convolution over patches, in every form that a graph may have."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SIDE, PATCH, WIDTH = 32, 8, 6
KERNEL = np.random.default_rng(0).normal(0, 0.1, (WIDTH, 3, PATCH, PATCH)).astype(np.float32)


def patch_maps(images):
    """What the convolution gives for scaled, channels-last images: (images, 4, 4, WIDTH)."""
    patches = images.reshape(len(images), SIDE // PATCH, PATCH, SIDE // PATCH, PATCH, 3)
    return np.tanh(np.einsum("nyaxbc,kcab->nyxk", patches, KERNEL))


def graph(output="map", channels_first=True, batch="batch", side=SIDE, dtype=TensorProto.FLOAT):
    node, constants = helper.make_node, {"kernel": KERNEL, "flat": np.array([0, -1, WIDTH])}
    constants["pads"] = np.array([0, 1, 0, 0, 0, 0])
    last = node("Transpose", ["map"], ["last"], perm=(0, 2, 3, 1))
    endings = {
        "map": [node("Identity", ["map"], ["out"])],
        "map, channels last": [last, node("Identity", ["last"], ["out"])],
        "vector": [node("GlobalAveragePool", ["map"], ["mean"]), node("Flatten", ["mean"], ["out"])],
        "tokens": [last, node("Reshape", ["last", "flat"], ["patches"]), node("Pad", ["patches", "pads"], ["out"])],
        "not a number": [node("Log", ["map"], ["out"])],
    }
    nodes = [
        node("Cast", ["image"], ["floats"], to=TensorProto.FLOAT),
        node("Transpose", ["floats"], ["first"], perm=(0, 1, 2, 3) if channels_first else (0, 3, 1, 2)),
        node("Conv", ["first", "kernel"], ["sums"], strides=(PATCH, PATCH)),
        node("Tanh", ["sums"], ["map"]),
        *endings[output],
    ]
    shape = (batch, 3, side, side) if channels_first else (batch, side, side, 3)
    body = helper.make_graph(
        nodes,
        "patches",
        [helper.make_tensor_value_info("image", dtype, shape)],
        [helper.make_tensor_value_info("out", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    return helper.make_model(body, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)


def save(model, path, external=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path, save_as_external_data=external, location="weights.data")
    return path
