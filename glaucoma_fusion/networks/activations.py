"""The activations that the Trish study compares. Trish, Smish and Logish are not in Keras."""

import math
from typing import Any

from glaucoma_fusion.networks.blocks import Formula, Tensor
from glaucoma_fusion.system.backend import keras, layers, ops

LEAK = 0.9  # the study's slope below zero
# sigmoid(ln(1 + tanh x)) = (tanh x + 1) / (tanh x + 2) = ⅔ sigmoid(2x + ln 3), which has a gradient everywhere.
TRISH_LIMIT, TRISH_SHIFT = 2 / 3, math.log(3)


@keras.saving.register_keras_serializable("gfuse")
class Trish(Formula):
    """α x · sigmoid(ln(1 + tanh βx)). If `learned`, α and β are weights that start at the given values."""

    def __init__(self, alpha: float = 1.0, beta: float = 1.0, learned: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self.alpha, self.beta, self.learned = alpha, beta, learned

    def build(self, shape: tuple[int, ...]) -> None:
        if self.learned:
            self.scale = self.add_weight((1,), keras.initializers.Constant(self.alpha), name="scale")
            self.steepness = self.add_weight((1,), keras.initializers.Constant(self.beta), name="steepness")

    def formula(self, x: Any, *weights: Any) -> Any:
        alpha, beta = weights or (self.alpha, self.beta)
        return x * (alpha * TRISH_LIMIT) * ops.sigmoid(x * (beta * 2) + TRISH_SHIFT)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "alpha": self.alpha, "beta": self.beta, "learned": self.learned}


@keras.saving.register_keras_serializable("gfuse")
class Smish(Formula):
    def formula(self, x: Any, *weights: Any) -> Any:
        return x * ops.tanh(ops.log1p(ops.sigmoid(x)))


@keras.saving.register_keras_serializable("gfuse")
class Logish(Formula):
    def formula(self, x: Any, *weights: Any) -> Any:
        return x * ops.log1p(ops.sigmoid(x))


LAYERS = {
    "relu": lambda name: layers.Activation("relu", name=name),
    "leaky_relu": lambda name: layers.LeakyReLU(LEAK, name=name),
    "mish": lambda name: layers.Activation("mish", name=name),
    "swish": lambda name: layers.Activation("silu", name=name),
    "smish": lambda name: Smish(name=name),
    "logish": lambda name: Logish(name=name),
    "trish": lambda name: Trish(name=name),
    "trish_trainable": lambda name: Trish(learned=True, name=name),
}


def activate(x: Tensor, activation: str, name: str) -> Tensor:
    """`activation` is one of the registry's `ACTIVATIONS`."""
    return LAYERS[activation](name)(x)
