"""Is another rule, or a single member, clearly better than the fusion in use?"""

from collections.abc import Collection, Mapping
from typing import Any

from glaucoma_fusion.metrics.comparison import RIVAL_COVERAGE, SIGNIFICANCE, Difference, paired_differences
from glaucoma_fusion.metrics.scores import Outcomes

TESTED: tuple[str, ...] = ("accuracy", "auc")
LEAST_LEAD = 0.005  # two rules can rank so alike that a lead in the fourth decimal is significant


def better_rivals(
    fusion: Outcomes, rules: Mapping[str, Outcomes], members: Mapping[str, Outcomes], auc_only: Collection[str] = ()
) -> dict[str, Any]:
    """The number of tests, and the rivals that lead after Bonferroni's correction for it, the surest first.

    `rules` are the rules not in use. `auc_only` names members whose decisions are not comparable with the fusion's.
    """
    answered = len(fusion.answered().truth)
    rivals = [("rule", name, model, TESTED) for name, model in rules.items()]
    rivals += [
        ("member", name, model, ("auc",) if name in auc_only else TESTED)
        for name, model in members.items()
        if len(members) > 1 and len(model.answered().truth) >= RIVAL_COVERAGE * answered
    ]
    tests, better = sum(len(metrics) for *_, metrics in rivals), []
    for kind, name, model, metrics in rivals:
        found = paired_differences(model, fusion, (*metrics, "balanced_accuracy"))
        if any(_trails(found[metric]) for metric in metrics):
            continue
        leads = [metric for metric in metrics if _leads(found[metric], SIGNIFICANCE / tests)]
        # Accuracy can be won by ignoring a rare class.
        if "accuracy" in leads and (found["balanced_accuracy"].difference or 0) < 0:
            leads.remove("accuracy")
        if leads:
            entry = {"kind": kind, "name": name, "metric": leads[0], "images": len(model.answered().truth)}
            better.append(entry | found[leads[0]].to_json())
    return {"tests": tests, "better": sorted(better, key=lambda rival: rival["p_value"])}


def _leads(test: Difference, level: float) -> bool:
    return test.p_value is not None and test.p_value < level and (test.difference or 0) >= LEAST_LEAD


def _trails(test: Difference) -> bool:
    return test.p_value is not None and test.p_value < SIGNIFICANCE and (test.difference or 0) <= -LEAST_LEAD
