"""ONNX Runtime is the reference."""

import numpy as np
import onnx
import pytest

from glaucoma_fusion.anatomy import fundus_detector
from glaucoma_fusion.anatomy.model_files import DEFAULT_FOLDER, SEGMENTERS_FOLDER, fundus_file, locator_file
from glaucoma_fusion.data.phantom import draw_eye
from glaucoma_fusion.networks.onnx_in_keras import OnnxModel
from glaucoma_fusion.system.onnx_runtime import Graph


def in_float32(model):
    """With each 8-bit product replaced by the exact one."""
    constants = {each.name: each for each in model.graph.initializer}
    for node in (node for node in model.graph.node if node.op_type == "DynamicQuantizeMatMul"):
        levels, steps = (onnx.numpy_helper.to_array(constants[name]) for name in node.input[1:])
        constants[node.input[1]].CopyFrom(onnx.numpy_helper.from_array(levels * steps, node.input[1]))
        node.CopyFrom(onnx.helper.make_node("MatMul", node.input[:2], node.output))
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("file", "side"),
    [
        (locator_file(DEFAULT_FOLDER), 128),
        (SEGMENTERS_FOLDER / "a.onnx", 112),
        (fundus_detector.WEIGHTS / fundus_detector.TRUNK_FILE, 112),
        (fundus_file(None), 140),
    ],
    ids=lambda value: getattr(value, "stem", None),
)
def test_each_kind_of_anatomy_network_gives_its_outputs(file, side):
    views = np.array([draw_eye(seed, size=side, whole_field=False).pixels for seed in range(3)], np.float32)
    outputs = OnnxModel(file.read_bytes()).predict_on_batch(views)
    for ours, theirs in zip(outputs, Graph(in_float32(onnx.load(file)))(views), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3 * np.abs(theirs).max())


def test_an_unknown_operator_is_refused_by_name():
    model = onnx.parser.parse_model("test (float[1] x) => (float[1] y) { y = Sin(x) }")
    with pytest.raises(NotImplementedError, match="Sin"):
        OnnxModel(model.SerializeToString())
