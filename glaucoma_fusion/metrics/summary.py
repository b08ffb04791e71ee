"""One model's entry in `metrics.json`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from glaucoma_fusion.metrics.bootstrap import draw_counts, interval, never_certain
from glaucoma_fusion.metrics.scores import Outcomes, Scores, score
from glaucoma_fusion.metrics.titles import METRICS

Summary = dict[str, Any]


def summarise(outcomes: Outcomes, classes: Sequence[str], intervals: bool = True, undiagnosed: int = 0) -> Summary:
    """Every metric, overall and per class. `undiagnosed` counts further images that got no answer."""
    rows, patients = renumber(outcomes.answered())
    overall, per_class = score(rows, draw_counts(patients) if intervals else np.ones((patients, 1)))
    offered, k = len(outcomes.truth) + undiagnosed, len(classes)
    summary = _estimates(overall) | {"coverage": len(rows.truth) / offered if offered else None}
    by_class = [_estimates(scores) for scores in per_class]
    if intervals:
        within = [len(np.unique(rows.patients[rows.truth == index])) for index in range(k)]
        outside = [len(np.unique(rows.patients[rows.truth != index])) for index in range(k)]
        sought = slice(1 if k == 2 else 0, None)
        summary["ci"] = _intervals(overall, patients, min(within[sought]), min(outside[sought]))
        for entry, scores, positives, negatives in zip(by_class, per_class, within, outside, strict=True):
            entry["ci"] = _intervals(scores, patients, positives, negatives)
    return summary | {
        "per_class": dict(zip(classes, by_class, strict=True)),
        "confusion": np.bincount(rows.truth * k + rows.prediction, minlength=k * k).reshape(k, k).tolist(),
        "counts": {"images": offered, "scored": len(rows.truth), "patients": patients},
    }


def summarise_by(
    outcomes: Outcomes, classes: Sequence[str], keys: Sequence[object], intervals: bool
) -> dict[str, Summary]:
    """A summary for the rows of each key, in the keys' sorted order. Rows whose key is None are in none."""
    rows: dict[Any, list[int]] = {}
    for row, key in enumerate(keys):
        if key is not None:
            rows.setdefault(key, []).append(row)
    return {str(key): summarise(outcomes.take(np.array(rows[key])), classes, intervals) for key in sorted(rows)}


def renumber(outcomes: Outcomes) -> tuple[Outcomes, int]:
    """Number the patients of these rows from zero, and count them."""
    present, patients = np.unique(outcomes.patients, return_inverse=True)
    return replace(outcomes, patients=patients), len(present)


def plain(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def _estimates(scores: Scores) -> Summary:
    return {name: plain(scores[name][0]) for name in METRICS if name in scores}


def _intervals(scores: Scores, patients: int, positives: int, negatives: int) -> dict[str, list[float] | None]:
    trials = {
        "accuracy": patients,
        "sensitivity": positives,
        "false_negative_rate": positives,
        "specificity": negatives,
        "false_positive_rate": negatives,
        "auc": min(positives, negatives),  # the number of pairs that share no patient
    }
    bounds = {name: interval(scores[name], centred=name == "ece") for name in METRICS if name in scores}
    return {name: never_certain(pair, trials.get(name)) for name, pair in bounds.items()}
