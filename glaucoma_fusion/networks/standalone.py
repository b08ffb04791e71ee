"""Models that run without gfuse."""

from typing import Any

import numpy as np

from glaucoma_fusion.networks.blocks import Formula, Tensor
from glaucoma_fusion.networks.linear_head import LinearHead
from glaucoma_fusion.networks.preparation import Standardise
from glaucoma_fusion.system.backend import keras, layers


def dense(x: Tensor, kernel: np.ndarray, bias: np.ndarray, activation: str, name: str) -> Tensor:
    """A layer with these weights. `kernel` is (inputs, units)."""
    layer = layers.Dense(kernel.shape[1], activation, name=name)
    x = layer(x)
    layer.set_weights([kernel, bias.ravel()])
    return x


def with_head(inputs: Tensor, features: Tensor, head: LinearHead, name: str) -> keras.Model:
    """The model from `inputs` to the probabilities that `head` gives for `features`."""
    x = Standardise(head.mean, np.sqrt(head.variance))(features)
    return keras.Model(inputs, dense(x, head.kernel.T, head.bias, "softmax", "probabilities"), name=name)


def in_stock_keras(model: keras.Model) -> keras.Model:
    """The same model, with each of gfuse's layers written out as operations and its weights as constants."""

    def call(layer: keras.Layer, *arguments: Any, **options: Any) -> Any:
        if isinstance(layer, Formula):
            return layer.formula(*arguments, *layer.get_weights())
        return layer(*arguments, **options)

    return keras.models.clone_model(model, clone_function=lambda layer: layer, call_function=call, recursive=True)
