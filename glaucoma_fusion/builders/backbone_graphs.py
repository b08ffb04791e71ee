"""Writes `networks/graphs`: `python -m glaucoma_fusion.builders.backbone_graphs`.

The statistics for 8-bit convolutions come from synthetic eyes, so they saw no photograph that a run is scored on.
"""

import cv2
import numpy as np
import onnx
from onnx import helper, numpy_helper

from glaucoma_fusion.data.phantom import draw_eye
from glaucoma_fusion.networks.classifier import build_classifier
from glaucoma_fusion.networks.onnx_export import to_onnx
from glaucoma_fusion.networks.porting import assign, tensors_of
from glaucoma_fusion.networks.registry import BACKBONES, PUBLISHED_ENSEMBLE, Backbone
from glaucoma_fusion.networks.resizing import resize
from glaucoma_fusion.networks.shipped_graphs import read_graph, with_weights
from glaucoma_fusion.networks.weights import Tensors, resolve, write_tensors
from glaucoma_fusion.preprocessing.augmentation import change_camera
from glaucoma_fusion.preprocessing.views import CROP_SIDE, DISC_SCALE, Frame, cut, even_colour
from glaucoma_fusion.system.onnx_runtime import Graph
from glaucoma_fusion.system.threads import in_threads

FIRST_MARK = 1000  # above every constant that is no weight
EYES, FIELD_EVERY = 256, 8
# How the names of the 8-bit convolutions begin. Earlier ones cost more accuracy for the time that they save.
CONVOLUTIONS = {"inception_resnet_v2": ("mixed_6a", "repeat_1", "mixed_7a", "repeat_2", "block8")}


def weightless_graph(backbone: Backbone) -> onnx.ModelProto:
    """Each weight is filled with a number of its own, by which it is found again in the translation."""
    classifier = build_classifier(backbone, classes=2)
    layers, stems = classifier.trunk.layers, [] if classifier.stem is None else [classifier.stem]
    weights = dict(enumerate(tensors_of(layers).items(), start=FIRST_MARK))
    assign(layers, {name: np.full_like(tensor, mark) for mark, (name, tensor) in weights.items()}, backbone.name)
    model = onnx.load_from_string(to_onnx(classifier.with_maps(*stems)))
    graph, names = model.graph, {}
    for constant in list(graph.initializer):
        if marked := weights.get(numpy_helper.to_array(constant).flat[0]):
            names[constant.name] = marked[0]
            graph.input.append(helper.make_tensor_value_info(marked[0], constant.data_type, constant.dims))
            graph.initializer.remove(constant)
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
    for stem in stems:
        del graph.output[-1]
        _, height, width, channels = stem.shape
        name = graph.node.pop().input[0]  # before the output's transpose
        graph.value_info.append(
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", channels, height, width])
        )
    return model


def synthetic_crop(seed: int) -> np.ndarray:
    """A disc crop or a whole field, with the blotches, fine texture and JPEG blocks that a phantom lacks."""
    rng, is_field = np.random.default_rng(seed), seed % FIELD_EVERY == 0
    eye = draw_eye(seed, area_cdr=rng.uniform(0.05, 0.7), size=1000, eye="left" if seed % 2 else "right")
    side = DISC_SCALE * eye.diameter
    around_disc = Frame(eye.centre[0] - side / 2, eye.centre[1] - side / 2, side)
    crop = resize(eye.pixels, CROP_SIDE) if is_field else cut(eye.pixels, around_disc)
    crop = change_camera(cv2.GaussianBlur(crop, (0, 0), rng.uniform(0.5, 3)), rng).astype(np.float32)
    for cells in (4, 8, 16, 32, 64, 128, 256):
        noise = rng.standard_normal((cells, cells, 1)) + 0.4 * rng.standard_normal((cells, cells, 3))
        texture = cv2.resize(noise, (CROP_SIDE, CROP_SIDE), interpolation=cv2.INTER_CUBIC)
        crop *= np.exp(texture * rng.uniform() ** 2 * 0.2 / np.sqrt(cells))
    _, jpeg = cv2.imencode(
        ".jpg", crop.clip(0, 255).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 100))]
    )
    decoded = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
    return decoded if is_field else even_colour(decoded)


def calibrate(backbone: Backbone, tensors: Tensors, prefixes: tuple[str, ...], eyes: int = EYES) -> Tensors:
    """By each convolution's kernel, the peak and the mean of each input channel, as two rows."""
    model = with_weights(read_graph(backbone), tensors, backbone.name)
    convolutions = (node.input for node in model.graph.node if node.op_type == "Conv")
    inputs = {kernel: x for x, kernel, *_ in convolutions if kernel.startswith(prefixes)}
    names = list(dict.fromkeys(inputs.values()))
    del model.graph.output[:]
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    graph = Graph(model.SerializeToString(), threads=1)

    def statistics(seed: int) -> list[np.ndarray]:
        maps = graph(resize(synthetic_crop(seed), backbone.size)[None])
        if min(each.min() for each in maps) < 0:
            raise ValueError("only a convolution whose input is never negative can run in 8 bits")
        return [np.stack([each.max(axis=(0, 2, 3)), each.mean(axis=(0, 2, 3))]) for each in maps]

    rows = {}
    for name, of_eyes in zip(names, zip(*in_threads(statistics, range(eyes)), strict=True), strict=True):
        peaks, means = np.stack(of_eyes, axis=1)
        rows[name] = np.array([peaks.max(axis=0), means.mean(axis=0)], np.float16)
    return {kernel: rows[x] for kernel, x in inputs.items()}


if __name__ == "__main__":
    for each in map(BACKBONES.__getitem__, PUBLISHED_ENSEMBLE):
        onnx.save(weightless_graph(each), each.graph_file)
        if each.fast_path == "int8":
            write_tensors(
                each.calibration_file, calibrate(each, resolve(each).tensors() or {}, CONVOLUTIONS[each.name])
            )
