"""Is one model better than another? Paired on the same images, and by patient."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from scipy.special import gammaln, ndtri, stdtr, stdtrit

from glaucoma_fusion.metrics.bootstrap import TAIL, draw_counts, interval, never_certain
from glaucoma_fusion.metrics.probabilities import ABSTAINED, disease_score
from glaucoma_fusion.metrics.scores import Outcomes, roc_scores, score
from glaucoma_fusion.metrics.summary import Summary, plain, renumber

SIGNIFICANCE = 2 * TAIL
RIVAL_COVERAGE = 0.9  # of the best coverage: a member that answers only the easy rows is not the best one
DIGITS = 12  # of a difference: beyond them, equal scores differ by the order in which they were summed


@dataclass(frozen=True)
class Difference:
    """One metric of two models on the same images. What is undefined there is None."""

    a: float | None
    b: float | None
    difference: float | None  # a minus b
    ci: list[float] | None
    p_value: float | None  # two-sided

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def paired_differences(a: Outcomes, b: Outcomes, metrics: Sequence[str]) -> dict[str, Difference]:
    """Each metric's difference on the rows that both answer. The two must hold the same rows, labels and patients."""
    shared = (a.prediction != ABSTAINED) & (b.prediction != ABSTAINED)
    (a, patients), (b, _) = renumber(a.take(shared)), renumber(b.take(shared))
    counts, k = draw_counts(patients), a.probabilities.shape[1]
    ours, theirs = score(a, counts)[0], score(b, counts)[0]
    gains = (a.prediction == a.truth).astype(int) - (b.prediction == b.truth)
    # The metrics that are the share of right answers among some rows. They have an exact test.
    shares = {"accuracy": np.ones(len(gains), bool)}
    if k == 2:
        shares |= {"sensitivity": a.truth == 1, "specificity": a.truth == 0}
    rarest = min(len(np.unique(a.patients[a.truth == index])) for index in range(k))
    found = {}
    for metric in metrics:
        leads = (ours[metric] - theirs[metric]).round(DIGITS)
        if np.isnan(leads[0]):
            bounds, p_value = None, None
        elif metric in shares:
            rows = shares[metric]
            by_patient = np.unique(a.patients[rows], return_inverse=True)[1]
            net = np.bincount(by_patient, gains[rows]).astype(int)
            bounds, p_value = share_interval(net, np.bincount(by_patient)), sign_flip_test(net)
        else:
            bounds, p_value = bootstrap_t(leads, patients if metric == "brier" else rarest)
        found[metric] = Difference(plain(ours[metric][0]), plain(theirs[metric][0]), plain(leads[0]), bounds, p_value)
    return found


def share_interval(gains: np.ndarray, images: np.ndarray) -> list[float]:
    """The 95% interval of sum(gains) / sum(images), from each patient's net gain and number of images.

    Models disagree on few images, and resampling those few understates the spread. So one patient who gains and one
    who loses are added. With one image a patient this is Bonett and Price's interval for paired proportions.
    """
    size = images.mean()
    gains, images = np.append(gains, [size, -size]), np.append(images, [size, size])
    centre = gains.sum() / images.sum()
    margin = ndtri(1 - TAIL) * np.sqrt(((gains - centre * images) ** 2).sum()) / images.sum()
    return np.clip([centre - margin, centre + margin], -1, 1).tolist()


def bootstrap_t(leads: np.ndarray, patients: int) -> tuple[list[float] | None, float | None]:
    """The 95% interval and p-value of `leads[0]`, by Student's t with the standard error of the resamples `leads[1:]`.

    `patients` is how many the spread rests on. Unlike a count of resamples, this p-value has no floor.
    """
    resampled = leads[1:][~np.isnan(leads[1:])]
    if patients < 2 or not np.ptp(resampled):  # an interval of no width would claim certainty
        return None, 1.0 if leads[0] == 0 else None
    error = resampled.std() * np.sqrt(patients / (patients - 1))
    margin = stdtrit(patients - 1, 1 - TAIL) * error
    return [float(leads[0] - margin), float(leads[0] + margin)], float(2 * stdtr(patients - 1, -abs(leads[0]) / error))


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
        lead = paired_differences(fusion, members[best], [metric])[metric]
        comparison[metric] = {"member": best, "difference": lead.difference, "ci": lead.ci, "p_value": lead.p_value}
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

    pairs = min(len(np.unique(rows.patients[side])) for side in (diseased, ~diseased))

    def entry(values: np.ndarray) -> Summary:
        return {"auc": plain(values[0]), "ci": {"auc": never_certain(interval(values), pairs)}}

    baseline, ours = auc(cdr[shared]), auc(disease_score(rows.ranking))
    leads = (ours - baseline).round(DIGITS)
    bounds, p_value = bootstrap_t(leads, pairs)
    return {
        **entry(baseline),
        "counts": {"scored": len(rows.truth), "patients": patients},
        "fusion": entry(ours),
        "comparison": {"difference": plain(leads[0]), "ci": bounds, "p_value": p_value} if bounds else None,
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
