"""DINOv2's vision transformer (Oquab et al., 2024). Its patch tokens are read as maps, like a CNN's."""

import math
from typing import Any

from glaucoma_fusion.networks.blocks import Formula, Stages, Tensor, conv
from glaucoma_fusion.system.backend import keras, layers, ops

WIDTH, DEPTH, HEADS, PATCH = 384, 12, 6, 14
MAPS_AFTER = (3, 6, 9)  # blocks


@keras.saving.register_keras_serializable("gfuse")
class Tokens(Formula):
    """A map of patches becomes a sequence, with the class token first and the positions added."""

    def build(self, shape: tuple[int, ...]) -> None:
        self.count = shape[1] * shape[2]
        self.first = self.add_weight((1, 1, WIDTH), "random_normal", name="cls_token")
        self.positions = self.add_weight((1, self.count + 1, WIDTH), "random_normal", name="position_embeddings")

    def formula(self, x: Any, *weights: Any) -> Any:
        first, positions = weights
        x = ops.reshape(x, (-1, self.count, WIDTH))
        return ops.concatenate([ops.zeros_like(x[:, :1]) + first, x], axis=1) + positions


@keras.saving.register_keras_serializable("gfuse")
class PatchMap(Formula):
    """The patch tokens of a sequence, as a square map."""

    def formula(self, x: Any, *weights: Any) -> Any:
        side = math.isqrt(x.shape[1] - 1)
        return ops.reshape(x[:, 1:], (-1, side, side, WIDTH))


@keras.saving.register_keras_serializable("gfuse")
class Attend(Formula):
    """Multi-head attention between queries, keys and values that are already projected."""

    def formula(self, x: Any, *weights: Any) -> Any:
        count = x[0].shape[1]
        query, key, value = (ops.swapaxes(ops.reshape(y, (-1, count, HEADS, WIDTH // HEADS)), 1, 2) for y in x)
        attention = ops.softmax(ops.matmul(query * (WIDTH // HEADS) ** -0.5, ops.swapaxes(key, 2, 3)))
        return ops.reshape(ops.swapaxes(ops.matmul(attention, value), 1, 2), (-1, count, WIDTH))


@keras.saving.register_keras_serializable("gfuse")
class LayerScale(Formula):
    def build(self, shape: tuple[int, ...]) -> None:
        self.factors = self.add_weight((WIDTH,), "ones", name="lambda1")

    def formula(self, x: Any, *weights: Any) -> Any:
        return x * weights[0]


def dinov2_small(x: Tensor) -> Stages:
    tokens, cut = encoder(x, DEPTH)
    maps = [PatchMap()(tokens[block - 1]) for block in MAPS_AFTER]
    return Stages([*maps, PatchMap()(layer_norm(tokens[-1], "layernorm"))], cut)


def encoder(x: Tensor, depth: int) -> tuple[list[Tensor], Tensor]:
    """The tokens after each of the first `depth` blocks, and the input of the last block's MLP."""
    x = conv(x, "embeddings.patch_embeddings.projection", WIDTH, PATCH, PATCH, pad=0, bias=True)
    x = Tokens(name="embeddings")(x)
    tokens = []
    for block in range(depth):
        name = f"encoder.layer.{block}"
        y = layer_norm(x, f"{name}.norm1")
        y = Attend()(
            [layers.Dense(WIDTH, name=f"{name}.attention.attention.{n}")(y) for n in ("query", "key", "value")]
        )
        y = layers.Dense(WIDTH, name=f"{name}.attention.output.dense")(y)
        cut = x = layers.Add()([x, LayerScale(name=f"{name}.layer_scale1")(y)])
        y = layers.Dense(4 * WIDTH, "gelu", name=f"{name}.mlp.fc1")(layer_norm(x, f"{name}.norm2"))
        y = layers.Dense(WIDTH, name=f"{name}.mlp.fc2")(y)
        x = layers.Add()([x, LayerScale(name=f"{name}.layer_scale2")(y)])
        tokens.append(x)
    return tokens, cut


def layer_norm(x: Tensor, name: str) -> Tensor:
    return layers.LayerNormalization(epsilon=1e-6, name=name)(x)
