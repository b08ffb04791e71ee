"""Learning a fusion from out-of-fold probabilities, and scoring rows only with what other rows taught."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.optimize import minimize

from glaucoma_fusion.data.folds import stratified_group_folds
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.fusion.rules import Fused, Fuser, Logistic, Target, average, evidence
from glaucoma_fusion.metrics.predictions import Predictions
from glaucoma_fusion.metrics.probabilities import ABSTAINED, disease_score, most_probable, normalise, softmax
from glaucoma_fusion.metrics.rule_names import RULES

MIN_ROWS = 40  # to fit on; below this the fitted numbers are mostly noise
MIN_ROWS_PER_CLASS = 4
OWN_FOLDS = 5
MIN_WEIGHT = 0.05  # in log odds: a member at chance still answers where all the others abstain
KEPT_SCORES = 1999  # enough to set a specificity to 0.0005
TOLERANCE = 1e-12  # of the optimiser: so tight that equal problems get equal decisions
PLAIN_MEAN = "The probabilities, and the weighted and stack rules, are the members' plain mean."


@dataclass(frozen=True)
class Fusions:
    """The same rows fused under every rule."""

    fused: Mapping[str, Fused]  # per rule
    learnt: bool  # `weighted` and `stack` are more than the plain mean
    calibrated: bool
    healthy: int  # the fewest healthy rows that any fold's threshold rests on
    notes: tuple[str, ...]


@dataclass(frozen=True)
class FusionPlan:
    """How a fusion is fitted, where that is not as in training."""

    target: Target | None = None  # of a threshold to store
    # The fusion that is adapted. It is calibrated again on however few rows, and keeps its members' relative weights,
    # so that those few rows cannot spoil its ranking.
    base: Fuser | None = None
    # Per member, (folds, n, k): its probabilities for all rows from a procedure that never saw that fold's labels.
    nested: Mapping[str, np.ndarray] = field(default_factory=dict)
    mixed_heads: bool = False  # the folds chose different heads, so only their calibrated probabilities can be pooled


AS_IN_TRAINING = FusionPlan()


def fit_fuser(members: Mapping[str, Predictions], rule: str = "vote", plan: FusionPlan = AS_IN_TRAINING) -> Fuser:
    """The fusion for new images, fitted on all rows. The members must hold the same rows in the same order."""
    alone = {name: _fit_all_rows({name: member}, rule, (rule,), plan) for name, member in members.items()}
    return replace(_fit_all_rows(members, rule, RULES, plan), alone=alone)


def _fit_all_rows(members: Mapping[str, Predictions], rule: str, thresholded: Sequence[str], plan: FusionPlan) -> Fuser:
    first = next(iter(members.values()))
    inputs, truth = _inputs(members), first.truth()
    answered = _answered(inputs)
    inputs, truth = inputs[:, answered], truth[answered]
    fuser = Fuser(rule, tuple(first.classes), tuple(members), target=plan.target)
    if plan.base:
        fuser = _adapt(fuser, plan.base, inputs, truth)
    elif _enough(truth, len(first.classes)):
        fuser = _calibrate(_learn(fuser, inputs, truth), inputs, truth)
    return _with_scores(fuser, inputs, truth, thresholded)


def cross_fit(
    members: Mapping[str, Predictions],
    specificity: float | None = None,
    prevalence: float | None = None,
    equal_shares: bool = False,
    plan: FusionPlan = AS_IN_TRAINING,
) -> Fusions:
    """Fuse each fold, under every rule, with what was fitted on the other folds.

    `equal_shares` is for folds that are whole sources. The other sources' share of disease is highest when the
    left-out one's is lowest, so building it into the probabilities would push the pooled AUC down.
    """
    first = next(iter(members.values()))
    inputs, truth, k = _inputs(members), first.truth(), len(first.classes)
    answered = _answered(inputs)
    has_folds = first.folds is not None and len(set(first.folds)) > 1
    folds = np.asarray(first.folds) if has_folds else stratified_group_folds(truth, first.patients(), OWN_FOLDS)
    parts = [(folds == fold, (folds != fold) & answered) for fold in np.unique(folds)]
    # All folds are fitted or none: calibrated and raw probabilities cannot be pooled.
    fitted = plan.base is not None or all(_enough(truth[others], k) for _, others in parts)
    count = len(truth)
    fused = {
        rule: Fused(np.full(count, ABSTAINED), np.empty((count, k)), np.zeros(count, bool), np.empty((count, k)))
        for rule in RULES
    }
    for position, (held_out, others) in enumerate(parts):
        fuser = Fuser("vote", tuple(first.classes), tuple(members), target=plan.target)
        if plan.nested:
            inputs = np.array([plan.nested[name][position] for name in members])
        known = inputs[:, others], truth[others]
        if plan.base:
            fuser = _adapt(fuser, plan.base, *known)
        elif fitted:
            fuser = _calibrate(_learn(fuser, *known), *known) if has_folds else _learn(fuser, *known)
        if equal_shares:
            fuser = replace(fuser, shares=None)
        if fuser.target_for(specificity):
            fuser = _with_scores(fuser, *known, RULES)
        rows = dict(zip(members, inputs[:, held_out], strict=True))
        for rule, whole in fused.items():
            part = replace(fuser, rule=rule).apply(rows, specificity, prevalence)
            whole.prediction[held_out] = part.prediction
            whole.probabilities[held_out] = part.probabilities
            whole.uncertain[held_out] = part.uncertain
            whole.scores[held_out] = part.probabilities if plan.mixed_heads else part.scores
    healthy = min(int((truth[others] == 0).sum()) for _, others in parts)
    learnt = plan.base.stack is not None if plan.base else fitted
    return Fusions(fused, learnt, fitted and has_folds, healthy, _notes(fitted, has_folds, equal_shares))


def apply_fitted(
    fuser: Fuser, members: Mapping[str, Predictions], specificity: float | None = None, prevalence: float | None = None
) -> Fusions:
    """Fuse new rows, under every rule, with a run's stored fusion."""
    classes = tuple(next(iter(members.values())).classes)
    if classes != fuser.classes:
        raise GfuseError(f"the fusion knows the classes {', '.join(fuser.classes)}, not {', '.join(classes)}")
    rows = {name: member.probabilities for name, member in members.items()}
    fused = {rule: replace(fuser, rule=rule).apply(rows, specificity, prevalence) for rule in RULES}
    learnt, healthy = fuser.stack is not None, len((fuser.healthy_scores or {}).get(fuser.rule, ()))
    calibrated = fuser.mean_calibration is not None
    skipped = f"Calibration was skipped: the run had too few rows. {PLAIN_MEAN}"
    return Fusions(fused, learnt, calibrated, healthy, () if calibrated else (skipped,))


def fit_logistic(inputs: np.ndarray, truth: np.ndarray) -> Logistic:
    """Platt scaling for one input, stacking for several. Each class weighs the same."""
    features = evidence(inputs)  # (m, n, k)
    m, n, k = features.shape
    weights = n / k / np.bincount(truth, minlength=k)[truth, None]
    # Smoothed targets keep the slopes finite when the classes are perfectly separated. Unlike Platt's they are the
    # same for every class, so that the classes' sizes do not seep into the intercepts.
    targets = (np.eye(k)[truth] * n / k + 1) / (n / k + k)
    # Each input is scaled to log odds of unit spread, so that one penalty suits timid and overconfident members.
    spread = np.maximum(np.sqrt(2 * features.var(axis=1).sum(axis=1)), 0.05)
    features = features / spread[:, None, None]

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        slopes, intercepts = parameters[:m], parameters[m:]
        probabilities = softmax(np.tensordot(slopes, features, 1) + intercepts)
        residuals = weights * (probabilities - targets)
        unequal = slopes - slopes.mean()  # a standard normal prior draws the members towards equal weights
        value = -(weights * targets * np.log(probabilities + 1e-300)).sum() + unequal @ unequal / 2
        gradient = np.concatenate([np.tensordot(features, residuals, 2) + unequal, residuals.sum(axis=0)])
        return value / n, gradient / n

    # The least total slope is one standard error. Nearer zero, the folds' intercepts would decide the pooled ranking.
    least = 2 / math.sqrt(n) / m
    start = np.concatenate([np.full(m, 1 / m), np.zeros(k)])
    bounds = [(least, None)] * m + [(None, None)] * k
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=TOLERANCE).x
    return Logistic(tuple((best[:m] / spread).tolist()), tuple(best[m:].tolist()))


def member_weights(inputs: np.ndarray, truth: np.ndarray) -> tuple[float, ...]:
    """Each member's log odds of being right over chance, the best weights for independent voters. They sum to one."""
    k = inputs.shape[-1]
    weights = []
    for votes in most_probable(inputs):
        right = np.bincount(truth[votes == truth], minlength=k)
        answered = np.bincount(truth[votes != ABSTAINED], minlength=k)
        recall = float(np.mean((right + 1) / (answered + k)))
        weights.append(max(math.log((k - 1) * recall / (1 - recall)), MIN_WEIGHT))
    return tuple(weight / sum(weights) for weight in weights)


def _inputs(members: Mapping[str, Predictions]) -> np.ndarray:
    return np.array([member.probabilities for member in members.values()], dtype=float)


def _answered(inputs: np.ndarray) -> np.ndarray:
    return ~np.isnan(inputs[..., 0]).all(axis=0)


def _enough(truth: np.ndarray, k: int) -> bool:
    return len(truth) >= MIN_ROWS and np.bincount(truth, minlength=k).min() >= MIN_ROWS_PER_CLASS


def _learn(fuser: Fuser, inputs: np.ndarray, truth: np.ndarray) -> Fuser:
    return replace(fuser, weights=member_weights(inputs, truth), stack=fit_logistic(inputs, truth))


def _adapt(fuser: Fuser, base: Fuser, inputs: np.ndarray, truth: np.ndarray) -> Fuser:
    fuser = replace(fuser, adapted=True)
    if not len(truth):  # a member that answers none of these rows
        return fuser
    kept = [base.members.index(name) for name in fuser.members]
    if base.weights:
        fuser = replace(fuser, weights=tuple(normalise(np.take(base.weights, kept)).tolist()))
    if base.stack:
        slopes = np.take(base.stack.slopes, kept)
        fit = fit_logistic(softmax(np.tensordot(normalise(slopes), evidence(inputs), 1))[None], truth)
        fuser = replace(fuser, stack=Logistic(tuple((fit.slopes[0] * normalise(slopes)).tolist()), fit.intercepts))
    return _calibrate(fuser, inputs, truth)


def _calibrate(fuser: Fuser, inputs: np.ndarray, truth: np.ndarray) -> Fuser:
    counts = np.maximum(np.bincount(truth, minlength=inputs.shape[-1]), 0.5)  # an absent class is rare, not impossible
    return replace(
        fuser,
        mean_calibration=fit_logistic(average(inputs)[None], truth),
        weighted_calibration=fit_logistic(average(inputs, fuser.weights)[None], truth),
        shares=tuple(normalise(counts).tolist()),
    )


def _with_scores(fuser: Fuser, inputs: np.ndarray, truth: np.ndarray, rules: Sequence[str]) -> Fuser:
    """With the scores that its thresholds are read from."""
    if fuser.target and fuser.target.metric == "sensitivity":
        fuser = replace(fuser, diseased_scores=_sorted_scores(fuser, inputs[:, truth > 0], rules))
    return replace(fuser, healthy_scores=_sorted_scores(fuser, inputs[:, truth == 0], rules))


def _sorted_scores(fuser: Fuser, inputs: np.ndarray, rules: Sequence[str]) -> dict[str, tuple[float, ...]]:
    scores = {}
    for rule in rules:
        ordered = np.sort(disease_score(replace(fuser, rule=rule).blend(inputs)[1]))
        if len(ordered) > KEPT_SCORES:
            ordered = np.quantile(ordered, np.arange(1, KEPT_SCORES + 1) / (KEPT_SCORES + 1), method="higher")
        scores[rule] = tuple(ordered.tolist())
    return scores


def _notes(fitted: bool, has_folds: bool, equal_shares: bool) -> tuple[str, ...]:
    if not fitted:
        return (
            f"Calibration was skipped: too few rows. It needs {MIN_ROWS}, with {MIN_ROWS_PER_CLASS} of every class, "
            f"outside each fold. {PLAIN_MEAN}",
        )
    if not has_folds:
        return (
            "Calibration was skipped: the rows are not cross-validation folds. The weighted and stack rules were "
            f"cross-fitted in {OWN_FOLDS} parts of the scored rows, so unlike the vote they draw on the test labels.",
        )
    if equal_shares:
        return ("Each fold is a whole source, so the probabilities assume that all classes are equally common.",)
    return ()
