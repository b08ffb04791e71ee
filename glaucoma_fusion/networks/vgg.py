"""VGG (Simonyan and Zisserman, 2015), without its dense layers."""

from glaucoma_fusion.networks.blocks import Stages, Tensor, conv, relu
from glaucoma_fusion.system.backend import layers


def vgg16(x: Tensor) -> Stages:
    return _vgg(x, (2, 2, 3, 3, 3))


def vgg19(x: Tensor) -> Stages:
    return _vgg(x, (2, 2, 4, 4, 4))


def _vgg(x: Tensor, depths: tuple[int, ...]) -> Stages:
    maps = []
    index = 0  # the published names count convolutions, activations and pools alike
    for width, depth in zip((64, 128, 256, 512, 512), depths, strict=True):
        for _ in range(depth):
            cut = x
            x = relu(conv(x, f"features.{index}", width, 3, bias=True))
            index += 2
        x = layers.MaxPooling2D(2)(x)
        index += 1
        maps.append(x)
    return Stages(maps, cut)
