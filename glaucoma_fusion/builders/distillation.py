"""First weights for a backbone that has none published: it learns to give ResNet18's maps. No label is read."""

from pathlib import Path
from typing import Any

import numpy as np

from glaucoma_fusion.data.images import read_photo
from glaucoma_fusion.data.sources import Paths, load_inputs
from glaucoma_fusion.errors import GfuseError, UsageError
from glaucoma_fusion.networks.registry import BACKBONES
from glaucoma_fusion.networks.weights import Tensors, write_tensors
from glaucoma_fusion.preprocessing.augmentation import change_camera, near_move
from glaucoma_fusion.preprocessing.views import Frame, cut, even_colour, resize
from glaucoma_fusion.system.onnx_runtime import Graph
from glaucoma_fusion.system.progress import track

STUDENT_SIDE = 131  # convolutions carry over to the full size, and small pictures give more steps for the time
TEACHER_STAGE, TEACHER_STRIDE = 3, 16
BATCH = 12
MAX_PHOTOGRAPHS = 500  # held in memory
DISTILLED = [name for name, backbone in BACKBONES.items() if backbone.distilled]


def distil(inputs: Paths, out: Path, name: str = "alexnet", steps: int = 1500, seed: int = 0) -> list[float]:
    """Write weights for the backbone `name`, learned on patches of the photographs. Returns each step's loss."""
    from glaucoma_fusion.networks.onnx_export import to_onnx
    from glaucoma_fusion.networks.porting import tensors_of
    from glaucoma_fusion.networks.trunk import build_stages, pretrained_stages
    from glaucoma_fusion.system.backend import keras, layers

    if name not in DISTILLED:
        raise UsageError(f"only {' and '.join(DISTILLED)} can be distilled, not {name!r}")
    if out.exists():
        raise GfuseError(f"{out} exists already. Give --out a new file.")
    paths = [sample.path for sample in load_inputs(inputs)]
    generator = np.random.default_rng(seed)
    photographs = [read_photo(paths[index]).pixels for index in generator.permutation(len(paths))[:MAX_PHOTOGRAPHS]]
    keras.utils.set_random_seed(seed)
    image, stages = build_stages(BACKBONES[name], STUDENT_SIDE)
    teacher_side = stages.maps[-1].shape[1] * TEACHER_STRIDE
    resnet = pretrained_stages("resnet18", teacher_side)
    teacher = Graph(to_onnx(keras.Model(resnet.input, resnet.outputs[TEACHER_STAGE])))

    def draw(count: int) -> tuple[np.ndarray, np.ndarray]:
        patches = [_patch(photographs[index], generator) for index in generator.integers(len(photographs), size=count)]
        targets = teacher(np.stack([resize(patch, teacher_side) for patch in patches]))[0]
        return np.stack([resize(patch, STUDENT_SIDE) for patch in patches]).astype(np.float32), targets

    sample = draw(8 * BATCH)[1]
    mean, deviation = sample.mean((0, 1, 2)), sample.std((0, 1, 2)) + 0.1 * sample.std()
    network = keras.Model(image, stages.maps[-1])
    # A network without batch normalisation learns with it, in far fewer steps. It is folded into the weights after.
    plain = [layer for layer in network.layers if isinstance(layer, layers.Conv2D) and layer.use_bias]
    norms = {layer.name: layers.BatchNormalization(momentum=0.9) for layer in plain}

    def normalised(layer: keras.Layer, *arguments: Any, **options: Any) -> Any:
        output = layer(*arguments, **options)
        return norms[layer.name](output) if layer.name in norms else output

    learner = keras.models.clone_model(network, clone_function=lambda layer: layer, call_function=normalised)
    student = keras.Model(learner.input, layers.Conv2D(len(mean), 1, kernel_initializer="zeros")(learner.output))
    student.compile(keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(2e-3, steps)), "mse")
    losses = []
    for _ in track(range(steps), f"distilling {name}", steps):
        patches, targets = draw(BATCH)
        student.reset_metrics()
        losses.append(float(student.train_on_batch(patches, (targets - mean) / deviation)))
    tensors = tensors_of(network.layers)
    for layer_name, norm in norms.items():
        tensors |= folded(layer_name, tensors, norm)
    write_tensors(out, {key: t.astype(np.float16) if t.ndim == 4 else t for key, t in tensors.items()})
    return losses


def folded(name: str, tensors: Tensors, norm: Any) -> Tensors:
    """The weights with which the convolution `name` alone does what it did with the normalisation after it."""
    gamma, beta, mean, variance = norm.get_weights()
    factor = gamma / np.sqrt(variance + norm.epsilon)
    return {
        f"{name}.weight": tensors[f"{name}.weight"] * factor[:, None, None, None],
        f"{name}.bias": (tensors[f"{name}.bias"] - mean) * factor + beta,
    }


def _patch(pixels: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """The brighter of a few random squares, so that the disc is met more often than its size would have it."""
    height, width = pixels.shape[:2]
    side = min(height, width) * np.exp(generator.uniform(np.log(0.15), np.log(0.7)))
    corners = generator.uniform(0, (width - side, height - side), (generator.choice((1, 12)), 2))
    x, y = max(corners, key=lambda corner: pixels[int(corner[1] + side / 2), int(corner[0] + side / 2), 1])
    move = near_move(generator, upside_down=True, degrees=180)
    patch = change_camera(move(cut(pixels, Frame(x, y, side))), generator)
    return even_colour(patch) if generator.random() < 0.5 else patch
