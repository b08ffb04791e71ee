import numpy as np
import onnx
from hypothesis import given
from hypothesis import strategies as st

from glaucoma_fusion.networks.quantisation import quantise_convolutions, quantise_kernel
from glaucoma_fusion.system.onnx_runtime import Graph


@given(st.integers(0, 1000), st.tuples(*[st.integers(1, 7)] * 4))
def test_levels_lie_within_half_a_step_and_the_mean_input_is_answered_exactly(seed, shape):
    rng = np.random.default_rng(seed)
    kernel = rng.standard_normal(shape, np.float32) * rng.choice(np.float32([0, 1e-3, 1, 50]), (shape[0], 1, 1, 1))
    means = rng.uniform(0, 255, shape[1]).astype(np.float32)
    levels, steps, correction = quantise_kernel(kernel, means)
    rounded = levels * steps[:, None, None, None].astype(float)
    assert (np.abs(rounded - kernel) <= 0.5001 * steps[:, None, None, None]).all()
    assert (np.abs((rounded - kernel).sum(axis=(2, 3)) @ means + correction) <= 0.1 * steps).all()


def test_convolutions_that_share_an_input_stay_near_their_outputs_in_float32():
    rng = np.random.default_rng(0)
    model = onnx.parser.parse_model(
        """<ir_version: 9, opset_import: ["" : 20]>
        test (float[1, 8, 9, 9] x) => (float[1, 4, 7, 7] a, float[1, 4, 7, 7] b, float[1, 4, 7, 7] c) {
            a = Conv(x, with_bias, bias)
            b = Conv(x, without_bias)
            c = Conv(x, left_alone)
        }"""
    )
    for name in ("with_bias", "without_bias", "left_alone", "bias"):
        weights = rng.standard_normal(4 if name == "bias" else (4, 8, 3, 3), np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    peaks = np.geomspace(0.01, 1, 8)
    x = rng.random((1, 8, 9, 9)) * peaks[:, None, None]
    exact = Graph(model.SerializeToString())(x)
    calibration = dict.fromkeys(("with_bias", "without_bias"), np.array([peaks, peaks / 2]))
    quantised = Graph(quantise_convolutions(model, calibration).SerializeToString())(x)
    a, b, c = (
        np.abs(ours - theirs).max() / np.abs(theirs).max() for ours, theirs in zip(quantised, exact, strict=True)
    )
    assert 0 < a < 0.02 and 0 < b < 0.02 and c == 0
