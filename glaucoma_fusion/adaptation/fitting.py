"""From the members' answers on labelled photographs to new heads and a fusion's plan. It reads no file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glaucoma_fusion.adaptation.heads import HeadSearch, MemberRows
from glaucoma_fusion.data.folds import stratified_group_folds
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.fusion.cross_fitting import FusionPlan, cross_fit, fit_fuser
from glaucoma_fusion.fusion.rules import Fuser, Target
from glaucoma_fusion.metrics.predictions import Predictions
from glaucoma_fusion.metrics.probabilities import ABSTAINED
from glaucoma_fusion.networks.linear_head import LinearHead
from glaucoma_fusion.recipes.training_data import Targets, are_stages
from glaucoma_fusion.system.wording import counted

FOLDS = 5
MIN_PATIENTS = 3  # healthy ones, and diseased ones
LISTED_TARGETS = (
    *(Target("sensitivity", value) for value in (0.98, 0.95, 0.9, 0.8)),
    *(Target("specificity", value) for value in (0.9, 0.95, 0.98)),
)


@dataclass(frozen=True, eq=False)
class Fitted:
    heads: dict[str, LinearHead]  # of the members that are refitted
    heads_tried: bool
    members: dict[str, Predictions]  # out of fold, under the chosen heads
    plan: FusionPlan


def fit(
    members: Mapping[str, MemberRows],
    rows: Predictions,
    sources: Sequence[str],
    base: Fuser,
    target: Target,
    *,
    nested: bool = True,
) -> Fitted:
    """Choose and fit the heads. `rows` gives the images, labels and groups.

    With `nested`, each fold's scores come from a choice that was made without it.
    """
    truth, patients, k = rows.truth(), rows.patients(), len(rows.classes)
    answered = np.any([member.answered for member in members.values()], axis=0)
    folds = stratified_group_folds(np.where(answered, truth, k), patients, FOLDS)
    _check_enough(truth[answered] > 0, patients[answered], folds[answered])
    targets = Targets(k, truth, np.unique(sources, return_inverse=True)[1], ordered=are_stages(rows.classes))
    search = HeadSearch(members, base, targets, patients, folds)
    chosen, plan = search.choose(), FusionPlan(target, base)
    if nested:
        choices = [search.choose(fold) for fold in np.unique(folds).tolist()]
        by_fold = {name: np.array([choice.probabilities[name] for choice in choices]) for name in members}
        plan = replace(plan, nested=by_fold, mixed_heads=len({choice.refitted for choice in choices}) > 1)
    return Fitted(
        {name: search.fit(name) for name in chosen.refitted},
        bool(search.candidates),
        {name: replace(rows, probabilities=each, folds=folds.tolist()) for name, each in chosen.probabilities.items()},
        plan,
    )


def threshold_table(fitted: Fitted, rule: str) -> list[dict[str, Any]]:
    """For the plan's target and the usual ones: the threshold for new images, and what it does out of fold."""
    truth, table = next(iter(fitted.members.values())).truth(), []
    for target in dict.fromkeys((fitted.plan.target, *LISTED_TARGETS)):
        assert target
        plan = replace(fitted.plan, target=target)
        prediction = cross_fit(fitted.members, plan=plan).fused[rule].prediction
        referred, diseased = (each[prediction != ABSTAINED] > 0 for each in (prediction, truth))
        table.append(
            {
                "target": str(target),
                "chosen": target == fitted.plan.target,
                "threshold": fit_fuser(fitted.members, rule, plan).threshold(target),
                "sensitivity": float(referred[diseased].mean()),
                "specificity": float(1 - referred[~diseased].mean()),
                "referrals_per_1000": float(1000 * referred.mean()),
                "misses_per_1000": float(1000 * (diseased & ~referred).mean()),
            }
        )
    return sorted(table, key=lambda row: row["threshold"])


def _check_enough(diseased: np.ndarray, patients: np.ndarray, folds: np.ndarray) -> None:
    healthy, ill = (len(np.unique(patients[rows])) for rows in (~diseased, diseased))
    if min(healthy, ill) < MIN_PATIENTS or any(len(np.unique(folds[rows])) < 2 for rows in (~diseased, diseased)):
        raise GfuseError(
            f"The labels are too few to adapt to: the model answers for {counted(healthy, 'healthy patient')} and "
            f"{counted(ill, 'diseased patient')}. It takes at least {MIN_PATIENTS} of each, and dozens to be of use."
        )
