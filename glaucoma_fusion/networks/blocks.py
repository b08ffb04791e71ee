"""Layers that pad and normalise as PyTorch's do. A layer's name is that of its weights in the published file."""

from dataclasses import dataclass
from typing import Any, TypeAlias

from glaucoma_fusion.system.backend import keras, layers

Tensor: TypeAlias = keras.KerasTensor


@dataclass(frozen=True)
class Stages:
    maps: list[Tensor]  # (batch, height, width, channels), shallow to deep
    cut: Tensor  # the input of the part that the tuned recipe trains; only the last map may depend on that part
    features: Tensor | None = None  # (batch, features), made from the last map; the head then reads no pool
    # The end of the layers that a fast path leaves in float32. A crop's detail is faint beside its mean colour, and
    # until these layers have taken that out, bfloat16 would round much of it away.
    stem: Tensor | None = None


class Formula(layers.Layer):
    """A layer that is `keras.ops` on its input and weights, so that an export can write it out without this class."""

    def formula(self, x: Any, *weights: Any) -> Any:
        raise NotImplementedError

    def call(self, x: Any) -> Any:
        return self.formula(x, *self.weights)


def conv(
    x: Tensor,
    name: str,
    filters: int,
    kernel: int | tuple[int, int] = 1,
    stride: int = 1,
    pad: int | None = None,
    bias: bool = False,
) -> Tensor:
    """`pad` zeros on every side; None keeps the size, at stride 1. Keras's "same" is lopsided at other strides."""
    if pad:
        x = layers.ZeroPadding2D(pad)(x)
    padding = "same" if pad is None else "valid"
    return layers.Conv2D(filters, kernel, stride, padding, use_bias=bias, kernel_initializer="he_normal", name=name)(x)


def norm(x: Tensor, name: str, epsilon: float = 1e-5) -> Tensor:
    return layers.BatchNormalization(momentum=0.9, epsilon=epsilon, name=name)(x)


def relu(x: Tensor) -> Tensor:
    return layers.Activation("relu")(x)


def stem_pool(x: Tensor) -> Tensor:
    """Zeros serve as the padding of a maximum, since a ReLU comes before."""
    return layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(x))
