"""Inception-ResNet-v2 (Szegedy et al., 2017)."""

from glaucoma_fusion.networks.blocks import Stages, Tensor, conv, norm, relu
from glaucoma_fusion.system.backend import layers

Kernel = int | tuple[int, int]
Branch = list[tuple[int, Kernel]]  # filters and kernel of each convolution

EPSILON = 1e-3  # of the batch normalisation
MIXED_5B: list[Branch] = [[(96, 1)], [(48, 1), (64, 5)], [(64, 1), (96, 3), (96, 3)]]
MIXED_6A: list[Branch] = [[(384, 3)], [(256, 1), (256, 3), (384, 3)]]
MIXED_7A: list[Branch] = [[(256, 1), (384, 3)], [(256, 1), (288, 3)], [(256, 1), (288, 3), (320, 3)]]
BLOCK_35: list[Branch] = [[(32, 1)], [(32, 1), (32, 3)], [(32, 1), (48, 3), (64, 3)]]
BLOCK_17: list[Branch] = [[(192, 1)], [(128, 1), (160, (1, 7)), (192, (7, 1))]]
BLOCK_8: list[Branch] = [[(192, 1)], [(192, 1), (224, (1, 3)), (256, (3, 1))]]


def inception_resnet_v2(x: Tensor) -> Stages:
    x = unit(unit(unit(x, "conv2d_1a", 32, 3, 2, pad=0), "conv2d_2a", 32, 3, pad=0), "conv2d_2b", 64, 3)
    stem = layers.MaxPooling2D(3, 2)(x)
    first = unit(unit(stem, "conv2d_3b", 80, 1), "conv2d_4a", 192, 3, pad=0)
    x = layers.MaxPooling2D(3, 2)(first)
    pooled = unit(layers.AveragePooling2D(3, 1, "same")(x), "mixed_5b.branch3.1", 64, 1)
    x = layers.Concatenate()([*_branches(x, "mixed_5b", MIXED_5B), pooled])
    fine = _repeat(x, "repeat", BLOCK_35, 10, 0.17)
    middle = _repeat(_reduce(fine, "mixed_6a", MIXED_6A), "repeat_1", BLOCK_17, 20, 0.1)
    cut = _residual(_repeat(_reduce(middle, "mixed_7a", MIXED_7A), "repeat_2", BLOCK_8, 9, 0.2), "block8", BLOCK_8, 1)
    return Stages([first, fine, middle, unit(cut, "conv2d_7b", 1536, 1)], cut, stem=stem)


def unit(x: Tensor, name: str, filters: int, kernel: Kernel, stride: int = 1, pad: int | None = None) -> Tensor:
    return relu(norm(conv(x, f"{name}.conv", filters, kernel, stride, pad), f"{name}.bn", EPSILON))


def _branches(x: Tensor, name: str, branches: list[Branch], halve: bool = False) -> list[Tensor]:
    outputs = []
    for number, branch in enumerate(branches):
        y = x
        for step, (filters, kernel) in enumerate(branch):
            layer = f"{name}.branch{number}" + (f".{step}" if len(branch) > 1 else "")
            stride, pad = (2, 0) if halve and step == len(branch) - 1 else (1, None)
            y = unit(y, layer, filters, kernel, stride, pad)
        outputs.append(y)
    return outputs


def _reduce(x: Tensor, name: str, branches: list[Branch]) -> Tensor:
    return layers.Concatenate()([*_branches(x, name, branches, halve=True), layers.MaxPooling2D(3, 2)(x)])


def _residual(x: Tensor, name: str, branches: list[Branch], scale: float) -> Tensor:
    change = conv(layers.Concatenate()(_branches(x, name, branches)), f"{name}.conv2d", x.shape[-1], bias=True)
    return layers.Add()([layers.Rescaling(scale)(change), x])


def _repeat(x: Tensor, name: str, branches: list[Branch], count: int, scale: float) -> Tensor:
    for index in range(count):
        x = relu(_residual(x, f"{name}.{index}", branches, scale))
    return x
