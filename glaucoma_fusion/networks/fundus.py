"""The fundus network: DINOv2-S with one head for the outlines of disc and cup, and one for the diagnosis."""

from typing import Any

from glaucoma_fusion.networks.blocks import Formula
from glaucoma_fusion.networks.dinov2 import PATCH, PatchMap, encoder, layer_norm
from glaucoma_fusion.networks.registry import BACKBONES
from glaucoma_fusion.networks.trunk import scaled_input
from glaucoma_fusion.system.backend import keras, layers, ops

BACKBONE = BACKBONES["dinov2_small"]
HEAD_PREFIX = "head_"  # of the layers that have no pretrained weights


@keras.saving.register_keras_serializable("gfuse")
class PooledTokens(Formula):
    """The class token, joined with the mean of the patch tokens."""

    def formula(self, x: Any, *weights: Any) -> Any:
        return ops.concatenate([x[:, 0], ops.mean(x[:, 1:], axis=1)], axis=-1)


def fundus_network(size: int, depth: int) -> keras.Model:
    """From a standardised disc crop to the logits of disc and cup at half its size, that of glaucoma, and features.

    It has the first `depth` of DINOv2's twelve blocks.
    """
    image, scaled = scaled_input(BACKBONE, size)
    tokens, _ = encoder(scaled, depth)
    last = layer_norm(tokens[-1], f"{HEAD_PREFIX}norm")
    # Earlier tokens know better where in their patch an edge runs.
    earlier = layer_norm(tokens[depth // 2 - 1], f"{HEAD_PREFIX}earlier_norm")
    maps = layers.Concatenate()([PatchMap()(last), PatchMap()(earlier)])
    maps = layers.Conv2D(128, 1, activation="gelu", name=f"{HEAD_PREFIX}maps")(maps)
    masks = layers.Conv2DTranspose(2, PATCH + 1, PATCH // 2, "same", name=f"{HEAD_PREFIX}masks", dtype="float32")(maps)
    features = PooledTokens(name="features", dtype="float32")(last)
    logit = layers.Dense(1, kernel_initializer="zeros", name=f"{HEAD_PREFIX}glaucoma", dtype="float32")(features)
    return keras.Model(image, [masks, logit, features], name="fundus")
