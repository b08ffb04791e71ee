"""From members' probabilities to the files of a result folder."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.fusion.cross_fitting import AS_IN_TRAINING, FusionPlan, apply_fitted, cross_fit, fit_fuser
from glaucoma_fusion.fusion.joining import join_rows
from glaucoma_fusion.fusion.promises import too_few_labels
from glaucoma_fusion.fusion.rules import Fused, Fuser
from glaucoma_fusion.metrics.bootstrap import resample_count
from glaucoma_fusion.metrics.cdr_table import CDR_FILE, write_cdr
from glaucoma_fusion.metrics.comparison import compare_with_best, compare_with_cdr
from glaucoma_fusion.metrics.patients import worst_eyes
from glaucoma_fusion.metrics.plot_data import PLOT_DATA_FILE, DiscPlace, collect_plot_data
from glaucoma_fusion.metrics.predictions import SCORE_PREFIX, Predictions, number_cells, write_predictions
from glaucoma_fusion.metrics.probabilities import ABSTAINED
from glaucoma_fusion.metrics.result import Metrics as Metrics
from glaucoma_fusion.metrics.rivals import better_rivals
from glaucoma_fusion.metrics.scores import Outcomes
from glaucoma_fusion.metrics.subgroups import DETAILS_FILE, subgroups, write_details
from glaucoma_fusion.metrics.summary import Summary, summarise, summarise_by
from glaucoma_fusion.system.storage import write_json
from glaucoma_fusion.system.wording import some

ALL_ABSTAIN = "every member abstains"
RESULT_FILES = ("predictions.csv", "metrics.json", DETAILS_FILE, CDR_FILE, PLOT_DATA_FILE)  # and fusion.json, if fitted


@dataclass(frozen=True)
class ScoredFusion:
    fused: Predictions  # with the fused probabilities
    fusion: Outcomes
    members: Mapping[str, Outcomes]
    uncertain: np.ndarray
    statuses: Sequence[str]
    metrics: Metrics


def write_results(
    folder: Path,
    members: Mapping[str, Predictions],
    *,
    rule: str | None = None,
    fuser: Fuser | None = None,
    details: Sequence[Sample] = (),
    statuses: Mapping[str, str] | None = None,
    undiagnosed: int = 0,
    specificity: float | None = None,
    prevalence: float | None = None,
    notes: Sequence[str] = (),
    pictures: bool = True,
    cdr: Mapping[str, float] | None = None,
    discs: Mapping[str, DiscPlace] | None = None,
    has_patients: bool | None = None,
    plan: FusionPlan = AS_IN_TRAINING,
) -> Metrics:
    """Write predictions.csv, metrics.json and what the report shows, and return the metrics.

    Without `fuser`, the rows are scored by cross-fitting under `plan`, and the fusion for new images goes to
    fusion.json. With it nothing is fitted.
    `details` gives the subgroups, and the files of which `pictures` keeps thumbnails.
    `statuses` says, by image, why all members abstain; `undiagnosed` counts such images that have no row at all.
    `cdr` is the vertical CDR by image, for the baseline "CDR alone". `discs`, by image, lets the worst errors be
    shown as disc crops. `has_patients` says whether the groups are patients or only copies, where `details` cannot.
    """
    members, _ = join_rows(members)
    results = compute_results(
        members,
        rule=rule,
        fuser=fuser,
        details=details,
        statuses=statuses,
        undiagnosed=undiagnosed,
        specificity=specificity,
        prevalence=prevalence,
        notes=notes,
        cdr=cdr,
        has_patients=has_patients,
        plan=plan,
    )
    extra: dict[str, Sequence[object]] = {
        "status": results.statuses,
        "uncertain": results.uncertain.astype(int).tolist(),
    }
    for name, values in zip(results.fused.classes, results.fusion.ranking.T, strict=True):
        extra[SCORE_PREFIX + name] = number_cells(values)
    write_predictions(folder / "predictions.csv", results.fused, results.fusion.prediction, extra)
    if fuser is None:
        write_json(folder / "fusion.json", fit_fuser(members, results.metrics["rule"], plan).to_json())
    if details:
        write_details(folder, details)
    if measured := {image: value for image, value in (cdr or {}).items() if np.isfinite(value)}:
        write_cdr(folder, measured)
    paths = {sample.image: sample.path for sample in details} if pictures else {}
    plot_data = collect_plot_data(results.fused, results.fusion, results.members, paths, discs or {}, prevalence)
    write_json(folder / PLOT_DATA_FILE, plot_data)
    write_json(folder / "metrics.json", results.metrics)
    return results.metrics


def compute_results(
    members: Mapping[str, Predictions],
    *,
    rule: str | None = None,
    fuser: Fuser | None = None,
    details: Sequence[Sample] = (),
    statuses: Mapping[str, str] | None = None,
    undiagnosed: int = 0,
    specificity: float | None = None,
    prevalence: float | None = None,
    notes: Sequence[str] = (),
    cdr: Mapping[str, float] | None = None,
    has_patients: bool | None = None,
    plan: FusionPlan = AS_IN_TRAINING,
) -> ScoredFusion:
    """What `write_results` writes, for members whose rows are already joined."""
    first = next(iter(members.values()))
    if first.labels is None or not len(first.images):
        raise GfuseError("there is nothing to score: no image has a label. A predictions file needs a label column")
    classes, truth, patients = tuple(first.classes), first.truth(), first.patients()
    chosen = fuser or Fuser("vote", classes, tuple(members), target=plan.target, adapted=plan.base is not None)
    chosen = replace(chosen, rule=rule or chosen.rule)
    target = chosen.target_for(specificity)
    promised = {"sensitivity": None, "specificity": None} | ({target.metric: target.value} if target else {})
    keys = subgroups(first.images, {sample.image: sample for sample in details})
    by_source = _folds_are_sources(first, keys.get("source"))
    if fuser:
        fusions = apply_fitted(fuser, members, specificity, prevalence)
    else:
        fusions = cross_fit(members, specificity, prevalence, by_source, plan)

    def outcomes(fused: Fused) -> Outcomes:
        return Outcomes(truth, fused.prediction, fused.probabilities, patients, fused.scores)

    def alone(name: str) -> Fused | None:
        """A member as a fusion of one, with its own calibration and threshold. None where these are not to be had."""
        try:
            if fuser is None:
                return cross_fit({name: members[name]}, specificity, prevalence, by_source, plan).fused[chosen.rule]
            if name not in fuser.alone:
                return None
            own = replace(fuser.alone[name], rule=chosen.rule)
            return own.apply({name: members[name].probabilities}, specificity, prevalence)
        except GfuseError:  # it answered no image to set a threshold on
            return None

    def unfitted(name: str) -> Fused:
        return Fuser("mean", classes, (name,)).apply({name: members[name].probabilities})

    def in_full(model: Outcomes) -> Summary:
        summary = summarise(model, classes, undiagnosed=undiagnosed)
        if first.folds is not None:
            summary["folds"] = summarise_by(model, classes, first.folds, intervals=False)
        if "source" in keys:
            summary["sources"] = summarise_by(model, classes, keys["source"], intervals=False)
        return summary

    by_rule = {name: outcomes(fused) for name, fused in fusions.fused.items()}
    singles = {name: alone(name) for name in members}
    by_member = {name: outcomes(fused or unfitted(name)) for name, fused in singles.items()}
    fusion, uncertain = by_rule[chosen.rule], fusions.fused[chosen.rule].uncertain
    member_summaries = {name: in_full(model) for name, model in by_member.items()}
    row_statuses = [
        (statuses or {}).get(image, ALL_ABSTAIN) if index == ABSTAINED else "ok"
        for image, index in zip(first.images, fusion.prediction, strict=True)
    ]
    summary = in_full(fusion)
    comparison = compare_with_best(fusion, by_member, member_summaries)
    fitted_decisions = target is not None or (chosen.rule == "stack" and fusions.learnt)
    unlike = [name for name, fused in singles.items() if fused is None and fitted_decisions]
    if unlike:
        comparison["accuracy"] = None
        notes = [
            *notes,
            f"The fusion decides by a fitted threshold, and there is none for {some(unlike)}. Only the AUCs compare.",
        ]
    if target and fuser is None and (chosen.adapted or target.metric == "sensitivity"):
        notes, counted_specificity = [*notes, *too_few_labels(target, fusion)], None
    else:
        counted_specificity = promised["specificity"]
    if has_patients is None:
        has_patients = not details or any(sample.patient for sample in details)
    other_rules = {name: model for name, model in by_rule.items() if name != chosen.rule}
    metrics = {
        "classes": list(classes),
        "rule": chosen.rule,
        "members": member_summaries,
        "fusion": summary,
        "rules": {name: summarise(model, classes, undiagnosed=undiagnosed) for name, model in by_rule.items()},
        "by_patient": _by_patient(fusion, by_member, classes) if has_patients else None,
        "comparison": comparison,
        "rivals": better_rivals(fusion, other_rules, by_member, unlike),
        "cdr_alone": compare_with_cdr(fusion, np.array([(cdr or {}).get(i, np.nan) for i in first.images], float)),
        "subgroups": {kind: summarise_by(fusion, classes, values, intervals=True) for kind, values in keys.items()},
        "uncertain": int(uncertain.sum()),
        "undiagnosed": dict(Counter(status for status in row_statuses if status != "ok").most_common()),
        "protocol": {
            "cross_fitted": fuser is None,
            "folds": len(set(() if first.folds is None else first.folds)),
            "learnt": fusions.learnt,
            "calibrated": fusions.calibrated,
            "ranked_before_calibration": fusions.calibrated and not plan.mixed_heads,
            "resamples": resample_count(summary["counts"]["patients"]),
            "adapted": chosen.adapted,
            **promised,
            "prevalence": prevalence,
        },
        "notes": [*notes, *fusions.notes, *_caveats(classes, truth, fusions.healthy, counted_specificity, prevalence)],
    }
    reported = replace(first, probabilities=fusion.probabilities)
    return ScoredFusion(reported, fusion, by_member, uncertain, row_statuses, Metrics(metrics))


def _by_patient(fusion: Outcomes, members: Mapping[str, Outcomes], classes: Sequence[str]) -> dict[str, Any] | None:
    """The scores with a row per patient. None where no patient has two images, since they are then the same."""
    if len(np.unique(fusion.patients)) == len(fusion.patients):
        return None
    return {
        "fusion": summarise(worst_eyes(fusion), classes),
        "members": {name: summarise(worst_eyes(member), classes) for name, member in members.items()},
    }


def _folds_are_sources(rows: Predictions, sources: Sequence[str | None] | None) -> bool:
    if rows.folds is None or sources is None or len(set(rows.folds)) < 2:
        return False
    return len(set(zip(sources, rows.folds, strict=True))) == len(set(sources))


def _caveats(
    classes: Sequence[str], truth: np.ndarray, healthy: int, specificity: float | None, prevalence: float | None
) -> list[str]:
    notes = []
    absent = [name for index, name in enumerate(classes) if index not in truth]
    if absent:
        notes.append(f"No image is of the class {' or '.join(absent)}, so the metrics that need it are undefined.")
    if specificity is not None and specificity > healthy / (healthy + 1):
        notes.append(
            f"The threshold rests on {healthy} healthy images, which can promise a specificity of "
            f"{healthy / (healthy + 1):.1%} at most, not {specificity:.1%}."
        )
    if prevalence is not None:
        notes.append(
            f"The probabilities are adjusted to a prevalence of {prevalence * 100:g}%. Calibration error, Brier score "
            f"and predictive values are measured on these images, of which {np.mean(truth > 0):.0%} are diseased."
        )
    return notes
