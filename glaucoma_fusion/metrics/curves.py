"""The points of ROC, precision-recall, calibration and decision curves, few enough to store and draw."""

from typing import Any

import numpy as np

from glaucoma_fusion.metrics.probabilities import disease_score
from glaucoma_fusion.metrics.scores import Outcomes, calibration_points, roc_steps
from glaucoma_fusion.metrics.summary import renumber

MOST_POINTS = 400
DECISION_THRESHOLDS = np.arange(1, 100) / 100


def roc_points(outcomes: Outcomes, index: int) -> list[list[float]] | None:
    """[false-positive rates, sensitivities] of one class against the rest, or None if either side is empty."""
    rows, patients = renumber(outcomes.answered())
    rise, run = (np.append(0, np.cumsum(steps)) for steps in roc_steps(rows, index, np.ones((patients, 1))))
    if not rise[-1] or not run[-1]:
        return None
    points = np.array([run / run[-1], rise / rise[-1]])
    kept = np.unique(np.searchsorted(points.sum(axis=0), np.linspace(0, 2, MOST_POINTS)))
    return points[:, kept if len(run) > MOST_POINTS else slice(None)].round(4).tolist()


def precision_recall(outcomes: Outcomes, index: int) -> dict[str, Any] | None:
    """The `points`, [recalls, precisions], and the `average_precision` of one class against the rest."""
    rows = outcomes.answered()
    positive = rows.truth == index
    if positive.all() or not positive.any():
        return None
    level = np.unique(-rows.ranking[:, index], return_inverse=True)[1]
    found, called = np.cumsum(np.bincount(level, positive)), np.cumsum(np.bincount(level))
    recall, precision = found / found[-1], found / called
    # Spaced by recall and by rank together, so that the start of a rare class's curve keeps its points.
    kept = np.unique(np.searchsorted(recall + called / called[-1], np.linspace(0, 2, MOST_POINTS)))
    points = np.array([recall, precision])[:, kept if len(recall) > MOST_POINTS else slice(None)]
    return {"points": points.round(4).tolist(), "average_precision": float(np.diff(recall, prepend=0) @ precision)}


def decision_curve(outcomes: Outcomes, prevalence: float | None = None) -> dict[str, Any] | None:
    """Vickers and Elkin's net benefit of referring where the probability of disease reaches each threshold.

    It is for the rows' own share of disease, unless the probabilities were adjusted to another `prevalence`.
    """
    rows = outcomes.answered()
    diseased = rows.truth > 0
    if diseased.all() or not diseased.any():
        return None
    share = float(diseased.mean()) if prevalence is None else prevalence
    referred = disease_score(rows.probabilities)[:, None] >= DECISION_THRESHOLDS
    cost = (1 - share) * DECISION_THRESHOLDS / (1 - DECISION_THRESHOLDS)  # of referring all the healthy
    benefit = share * referred[diseased].mean(axis=0) - cost * referred[~diseased].mean(axis=0)
    return {
        "prevalence": share,
        "thresholds": DECISION_THRESHOLDS.tolist(),
        "fusion": benefit.round(6).tolist(),
        "refer_all": (share - cost).round(6).tolist(),
    }


def calibration_bins(outcomes: Outcomes) -> list[tuple[float, float, int]]:
    """The mean stated probability, the share that came true and the number of images, for each bin that has any."""
    stated, came_true, bins = calibration_points(outcomes.answered())
    inside = [bins == number for number in np.unique(bins)]
    return [(float(stated[rows].mean()), float(came_true[rows].mean()), int(rows.sum())) for rows in inside]
