"""Every metric, for many resamples at once.

`counts` is (patients, resamples): how often each patient is drawn. A column of ones gives the plain score, so an
estimate and its interval come from the same code. An undefined score is NaN.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from glaucoma_fusion.metrics.probabilities import ABSTAINED

CALIBRATION_BINS = 10
PARTIAL_AUC_LIMIT = 0.1  # false-positive rate
SCREENING_LIMIT = 0.05  # false-positive rate

Scores = dict[str, np.ndarray]  # metric name → (resamples,)


@dataclass(frozen=True)
class Outcomes:
    """One model's answers beside the truth."""

    truth: np.ndarray  # (n,) class indices
    prediction: np.ndarray  # (n,) class indices or ABSTAINED
    probabilities: np.ndarray  # (n, k)
    patients: np.ndarray  # (n,) rows of `counts`
    # (n, k) what the ROC curves rank by, if not the probabilities. Each fold has its own calibration, which shuffles
    # the pooled ranking and lowers the AUC, so a calibrated model is ranked by its scores before calibration.
    scores: np.ndarray | None = None

    @property
    def ranking(self) -> np.ndarray:
        return self.probabilities if self.scores is None else self.scores

    def take(self, rows: np.ndarray) -> "Outcomes":
        columns = self.truth, self.prediction, self.probabilities, self.patients, self.ranking
        return Outcomes(*(column[rows] for column in columns))

    def answered(self) -> "Outcomes":
        return self.take(self.prediction != ABSTAINED)


def score(outcomes: Outcomes, counts: np.ndarray) -> tuple[Scores, list[Scores]]:
    """The overall scores and those of each class against the rest, over the rows that have an answer."""
    rows, k = outcomes.answered(), outcomes.probabilities.shape[1]
    confusion = _tally(rows.truth * k + rows.prediction, k * k, rows.patients, counts).reshape(k, k, -1)
    with np.errstate(invalid="ignore", divide="ignore"):
        per_class = [_rates(confusion, index) | roc_scores(rows, index, counts) for index in range(k)]
        averaged = per_class[1:] if k == 2 else per_class  # of two classes, the diseased one is what is sought
        overall = {name: np.mean([scores[name] for scores in averaged], axis=0) for name in per_class[0]}
        total = confusion.sum(axis=(0, 1))
        distance = np.abs(np.subtract.outer(np.arange(k), np.arange(k)))
        squared_error = ((rows.probabilities - np.eye(k)[rows.truth]) ** 2).sum(axis=1) / 2
        stated, came_true, bins = calibration_points(rows)
        gaps = _tally(bins, CALIBRATION_BINS, rows.patients, counts, stated - came_true)
        overall |= {
            "accuracy": np.trace(confusion) / total,
            "balanced_accuracy": np.mean([scores["sensitivity"] for scores in per_class], axis=0),
            "kappa": _kappa(confusion, distance > 0),
            "quadratic_kappa": _kappa(confusion, distance**2),
            "ece": np.abs(gaps).sum(axis=0) / total,
            "brier": _tally(np.zeros_like(bins), 1, rows.patients, counts, squared_error)[0] / total,
        }
    return overall, per_class


def calibration_points(rows: Outcomes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's stated probability, whether it came true, and its bin.

    With two classes it is the probability of disease, and otherwise that of the most probable class.
    """
    k = rows.probabilities.shape[1]
    claimed = np.ones_like(rows.truth) if k == 2 else rows.probabilities.argmax(axis=1)
    stated = rows.probabilities[np.arange(len(claimed)), claimed]
    return stated, rows.truth == claimed, np.minimum((stated * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)


def roc_steps(rows: Outcomes, index: int, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positives and the negatives that each straight piece of a class's ROC curve adds: (pieces, resamples)."""
    positive = rows.truth == index
    levels, level = np.unique(-rows.ranking[:, index], return_inverse=True)
    share = np.bincount(level, positive, len(levels)) / np.bincount(level, minlength=len(levels))
    # Neighbouring thresholds that hold only one class lie on one line in every resample, so they are merged.
    starts = np.ones(len(levels), dtype=bool)
    starts[1:] = (share[1:] != share[:-1]) | ((share[1:] > 0) & (share[1:] < 1))
    piece, pieces = (np.cumsum(starts) - 1)[level], max(int(starts.sum()), 1)
    both = _tally(piece + pieces * positive, 2 * pieces, rows.patients, counts)
    return both[pieces:], both[:pieces]


def _tally(
    cells: np.ndarray, size: int, patients: np.ndarray, counts: np.ndarray, values: np.ndarray | None = None
) -> np.ndarray:
    """Add up `values` (or count rows) per cell and resample: (size, resamples)."""
    values = np.ones(len(cells)) if values is None else values
    return sparse.coo_array((values, (cells, patients)), shape=(size, len(counts))) @ counts


def _rates(confusion: np.ndarray, index: int) -> Scores:
    hits, present, called = confusion[index, index], confusion[index].sum(axis=0), confusion[:, index].sum(axis=0)
    total = confusion.sum(axis=(0, 1))
    rejections = total - present - called + hits
    sensitivity, specificity = hits / present, rejections / (total - present)
    mixed = (present > 0) & (present < total)  # otherwise a predictive value is 0 or 1 whatever the model does
    return {
        "sensitivity": sensitivity,
        "specificity": specificity,
        "precision": np.where(mixed, hits / called, np.nan),
        "npv": np.where(mixed, rejections / (total - called), np.nan),
        "f1": np.where(present > 0, 2 * hits / (present + called), np.nan),
        "g_mean": np.sqrt(sensitivity * specificity),
        "false_positive_rate": 1 - specificity,
        "false_negative_rate": 1 - sensitivity,
    }


def roc_scores(rows: Outcomes, index: int, counts: np.ndarray) -> Scores:
    """The metrics that are read from the ROC curve of one class against the rest."""
    rise, run = roc_steps(rows, index, counts)
    height, reach = np.cumsum(rise, axis=0), np.cumsum(run, axis=0)
    positives, negatives = height[-1], reach[-1]
    pairs = np.where(positives * negatives > 0, positives * negatives, np.nan)
    auc = (np.einsum("ij,ij->j", run, height) - np.einsum("ij,ij->j", run, rise) / 2) / pairs

    limit = PARTIAL_AUC_LIMIT * negatives
    early = slice(int((reach <= limit).any(axis=1).sum()) + 1)  # later pieces start past the limit in every resample
    rise, run, height, reach = rise[early], run[early], height[early], reach[early]
    width = np.clip(limit - (reach - run), 0, run)
    area = (width * (height - rise + rise * width / np.maximum(run, 1) / 2)).sum(axis=0) / pairs
    chance = PARTIAL_AUC_LIMIT**2 / 2
    found = np.where(reach <= SCREENING_LIMIT * negatives + 1e-9, height, 0).max(axis=0)
    return {
        "auc": auc,
        "partial_auc": np.minimum((1 + (area - chance) / (PARTIAL_AUC_LIMIT - chance)) / 2, 1),  # McClish's scaling
        "sensitivity_at_95_specificity": found * negatives / pairs,
    }


def _kappa(confusion: np.ndarray, cost: np.ndarray) -> np.ndarray:
    present, called = confusion.sum(axis=1), confusion.sum(axis=0)
    expected = np.einsum("ij,ib,jb->b", cost, present, called) / present.sum(axis=0)
    kappa = 1 - np.einsum("ij,ijb->b", cost, confusion) / expected
    return np.where((present > 0).sum(axis=0) > 1, kappa, np.nan)
