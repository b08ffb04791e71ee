"""Agreement between two measurements of the same things: Bland and Altman's limits, and the intraclass correlation."""

from dataclasses import dataclass

import numpy as np

LIMITS_Z = 1.96  # standard deviations that hold 95% of the differences
FEWEST_PAIRS = 3


@dataclass(frozen=True)
class Agreement:
    pairs: int
    bias: float  # the mean of measured less reference
    lower_limit: float
    upper_limit: float
    mean_absolute_error: float
    icc: float | None  # None if all values are the same


def agreement_of(measured: np.ndarray, reference: np.ndarray) -> Agreement | None:
    """None for too few pairs."""
    if len(measured) < FEWEST_PAIRS:
        return None
    differences = measured - reference
    bias, spread = float(differences.mean()), LIMITS_Z * float(differences.std(ddof=1))
    error = float(np.abs(differences).mean())
    return Agreement(
        len(measured), bias, bias - spread, bias + spread, error, icc(np.column_stack([measured, reference]))
    )


def icc(ratings: np.ndarray) -> float | None:
    """Shrout and Fleiss's ICC(2,1) of (subjects, raters): absolute agreement of single ratings, so a bias lowers it."""
    if not np.ptp(ratings):
        return None
    n, k = ratings.shape
    by_subject, by_rater = ratings.mean(axis=1), ratings.mean(axis=0)
    residuals = ratings - by_subject[:, None] - by_rater + ratings.mean()
    # The mean squares of a two-way analysis of variance.
    subjects, raters = k * by_subject.var(ddof=1), n * by_rater.var(ddof=1)
    error = (residuals**2).sum() / ((n - 1) * (k - 1))
    return float((subjects - error) / (subjects + (k - 1) * error + k * (raters - error) / n))
