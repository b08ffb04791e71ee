"""One model's probabilities for a list of images, and the CSV file that holds them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glaucoma_fusion.metrics.probabilities import ABSTAINED, most_probable
from glaucoma_fusion.system.spreadsheet import csv_text
from glaucoma_fusion.system.storage import write_text

PROBABILITY_PREFIX = "p_"
SCORE_PREFIX = "score_"


@dataclass(frozen=True)
class Predictions:
    classes: Sequence[str]  # by severity
    images: Sequence[str]
    labels: Sequence[str] | None  # class names
    probabilities: np.ndarray  # (n, k); a row of NaN where the model abstains
    groups: Sequence[str] | None = None  # patients, or images that belong together for another reason
    folds: Sequence[int] | None = None

    def truth(self) -> np.ndarray:
        """The labels as class indices."""
        if self.labels is None:
            raise ValueError("these predictions have no labels")
        index = {name: position for position, name in enumerate(self.classes)}
        return np.array([index[label] for label in self.labels], dtype=int)

    def patients(self) -> np.ndarray:
        """A number per group that does not depend on the rows' order. Without groups each image is its own."""
        names = self.images if self.groups is None else self.groups
        index = {name: position for position, name in enumerate(sorted(set(names)))}
        return np.array([index[name] for name in names], dtype=int)


def number_cells(values: np.ndarray) -> list[str]:
    return ["" if np.isnan(value) else repr(value) for value in values.tolist()]


def write_predictions(
    path: Path,
    predictions: Predictions,
    decisions: np.ndarray | None = None,
    extra: Mapping[str, Sequence[object]] | None = None,
) -> None:
    """Write `image,label,prediction,p_<class>...`, with every digit, so that the file gives the same scores again."""
    classes, count = predictions.classes, len(predictions.images)
    if decisions is None:
        decisions = most_probable(predictions.probabilities)
    columns: dict[str, Sequence[object]] = {
        "image": predictions.images,
        "label": [""] * count if predictions.labels is None else predictions.labels,
        "prediction": ["" if index == ABSTAINED else classes[index] for index in decisions],
    }
    for name, values in zip(classes, predictions.probabilities.T, strict=True):
        columns[PROBABILITY_PREFIX + name] = number_cells(values)
    if predictions.groups is not None:
        columns["group"] = predictions.groups
    if predictions.folds is not None:
        columns["fold"] = predictions.folds
    columns.update(extra or {})
    write_text(path, csv_text(list(columns), zip(*columns.values(), strict=True)))
