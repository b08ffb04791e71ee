"""The fundus network: DINOv2-S with one head for the outlines of disc and cup, and one for the diagnosis."""

from typing import Any

from glaucoma_fusion.networks.blocks import Formula
from glaucoma_fusion.networks.dinov2 import PATCH, PatchMap, encoder, layer_norm
from glaucoma_fusion.networks.registry import BACKBONES
from glaucoma_fusion.networks.trunk import scaled_input
from glaucoma_fusion.system.backend import keras, layers, ops

BACKBONE = BACKBONES["dinov2_small"]
HEAD_PREFIX = "head_"  # of the layers that have no pretrained weights
CELLS_PER_PATCH = PATCH // 2


@keras.saving.register_keras_serializable("gfuse")
class DepthToSpace(Formula):
    """Each patch's channels become a square of cells, with one channel for the disc and one for the cup."""

    def formula(self, x: Any, *weights: Any) -> Any:
        side = x.shape[1]
        x = ops.swapaxes(ops.reshape(x, (-1, side, side, CELLS_PER_PATCH, CELLS_PER_PATCH * 2)), 2, 3)
        return ops.reshape(x, (-1, side * CELLS_PER_PATCH, side * CELLS_PER_PATCH, 2))


class PooledOutputs(Formula):
    """From the network's three maps to its logit, its soft CDR and its embedding."""

    def formula(self, x: Any, *weights: Any) -> Any:
        masks, evidence, maps = x
        areas = ops.sum(ops.sigmoid(masks), axis=(1, 2))
        soft_cdr = ops.sqrt(areas[:, 1:] / (areas[:, :1] + 1))
        return ops.concatenate([ops.mean(evidence, axis=(1, 2)), soft_cdr, ops.mean(maps, axis=(1, 2))], axis=-1)


def fundus_network(size: int, depth: int) -> keras.Model:
    """From a standardised disc crop to three maps. It has the first `depth` of DINOv2's twelve blocks.

    The outputs are the logits of disc and cup at half the crop's size; each patch's evidence, whose mean is the logit
    of glaucoma; and each patch's features.
    """
    image, scaled = scaled_input(BACKBONE, size)
    tokens, _ = encoder(scaled, depth)
    features = PatchMap(name="features")(layer_norm(tokens[-1], f"{HEAD_PREFIX}norm"))
    # Earlier tokens know better where in their patch an edge runs.
    earlier = PatchMap()(layer_norm(tokens[depth // 2 - 1], f"{HEAD_PREFIX}earlier_norm"))
    x = layers.Conv2D(128, 1, activation="gelu", name=f"{HEAD_PREFIX}mix")(layers.Concatenate()([features, earlier]))
    x = layers.Conv2D(2 * CELLS_PER_PATCH**2, 3, padding="same", name=f"{HEAD_PREFIX}masks")(x)
    masks = DepthToSpace(name="masks", dtype="float32")(x)
    evidence = layers.Conv2D(1, 1, kernel_initializer="zeros", name=f"{HEAD_PREFIX}glaucoma", dtype="float32")(features)
    return keras.Model(image, [masks, evidence, features], name="fundus")
