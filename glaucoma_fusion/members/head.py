"""The linear head that every member ends in: standardised features to logits."""

import warnings
from dataclasses import dataclass, replace

import numpy as np

from glaucoma_fusion.anatomy.staging import STAGE_LIMITS
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.networks.weights import Tensors

UNFAMILIAR_MARGIN = 1.25  # times the 99th percentile of the training rows' distances
RIDGE_PENALTY = 0.1  # per feature
JITTER = 1e-6  # centred or repeated rows make their products singular
STAGE_BLUR = 0.05  # of area CDR: how far a measured ratio lies from the true one


@dataclass(frozen=True)
class Targets:
    """What a member learns from, a value per row."""

    classes: int
    labels: np.ndarray
    sources: np.ndarray
    cdr: np.ndarray | None = None  # the area CDR that the stage labels were cut from
    measured: np.ndarray | None = None  # the segmenter's vertical CDR, as a second thing to learn
    cdr_weight: float = 0.0  # the say of that second task, against 1 for the labels

    def __getitem__(self, rows: np.ndarray) -> "Targets":
        arrays = {name: value[rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, **arrays)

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


def fit_head(
    features: np.ndarray, targets: Targets, freedom: float, floor: float = 0.0, trust: float | np.ndarray = 1.0
) -> Head:
    """Fit on `features` of shape (rows, features).

    `freedom` is the inverse strength of the L2 penalty; a feature with less `trust` is penalised harder. A share
    `floor` of the median variance is added to each, so that one which hardly varied cannot swing the answer later.
    """
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a feature that no row has
        mean, variance = np.nanmean(features, axis=0), np.nanvar(features, axis=0)
    variance += floor * np.nanmedian(variance)
    variance = np.where(variance > 1e-10, variance / trust**2, 1).astype(np.float32)
    scaler = Head(np.nan_to_num(mean), variance, np.empty(0), np.empty(0))
    x = scaler.standardise(features)
    penalty = RIDGE_PENALTY * x.shape[1]
    if 2 * len(x) > x.shape[1]:
        kernel, bias = _solve(x, targets, freedom, penalty)
    else:
        from scipy.linalg import solve_triangular

        # An L2 penalty keeps the kernel in the span of the rows, so their coordinates there pose the same problem.
        wide = x.astype(float)
        narrow = np.linalg.cholesky(wide @ wide.T + JITTER * np.eye(len(x)))
        kernel, bias = _solve(narrow, targets, freedom, penalty)
        kernel = solve_triangular(narrow.T, kernel.T).T @ wide
    familiar = UNFAMILIAR_MARGIN * float(np.percentile(_distance(x), 99))
    return Head(scaler.mean, variance, kernel.astype(np.float32), bias.astype(np.float32), familiar)


def _solve(x: np.ndarray, targets: Targets, freedom: float, penalty: float) -> tuple[np.ndarray, np.ndarray]:
    """The kernel and the bias. `freedom` is for the labels, and `penalty` for a CDR."""
    if targets.cdr is not None:
        return _through_cdr(x, targets.cdr, penalty, *_stage_lines())
    kernel, bias = _logistic(x, targets, freedom)
    if targets.measured is None or not targets.cdr_weight:
        return kernel, bias
    # Labels alone also teach the camera. The measured CDR teaches only shape, which other cameras share.
    tenths = 10 * (targets.measured - targets.measured.mean())
    slopes, offsets = _logistic(tenths[:, None], targets, freedom=1)
    shape_kernel, shape_bias = _through_cdr(x, tenths, penalty, slopes[:, 0], offsets)
    # Both parts are evidence of the same thing, so the greater say is 1, and the logits do not grow with it.
    own, shape = np.array([1, targets.cdr_weight]) / max(targets.cdr_weight, 1)
    return own * kernel + shape * shape_kernel, own * bias + shape * shape_bias


def _logistic(x: np.ndarray, targets: Targets, freedom: float) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.linear_model import LogisticRegression

    # The default solver stops up to 0.01 of a probability short, at a place that depends on the machine's rounding.
    model = LogisticRegression(C=freedom, solver="newton-cg", tol=1e-6)
    with warnings.catch_warnings(action="ignore"):  # its line search ends with a warning at the limit of float32
        model.fit(x, targets.labels, targets.weights())
    if targets.classes == 2:
        return np.vstack([-model.coef_, model.coef_]) / 2, np.hstack([-model.intercept_, model.intercept_]) / 2
    return model.coef_, model.intercept_


def _through_cdr(
    x: np.ndarray, cdr: np.ndarray, penalty: float, slopes: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Regress on the CDR, and turn that estimate into logits by a line for each class."""
    from sklearn.linear_model import Ridge

    ridge = Ridge(alpha=penalty).fit(x, cdr)
    return np.outer(slopes, ridge.coef_), slopes * ridge.intercept_ + offsets


def stage_logits(cdr: np.ndarray) -> np.ndarray:
    slopes, offsets = _stage_lines()
    return np.outer(cdr, slopes) + offsets


def _stage_lines() -> tuple[np.ndarray, np.ndarray]:
    """Each stage's logit as a line in the CDR; neighbouring stages' lines cross at their limit."""
    steepness = 1.7 / STAGE_BLUR  # a logistic curve this steep is close to the normal distribution function
    return steepness * np.arange(len(STAGE_LIMITS) + 1), -steepness * np.cumsum([0, *STAGE_LIMITS])


def _distance(standardised: np.ndarray) -> np.ndarray:
    return np.abs(standardised).mean(axis=1)
