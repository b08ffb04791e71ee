"""What gfuse does in OpenCV and NumPy before and after a network, as layers, so that an export holds it too."""

from typing import Any

import numpy as np

from glaucoma_fusion.networks.blocks import Formula
from glaucoma_fusion.system.backend import ops


class EvenColour(Formula):
    """As `views.even_colour`. `floor` is added to each channel's deviation."""

    def __init__(self, mean: tuple[int, ...], contrast: int, floor: int) -> None:
        super().__init__()
        self.mean, self.contrast, self.floor = mean, contrast, floor

    def formula(self, x: Any, *weights: Any) -> Any:
        def average(y: Any) -> Any:  # in two steps: one float32 sum over a whole crop loses digits
            return ops.mean(ops.mean(y, axis=1, keepdims=True), axis=2, keepdims=True)

        x = x - average(x)
        x = x / (ops.sqrt(average(ops.square(x))) + self.floor) * self.contrast + np.array(self.mean, np.float32)
        return ops.round(ops.clip(x, 0, 255))


class Shrink(Formula):
    """Resizes a square to whole levels. `shares` is (old side, new side): each old pixel's share of each new one."""

    def __init__(self, shares: np.ndarray) -> None:
        super().__init__()
        self.shares = shares

    def formula(self, x: Any, *weights: Any) -> Any:
        x = ops.matmul(ops.transpose(x, (0, 3, 1, 2)), self.shares)
        x = ops.matmul(ops.swapaxes(x, 2, 3), self.shares)
        return ops.round(ops.transpose(x, (0, 3, 2, 1)))


class Standardise(Formula):
    """A missing value takes the mean. The result is at most `limit` either way."""

    def __init__(self, mean: np.ndarray, deviation: np.ndarray, limit: float | None = None) -> None:
        super().__init__()
        self.mean, self.deviation, self.limit = mean.astype(np.float32), deviation.astype(np.float32), limit

    def formula(self, x: Any, *weights: Any) -> Any:
        x = ops.where(ops.isnan(x), 0.0, (x - self.mean) / self.deviation)
        return ops.clip(x, -self.limit, self.limit) if self.limit else x
