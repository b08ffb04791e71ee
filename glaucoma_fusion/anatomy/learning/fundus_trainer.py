"""Fine-tuning the fundus network on outlines and diagnoses together."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from glaucoma_fusion.anatomy.fundus_model import DEPTH, SIZE
from glaucoma_fusion.anatomy.learning.fundus_batches import Example, FundusBatches
from glaucoma_fusion.networks.fundus_network import BACKBONE, HEAD_PREFIX, fundus_network
from glaucoma_fusion.networks.porting import assign
from glaucoma_fusion.networks.weights import read_tensors, resolve
from glaucoma_fusion.system.backend import building, keras, layers, ops
from glaucoma_fusion.system.devices import Device, cpu_has_bfloat16, mixed_precision
from glaucoma_fusion.system.progress import note, track
from glaucoma_fusion.system.storage import replacing

FROZEN_BLOCKS = 3
LEARNING_RATE = 7e-5  # of the last block
LAYER_DECAY = 0.85  # for each block further down
HEAD_RATE, BIAS_RATE = 17, 100  # times the learning rate
CHECKPOINT_EVERY = 100  # steps


class LayerwiseAdam(keras.optimizers.Adam):
    """Adam with a factor on the learning rate of each variable, in the order in which they are built."""

    def __init__(self, learning_rate: Any, factors: Sequence[float]) -> None:
        super().__init__(learning_rate, beta_2=0.99, global_clipnorm=2.0)
        self._factors = tuple(factors)

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        super().update_step(gradient, variable, learning_rate * self._factors[self._get_variable_index(variable)])


def fit_fundus_network(
    examples: Sequence[Example], steps: int, seed: int, checkpoint: Path, device: Device = "cpu"
) -> keras.Model:
    """Train, or go on from `checkpoint`, and return the network in float32."""
    batches = FundusBatches(examples, SIZE)
    keras.utils.set_random_seed(seed)
    with building(
        device, "mixed_bfloat16" if device == "cpu" and cpu_has_bfloat16() and mixed_precision() else "float32"
    ):
        network = fundus_network(SIZE, DEPTH)
        pretrained = [layer for layer in network.layers if not layer.name.startswith(HEAD_PREFIX)]
        weights = resolve(BACKBONE)
        assert weights.path
        assign(pretrained, read_tensors(weights.path), weights.source)
        model = _training_model(network, len(batches.sources), steps)
        state = [*model.trainable_variables, *model.optimizer.variables]
        if checkpoint.is_file():
            with np.load(checkpoint) as saved:
                for variable, name in zip(state, saved.files, strict=True):
                    variable.assign(saved[name])
            note(f"Resuming after step {int(model.optimizer.iterations.numpy())} of {steps}")
        remaining = range(int(model.optimizer.iterations.numpy()), steps)
        for step in track(remaining, "Training the fundus network", len(remaining)):
            model.train_on_batch(*batches.draw(np.random.default_rng([seed, step])))
            if (step + 1) % CHECKPOINT_EVERY == 0 or step + 1 == steps:
                with replacing(checkpoint) as partial:
                    np.savez(partial, *(variable.numpy() for variable in state))
    result = fundus_network(SIZE, DEPTH)
    result.set_weights(network.get_weights())
    return result


def _training_model(network: keras.Model, sources: int, steps: int) -> keras.Model:
    """The network with what only training needs: a bias for each source, and the threshold of advanced glaucoma.

    Hospitals draw the line of glaucoma at different places. The biases take that up, and sum to zero, so the network
    alone draws it at their mean.
    """
    masks, evidence, _ = network.outputs
    source = keras.Input((sources,))
    bias = layers.Dense(1, use_bias=False, kernel_initializer="zeros", name="source_bias", dtype="float32")
    glaucoma = ops.mean(evidence, axis=(1, 2)) + bias(source - 1 / sources)
    ordered = layers.Dense(1, kernel_initializer="ones", bias_initializer=keras.initializers.Constant(-2), name="stage")
    model = keras.Model([network.input, source], [masks[..., :1], masks[..., 1:], glaucoma, ordered(glaucoma)])
    for layer in model.layers:
        layer.trainable = _rate_factor(layer.name) > 0
    warmup = max(steps // 10, 1)
    schedule = keras.optimizers.schedules.CosineDecay(
        LEARNING_RATE / 25, max(steps - warmup, 1), alpha=0.01, warmup_target=LEARNING_RATE, warmup_steps=warmup
    )
    factors = {id(variable): _rate_factor(layer.name) for layer in model.layers for variable in layer.weights}
    optimizer = LayerwiseAdam(schedule, [factors[id(variable)] for variable in model.trainable_variables])
    optimizer.build(model.trainable_variables)
    diagnosis_loss = keras.losses.BinaryCrossentropy(from_logits=True)
    model.compile(optimizer, [_mask_loss, _mask_loss, diagnosis_loss, diagnosis_loss])
    return model


def _rate_factor(layer: str) -> float:
    if block := re.match(r"encoder\.layer\.(\d+)", layer):
        return LAYER_DECAY ** (DEPTH - 1 - int(block[1])) if int(block[1]) >= FROZEN_BLOCKS else 0
    if layer.startswith("embeddings"):
        return 0
    if layer in ("source_bias", "stage"):
        return BIAS_RATE
    return 3 if layer.endswith("glaucoma") else HEAD_RATE


def _mask_loss(mask: Any, logits: Any) -> Any:
    """Cross-entropy plus Dice loss for each row. The Dice term is damped, or a tiny cup would outweigh its batch."""
    axes, probabilities = (1, 2, 3), ops.sigmoid(logits)
    dice = (2 * ops.sum(probabilities * mask, axes) + 60) / (ops.sum(probabilities + mask, axes) + 60)
    return ops.mean(ops.binary_crossentropy(mask, logits, from_logits=True), axes) + 1 - dice
