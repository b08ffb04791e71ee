"""Applying a fusion: members' probabilities in, one decision per row out. NumPy only, since prediction imports it."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from glaucoma_fusion.errors import GfuseError, UsageError
from glaucoma_fusion.metrics.probabilities import ABSTAINED, disease_score, most_probable, normalise, softmax
from glaucoma_fusion.metrics.rule_names import RULES

PROBABILITY_FLOOR = 1e-7  # added before a logarithm, so that a member's exact 0 is not infinite evidence
NEAR_THRESHOLD = 1.5  # in an adapted run, odds of disease within this factor of the threshold's are uncertain


@dataclass(frozen=True)
class Target:
    """What a threshold is set for."""

    metric: str  # "sensitivity" or "specificity", of healthy against the rest
    value: float

    def __post_init__(self) -> None:
        if self.metric not in ("sensitivity", "specificity"):
            raise UsageError(f"a threshold is set for a sensitivity or a specificity, not for {self.metric!r}")
        _check_share(self.metric, self.value)

    def __str__(self) -> str:
        return f"{100 * self.value:g}% {self.metric}"


@dataclass(frozen=True)
class Fused:
    prediction: np.ndarray  # (n,) class indices, ABSTAINED where every member abstains
    probabilities: np.ndarray  # (n, k), NaN in those rows
    uncertain: np.ndarray  # (n,) see `Fuser.apply`
    scores: np.ndarray  # (n, k) the members' combined probabilities before calibration, which rank the images


@dataclass(frozen=True)
class Logistic:
    """softmax(sum of slope × log probability + intercept), fitted as if all classes were equally common."""

    slopes: tuple[float, ...]  # one per input, all positive, so that no ranking is reversed
    intercepts: tuple[float, ...]  # one per class

    def apply(self, inputs: np.ndarray) -> np.ndarray:
        return softmax(np.tensordot(self.slopes, evidence(inputs), 1) + self.intercepts)


@dataclass(frozen=True)
class Fuser:
    """All that fusion has learnt. It serves every rule; `Fuser(rule, classes, members)` has learnt nothing."""

    rule: str
    classes: tuple[str, ...]
    members: tuple[str, ...]
    weights: tuple[float, ...] | None = None  # per member, for `weighted`
    stack: Logistic | None = None
    mean_calibration: Logistic | None = None  # for `vote` and `mean`
    weighted_calibration: Logistic | None = None
    shares: tuple[float, ...] | None = None  # of the classes, as the calibrated probabilities assume them
    healthy_scores: Mapping[str, tuple[float, ...]] | None = None  # per rule: healthy rows' disease scores, ascending
    alone: Mapping[str, "Fuser"] = field(default_factory=dict)  # per member: the same fit of it alone, for comparisons
    target: Target | None = None  # of the threshold that decides unless another is asked for
    diseased_scores: Mapping[str, tuple[float, ...]] | None = None  # as `healthy_scores`, for a sensitivity
    adapted: bool = False  # to another hospital than the one at which the members' own cut-offs were set

    def __post_init__(self) -> None:
        if self.rule not in RULES:
            raise UsageError(f"the rule must be one of {', '.join(RULES)}, not {self.rule!r}")

    def apply(
        self, members: Mapping[str, np.ndarray], specificity: float | None = None, prevalence: float | None = None
    ) -> Fused:
        """Fuse `{member: (n, k) probabilities}`. A row of NaN, or a member that is left out, abstains.

        A row is uncertain if its prediction, the vote and the most probable class are not all the same. An adapted
        fusion has set the last two aside, and a lone member of two classes has no one to disagree with. There a row is
        uncertain if it lies near the threshold.
        """
        check_operating_point(specificity, prevalence)
        inputs = self._in_order(members)
        raw, probabilities = self.blend(inputs)
        voted = vote(inputs)
        prediction = voted if self.rule == "vote" else most_probable(raw)
        lone = len(self.members) == 1 and len(self.classes) == 2
        uncertain = _is_near(disease_score(raw), 0.5) if lone else None
        if target := self.target_for(specificity):
            p_disease, threshold = disease_score(probabilities), self.threshold(target)
            stage = np.where(prediction > 0, prediction, 1 + most_probable(raw[:, 1:]))
            if self.adapted:
                stage = 1 + most_probable((probabilities / (self.shares or 1))[:, 1:])
            if self.adapted or lone:
                uncertain = _is_near(p_disease, threshold)
            prediction = np.where(prediction == ABSTAINED, ABSTAINED, np.where(p_disease > threshold, stage, 0))
        if prevalence is not None:
            probabilities = self._at_prevalence(probabilities, prevalence)
        if uncertain is None:
            uncertain = (prediction != voted) | (prediction != most_probable(probabilities))
        return Fused(prediction, probabilities, uncertain, self._scores(inputs))

    def blend(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From (members, n, k): the probabilities that decide, and the calibrated ones that are reported.

        Only the second know how common each class is. Deciding on them would ignore a rare class.
        """
        if self.rule == "stack" and self.stack:
            raw = self.stack.apply(inputs)
            return raw, self._at_shares(raw)
        weighted = self.rule == "weighted"
        raw = average(inputs, self.weights if weighted else None)
        calibration = self.weighted_calibration if weighted else self.mean_calibration
        return raw, self._at_shares(calibration.apply(raw[None])) if calibration else raw

    def target_for(self, specificity: float | None) -> Target | None:
        """What the deciding threshold is set for: a specificity that is asked for, or else the stored target."""
        return self.target if specificity is None else Target("specificity", specificity)

    def threshold(self, target: Target) -> float:
        """The disease score above which disease is called.

        A new healthy eye stays below it with a chance of at least the specificity. A new diseased eye exceeds it with
        a chance of about the sensitivity: diseased eyes are few, and rounding to one's score would overshoot by far.
        """
        if target.metric == "sensitivity":
            if not (scores := (self.diseased_scores or {}).get(self.rule)):
                raise GfuseError("--sensitivity needs scored images of disease, and there are none")
            return math.nextafter(float(np.quantile(scores, 1 - target.value, method="weibull")), 0)
        scores = (self.healthy_scores or {}).get(self.rule)
        if not scores:
            raise GfuseError(f"--specificity needs scored images of the class {self.classes[0]!r}, and there are none")
        rank = math.ceil(target.value * (len(scores) + 1) - 1e-9)
        return scores[min(max(rank, 1), len(scores)) - 1]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, value: Any) -> "Fuser":
        def numbers(items: Any) -> tuple[float, ...]:
            return tuple(float(item) for item in items)

        def logistic(item: Any) -> Logistic | None:
            return item and Logistic(numbers(item["slopes"]), numbers(item["intercepts"]))

        def by_rule(scores: Any) -> dict[str, tuple[float, ...]] | None:
            return scores and {rule: numbers(items) for rule, items in scores.items()}

        try:
            fuser = cls(
                value["rule"],
                tuple(value["classes"]),
                tuple(value["members"]),
                value["weights"] and numbers(value["weights"]),
                logistic(value["stack"]),
                logistic(value["mean_calibration"]),
                logistic(value["weighted_calibration"]),
                value["shares"] and numbers(value["shares"]),
                by_rule(value["healthy_scores"]),
                {name: cls.from_json(item) for name, item in value.get("alone", {}).items()},
                Target(**value["target"]) if value.get("target") else None,
                by_rule(value.get("diseased_scores")),
                bool(value.get("adapted")),
            )
            undecided = np.full((len(fuser.members), 1, len(fuser.classes)), 1 / len(fuser.classes))
            if not all(np.isfinite(replace(fuser, rule=rule).blend(undecided)[1]).all() for rule in RULES):
                raise ValueError("it gives no probabilities")
        except (AttributeError, KeyError, TypeError, ValueError, UsageError) as error:
            raise GfuseError(f"the stored fusion is damaged: {error!r}") from error
        return fuser

    def _in_order(self, members: Mapping[str, np.ndarray]) -> np.ndarray:
        if not members or not set(members) <= set(self.members):
            raise GfuseError(f"this fusion is of {', '.join(self.members)}, not of {', '.join(members) or 'nothing'}")
        absent = np.full(np.shape(next(iter(members.values()))), np.nan)
        return np.array([members.get(name, absent) for name in self.members], dtype=float)

    def _scores(self, inputs: np.ndarray) -> np.ndarray:
        """A mean of the members, free of the fitted scale and intercepts, which differ from fold to fold."""
        if self.rule == "stack" and self.stack:
            geometric = softmax(np.tensordot(normalise(np.array(self.stack.slopes)), evidence(inputs), 1))
            return _exact_where_agreed(geometric, inputs)
        return average(inputs, self.weights if self.rule == "weighted" else None)

    def _at_shares(self, probabilities: np.ndarray) -> np.ndarray:
        return normalise(probabilities * self.shares) if self.shares else probabilities

    def _at_prevalence(self, probabilities: np.ndarray, prevalence: float) -> np.ndarray:
        healthy = self.shares[0] if self.shares else 1 / len(self.classes)
        factors = np.full(len(self.classes), prevalence / (1 - healthy))
        factors[0] = (1 - prevalence) / healthy
        return normalise(probabilities * factors)


def check_operating_point(specificity: float | None, prevalence: float | None) -> None:
    _check_share("specificity", specificity)
    _check_share("prevalence", prevalence)


def choose_target(sensitivity: float | None, specificity: float | None) -> Target | None:
    if sensitivity is not None and specificity is not None:
        raise UsageError("one threshold sets both, so give --sensitivity or --specificity")
    if sensitivity is not None:
        return Target("sensitivity", sensitivity)
    return None if specificity is None else Target("specificity", specificity)


def _check_share(option: str, value: float | None) -> None:
    if value is not None and not 0 < value < 1:
        raise UsageError(f"--{option} is a share between 0 and 1, such as 0.05 or 0.95, not {value:g}")


def _is_near(p_disease: np.ndarray, threshold: float) -> np.ndarray:
    above, below = p_disease * (1 - threshold), threshold * (1 - p_disease)  # their ratio is that of the odds
    return (above < NEAR_THRESHOLD * below) & (below < NEAR_THRESHOLD * above)


def vote(inputs: np.ndarray) -> np.ndarray:
    """The class with most votes; then the tied class of highest raw mean probability; then the more severe."""
    votes = (most_probable(inputs)[..., None] == np.arange(inputs.shape[-1])).sum(axis=0)
    return most_probable(average(inputs) - 2 * (votes < votes.max(axis=1, keepdims=True)))


def average(inputs: np.ndarray, weights: tuple[float, ...] | None = None) -> np.ndarray:
    """The mean over the members that answer."""
    answering = ~np.isnan(inputs[..., :1]) * np.reshape(weights or 1.0, (-1, 1, 1))
    with np.errstate(invalid="ignore"):
        return _exact_where_agreed((np.nan_to_num(inputs) * answering).sum(axis=0) / answering.sum(axis=0), inputs)


def _exact_where_agreed(mean: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """The mean of equal rows is that row. A rounding error would break ties between images, and so move the AUC."""
    highest = np.fmax.reduce(inputs)
    return np.where((highest == np.fmin.reduce(inputs)).all(axis=-1, keepdims=True), highest, mean)


def evidence(inputs: np.ndarray) -> np.ndarray:
    """Centred log probabilities, (members, n, k). A member that abstains is given the mean of the others."""
    logs = np.log(inputs + PROBABILITY_FLOOR)
    logs -= logs.mean(axis=-1, keepdims=True)
    return np.where(np.isnan(logs), average(logs), logs)
