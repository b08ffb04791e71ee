"""Darknet-53 (Redmon and Farhadi, 2018)."""

from glaucoma_fusion.networks.blocks import Stages, Tensor, conv, norm
from glaucoma_fusion.system.backend import layers

LEAK = 0.01  # timm's weights were trained with PyTorch's default slope, not with Darknet's 0.1


def darknet53(x: Tensor) -> Stages:
    x = _unit(x, "stem.conv1", 32, 3)
    maps = []
    for stage, depth in enumerate((1, 2, 8, 8, 4)):
        width = 64 << stage
        x = _unit(x, f"stages.{stage}.conv_down", width, 3, 2, pad=1)
        for block in range(depth):
            cut, name = x, f"stages.{stage}.blocks.{block}"
            x = layers.Add()([_unit(_unit(x, f"{name}.conv1", width // 2, 1), f"{name}.conv2", width, 3), x])
        maps.append(x)
    return Stages(maps, cut)


def _unit(x: Tensor, name: str, filters: int, kernel: int, stride: int = 1, pad: int | None = None) -> Tensor:
    return layers.LeakyReLU(LEAK)(norm(conv(x, f"{name}.conv", filters, kernel, stride, pad), f"{name}.bn"))
