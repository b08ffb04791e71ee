"""Fitting a linear head by logistic regression, with the CDR and the order of stages as auxiliary targets."""

import warnings

import numpy as np

from glaucoma_fusion.anatomy.staging import STAGE_LIMITS
from glaucoma_fusion.networks.linear_head import LinearHead, mean_deviation
from glaucoma_fusion.recipes.training_data import Targets

OOD_MARGIN = 1.25  # times the 99th percentile of the training rows' distances
RIDGE_PENALTY = 0.1  # per feature
JITTER = 1e-6  # centred or repeated rows make their products singular
STAGE_BLUR = 0.05  # of area CDR: how far a measured ratio lies from the true one
EMBEDDING_C = 100  # divided by the number of features
EMBEDDING_VARIANCE_FLOOR = 0.01
ORDINAL_SHARE = 0.5  # of an embedding head's logits, where the classes are ordered


def fit_embedding_head(features: np.ndarray, targets: Targets) -> LinearHead:
    """The head for a frozen network's features."""
    C = EMBEDDING_C / features.shape[-1]
    return fit_head(features, targets, C, EMBEDDING_VARIANCE_FLOOR, ordinal_share=ORDINAL_SHARE * targets.ordered)


def fit_head(
    features: np.ndarray,
    targets: Targets,
    C: float,
    floor: float = 0.0,
    feature_scale: float | np.ndarray = 1.0,
    ordinal_share: float = 0.0,
) -> LinearHead:
    """Fit on `features` of shape (rows, features).

    `C` is the inverse strength of the L2 penalty; a feature with a smaller `feature_scale` is penalised harder.
    A share `floor` of the median variance is added to each, so that one which hardly varied cannot swing the answer.
    """
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a feature that no row has
        mean, variance = np.nanmean(features, axis=0), np.nanvar(features, axis=0)
    variance += floor * np.nanmedian(variance)
    variance = np.where(variance > 1e-10, variance / feature_scale**2, 1).astype(np.float32)
    scaler = LinearHead(np.nan_to_num(mean), variance, np.empty(0), np.empty(0))
    x = scaler.standardise(features)
    penalty = RIDGE_PENALTY * x.shape[1]
    if 2 * len(x) > x.shape[1]:
        kernel, bias = _solve(x, targets, C, penalty, ordinal_share)
    else:
        from scipy.linalg import solve_triangular

        # An L2 penalty keeps the kernel in the span of the rows, so their coordinates there pose the same problem.
        wide = x.astype(float)
        narrow = np.linalg.cholesky(wide @ wide.T + JITTER * np.eye(len(x)))
        kernel, bias = _solve(narrow, targets, C, penalty, ordinal_share)
        kernel = solve_triangular(narrow.T, kernel.T).T @ wide
    threshold = OOD_MARGIN * float(np.percentile(mean_deviation(x), 99))
    return LinearHead(scaler.mean, variance, kernel.astype(np.float32), bias.astype(np.float32), threshold)


def _solve(
    x: np.ndarray, targets: Targets, C: float, penalty: float, ordinal_share: float
) -> tuple[np.ndarray, np.ndarray]:
    """The kernel and the bias. `C` is for the labels, and `penalty` for a CDR or a stage's rank."""
    if targets.cdr is not None:
        return _through_cdr(x, targets.cdr, penalty, *_stage_lines())
    kernel, bias = _logistic(x, targets, C)
    if ordinal_share and (ordinal := _through_rank(x, targets, penalty)):
        kernel = (1 - ordinal_share) * kernel + ordinal_share * ordinal[0]
        bias = (1 - ordinal_share) * bias + ordinal_share * ordinal[1]
    if targets.measured is None or not targets.cdr_weight:
        return kernel, bias
    # Labels alone also teach the camera. The measured CDR teaches only shape, which other cameras share.
    tenths = 10 * (targets.measured - targets.measured.mean())
    slopes, offsets = _logistic(tenths[:, None], targets, C=1)
    shape_kernel, shape_bias = _through_cdr(x, tenths, penalty, slopes[:, 0], offsets)
    # Both parts are evidence of the same thing, so the greater weight is 1, and the logits do not grow with it.
    own, shape = np.array([1, targets.cdr_weight]) / max(targets.cdr_weight, 1)
    return own * kernel + shape * shape_kernel, own * bias + shape * shape_bias


def _logistic(x: np.ndarray, targets: Targets, C: float) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.linear_model import LogisticRegression

    # The default solver stops up to 0.01 of a probability short, at a place that depends on the machine's rounding.
    model = LogisticRegression(C=C, solver="newton-cg", tol=1e-6)
    with warnings.catch_warnings(action="ignore"):  # its line search ends with a warning at the limit of float32
        model.fit(x, targets.labels, targets.sample_weight())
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


def _through_rank(x: np.ndarray, targets: Targets, penalty: float) -> tuple[np.ndarray, np.ndarray] | None:
    """Regress on the class's rank, and turn that estimate into logits by a line for each class.

    The lines are fitted on leave-one-out estimates, since the training rows' own are too good. None if those estimates
    do not rise with the rank, as can happen with a few rows.
    """
    weights = targets.sample_weight()
    mean, mean_rank = np.average(x, axis=0, weights=weights), np.average(targets.labels, weights=weights)
    x, ranks = x - mean, targets.labels - mean_rank
    weighted = x.T * weights
    solver = np.linalg.solve(weighted @ x + penalty * np.eye(x.shape[1]), weighted)  # from ranks to coefficients
    coefficients, leverage = solver @ ranks, np.einsum("ij,ji->i", x, solver) + weights / weights.sum()
    left_out = ranks - (ranks - x @ coefficients) / (1 - leverage)
    slopes, offsets = _logistic(left_out[:, None], targets, C=1)
    if (np.diff(slopes[:, 0]) <= 0).any():
        return None
    return slopes * coefficients, offsets - slopes[:, 0] * (mean @ coefficients)


def stage_logits(cdr: np.ndarray) -> np.ndarray:
    slopes, offsets = _stage_lines()
    return np.outer(cdr, slopes) + offsets


def _stage_lines() -> tuple[np.ndarray, np.ndarray]:
    """Each stage's logit as a line in the CDR; neighbouring stages' lines cross at their limit."""
    steepness = 1.7 / STAGE_BLUR  # a logistic curve this steep is close to the normal distribution function
    return steepness * np.arange(len(STAGE_LIMITS) + 1), -steepness * np.cumsum([0, *STAGE_LIMITS])
