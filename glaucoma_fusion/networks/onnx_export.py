"""A functional Keras model as an ONNX graph, layer by layer.

Keras's own export traces the backend and rewrites the result, which takes far longer; docs/development.md has the
figures. Reading the layers needs no tracing, and gives the plain channels-first graph that ONNX Runtime fuses best.
"""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from glaucoma_fusion.networks.activations import TRISH_LIMIT, TRISH_SHIFT
from glaucoma_fusion.networks.dinov2 import HEAD_WIDTH
from glaucoma_fusion.system.backend import keras

OPSET, IR_VERSION = 20, 9
RUNTIME_DOMAIN = "com.microsoft"  # ONNX Runtime's own operators
INT8_LEVELS = 63  # each way; with 127, processors without VNNI overflow their 16-bit sums
TO_CHANNELS_FIRST, TO_CHANNELS_LAST = (0, 3, 1, 2), (0, 2, 3, 1)
Precision = Literal["float32", "float16", "int8"]
# Options that no translation below reads. A layer that sets one of them otherwise is refused.
ASSUMED: dict[str, dict[str, Any]] = {
    "BatchNormalization": {"center": True, "scale": True},
    "LayerNormalization": {"center": True, "scale": True, "rms_scaling": False},
    "ReLU": {"max_value": None, "negative_slope": 0, "threshold": 0},
}
ACTIVATIONS = {
    "relu": "Relu",
    "sigmoid": "Sigmoid",
    "tanh": "Tanh",
    "gelu": "Gelu",
    "mish": "Mish",
    "softmax": "Softmax",
}


class _Writer:
    """Collects nodes. A value is a string; values of rank four are channels-first."""

    def __init__(self, precision: Precision) -> None:
        self.precision = precision
        self.layer = ""  # the one being translated, after which an "int8" graph names its weights
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        output = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [output], **attributes))
        return output

    def constant(self, value: Any, dtype: type = np.float32) -> str:
        name = f"{self.layer}:{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def integers(self, *values: int) -> str:
        return self.constant(values, np.int64)

    def kernel(self, value: np.ndarray) -> str:
        if self.precision != "float32":
            return self.node("Cast", self.constant(value, np.float16), to=TensorProto.FLOAT)
        return self.constant(value)

    def weights(self, *variables: keras.Variable | None) -> list[str]:
        return [self.constant(variable.numpy()) for variable in variables if variable is not None]

    def clip(self, x: str, least: float, most: float) -> str:
        return self.node("Clip", x, self.constant(least), self.constant(most))

    def activate(self, x: str, function: Callable[..., Any]) -> str:
        if function.__name__ == "relu6":
            return self.clip(x, 0, 6)
        if function.__name__ == "silu":
            return self.node("Mul", x, self.node("Sigmoid", x))
        return x if function.__name__ == "linear" else self.node(ACTIVATIONS[function.__name__], x)


def to_onnx(model: keras.Model, precision: Precision = "float32", named: bool = False) -> bytes:
    """Inputs and outputs are float32 and channels-last, and `named` as in Keras.

    "float16" stores the kernels so, and computes in float32. "int8" also multiplies in 8 bits in the dense layers.
    """
    writer = _Writer(precision)
    inputs, outputs, starts = [], [], []
    for index, tensor in enumerate(model.inputs):
        name = tensor.name if named else f"input{index}"
        inputs.append(_declare(name, tensor))
        starts.append(writer.node("Transpose", name, perm=TO_CHANNELS_FIRST) if tensor.ndim == 4 else name)
    for tensor, name, title in zip(model.outputs, _layers(writer, model, *starts), model.output_names, strict=True):
        name = writer.node("Transpose", name, perm=TO_CHANNELS_LAST) if tensor.ndim == 4 else name
        if named:
            writer.nodes.append(helper.make_node("Identity", [name], [title]))
        outputs.append(_declare(title if named else name, tensor))
    graph = helper.make_graph(writer.nodes, model.name, inputs, outputs, writer.constants)
    opsets = [helper.make_opsetid("", OPSET), *[helper.make_opsetid(RUNTIME_DOMAIN, 1)] * (precision == "int8")]
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION).SerializeToString()


def _layers(w: _Writer, model: keras.Model, *inputs: str) -> list[str]:
    values = {id(tensor): name for tensor, name in zip(model.inputs, inputs, strict=True)}
    for depth in sorted(model._nodes_by_depth, reverse=True):
        for call in model._nodes_by_depth[depth]:
            if not call.is_input:
                arguments = [values[id(tensor)] for tensor in call.input_tensors]
                # Keras numbers unnamed layers by all that the process has built, which would change the file.
                w.layer = call.operation.name if w.precision == "int8" and call.operation.weights else ""
                values[id(call.outputs[0])] = _translation(call.operation)(w, call.operation, *arguments)
    return [values[id(tensor)] for tensor in model.outputs]


def _translation(layer: Any) -> Callable[..., str]:
    kind = type(layer).__name__
    if kind not in LAYERS:
        raise NotImplementedError(f"{layer.name}: no translation of {kind} to ONNX")
    for option, assumed in {"data_format": "channels_last", **ASSUMED.get(kind, {})}.items():
        if (value := getattr(layer, option, assumed)) != assumed:
            raise NotImplementedError(f"{layer.name}: no translation of {kind}({option}={value!r}) to ONNX")
    if hasattr(layer, "axis") and np.ravel(layer.axis).tolist() not in ([-1], [layer.output.ndim - 1]):
        raise NotImplementedError(f"{layer.name}: no translation of {kind}(axis={layer.axis!r}) to ONNX")
    return LAYERS[kind]


def _declare(name: str, tensor: keras.KerasTensor) -> Any:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", *tensor.shape[1:]])


def _padding(layer: Any, window: tuple[int, int]) -> dict[str, Any]:
    if layer.padding == "valid":
        return {"strides": layer.strides}
    if max(layer.strides) > 1:
        return {"strides": layer.strides, "auto_pad": "SAME_UPPER"}
    return {"pads": [(side - 1) // 2 for side in window] + [side // 2 for side in window]}


def _conv(w: _Writer, layer: Any, x: str) -> str:
    kernel = layer.kernel.numpy()
    groups = layer.groups if hasattr(layer, "groups") else kernel.shape[2]
    if not hasattr(layer, "groups"):  # depthwise
        kernel = kernel.reshape(*kernel.shape[:2], 1, -1)
    rows, columns = ((side - 1) * rate + 1 for side, rate in zip(layer.kernel_size, layer.dilation_rate, strict=True))
    x = w.node(
        "Conv",
        x,
        w.kernel(kernel.transpose(3, 2, 0, 1)),
        *w.weights(layer.bias),
        kernel_shape=layer.kernel_size,
        dilations=layer.dilation_rate,
        group=groups,
        **_padding(layer, (rows, columns)),
    )
    return w.activate(x, layer.activation)


def _dense(w: _Writer, layer: Any, x: str) -> str:
    kernel = layer.kernel.numpy()
    x = _matmul_int8(w, x, kernel) if w.precision == "int8" else w.node("MatMul", x, w.kernel(kernel))
    return w.activate(w.node("Add", x, *w.weights(layer.bias)) if layer.use_bias else x, layer.activation)


def _matmul_int8(w: _Writer, x: str, kernel: np.ndarray) -> str:
    """Each unit's weights have a scale of their own. The activations get theirs from each batch, as it runs."""
    scales = np.abs(kernel).max(axis=0) / INT8_LEVELS + 1e-12
    levels = w.constant(np.rint(kernel / scales), np.int8)
    return w.node("DynamicQuantizeMatMul", x, levels, w.constant(scales), domain=RUNTIME_DOMAIN)


def _along_channels(translate: Callable[..., str]) -> Callable[..., str]:
    """For operators that work on the last axis. ONNX Runtime cancels the transposes between two of them."""

    def transposed(w: _Writer, layer: Any, x: str) -> str:
        if layer.output.ndim != 4:
            return translate(w, layer, x)
        x = translate(w, layer, w.node("Transpose", x, perm=TO_CHANNELS_LAST))
        return w.node("Transpose", x, perm=TO_CHANNELS_FIRST)

    return transposed


def _layer_norm(w: _Writer, layer: Any, x: str) -> str:
    return w.node("LayerNormalization", x, *w.weights(layer.gamma, layer.beta), epsilon=layer.epsilon)


def _layer_scale(w: _Writer, layer: Any, x: str) -> str:
    return w.node("Mul", x, *w.weights(layer.factors))


def _batch_norm(w: _Writer, layer: Any, x: str) -> str:
    weights = w.weights(layer.gamma, layer.beta, layer.moving_mean, layer.moving_variance)
    return w.node("BatchNormalization", x, *weights, epsilon=layer.epsilon)


def _rescale(w: _Writer, layer: Any, x: str) -> str:
    def per_channel(value: Any) -> str:
        return w.constant(np.reshape(value, (-1, 1, 1)) if np.ndim(value) else value)

    x = w.node("Mul", x, per_channel(layer.scale))
    return w.node("Add", x, per_channel(layer.offset)) if np.any(layer.offset) else x


def _pool(kind: str) -> Callable[..., str]:
    return lambda w, layer, x: w.node(kind, x, kernel_shape=layer.pool_size, **_padding(layer, layer.pool_size))


def _global_average(w: _Writer, layer: Any, x: str) -> str:
    x = w.node("GlobalAveragePool", x)
    return x if layer.keepdims else w.node("Flatten", x)


def _pad(w: _Writer, layer: Any, x: str) -> str:
    (top, bottom), (left, right) = layer.padding
    return w.node("Pad", x, w.integers(0, 0, top, left, 0, 0, bottom, right))


def _crop(w: _Writer, layer: Any, x: str) -> str:
    (top, bottom), (left, right) = layer.cropping
    _, height, width, _ = layer.input.shape
    return w.node("Slice", x, w.integers(top, left), w.integers(height - bottom, width - right), w.integers(2, 3))


def _upsample(w: _Writer, layer: Any, x: str) -> str:
    modes = {
        "nearest": {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"},
        "bilinear": {"mode": "linear"},
    }
    return w.node("Resize", x, "", w.constant((1, 1, *layer.size)), **modes[layer.interpolation])


def _flatten(w: _Writer, layer: Any, x: str) -> str:
    return w.node("Flatten", w.node("Transpose", x, perm=TO_CHANNELS_LAST))


def _trish(w: _Writer, layer: Any, x: str) -> str:
    alpha, beta = layer.get_weights() or (layer.alpha, layer.beta)
    gate = w.node("Sigmoid", w.node("Add", w.node("Mul", x, w.constant(2 * beta)), w.constant(TRISH_SHIFT)))
    return w.node("Mul", w.node("Mul", x, w.constant(TRISH_LIMIT * alpha)), gate)


def _log_gate(w: _Writer, x: str) -> str:
    return w.node("Log", w.node("Add", w.node("Sigmoid", x), w.constant(1)))


def _even_colour(w: _Writer, layer: Any, x: str) -> str:
    def average(y: str) -> str:
        return w.node("ReduceMean", w.node("ReduceMean", y, w.integers(2)), w.integers(3))

    x = w.node("Sub", x, average(x))
    deviation = w.node("Add", w.node("Sqrt", average(w.node("Mul", x, x))), w.constant(layer.floor))
    x = w.node("Mul", w.node("Div", x, deviation), w.constant(layer.contrast))
    return w.node("Round", w.clip(w.node("Add", x, w.constant(np.reshape(layer.mean, (3, 1, 1)))), 0, 255))


def _shrink(w: _Writer, layer: Any, x: str) -> str:
    return w.node("Round", w.node("MatMul", w.constant(layer.shares.T), w.node("MatMul", x, w.constant(layer.shares))))


def _standardise(w: _Writer, layer: Any, x: str) -> str:
    scaled = w.node("Div", w.node("Sub", x, w.constant(layer.mean)), w.constant(layer.deviation))
    x = w.node("Where", w.node("IsNaN", x), w.constant(0), scaled)
    return w.clip(x, -layer.limit, layer.limit) if layer.limit else x


def _tokens(w: _Writer, layer: Any, x: str) -> str:
    x = w.node("Transpose", w.node("Reshape", x, w.integers(-1, layer.width, layer.count)), perm=(0, 2, 1))
    offsets = layer.positions.numpy().copy()
    offsets[:, :1] += layer.first.numpy()
    return w.node("Add", w.node("Pad", x, w.integers(0, 1, 0, 0, 0, 0)), w.constant(offsets))


def _patch_map(w: _Writer, layer: Any, x: str) -> str:
    x = w.node("Slice", x, w.integers(1), w.integers(layer.input.shape[1]), w.integers(1))
    return w.node("Transpose", w.node("Reshape", x, w.integers(-1, *layer.output.shape[1:])), perm=TO_CHANNELS_FIRST)


def _depth_to_space(w: _Writer, layer: Any, x: str) -> str:
    return w.node("DepthToSpace", x, blocksize=layer.output.shape[1] // layer.input.shape[1])


def _pooled_outputs(w: _Writer, layer: Any, masks: str, evidence: str, maps: str) -> str:
    def mean(x: str) -> str:
        return w.node("Flatten", w.node("GlobalAveragePool", x))

    areas = w.node("ReduceSum", w.node("Sigmoid", masks), w.integers(2, 3), keepdims=0)
    disc, cup = (w.node("Gather", areas, w.integers(channel), axis=1) for channel in (0, 1))
    soft_cdr = w.node("Sqrt", w.node("Div", cup, w.node("Add", disc, w.constant(1))))
    return w.node("Concat", mean(evidence), soft_cdr, mean(maps), axis=1)


def _attend(w: _Writer, layer: Any, query: str, key: str, value: str) -> str:
    def by_head(x: str, order: tuple[int, ...]) -> str:
        return w.node(
            "Transpose", w.node("Reshape", x, w.integers(0, 0, layer.output.shape[2] // HEAD_WIDTH, -1)), perm=order
        )

    query = w.node("Mul", by_head(query, (0, 2, 1, 3)), w.constant(HEAD_WIDTH**-0.5))
    weights = w.node("Softmax", w.node("MatMul", query, by_head(key, (0, 2, 3, 1))))
    mixed = w.node("Transpose", w.node("MatMul", weights, by_head(value, (0, 2, 1, 3))), perm=(0, 2, 1, 3))
    return w.node("Reshape", mixed, w.integers(0, 0, -1))


LAYERS: dict[str, Callable[..., str]] = {
    "Activation": lambda w, layer, x: w.activate(x, layer.activation),
    "Add": lambda w, layer, a, b: w.node("Add", a, b),
    "Attend": _attend,
    "AveragePooling2D": _pool("AveragePool"),
    "BatchNormalization": _batch_norm,
    "BlockScale": _along_channels(_layer_scale),
    "Concatenate": lambda w, layer, *xs: w.node("Concat", *xs, axis=1),
    "Conv2D": _conv,
    "Cropping2D": _crop,
    "Dense": _along_channels(_dense),
    "DepthwiseConv2D": _conv,
    "DepthToSpace": _depth_to_space,
    "Dropout": lambda w, layer, x: x,
    "EvenColour": _even_colour,
    "Flatten": _flatten,
    "Functional": lambda w, model, x: _layers(w, model, x)[0],
    "GlobalAveragePooling2D": _global_average,
    "LayerNormalization": _along_channels(_layer_norm),
    "LayerScale": _along_channels(_layer_scale),
    "LeakyReLU": lambda w, layer, x: w.node("LeakyRelu", x, alpha=float(layer.negative_slope)),
    "Logish": lambda w, layer, x: w.node("Mul", x, _log_gate(w, x)),
    "MaxPooling2D": _pool("MaxPool"),
    "Multiply": lambda w, layer, a, b: w.node("Mul", a, b),
    "PatchMap": _patch_map,
    "PooledOutputs": _pooled_outputs,
    "ReLU": lambda w, layer, x: w.node("Relu", x),
    "Rescaling": _rescale,
    "Shrink": _shrink,
    "Smish": lambda w, layer, x: w.node("Mul", x, w.node("Tanh", _log_gate(w, x))),
    "Standardise": _standardise,
    "Tokens": _tokens,
    "Trish": _trish,
    "UpSampling2D": _upsample,
    "ZeroPadding2D": _pad,
}
