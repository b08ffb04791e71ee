"""The points of ROC and calibration curves, few enough to store and draw."""

import numpy as np

from glaucoma_fusion.metrics.scores import Outcomes, calibration_points, roc_steps
from glaucoma_fusion.metrics.summary import renumber

ROC_POINTS = 400


def roc_points(outcomes: Outcomes, index: int) -> list[list[float]] | None:
    """[false-positive rates, sensitivities] of one class against the rest, or None if either side is empty."""
    rows, patients = renumber(outcomes.answered())
    rise, run = (np.append(0, np.cumsum(steps)) for steps in roc_steps(rows, index, np.ones((patients, 1))))
    if not rise[-1] or not run[-1]:
        return None
    points = np.array([run / run[-1], rise / rise[-1]])
    kept = np.unique(np.searchsorted(points.sum(axis=0), np.linspace(0, 2, ROC_POINTS)))
    return points[:, kept if len(run) > ROC_POINTS else slice(None)].round(4).tolist()


def calibration_bins(outcomes: Outcomes) -> list[tuple[float, float, int]]:
    """The mean stated probability, the share that came true and the number of images, for each bin that has any."""
    stated, came_true, bins = calibration_points(outcomes.answered())
    inside = [bins == number for number in np.unique(bins)]
    return [(float(stated[rows].mean()), float(came_true[rows].mean()), int(rows.sum())) for rows in inside]
