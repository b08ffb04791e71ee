"""SqueezeNet 1.1 (Iandola et al., 2016), without its classifier. Layers are named as in torchvision."""

from glaucoma_fusion.networks.blocks import Stages, Tensor, conv, relu
from glaucoma_fusion.system.backend import layers


def squeezenet(x: Tensor) -> Stages:
    x = relu(conv(x, "features.0", 64, 3, 2, pad=0, bias=True))
    first = _fire(_fire(_pool(x), "features.3", 16), "features.4", 16)
    second = _fire(_fire(_pool(first), "features.6", 32), "features.7", 32)
    third = _fire(_fire(_pool(second), "features.9", 48), "features.10", 48)
    cut = _fire(third, "features.11", 64)
    return Stages([first, second, third, _fire(cut, "features.12", 64)], cut)


def _fire(x: Tensor, name: str, width: int) -> Tensor:
    x = relu(conv(x, f"{name}.squeeze", width, bias=True))
    return layers.Concatenate()([relu(conv(x, f"{name}.expand{k}x{k}", 4 * width, k, bias=True)) for k in (1, 3)])


def _pool(x: Tensor) -> Tensor:
    """It rounds the size up: on a map of even side, the last window overhangs."""
    return layers.MaxPooling2D(3, 2, "valid" if x.shape[1] % 2 else "same")(x)
