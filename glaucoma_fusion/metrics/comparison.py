"""Is the fusion better than its best member? Paired, and by patient."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import gammaln

from glaucoma_fusion.metrics.bootstrap import draw_counts, interval
from glaucoma_fusion.metrics.probabilities import ABSTAINED
from glaucoma_fusion.metrics.scores import Outcomes, score
from glaucoma_fusion.metrics.summary import Summary, plain, renumber

RIVAL_COVERAGE = 0.9  # of the best coverage: a member that answers only the easy rows is not the best one


def compare_with_best(
    fusion: Outcomes, members: Mapping[str, Outcomes], summaries: Mapping[str, Summary]
) -> dict[str, Any]:
    """Per metric: the best member, and the fusion's lead on the rows that both answer, with interval and p-value."""
    most = max(summary["counts"]["scored"] for summary in summaries.values())
    comparison: dict[str, Any] = {"accuracy": None, "auc": None}
    for metric in comparison:
        rivals = {
            name: summary[metric]
            for name, summary in summaries.items()
            if summary[metric] is not None and summary["counts"]["scored"] >= RIVAL_COVERAGE * most
        }
        if len(members) < 2 or not rivals:
            continue
        best = max(rivals, key=rivals.__getitem__)
        shared = members[best].prediction != ABSTAINED
        (ours, patients), (theirs, _) = renumber(fusion.take(shared)), renumber(members[best].take(shared))
        counts = draw_counts(patients)
        lead = score(ours, counts)[0][metric] - score(theirs, counts)[0][metric]
        if metric == "accuracy":
            gains = (ours.prediction == ours.truth).astype(int) - (theirs.prediction == theirs.truth)
            p_value = sign_flip_test(np.bincount(ours.patients, gains).astype(int))
        else:
            p_value = bootstrap_test(lead[1:])
        comparison[metric] = {"member": best, "difference": plain(lead[0]), "ci": interval(lead), "p_value": p_value}
    return comparison


def sign_flip_test(gains: np.ndarray) -> float:
    """Exact two-sided p-value that each patient's gain is as likely a loss. One image a patient: McNemar's test."""
    chances = np.ones(1)  # of each possible sum of the gains that come out positive
    for size, count in zip(*np.unique(np.abs(gains[gains != 0]), return_counts=True), strict=True):
        heads = np.arange(count + 1)
        step = np.zeros(size * count + 1)
        step[::size] = np.exp(gammaln(count + 1) - gammaln(heads + 1) - gammaln(count - heads + 1) - count * np.log(2))
        chances = np.convolve(chances, step)
    totals = 2 * np.arange(len(chances)) - (len(chances) - 1)
    return min(float(chances[np.abs(totals) >= abs(gains.sum())].sum()), 1.0)


def bootstrap_test(leads: np.ndarray) -> float:
    leads = leads[~np.isnan(leads)]
    return min(2 * (1 + int(min((leads <= 0).sum(), (leads >= 0).sum()))) / (1 + len(leads)), 1.0)
