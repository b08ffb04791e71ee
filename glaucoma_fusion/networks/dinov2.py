"""DINOv2's vision transformer (Oquab et al., 2024). Its patch tokens are read as maps, like a CNN's."""

import math
from typing import Any

from glaucoma_fusion.networks.blocks import Formula, Stages, Tensor, conv
from glaucoma_fusion.system.backend import keras, layers, ops

SMALL_WIDTH, BASE_WIDTH = 384, 768
DEPTH, HEAD_WIDTH, PATCH = 12, 64, 14
MAPS_AFTER = (3, 6, 9)  # blocks


@keras.saving.register_keras_serializable("gfuse")
class Tokens(Formula):
    """A map of patches becomes a sequence, with the class token first and the positions added."""

    def build(self, shape: tuple[int, ...]) -> None:
        self.count, self.width = shape[1] * shape[2], shape[3]
        self.first = self.add_weight((1, 1, self.width), "random_normal", name="cls_token")
        self.positions = self.add_weight((1, self.count + 1, self.width), "random_normal", name="position_embeddings")

    def formula(self, x: Any, *weights: Any) -> Any:
        first, positions = weights
        x = ops.reshape(x, (-1, self.count, self.width))
        return ops.concatenate([ops.zeros_like(x[:, :1]) + first, x], axis=1) + positions


@keras.saving.register_keras_serializable("gfuse")
class PatchMap(Formula):
    """The patch tokens of a sequence, as a square map."""

    def formula(self, x: Any, *weights: Any) -> Any:
        side = math.isqrt(x.shape[1] - 1)
        return ops.reshape(x[:, 1:], (-1, side, side, x.shape[2]))


@keras.saving.register_keras_serializable("gfuse")
class Attend(Formula):
    """Multi-head attention between queries, keys and values that are already projected."""

    def formula(self, x: Any, *weights: Any) -> Any:
        _, count, width = x[0].shape
        query, key, value = (
            ops.swapaxes(ops.reshape(y, (-1, count, width // HEAD_WIDTH, HEAD_WIDTH)), 1, 2) for y in x
        )
        attention = ops.softmax(ops.matmul(query * HEAD_WIDTH**-0.5, ops.swapaxes(key, 2, 3)))
        return ops.reshape(ops.swapaxes(ops.matmul(attention, value), 1, 2), (-1, count, width))


@keras.saving.register_keras_serializable("gfuse")
class LayerScale(Formula):
    """A learned factor for each channel."""

    weight_name = "lambda1"

    def build(self, shape: tuple[int, ...]) -> None:
        self.factors = self.add_weight((shape[-1],), "ones", name=self.weight_name)

    def formula(self, x: Any, *weights: Any) -> Any:
        return x * weights[0]


def dinov2_small(x: Tensor) -> Stages:
    return _stages(x, SMALL_WIDTH)


def dinov2_base(x: Tensor) -> Stages:
    return _stages(x, BASE_WIDTH)


def _stages(x: Tensor, width: int) -> Stages:
    tokens, cut = encoder(x, DEPTH, width)
    maps = [PatchMap()(tokens[block - 1]) for block in MAPS_AFTER]
    return Stages([*maps, PatchMap()(layer_norm(tokens[-1], "layernorm"))], cut)


def encoder(x: Tensor, depth: int, width: int = SMALL_WIDTH) -> tuple[list[Tensor], Tensor]:
    """The tokens after each of the first `depth` blocks, and the input of the last block's MLP."""
    x = conv(x, "embeddings.patch_embeddings.projection", width, PATCH, PATCH, pad=0, bias=True)
    x = Tokens(name="embeddings")(x)
    tokens = []
    for block in range(depth):
        name = f"encoder.layer.{block}"
        y = layer_norm(x, f"{name}.norm1")
        y = Attend()(
            [layers.Dense(width, name=f"{name}.attention.attention.{n}")(y) for n in ("query", "key", "value")]
        )
        y = layers.Dense(width, name=f"{name}.attention.output.dense")(y)
        cut = x = layers.Add()([x, LayerScale(name=f"{name}.layer_scale1")(y)])
        y = layers.Dense(4 * width, "gelu", name=f"{name}.mlp.fc1")(layer_norm(x, f"{name}.norm2"))
        y = layers.Dense(width, name=f"{name}.mlp.fc2")(y)
        x = layers.Add()([x, LayerScale(name=f"{name}.layer_scale2")(y)])
        tokens.append(x)
    return tokens, cut


def layer_norm(x: Tensor, name: str) -> Tensor:
    return layers.LayerNormalization(epsilon=1e-6, name=name)(x)
