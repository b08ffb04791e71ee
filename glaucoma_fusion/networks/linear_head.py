"""A linear head: from standardised features to logits."""

from dataclasses import dataclass

import numpy as np

from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.networks.weights import Tensors


@dataclass(frozen=True)
class LinearHead:
    mean: np.ndarray  # (features,)
    variance: np.ndarray
    kernel: np.ndarray  # (classes, features)
    bias: np.ndarray
    ood_threshold: float = np.inf  # a row farther than this from the training mean is out of distribution

    def standardise(self, features: np.ndarray) -> np.ndarray:
        """A missing value takes the training mean."""
        return np.nan_to_num((features - self.mean) / np.sqrt(self.variance), copy=False)

    def logits(self, features: np.ndarray) -> np.ndarray:
        return self.standardise(features).astype(float) @ self.kernel.T + self.bias

    def out_of_distribution(self, features: np.ndarray) -> np.ndarray:
        return mean_deviation(self.standardise(features)) > self.ood_threshold

    def tensors(self) -> Tensors:
        """Under the names of the Keras layers that do the same sums."""
        values = (self.mean, self.variance, self.kernel, self.bias, [self.ood_threshold])
        return {name: np.asarray(value, np.float32) for name, value in zip(HEAD_TENSORS, values, strict=True)}

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "LinearHead":
        if missing := [name for name in HEAD_TENSORS if name not in tensors]:
            raise GfuseError(f"a member's model.safetensors is damaged: it lacks {missing[0]}")
        mean, variance, kernel, bias, threshold = (tensors[name] for name in HEAD_TENSORS)
        return cls(mean, variance, kernel, bias, float(threshold[0]))


OOD_TENSOR = "head.familiar"
HEAD_TENSORS = ("standardise.running_mean", "standardise.running_var", "head.weight", "head.bias", OOD_TENSOR)


def mean_deviation(standardised: np.ndarray) -> np.ndarray:
    """How far each row lies from the training mean, in standard deviations."""
    return np.abs(standardised).mean(axis=1)
