"""The body of the semi-supervised GAN's discriminator."""

from glaucoma_fusion.networks.blocks import Stages, Tensor, conv
from glaucoma_fusion.system.backend import layers

LEAK = 0.2


def ssgan(x: Tensor) -> Stages:
    """Without batch normalisation, which would tell a batch of generated images from a batch of real ones."""
    maps = []
    for number, filters in enumerate((16, 32, 64), 1):
        # A rising function commutes with the maximum, and costs a quarter after it.
        x = layers.LeakyReLU(LEAK)(layers.MaxPooling2D(2)(conv(x, f"conv{number}", filters, 3, bias=True)))
        maps.append(x)
    return Stages(maps, x)
