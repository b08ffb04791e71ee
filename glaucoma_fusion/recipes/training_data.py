"""What every member is given to learn from."""

from dataclasses import dataclass, replace

import numpy as np

from glaucoma_fusion.preprocessing.training_images import TrainingImages
from glaucoma_fusion.preprocessing.unlabelled import UnlabelledImages


@dataclass(frozen=True)
class Targets:
    """What a member learns from, a value per row."""

    classes: int
    labels: np.ndarray
    sources: np.ndarray
    cdr: np.ndarray | None = None  # the area CDR that the stage labels were cut from
    measured: np.ndarray | None = None  # the measured vertical CDR, as an auxiliary target
    cdr_weight: float = 0.0  # the weight of that auxiliary loss, against 1 for the labels

    def __getitem__(self, rows: np.ndarray) -> "Targets":
        arrays = {name: value[rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, **arrays)

    def sample_weight(self) -> np.ndarray:
        """Classes weigh the same within each source, so that a camera tells nothing of the label. The mean is 1."""
        cells = self.sources * self.classes + self.labels
        weights = np.sqrt(np.bincount(self.sources))[self.sources] / np.bincount(cells)[cells]
        weights /= np.bincount(self.labels, weights)[self.labels]
        return weights / weights.mean()


@dataclass(frozen=True, eq=False)
class TrainingData:
    pictures: TrainingImages
    targets: Targets
    unlabelled: UnlabelledImages | None = None  # the photographs of `--unlabelled`
