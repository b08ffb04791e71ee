"""A restricted Boltzmann machine with binary hidden units, learned by one-step contrastive divergence."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

UPDATES = 1500
BATCH = 32
MOMENTUM = 0.9
WEIGHT_DECAY = 1e-4
RATES = {True: 0.005, False: 0.05}  # by `gaussian`: unbounded visible units need the smaller one


@dataclass(frozen=True)
class Machine:
    kernel: np.ndarray  # (visible, hidden)
    visible_bias: np.ndarray
    hidden_bias: np.ndarray
    gaussian: bool  # whether the visible units are real numbers of unit variance, and not probabilities

    def hidden(self, visible: np.ndarray) -> np.ndarray:
        return expit(visible @ self.kernel + self.hidden_bias)

    def visible(self, hidden: np.ndarray) -> np.ndarray:
        field = hidden @ self.kernel.T + self.visible_bias
        return field if self.gaussian else expit(field)


def fit_machine(rows: np.ndarray, units: int, gaussian: bool, generator: np.random.Generator) -> Machine:
    width = rows.shape[1]
    machine = Machine(generator.normal(0, 0.1, (width, units)), np.zeros(width), np.zeros(units), gaussian)
    parts = machine.kernel, machine.visible_bias, machine.hidden_bias
    speeds = [np.zeros_like(part) for part in parts]
    for batch in generator.integers(len(rows), size=(UPDATES, BATCH)):
        seen = rows[batch]
        hidden = machine.hidden(seen)
        dreamt = machine.visible(generator.random(hidden.shape) < hidden)
        again = machine.hidden(dreamt)
        gradients = (
            (seen.T @ hidden - dreamt.T @ again) / BATCH - WEIGHT_DECAY * machine.kernel,
            (seen - dreamt).mean(axis=0),
            (hidden - again).mean(axis=0),
        )
        for part, speed, gradient in zip(parts, speeds, gradients, strict=True):
            speed[...] = MOMENTUM * speed + RATES[gaussian] * gradient
            part += speed
    return machine
