"""The ONNX graph of an anatomy network as a Keras model, so that it can run on a GPU.

Runs pin those files, and not the code that built them, so the graph is read node by node. ONNX Runtime's CUDA provider
is no help; docs/cluster.md says why.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from glaucoma_fusion.networks.onnx_export import TO_CHANNELS_FIRST, TO_CHANNELS_LAST
from glaucoma_fusion.system.backend import keras, ops


class OnnxModel(keras.Model):
    """It multiplies in float32 even where the graph asks for 8 bits, so no row of a batch affects another."""

    def __init__(self, graph: bytes) -> None:
        super().__init__()
        parsed = onnx.load_from_string(graph).graph
        if unknown := {node.op_type for node in parsed.node} - OPERATORS.keys():
            raise NotImplementedError(f"no translation of {', '.join(sorted(unknown))} to Keras")
        constants = {each.name: self._held(numpy_helper.to_array(each)) for each in parsed.initializer}
        # In a closure, where Keras does not wrap and track every list.
        self._run = lambda images: _run(parsed, {**constants, parsed.input[0].name: images})
        self.built = True

    def _held(self, constant: np.ndarray) -> Any:
        """Kernels become weights, since a compiler is slow to fold large constants."""
        if constant.ndim < 2:
            return constant
        weight = self.add_weight(constant.shape, "zeros", trainable=False)
        weight.assign(constant.astype(np.float32))
        return weight

    def call(self, images: Any) -> list[Any]:
        return self._run(images)


def _run(graph: onnx.GraphProto, values: dict[str, Any]) -> list[Any]:
    for node in graph.node:
        attributes = {each.name: tuple(each.ints) or helper.get_attribute_value(each) for each in node.attribute}
        values[node.output[0]] = OPERATORS[node.op_type](*map(values.get, node.input), **attributes)
    return [values[each.name] for each in graph.output]


def _channels_last(operator: Callable[..., Any]) -> Callable[..., Any]:
    def transposed(x: Any, *inputs: Any, **attributes: Any) -> Any:
        return ops.transpose(operator(ops.transpose(x, TO_CHANNELS_LAST), *inputs, **attributes), TO_CHANNELS_FIRST)

    return transposed


def _conv(
    x: Any,
    kernel: Any,
    bias: Any = None,
    *,
    kernel_shape: tuple[int, ...],
    dilations: tuple[int, ...],
    group: int,  # `ops.conv` tells it from the kernel's shape
    strides: Any = 1,
    pads: tuple[int, ...] | None = None,
    auto_pad: bytes | None = None,
) -> Any:
    """`to_onnx` pads a convolution only as Keras's "same" does."""
    padding = "same" if pads or auto_pad else "valid"
    x = ops.conv(x, ops.transpose(kernel, (2, 3, 1, 0)), strides, padding, "channels_last", dilations)
    return x if bias is None else x + bias


def _batch_norm(x: Any, gamma: Any, beta: Any, mean: Any, variance: Any, *, epsilon: float) -> Any:
    factor = gamma / np.sqrt(variance + epsilon)
    return x * factor[:, None, None] + (beta - mean * factor)[:, None, None]


def _layer_norm(x: Any, gamma: Any, beta: Any, *, epsilon: float) -> Any:
    x = x - ops.mean(x, axis=-1, keepdims=True)
    return x * ops.rsqrt(ops.mean(x * x, axis=-1, keepdims=True) + epsilon) * gamma + beta


def _resize(x: Any, _region: None, scales: np.ndarray, *, mode: bytes) -> Any:
    size = tuple(round(side * float(scale)) for side, scale in zip(x.shape[1:3], scales[2:], strict=True))
    return ops.image.resize(x, size, {b"linear": "bilinear"}[mode], data_format="channels_last")


def _reshape(x: Any, shape: np.ndarray) -> Any:
    return ops.reshape(x, [side or ops.shape(x)[axis] for axis, side in enumerate(shape.tolist())])


def _slice(x: Any, starts: np.ndarray, ends: np.ndarray, axes: np.ndarray) -> Any:
    ranges = dict(zip(axes.tolist(), map(slice, starts.tolist(), ends.tolist()), strict=True))
    return x[tuple(ranges.get(axis, slice(None)) for axis in range(len(x.shape)))]


def _depth_to_space(x: Any, *, blocksize: int) -> Any:
    _, height, width, channels = x.shape
    x = ops.swapaxes(ops.reshape(x, (-1, height, width, blocksize, channels // blocksize)), 2, 3)
    return ops.reshape(x, (-1, height * blocksize, width * blocksize, channels // blocksize**2))


OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": ops.add,
    "BatchNormalization": _batch_norm,
    "Cast": lambda x, to: x,  # kernels are float32 from the start
    "Concat": lambda *xs, axis: ops.concatenate(xs, axis),
    "Conv": _channels_last(_conv),
    "DepthToSpace": _channels_last(_depth_to_space),
    "DynamicQuantizeMatMul": lambda x, levels, steps: ops.matmul(x, levels) * steps,
    "Gelu": lambda x: ops.gelu(x, approximate=False),
    "LayerNormalization": _layer_norm,
    "MatMul": ops.matmul,
    "MaxPool": _channels_last(lambda x, kernel_shape, strides: ops.max_pool(x, kernel_shape, strides)),
    "Mul": ops.multiply,
    "Pad": lambda x, pads: ops.pad(x, pads.reshape(2, -1).T.tolist()),
    "Relu": ops.relu,
    "Reshape": _reshape,
    "Resize": _channels_last(_resize),
    "Slice": _slice,
    "Softmax": ops.softmax,
    "Transpose": lambda x, perm: ops.transpose(x, perm),
}
