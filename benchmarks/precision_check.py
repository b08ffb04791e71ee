"""Holds the fast path to its rule: `python -m benchmarks.precision_check DATA...`.

Each set is cross-validated with the three large default networks and no other voter. Beside float32 stand the fast
path, and the fast path's heads on features in float32, as when a run moves to another machine. It exits with 1 if a set
breaks the rule.
"""

import os
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from benchmarks.rule import LEGEND, Change, Scored
from glaucoma_fusion import Settings
from glaucoma_fusion.fusion.result_files import ScoredFusion, compute_results
from glaucoma_fusion.metrics.predictions import Predictions
from glaucoma_fusion.metrics.probabilities import softmax
from glaucoma_fusion.system.devices import cpu_has_bfloat16
from glaucoma_fusion.training.planning.plan import Plan, make_plan

SETTINGS = Settings(models=("resnet50", "densenet201", "inception_resnet_v2"), recipe="quick")
# The precision of the features that the heads learn from, and of those that they answer.
WAYS = {"exact": ("float32", "float32"), "fast": ("mixed", "mixed"), "moved": ("mixed", "float32")}


def cross_validate(plan: Plan) -> dict[str, Scored]:
    samples, members = plan.pictures.samples, defaultdict(dict)
    images, labels = [sample.image for sample in samples], [sample.label for sample in samples]
    rows = Predictions(plan.classes, images, labels, np.empty(0), plan.groups, plan.folds.tolist())
    for spec in plan.specs:
        features = {}
        for precision in ("float32", "mixed"):
            os.environ["GFUSE_PRECISION"] = precision
            features[precision] = (member := plan.member(spec)).training_features(plan.data)
        for way, (fitted, answered) in WAYS.items():
            probabilities = np.full((len(samples), len(plan.classes)), np.nan)
            for job in (job for job in plan.jobs(spec) if job.fold is not None):
                head = member.fit_head(features[fitted][job.rows], member.targets(plan.data)[job.rows])
                probabilities[job.held_out] = softmax(head.logits(features[answered][job.held_out]))
            members[way][spec.name] = replace(rows, probabilities=probabilities)
    return {way: scored(compute_results(each)) for way, each in members.items()}


def scored(result: ScoredFusion) -> Scored:
    return Scored(result.metrics["fusion"]["auc"], result.fusion.prediction, result.fused.probabilities)


@click.command()
@click.argument("data", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def main(data: tuple[Path, ...]) -> None:
    if not cpu_has_bfloat16():
        raise click.ClickException("This processor has no bfloat16, so gfuse computes in float32 here.")
    print("| set | images | fast path beside float32 | its run in float32 beside itself |\n" + "|---" * 4 + "|")
    failed = False
    for each in data:
        plan = make_plan(each, SETTINGS, "cpu", {})
        results = cross_validate(plan)
        changes = Change.between(results["exact"], results["fast"]), Change.between(results["fast"], results["moved"])
        print(f"| {each.name} | {len(plan.pictures):,} | {changes[0]} | {changes[1]} |", flush=True)
        failed |= not all(change.holds for change in changes)
    print(f"\n{LEGEND}")
    sys.exit(failed)


main()
