"""Networks that learn from scratch: the Trish study's two, and the body of the semi-supervised GAN's discriminator."""

from glaucoma_fusion.networks.activations import activate
from glaucoma_fusion.networks.blocks import Stages, Tensor, conv
from glaucoma_fusion.system.backend import layers

HIDDEN = 512
DISCRIMINATOR_LEAK = 0.2


def cnn3(x: Tensor, activation: str) -> Stages:
    return _with_dense_layer(x, (64,), activation)


def cnn6(x: Tensor, activation: str) -> Stages:
    return _with_dense_layer(x, (64, 32, 16, 8), activation)


def ssgan(x: Tensor) -> Stages:
    """Without batch normalisation, which would tell a batch of generated images from a batch of real ones."""
    maps = []
    for number, filters in enumerate((16, 32, 64), 1):
        # A rising function commutes with the maximum, and costs a quarter after it.
        x = layers.LeakyReLU(DISCRIMINATOR_LEAK)(
            layers.MaxPooling2D(2)(conv(x, f"conv{number}", filters, 3, bias=True))
        )
        maps.append(x)
    return Stages(maps, x)


def _with_dense_layer(x: Tensor, widths: tuple[int, ...], activation: str) -> Stages:
    maps = []
    for number, filters in enumerate(widths, 1):
        x = layers.MaxPooling2D(2)(
            activate(conv(x, f"conv{number}", filters, 3, bias=True), activation, f"act{number}")
        )
        maps.append(x)
    return Stages(maps, x, activate(layers.Dense(HIDDEN, name="hidden")(layers.Flatten()(x)), activation, "hidden_act"))
