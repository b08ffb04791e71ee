"""A backbone as a Keras model that takes RGB from 0 to 255: its scaling is part of it."""

from importlib import import_module

from glaucoma_fusion.networks.blocks import Stages, Tensor
from glaucoma_fusion.networks.porting import assign
from glaucoma_fusion.networks.registry import BACKBONES, Backbone
from glaucoma_fusion.networks.weights import read_tensors, resolve
from glaucoma_fusion.system.backend import keras, layers


def build_stages(backbone: Backbone, size: int | None = None, activation: str = "relu") -> tuple[Tensor, Stages]:
    """The input and the maps of a new network with random weights."""
    image, scaled = scaled_input(backbone, size or backbone.size)
    architecture = getattr(
        import_module(backbone.module if "." in backbone.module else f"{__package__}.{backbone.module}"), backbone.name
    )
    return image, architecture(scaled, activation) if backbone.takes_activation else architecture(scaled)


def scaled_input(backbone: Backbone, side: int) -> tuple[Tensor, Tensor]:
    """An input for RGB from 0 to 255, and the same scaled as the backbone's pretrained weights expect."""
    image = keras.Input((side, side, 3), name="image")
    mean, deviation = backbone.scaling
    scale = [1 / (255 * d) for d in deviation]
    offset = [-m / d for m, d in zip(mean, deviation, strict=True)]
    return image, layers.Rescaling(scale, offset, name="scaling")(image)


def pretrained_stages(name: str, size: int | None = None) -> keras.Model:
    """A backbone with its published weights, whose outputs are its maps from shallow to deep."""
    weights = resolve(BACKBONES[name])
    assert weights.path
    image, stages = build_stages(BACKBONES[name], size)
    model = keras.Model(image, stages.maps, name=name)
    assign(model.layers, read_tensors(weights.path), weights.source)
    return model
