"""95% intervals by resampling whole patients."""

from functools import lru_cache

import numpy as np

RESAMPLES = 1000
FEWEST_RESAMPLES = 200
DRAWS = 10_000_000  # patients × resamples: large sets, whose intervals are narrow anyway, get fewer resamples
TAIL = 0.025


def resample_count(patients: int) -> int:
    return min(max(DRAWS // max(patients, 1), FEWEST_RESAMPLES), RESAMPLES)


@lru_cache(maxsize=1)
def draw_counts(patients: int) -> np.ndarray:
    """How often each patient is drawn: (patients, 1 + resamples). The first column is the sample itself."""
    random = np.random.default_rng(0)
    counts = np.ones((1 + resample_count(patients), patients), dtype=np.uint8)
    for row in counts[1:] if patients else ():
        row[:] = np.bincount(random.integers(patients, size=patients), minlength=patients)
    return np.ascontiguousarray(counts.T, dtype=float)


def interval(values: np.ndarray, centred: bool = False) -> list[float] | None:
    """The percentile interval from the columns of `draw_counts`, over the resamples in which the score is defined.

    `centred` moves the resamples' median onto the estimate, for a share that resampling noise can only raise.
    """
    resampled = np.sort(values[1:][~np.isnan(values[1:])])
    if np.isnan(values[0]) or not len(resampled):
        return None
    if centred:
        resampled = np.clip(resampled - np.median(resampled) + values[0], 0, 1)
    cut = int(TAIL * len(resampled))
    return [float(resampled[cut]), float(resampled[-1 - cut])]


def never_certain(bounds: list[float] | None, trials: int | None) -> list[float] | None:
    """Resampling a sample without errors finds none, and an interval of no width would claim certainty.

    A proportion of `trials` patients gets the exact binomial bound instead. Any other score gets no interval.
    """
    if bounds is None or bounds[1] - bounds[0] > 1e-9:
        return bounds
    if trials and bounds == [1, 1]:
        return [TAIL ** (1 / trials), 1.0]
    if trials and bounds == [0, 0]:
        return [0.0, 1 - TAIL ** (1 / trials)]
    return None
