"""The Trish study's two networks, which learn from scratch."""

from glaucoma_fusion.networks.activations import activate
from glaucoma_fusion.networks.blocks import Stages, Tensor, conv
from glaucoma_fusion.system.backend import layers

HIDDEN = 512


def cnn3(x: Tensor, activation: str) -> Stages:
    return _with_dense_layer(x, (64,), activation)


def cnn6(x: Tensor, activation: str) -> Stages:
    return _with_dense_layer(x, (64, 32, 16, 8), activation)


def _with_dense_layer(x: Tensor, widths: tuple[int, ...], activation: str) -> Stages:
    maps = []
    for number, filters in enumerate(widths, 1):
        x = layers.MaxPooling2D(2)(
            activate(conv(x, f"conv{number}", filters, 3, bias=True), activation, f"act{number}")
        )
        maps.append(x)
    return Stages(maps, x, activate(layers.Dense(HIDDEN, name="hidden")(layers.Flatten()(x)), activation, "hidden_act"))
