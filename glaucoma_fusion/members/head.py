"""The linear head that every member ends in: standardised features to logits."""

import warnings
from dataclasses import dataclass

import numpy as np

from glaucoma_fusion.anatomy.staging import STAGE_LIMITS
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.networks.weights import Tensors

UNFAMILIAR_MARGIN = 1.25  # times the 99th percentile of the training rows' distances
STAGE_BLUR = 0.05  # of area CDR: how far a measured ratio lies from the true one


@dataclass(frozen=True)
class Targets:
    """What a member learns from, a value per row."""

    classes: int
    labels: np.ndarray
    sources: np.ndarray
    cdr: np.ndarray | None = None  # the area CDR that the stage labels were cut from

    def __getitem__(self, rows: np.ndarray) -> "Targets":
        return Targets(
            self.classes, self.labels[rows], self.sources[rows], None if self.cdr is None else self.cdr[rows]
        )

    def weights(self) -> np.ndarray:
        """Classes weigh the same within each source, so that a camera tells nothing of the label. The mean is 1."""
        cells = self.sources * self.classes + self.labels
        weights = np.sqrt(np.bincount(self.sources))[self.sources] / np.bincount(cells)[cells]
        weights /= np.bincount(self.labels, weights)[self.labels]
        return weights / weights.mean()


@dataclass(frozen=True)
class Head:
    mean: np.ndarray  # (features,)
    variance: np.ndarray
    kernel: np.ndarray  # (classes, features)
    bias: np.ndarray
    familiar: float = np.inf  # the distance up to which a row is like the training rows

    def standardise(self, features: np.ndarray) -> np.ndarray:
        """A missing value takes the training mean."""
        return np.nan_to_num((features - self.mean) / np.sqrt(self.variance), copy=False)

    def logits(self, features: np.ndarray) -> np.ndarray:
        return self.standardise(features).astype(float) @ self.kernel.T + self.bias

    def unfamiliar(self, features: np.ndarray) -> np.ndarray:
        return _distance(self.standardise(features)) > self.familiar

    def tensors(self) -> Tensors:
        """Under the names of the Keras layers that do the same sums."""
        values = (self.mean, self.variance, self.kernel, self.bias, [self.familiar])
        return {name: np.asarray(value, np.float32) for name, value in zip(HEAD_TENSORS, values, strict=True)}

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Head":
        if missing := [name for name in HEAD_TENSORS if name not in tensors]:
            raise GfuseError(f"a member's model.safetensors is damaged: it lacks {missing[0]}")
        mean, variance, kernel, bias, familiar = (tensors[name] for name in HEAD_TENSORS)
        return cls(mean, variance, kernel, bias, float(familiar[0]))


HEAD_TENSORS = ("standardise.running_mean", "standardise.running_var", "head.weight", "head.bias", "head.familiar")


def fit_head(features: np.ndarray, targets: Targets, freedom: float, floor: float | np.ndarray = 0.0) -> Head:
    """Fit on `features` of shape (views, rows, features).

    `freedom` is the inverse strength of the L2 penalty. `floor` is added to each variance, so that a feature which
    hardly varied in training cannot swing the answer later.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression, Ridge

    views, _, width = features.shape
    flat = features.reshape(-1, width)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a feature that no row has
        mean, variance = np.nanmean(flat, axis=0), np.nanvar(flat, axis=0)
    variance = np.where(variance > 1e-10, variance + floor, 1 + np.zeros_like(floor)).astype(np.float32)
    scaler = Head(np.nan_to_num(mean), variance, np.empty(0), np.empty(0))
    x = scaler.standardise(flat)
    familiar = UNFAMILIAR_MARGIN * float(np.percentile(_distance(x), 99))
    if targets.cdr is not None:
        ridge = Ridge(alpha=views * 0.25 / freedom).fit(x, np.tile(targets.cdr, views))
        slopes, offsets = _stage_lines()
        kernel, bias = np.outer(slopes, ridge.coef_), slopes * ridge.intercept_ + offsets
    else:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = LogisticRegression(C=freedom / views, max_iter=300)
            model.fit(x, np.tile(targets.labels, views), np.tile(targets.weights(), views))
        kernel, bias = model.coef_, model.intercept_
        if targets.classes == 2:
            kernel, bias = np.vstack([-kernel, kernel]) / 2, np.hstack([-bias, bias]) / 2
    return Head(scaler.mean, variance, kernel.astype(np.float32), bias.astype(np.float32), familiar)


def stage_logits(cdr: np.ndarray) -> np.ndarray:
    slopes, offsets = _stage_lines()
    return np.outer(cdr, slopes) + offsets


def _stage_lines() -> tuple[np.ndarray, np.ndarray]:
    """Each stage's logit as a line in the CDR; neighbouring stages' lines cross at their limit."""
    steepness = 1.7 / STAGE_BLUR  # a logistic curve this steep is close to the normal distribution function
    return steepness * np.arange(len(STAGE_LIMITS) + 1), -steepness * np.cumsum([0, *STAGE_LIMITS])


def _distance(standardised: np.ndarray) -> np.ndarray:
    return np.abs(standardised).mean(axis=1)
