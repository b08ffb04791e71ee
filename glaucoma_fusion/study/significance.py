"""Intervals and paired tests for scores from repeats that reuse the same images."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from glaucoma_fusion.metrics.bootstrap import TAIL, interval, never_certain
from glaucoma_fusion.metrics.comparison import bootstrap_test

NO_SPREAD = 1e-12


@dataclass(frozen=True)
class Estimate:
    bounds: list[float] | None  # the 95% interval
    p_value: float | None  # two-sided, that the true value is zero


def corrected_t(mean: float, folds: np.ndarray, test_to_train: float) -> Estimate:
    """Nadeau and Bengio's corrected resampled t, from the score of every scored fold of every repeat.

    The folds' training sets overlap, so the variance of their mean is (1/n + test/train) s², not s²/n.
    """
    folds = folds[~np.isnan(folds)]
    if np.isnan(mean) or len(folds) < 2:
        return Estimate(None, None)
    error = float(np.sqrt((1 / len(folds) + test_to_train) * folds.var(ddof=1)))
    if error < NO_SPREAD:  # an interval of no width would claim certainty
        return Estimate(None, 1.0 if abs(mean) < NO_SPREAD else None)
    margin = float(stats.t.ppf(1 - TAIL, len(folds) - 1)) * error
    return Estimate([mean - margin, mean + margin], float(2 * stats.t.sf(abs(mean) / error, len(folds) - 1)))


def bootstrap(resampled: np.ndarray) -> Estimate:
    """From (repeats, 1 + resamples) scores on the same patients. Each resample also draws its repeats anew."""
    repeats, columns = resampled.shape
    drawn = np.random.default_rng(1).integers(repeats, size=(repeats, columns))
    drawn[:, 0] = np.arange(repeats)
    values = np.take_along_axis(resampled, drawn, axis=0).mean(axis=0)
    if np.isnan(values[0]):
        return Estimate(None, None)
    return Estimate(never_certain(interval(values), None), bootstrap_test(values[1:]))


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's adjusted p-values. A test without a p-value still counts as one of the family."""
    known = np.array([1.0 if value is None else value for value in p_values])
    order = np.argsort(known, kind="stable")
    adjusted = np.empty(len(known))
    adjusted[order] = np.minimum(np.maximum.accumulate(known[order] * np.arange(len(known), 0, -1)), 1)
    return [None if value is None else float(new) for value, new in zip(p_values, adjusted, strict=True)]
