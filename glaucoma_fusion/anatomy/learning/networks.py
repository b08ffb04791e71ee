"""The networks of the locator and of the segmenter. Both take standardised RGB and give logits."""

from typing import Any

from glaucoma_fusion.anatomy import locator, segmenter
from glaucoma_fusion.networks.trunk import pretrained_stages
from glaucoma_fusion.system.backend import keras, layers

Tensor = Any
MOMENTUM = 0.97  # of batch normalisation; short runs need statistics that follow the weights quickly


def unit(x: Tensor, width: int, kernel: int = 3, stride: int = 1) -> Tensor:
    x = layers.Conv2D(width, kernel, stride, padding="same", use_bias=False)(x)
    return layers.ReLU()(layers.BatchNormalization(momentum=MOMENTUM)(x))


def small_encoder(image: Tensor, widths: tuple[int, ...]) -> list[Tensor]:
    """Maps at strides 2, 4, 8..., from random weights."""
    maps = [unit(layers.Rescaling(1 / 50, -120 / 50)(image), widths[0], stride=2)]
    for width in widths[1:]:
        maps.append(unit(unit(maps[-1], width, stride=2), width))
    return maps


def decode(maps: list[Tensor], widths: tuple[int, ...]) -> Tensor:
    """The rising half of a U-Net: one step for each width, from the deepest of `maps`."""
    x = maps[-1]
    for skip, width in zip(maps[-2::-1], widths, strict=False):
        # Summing narrow projections costs a third of what a convolution over the joined maps would.
        raised = layers.UpSampling2D(interpolation="bilinear")(layers.Conv2D(width, 1, use_bias=False)(x))
        joined = layers.Add()([raised, layers.Conv2D(width, 1, use_bias=False)(skip)])
        x = unit(layers.ReLU()(layers.BatchNormalization(momentum=MOMENTUM)(joined)), width)
    return x


def locator_features() -> tuple[Tensor, Tensor]:
    image = keras.Input((locator.SIZE, locator.SIZE, 3))
    return image, decode(small_encoder(image, (16, 24, 48, 64, 96)), (64, 48, 24))


def locator_network() -> keras.Model:
    """A small U-Net whose channels are the disc's centre, its size and the eye's side."""
    image, x = locator_features()
    rare_centre = keras.initializers.Constant([-3.0, 0.0, 0.0])
    small = keras.initializers.RandomNormal(stddev=0.02)
    maps = layers.Conv2D(3, 1, kernel_initializer=small, bias_initializer=rare_centre)(x)
    return keras.Model(image, maps, name="locator")


def pretrained_encoder() -> tuple[Tensor, list[Tensor]]:
    """The input of ResNet18 and its maps at strides 2 to 16. The stem and the first stage stay as published."""
    trunk = pretrained_stages("resnet18", segmenter.SIZE)
    for layer in keras.Model(trunk.inputs, trunk.outputs[1]).layers:
        layer.trainable = False
    for layer in trunk.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = MOMENTUM
    return trunk.inputs[0], list(trunk.outputs[:4])


def disc_and_cup(maps: list[Tensor]) -> Tensor:
    return layers.Conv2D(2, 1)(decode(maps, (64, 32, 16)))


def segmenter_network() -> keras.Model:
    """A U-Net whose two channels, at half the input's resolution, are the disc and the cup."""
    image, maps = pretrained_encoder()
    return keras.Model(image, disc_and_cup(maps), name="segmenter")
