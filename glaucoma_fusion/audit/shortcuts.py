"""How well the label can be told without looking at the eye: from an image's size, mean colour or source."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glaucoma_fusion.data.folds import assign_folds
from glaucoma_fusion.data.samples import Dataset
from glaucoma_fusion.errors import GfuseError

FOLDS = 5
STRONG_AUC = 0.7
SIGNIFICANT_Z = 2.33  # one-sided, 1%
COMMON_VALUES = 20


@dataclass(frozen=True)
class Shortcut:
    cue: str
    auc: float  # out of fold; with over two classes, the mean of one class against the rest
    strong: bool  # high, and beyond what chance gives on so few images


def find_shortcuts(dataset: Dataset, groups: Sequence[str], sizes: np.ndarray, colours: np.ndarray) -> list[Shortcut]:
    """Score each cue by logistic regression under grouped folds. Empty if a class is too small for folds."""
    if len(dataset.classes) < 2 or not dataset.samples:
        return []
    try:
        folds = np.array(assign_folds(dataset, groups, "folds", FOLDS))
    except GfuseError:
        return []
    labels = np.array([dataset.classes.index(sample.label) for sample in dataset.samples])
    size = np.column_stack([np.log(sizes), _indicators(sizes)])  # a camera shows as one exact size
    cues = {"size": size, "colour": colours, "size and colour": np.column_stack([size, colours])}
    sources = np.array([[sample.source] for sample in dataset.samples])
    if len(np.unique(sources)) > 1:
        cues["source"] = _indicators(sources)
    rarest = np.bincount(labels).min()
    chance_error = np.sqrt((len(labels) + 1) / (12 * rarest * (len(labels) - rarest)))  # Mann and Whitney's
    aucs = {cue: _out_of_fold_auc(features, labels, folds) for cue, features in cues.items()}
    return [
        Shortcut(cue, auc, bool(auc >= max(STRONG_AUC, 0.5 + SIGNIFICANT_Z * chance_error)))
        for cue, auc in aucs.items()
    ]


def _indicators(rows: np.ndarray) -> np.ndarray:
    """A 0/1 column for each of the commonest rows."""
    _, codes, counts = np.unique(rows, axis=0, return_inverse=True, return_counts=True)
    common = [code for code in np.argsort(-counts, kind="stable")[:COMMON_VALUES] if counts[code] >= FOLDS]
    return (codes.reshape(-1, 1) == np.array(common, int)).astype(float)


def _out_of_fold_auc(features: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> float:
    if not np.ptp(features, axis=0).any():
        return 0.5
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import PredefinedSplit, cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    model = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=500))
    scores = cross_val_predict(model, features, labels, cv=PredefinedSplit(folds), method="predict_proba")
    return float(roc_auc_score(labels, scores[:, 1] if scores.shape[1] == 2 else scores, multi_class="ovr"))
