"""`--require`: conditions on the fusion's metrics, for a CI job to pass or fail on."""

import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from glaucoma_fusion.errors import UsageError
from glaucoma_fusion.metrics.titles import METRICS

DEFAULT_COVERAGE = 0.97
COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
BOUNDS = {"low": 0, "high": 1}
DIGITS = 12  # 1 - 0.95 must meet "<=0.05"
NOT_PER_CLASS = ("accuracy", "balanced_accuracy", "kappa", "quadratic_kappa", "ece", "brier", "coverage")
SYNTAX = re.compile(
    r"\s*(?P<metric>\w+)(?:\[(?P<label>.+)\])?(?:\.(?P<bound>low|high))?"
    r"\s*(?P<comparison>[<>]=?)\s*(?P<limit>-?\d*\.?\d+(?:[eE]-?\d+)?)\s*(?P<percent>%)?\s*"
)


@dataclass(frozen=True)
class Requirement:
    metric: str
    comparison: str
    limit: float
    label: str | None = None  # one class against the rest
    bound: str | None = None  # an end of the 95% interval in place of the estimate

    @property
    def subject(self) -> str:
        return self.metric + (f"[{self.label}]" if self.label else "") + (f".{self.bound}" if self.bound else "")

    def __str__(self) -> str:
        return f"{self.subject}{self.comparison}{self.limit:g}"


@dataclass(frozen=True)
class RequirementCheck:
    requirement: Requirement
    value: float | None
    passed: bool

    def __str__(self) -> str:
        found = "undefined on this data" if self.value is None else f"{self.value:.6g}"
        return f"{'met' if self.passed else 'MISSED'}: {self.requirement} ({self.requirement.subject} is {found})"

    def to_json(self) -> dict[str, Any]:
        return {"requirement": str(self.requirement), "value": self.value, "passed": self.passed}


def parse_requirements(texts: Iterable[str], classes: Sequence[str] | None = None) -> tuple[Requirement, ...]:
    """Read conditions such as `auc>=0.9`. Any condition brings a floor on coverage, unless one of them sets it."""
    requirements = [_parse(text, classes) for text in texts]
    if requirements and not any(r.metric == "coverage" and r.comparison in (">", ">=") for r in requirements):
        requirements.append(Requirement("coverage", ">=", DEFAULT_COVERAGE))
    return tuple(requirements)


def check_requirements(requirements: Iterable[Requirement], metrics: Mapping[str, Any]) -> tuple[RequirementCheck, ...]:
    """Hold `metrics.json`'s fusion to each requirement. An undefined value never passes."""
    checks = []
    for requirement in requirements:
        value = _value(requirement, metrics["fusion"])
        compare = COMPARISONS[requirement.comparison]
        passed = value is not None and compare(round(value, DIGITS), round(requirement.limit, DIGITS))
        checks.append(RequirementCheck(requirement, value, passed))
    return tuple(checks)


def _parse(text: str, classes: Sequence[str] | None) -> Requirement:
    match = SYNTAX.fullmatch(text)
    if not match:
        raise UsageError(
            f"--require {text!r}: expected a metric, one of {' '.join(COMPARISONS)}, and a number, as in 'auc>=0.9'. "
            "Put it in quotes, or the shell takes > for a redirection"
        )
    metric, label, bound = match["metric"].lower(), match["label"], match["bound"]
    limit = float(match["limit"]) / (100 if match["percent"] else 1)
    lowest = -1 if metric.endswith("kappa") else 0
    if metric not in METRICS:
        problem = f"there is no metric {metric!r}; there are {', '.join(METRICS)}"
    elif not lowest <= limit <= 1:
        problem = f"{metric} lies between {lowest} and 1; write a share as 0.9 or 90%"
    elif label and metric in NOT_PER_CLASS:
        problem = f"{metric} has no value per class"
    elif label and classes is not None and label not in classes:
        problem = f"there is no class {label!r}; there are {', '.join(classes)}"
    elif bound and metric == "coverage":
        problem = "coverage has no interval"
    else:
        return Requirement(metric, match["comparison"], limit, label, bound)
    raise UsageError(f"--require {text!r}: {problem}")


def _value(requirement: Requirement, summary: Mapping[str, Any]) -> float | None:
    if requirement.label:
        summary = summary["per_class"].get(requirement.label, {})
    if requirement.bound is None:
        return summary.get(requirement.metric)
    bounds = summary.get("ci", {}).get(requirement.metric)
    return bounds and bounds[BOUNDS[requirement.bound]]
