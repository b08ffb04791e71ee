"""Convolutions in 8 bits, from shipped statistics of their inputs. No Keras."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from glaucoma_fusion.networks.weights import Tensors

INPUT_LEVELS, KERNEL_LEVELS = 255, 127  # the processors that have bfloat16 also have VNNI, so no sum overflows
HEADROOM = 1.4  # over the highest value that calibration met
# A channel's own range suits its activations, and one range for all suits the kernel. This power lies between.
EVENING, LEAST_SHARE = 0.4, 0.02


def quantise_convolutions(model: onnx.ModelProto, calibration: Tensors) -> onnx.ModelProto:
    """`model`, with the convolutions whose kernels `calibration` names in 8 bits.

    For each, `calibration` holds two rows: the peak and the mean of every input channel. No input is ever negative.
    """
    graph, nodes, in_levels = model.graph, [], set()
    constants = {each.name: each for each in graph.initializer}

    def constant(name: str, value: np.ndarray) -> str:
        (constants[name] if name in constants else graph.initializer.add()).CopyFrom(
            numpy_helper.from_array(value, name)
        )
        return name

    one, zero = constant("one", np.ones((), np.float32)), constant("zero", np.zeros((), np.uint8))
    for node in graph.node:
        if node.op_type == "Conv" and node.input[1] in calibration:
            x, kernel, *bias = node.input
            peaks, means = calibration[kernel].astype(np.float32)
            steps = input_steps(peaks)
            if x not in in_levels:  # it stays in levels, since the kernel takes each channel's step in
                in_levels.add(x)
                scaling = constant(f"{x} steps", steps), constant(f"{x} zeros", np.zeros(len(steps), np.uint8))
                nodes.append(helper.make_node("QuantizeLinear", [x, *scaling], [f"{x} rounded"], axis=1))
                nodes.append(helper.make_node("DequantizeLinear", [f"{x} rounded", one, zero], [f"{x} levels"]))
            floats = numpy_helper.to_array(constants[kernel])
            levels, filter_steps, correction = quantise_kernel(floats * steps[:, None, None], means / steps)
            stored = constant(kernel, levels), constant(f"{kernel} steps", filter_steps)
            nodes.append(helper.make_node("DequantizeLinear", stored, [f"{kernel} filters"], axis=0))
            correction += numpy_helper.to_array(constants[bias[0]]) if bias else 0
            node.input[:] = (
                f"{x} levels",
                f"{kernel} filters",
                constant(bias[0] if bias else f"{kernel} bias", correction),
            )
        nodes.append(node)
    graph.ClearField("node")
    graph.node.extend(nodes)
    return model


def input_steps(peaks: np.ndarray) -> np.ndarray:
    """For each channel, what one level stands for."""
    return np.maximum(peaks / peaks.max(), LEAST_SHARE) ** EVENING * (peaks.max() * HEADROOM / INPUT_LEVELS)


def quantise_kernel(kernel: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Its levels, each filter's step, and the bias that cancels the rounding error for inputs of these means.

    `kernel` is (filters, channels, height, width).
    """
    steps = np.abs(kernel).max(axis=(1, 2, 3)) / KERNEL_LEVELS + np.float32(1e-12)
    exact = (kernel / steps[:, None, None, None]).reshape(len(kernel), -1)
    levels = np.rint(exact)
    correction = (exact - levels) @ np.repeat(means, kernel[0, 0].size) * steps
    return levels.astype(np.int8).reshape(kernel.shape), steps, correction
