"""Is the fusion better than its best member, and than the CDR alone? Paired, and by patient."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import gammaln

from glaucoma_fusion.metrics.bootstrap import draw_counts, interval, never_certain
from glaucoma_fusion.metrics.probabilities import ABSTAINED, disease_score
from glaucoma_fusion.metrics.scores import Outcomes, roc_scores, score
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


def compare_with_cdr(fusion: Outcomes, cdr: np.ndarray) -> dict[str, Any] | None:
    """The AUC of the vertical CDR as a score for disease, and the fusion's lead, on the rows that have both.

    `cdr` is NaN where it was not measured. With over two classes, both tell the healthy class from the rest.
    """
    shared = ~np.isnan(cdr) & (fusion.prediction != ABSTAINED)
    if not shared.any():
        return None
    rows, patients = renumber(fusion.take(shared))
    counts, diseased = draw_counts(patients), rows.truth > 0

    def auc(values: np.ndarray) -> np.ndarray:
        ranked = replace(rows, truth=diseased.astype(int), scores=np.column_stack([-values, values]))
        with np.errstate(invalid="ignore", divide="ignore"):
            return roc_scores(ranked, 1, counts)["auc"]

    def entry(values: np.ndarray) -> Summary:
        pairs = min(len(np.unique(rows.patients[side])) for side in (diseased, ~diseased))
        return {"auc": plain(values[0]), "ci": {"auc": never_certain(interval(values), pairs)}}

    baseline, ours = auc(cdr[shared]), auc(disease_score(rows.ranking))
    lead = ours - baseline
    test = {"difference": plain(lead[0]), "ci": interval(lead), "p_value": bootstrap_test(lead[1:])}
    return {
        **entry(baseline),
        "counts": {"scored": len(rows.truth), "patients": patients},
        "fusion": entry(ours),
        "comparison": test if test["ci"] else None,
    }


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
