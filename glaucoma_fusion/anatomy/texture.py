"""Grey-level co-occurrence and intensity statistics of a region of a uint8 picture."""

from dataclasses import dataclass

import numpy as np

LEVELS = 16
NEIGHBOURS = ((0, 1), (1, 1), (1, 0), (1, -1))  # rows, columns: one pixel away, every 45°


@dataclass(frozen=True)
class Texture:
    energy: float  # the angular second moment
    contrast: float
    entropy: float  # bits
    dissimilarity: float
    homogeneity: float
    correlation: float | None  # None for a region of one grey level, as is the next
    information_correlation: float | None  # Haralick's first measure
    cluster_shade: float
    cluster_prominence: float
    difference_variance: float


@dataclass(frozen=True)
class Intensity:
    """Of values scaled to 0..1."""

    mean: float
    variance: float
    skewness: float | None  # None for a region of one grey level, as is the next
    kurtosis: float | None  # excess: 0 for a normal distribution
    energy: float  # sum of the squared shares of the 256 levels


def cooccurrence(grey: np.ndarray, region: np.ndarray) -> np.ndarray:
    """Symmetric counts of the levels of neighbouring pixels that both lie in `region`."""
    levels = np.pad(np.where(region, (grey // (256 // LEVELS)).astype(np.int16), -1), 1, constant_values=-1)
    height, width = grey.shape
    first = levels[1:-1, 1:-1]
    counts = np.zeros(LEVELS**2, int)
    for down, right in NEIGHBOURS:
        second = levels[1 + down : 1 + down + height, 1 + right : 1 + right + width]
        counts += np.bincount((first * LEVELS + second)[(first >= 0) & (second >= 0)], minlength=LEVELS**2)
    matrix = counts.reshape(LEVELS, LEVELS)
    return matrix + matrix.T


def texture_of(grey: np.ndarray, region: np.ndarray) -> Texture | None:
    counts = cooccurrence(grey, region)
    if not counts.any():
        return None
    p = counts / counts.sum()
    i, j = np.indices(p.shape)
    gap, mean = np.abs(i - j), (i * p).sum()
    variance = ((i - mean) ** 2 * p).sum()
    joint, marginal = _entropy(p), _entropy(p.sum(axis=0))
    varied = np.count_nonzero(p) > 1
    return Texture(
        energy=float((p**2).sum()),
        contrast=float((gap**2 * p).sum()),
        entropy=joint,
        dissimilarity=float((gap * p).sum()),
        homogeneity=float((p / (1 + gap**2)).sum()),
        correlation=float(((i - mean) * (j - mean) * p).sum() / variance) if varied else None,
        information_correlation=(joint - 2 * marginal) / marginal if varied else None,
        cluster_shade=float(((i + j - 2 * mean) ** 3 * p).sum()),
        cluster_prominence=float(((i + j - 2 * mean) ** 4 * p).sum()),
        difference_variance=float(((gap - (gap * p).sum()) ** 2 * p).sum()),
    )


def intensity_of(grey: np.ndarray, region: np.ndarray) -> Intensity | None:
    counts = np.bincount(grey[region], minlength=256)
    if not counts.any():
        return None
    p, values = counts / counts.sum(), np.arange(256) / 255
    mean = p @ values
    second, third, fourth = (p @ (values - mean) ** power for power in (2, 3, 4))
    varied = np.count_nonzero(p) > 1
    return Intensity(
        mean=float(mean),
        variance=float(second),
        skewness=float(third / second**1.5) if varied else None,
        kurtosis=float(fourth / second**2 - 3) if varied else None,
        energy=float(p @ p),
    )


def _entropy(p: np.ndarray) -> float:
    p = p[p > 0]
    return float((p * np.log2(1 / p)).sum())
