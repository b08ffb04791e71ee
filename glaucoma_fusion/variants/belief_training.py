"""Training the deep belief network: Boltzmann machines layer by layer, then a search over all weights."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from glaucoma_fusion.networks.linear_head import LinearHead
from glaucoma_fusion.recipes.head_fitting import fit_head
from glaucoma_fusion.recipes.training_data import Targets
from glaucoma_fusion.variants.belief_network import HEAD_C, HIDDEN, Belief, Layer, activations
from glaucoma_fusion.variants.boltzmann import fit_machine
from glaucoma_fusion.variants.gravitational_search import search

AGENTS = 30
STEPS = 600
DECAY = 2  # slow: with over a thousand weights, the swarm is still travelling when it stops
SPREAD = 0.05  # of the agents' first weights around the pre-trained ones
PENALTY = 1.0  # on the squared distance from the pre-trained weights, against the summed loss
BACKPROP_STEPS = 200


@dataclass(frozen=True)
class Objective:
    """The weighted cross-entropy of a network, by the offsets of all its weights from `start`, as one vector."""

    start: list[Layer]  # the hidden layers, then the output layer
    inputs: np.ndarray
    wanted: np.ndarray  # (rows, classes): a row's weight, in its label's column

    @property
    def size(self) -> int:
        return sum(part.size for layer in self.start for part in layer)

    def layers(self, offsets: np.ndarray) -> list[Layer]:
        parts = [part for layer in self.start for part in layer]
        pieces = np.split(offsets.astype(self.inputs.dtype), np.cumsum([part.size for part in parts])[:-1], axis=-1)
        moved = [p + piece.reshape(*offsets.shape[:-1], *p.shape) for p, piece in zip(parts, pieces, strict=True)]
        return list(zip(moved[::2], moved[1::2], strict=True))

    def cost(self, offsets: np.ndarray) -> np.ndarray:
        """`offsets` is one vector, or (agents, size)."""
        logs = _forward(self.inputs, self.layers(offsets))[1]
        return PENALTY / 2 * (offsets**2).sum(axis=-1) - np.einsum("...rc,rc->...", logs, self.wanted)

    def gradient(self, offsets: np.ndarray) -> np.ndarray:
        layers = self.layers(offsets)
        outputs, logs = _forward(self.inputs, layers)
        error = np.exp(logs) * self.wanted.sum(axis=1, keepdims=True) - self.wanted
        parts: list[np.ndarray] = []
        for (kernel, _), below in zip(layers[::-1], outputs[::-1], strict=True):
            parts = [(below.T @ error).ravel(), error.sum(axis=0), *parts]
            error = error @ kernel.T * below * (1 - below)
        return np.concatenate(parts) + PENALTY * offsets


def _forward(inputs: np.ndarray, layers: list[Layer]) -> tuple[list[np.ndarray], np.ndarray]:
    """What each layer reads, and the classes' log-probabilities."""
    *hidden, (kernel, bias) = layers
    outputs = activations(inputs, hidden)
    return outputs, log_softmax(outputs[-1] @ kernel + bias, axis=-1)


def _by_gravity(objective: Objective, generator: np.random.Generator) -> np.ndarray:
    agents = generator.normal(0, SPREAD, (AGENTS, objective.size))
    agents[0] = 0  # so that the search cannot end worse than it began
    return search(objective.cost, agents, STEPS, generator, DECAY)


def _by_backprop(objective: Objective, generator: np.random.Generator) -> np.ndarray:
    start, options = np.zeros(objective.size), {"maxiter": BACKPROP_STEPS}
    return minimize(objective.cost, start, jac=objective.gradient, method="L-BFGS-B", options=options).x


SEARCHES = {"gravity": _by_gravity, "backprop": _by_backprop}


def fit_belief(
    measurements: np.ndarray, targets: Targets, method: str, generator: np.random.Generator
) -> tuple[Belief, LinearHead]:
    belief = _pretrained(measurements, generator)
    head = fit_head(belief.features(measurements), targets, HEAD_C)
    wanted = np.eye(targets.classes)[targets.labels] * targets.sample_weight()[:, None]
    objective = Objective([*belief.layers, _as_layer(head)], belief.inputs(measurements), wanted)
    *hidden, (kernel, bias) = objective.layers(SEARCHES[method](objective, generator))
    return replace(belief, layers=hidden), LinearHead(np.zeros(len(kernel)), np.ones(len(kernel)), kernel.T, bias[0])


def _pretrained(measurements: np.ndarray, generator: np.random.Generator) -> Belief:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a feature that no row has
        mean, deviation = np.nanmean(measurements, axis=0), np.nanstd(measurements, axis=0)
    # A feature that never varied has taught nothing, so it counts for nothing when it does.
    belief = Belief(np.nan_to_num(mean), np.where(deviation > 1e-5, deviation, np.inf))
    layers: list[Layer] = []
    rows = belief.inputs(measurements)
    for units in HIDDEN:
        machine = fit_machine(rows, units, gaussian=not layers, generator=generator)
        layers.append((machine.kernel.astype(np.float32), machine.hidden_bias[None].astype(np.float32)))
        rows = machine.hidden(rows)
    return replace(belief, layers=layers)


def _as_layer(head: LinearHead) -> Layer:
    """With its standardisation folded in."""
    kernel = head.kernel / np.sqrt(head.variance)
    return kernel.T.astype(np.float32), (head.bias - kernel @ head.mean)[None].astype(np.float32)
