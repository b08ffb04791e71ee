"""Gradient descent on batches that are drawn as they are needed."""

from collections.abc import Callable
from typing import Any

import numpy as np

from glaucoma_fusion.anatomy.locator import Network
from glaucoma_fusion.networks.onnx_export import to_onnx
from glaucoma_fusion.system.backend import keras
from glaucoma_fusion.system.onnx_runtime import Graph
from glaucoma_fusion.system.progress import track

Draw = Callable[[], tuple[np.ndarray, np.ndarray]]  # one input and its target
Loss = Callable[[Any, Any], Any]


def optimiser(rate: float, steps: int) -> keras.Optimizer:
    warmup = max(steps // 25, 1)
    schedule = keras.optimizers.schedules.CosineDecay(
        rate / 20, max(steps - warmup, 1), alpha=0.01, warmup_target=rate, warmup_steps=warmup
    )
    return keras.optimizers.Adam(schedule, beta_2=0.99)


def batch_of(draw: Draw, size: int) -> tuple[np.ndarray, np.ndarray]:
    inputs, targets = zip(*(draw() for _ in range(size)), strict=True)
    return np.stack(inputs), np.stack(targets)


def fit(model: keras.Model, loss: Loss, draw: Draw, *, steps: int, batch: int, rate: float, title: str) -> None:
    model.compile(optimiser(rate, steps), loss)
    for _ in track(range(steps), title, steps):
        model.train_on_batch(*batch_of(draw, batch))


def runnable(model: keras.Model) -> Network:
    """The model as it would be shipped."""
    graph = Graph(to_onnx(model, "float16"))
    return lambda views: graph(views)[0]


def overlap_loss(masks: Any, logits: Any) -> Any:
    """Cross-entropy plus Dice loss. The Dice term is damped, or a tiny cup would outweigh the rest of its batch."""
    ops = keras.ops
    probabilities = ops.sigmoid(logits)
    shared, total = ops.sum(probabilities * masks, (1, 2)), ops.sum(probabilities + masks, (1, 2))
    dice = (2 * shared + 60) / (total + 60)
    return 2 * ops.mean(ops.binary_crossentropy(masks, logits, from_logits=True)) + ops.mean(1 - dice)
