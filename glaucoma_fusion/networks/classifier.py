"""A backbone with its head: pooled maps, standardised, into one dense layer that gives logits."""

from dataclasses import dataclass

from glaucoma_fusion.networks.blocks import Tensor
from glaucoma_fusion.networks.registry import Backbone, middle_margin
from glaucoma_fusion.networks.trunk import build_stages
from glaucoma_fusion.system.backend import keras, layers

DEPTHS = 3
STANDARDISE_EPSILON = 1e-12


@dataclass(frozen=True)
class Classifier:
    """Several Keras models over the same layers, so that a weight set in one is set in all."""

    model: keras.Model  # image to logits
    trunk: keras.Model  # image to [pooled features, the cut]
    tail: keras.Model  # [the cut, the pooled features of the earlier maps] to logits
    head: tuple[keras.Layer, ...]
    maps: tuple[str, ...]  # the layers whose maps the features are made of, shallow to deep
    stem: Tensor | None  # as in `Stages`

    def with_maps(self, *more: Tensor) -> keras.Model:
        """The trunk, with the maps and `more` as further outputs."""
        maps = (self.trunk.get_layer(name).output for name in self.maps)
        return keras.Model(self.trunk.input, [*self.trunk.outputs, *maps, *more], name=self.model.name)


def build_classifier(
    backbone: Backbone, classes: int, published_head: bool = False, activation: str = "relu"
) -> Classifier:
    """The head reads the last three maps, each whole and in its middle half; the published one, the last map whole."""
    image, stages = build_stages(backbone, activation=activation)
    published_head = published_head or backbone.scratch
    maps = stages.maps[-1:] if published_head else stages.maps[-DEPTHS:]
    pools = [_pool(x) if published_head else _join([_pool(x), _pool(_middle(x))]) for x in maps]
    features = _join(pools) if stages.features is None else stages.features
    # A frozen normalisation holds the mean and variance as weights, which can change without a new trace.
    standardise = layers.BatchNormalization(
        center=False, scale=False, epsilon=STANDARDISE_EPSILON, trainable=False, name="standardise", dtype="float32"
    )
    dense = layers.Dense(classes, name="head", dtype="float32")
    logits = dense(standardise(features))
    return Classifier(
        model=keras.Model(image, logits, name=backbone.name),
        trunk=keras.Model(image, [features, stages.cut]),
        tail=keras.Model([stages.cut, *pools[:-1]], logits),
        head=(standardise, dense),
        maps=tuple(x._keras_history.operation.name for x in maps),
        stem=stages.stem,
    )


def _pool(x: Tensor) -> Tensor:
    return layers.GlobalAveragePooling2D()(x)


def _middle(x: Tensor) -> Tensor:
    return layers.Cropping2D(middle_margin(x.shape[1]))(x)


def _join(parts: list[Tensor]) -> Tensor:
    return layers.Concatenate()(parts) if len(parts) > 1 else parts[0]
