"""The deep belief network: the measurements through three sigmoid layers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.networks.weights import Tensors

HIDDEN = (24, 16, 12)  # units
HEAD_C = 0.1  # of the logistic regression that the output layer starts from
LIMIT = 4  # standard deviations: one wild measurement must not saturate every unit

Layer = tuple[np.ndarray, np.ndarray]  # a kernel (..., inputs, units) and a bias (..., 1, units)


def activations(inputs: np.ndarray, layers: Sequence[Layer]) -> list[np.ndarray]:
    """The inputs, then each layer's output. Leading axes of the weights, one for each agent, carry through."""
    outputs = [inputs]
    for kernel, bias in layers:
        outputs.append(0.5 + 0.5 * np.tanh((outputs[-1] @ kernel + bias) / 2))  # the sigmoid, at its fastest
    return outputs


@dataclass(frozen=True)
class Belief:
    mean: np.ndarray  # (features,)
    deviation: np.ndarray
    layers: Sequence[Layer] = ()

    def inputs(self, measurements: np.ndarray) -> np.ndarray:
        """A missing value takes the training mean."""
        return np.nan_to_num((measurements - self.mean) / self.deviation).clip(-LIMIT, LIMIT).astype(np.float32)

    def features(self, measurements: np.ndarray) -> np.ndarray:
        return activations(self.inputs(measurements), self.layers)[-1]

    def tensors(self) -> Tensors:
        tensors = {"inputs.mean": self.mean, "inputs.deviation": self.deviation}
        for number, (kernel, bias) in enumerate(self.layers, 1):
            tensors |= {f"hidden{number}.weight": kernel.T, f"hidden{number}.bias": bias[0]}
        return tensors

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Belief":
        try:
            names = [f"hidden{number}" for number in range(1, len(HIDDEN) + 1)]
            layers = [(tensors[f"{name}.weight"].T, tensors[f"{name}.bias"][None]) for name in names]
            return cls(tensors["inputs.mean"], tensors["inputs.deviation"], layers)
        except KeyError as error:
            raise GfuseError(f"a member's model.safetensors is damaged: it lacks {error.args[0]}") from error
