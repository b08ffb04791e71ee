"""The ONNX graphs of the default backbones, which ship without weights so that their first use needs no Keras.

`builders.backbone_graphs` writes them from the Keras models. Each weight is an input, named as in the published file.
The only inner value that a graph declares is the end of its stem, if it has one.
"""

import onnx
from onnx import helper, numpy_helper

from glaucoma_fusion.networks.registry import Backbone
from glaucoma_fusion.networks.weights import Tensors, checked_tensor


def read_graph(backbone: Backbone) -> onnx.ModelProto:
    """From an image to the pooled features, the cut and the maps, all channels-last."""
    return onnx.load(backbone.graph_file)


def with_weights(model: onnx.ModelProto, tensors: Tensors, origin: str) -> onnx.ModelProto:
    """`model`, in which every input but the first has become a constant."""
    for each in model.graph.input[1:]:
        shape = tuple(side.dim_value for side in each.type.tensor_type.shape.dim)
        weight = numpy_helper.from_array(checked_tensor(tensors, each.name, shape, origin), each.name)
        model.graph.initializer.append(weight)
    del model.graph.input[1:]
    return model


def stem_and_body(model: onnx.ModelProto) -> tuple[onnx.ModelProto, onnx.ModelProto]:
    """The graph in two, without weights. Maps leave both channels-first: transposing would add a third to ResNet50."""
    graph, [stem] = model.graph, model.graph.value_info
    nodes = {node.output[0]: node for node in graph.node}
    outputs = [
        nodes.pop(each.name).input[0] if nodes[each.name].op_type == "Transpose" else each.name for each in graph.output
    ]
    end, listed = list(nodes).index(stem.name) + 1, list(nodes.values())

    def part(members: list[onnx.NodeProto], start: onnx.ValueInfoProto, ends: list[str]) -> onnx.ModelProto:
        used = {name for node in members for name in node.input}
        weights, constants = (
            [each for each in group if each.name in used] for group in (graph.input[1:], graph.initializer)
        )
        results = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in ends]
        piece = helper.make_graph(members, graph.name, [start, *weights], results, constants)
        return helper.make_model(piece, opset_imports=model.opset_import, ir_version=model.ir_version)

    return part(listed[:end], graph.input[0], [stem.name]), part(listed[end:], stem, outputs)
