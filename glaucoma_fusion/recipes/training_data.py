"""What every member is given to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from glaucoma_fusion.data.vocabulary import canonical
from glaucoma_fusion.preprocessing.training_images import TrainingImages
from glaucoma_fusion.preprocessing.unlabelled import UnlabelledImages


def are_stages(classes: Sequence[str]) -> bool:
    """Whether these are three or more stages of glaucoma, in the order of their severity."""
    meanings = [canonical(name) for name in classes]
    stages = [stage for stage in ("normal", "early", "moderate", "advanced") if stage in meanings]
    return len(classes) > 2 and meanings == stages


@dataclass(frozen=True)
class Targets:
    """What a member learns from, a value per row."""

    classes: int
    labels: np.ndarray
    sources: np.ndarray
    cdr: np.ndarray | None = None  # the area CDR that the stage labels were cut from
    measured: np.ndarray | None = None  # the measured vertical CDR, as an auxiliary target
    cdr_weight: float = 0.0  # the weight of that auxiliary loss, against 1 for the labels
    ordered: bool = False  # the classes are three or more stages of glaucoma, by severity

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
