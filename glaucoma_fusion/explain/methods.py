"""The four methods by name, and their maps in the photograph's own coordinates."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from glaucoma_fusion.errors import UsageError
from glaucoma_fusion.explain import layers, perturbation
from glaucoma_fusion.explain.target import ExplanationTarget
from glaucoma_fusion.preprocessing.views import Frame

TITLES = {"gradcam": "Grad-CAM", "lime": "LIME", "occlusion": "Occlusion", "activations": "Activations"}
METHODS = tuple(TITLES)
SAMPLE_LIMITS = (30, 10_000)


@dataclass(frozen=True)
class MapMethods:
    """Which maps to make, and how."""

    methods: tuple[str, ...] = METHODS
    seed: int = 0
    samples: int | None = None  # altered crops for LIME and occlusion together; by default, what the networks allow

    def __post_init__(self) -> None:
        if not self.methods or not set(self.methods) <= set(METHODS):
            raise UsageError(f"--method takes some of {', '.join(METHODS)}, not {','.join(self.methods)!r}")
        if not 0 <= self.seed < 2**32:
            raise UsageError(f"--seed must lie between 0 and {2**32 - 1}, not at {self.seed}")
        fewest, most = SAMPLE_LIMITS
        if self.samples is not None and not fewest <= self.samples <= most:
            raise UsageError(f"--samples must lie between {fewest} and {most}, not at {self.samples}")

    def on_crop(self, method: str, target: ExplanationTarget) -> np.ndarray:
        """Positive where the crop speaks for the class, and negative where against."""
        samples = self.samples or perturbation.affordable_samples(target.networks)
        if method == "lime":
            return perturbation.lime(target, samples, self.seed)
        if method == "occlusion":
            return perturbation.occlusion(target, samples)
        return layers.gradcam(target) if method == "gradcam" else layers.activations(target)

    def on_photo(self, method: str, targets: Sequence[ExplanationTarget], shape: tuple[int, ...]) -> np.ndarray:
        """The evidence for the class, from 0 to 1, on pixels of this shape. Views weigh by their networks."""
        heat = sum(
            len(each.networks) * placed(_to_peak(self.on_crop(method, each)), each.frame, shape) for each in targets
        )
        return _to_peak(np.asarray(heat))


def placed(on_crop: np.ndarray, frame: Frame, shape: tuple[int, ...]) -> np.ndarray:
    """Undo `views.cut`. What lay beyond the picture's edge is lost."""
    left, top, side = round(frame.x), round(frame.y), max(round(frame.side), 2)
    heat = cv2.resize(on_crop.astype(np.float32), (side, side), interpolation=cv2.INTER_LINEAR)
    return cv2.warpAffine(heat, np.array([[1.0, 0, left], [0, 1, top]]), (shape[1], shape[0]), flags=cv2.INTER_NEAREST)


def _to_peak(heat: np.ndarray) -> np.ndarray:
    return heat.clip(0) / (heat.max() if heat.max() > 0 else 1)
