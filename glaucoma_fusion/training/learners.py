"""Which learner trains a member, and how long it will take."""

import gc
import sys
from collections.abc import Sequence

import numpy as np

from glaucoma_fusion.members.clinical import FEATURES, clinical_features
from glaucoma_fusion.members.network import Network
from glaucoma_fusion.training.jobs import Job, Learner
from glaucoma_fusion.training.linear import Clinical, Quick
from glaucoma_fusion.training.plan import Plan
from glaucoma_fusion.training.roster import Seat


def network_of(plan: Plan, seat: Seat) -> Network:
    assert seat.backbone and seat.weights
    return Network(seat.backbone, seat.weights, len(plan.classes), plan.settings.recipe == "paper", device=plan.device)


def frozen_variants(plan: Plan, seat: Seat) -> int:
    """How many variants of each crop pass the frozen network before the folds start; 0 if nothing is frozen."""
    return {"quick": 1, "tuned": 2, "paper": 0}[plan.settings.recipe] if seat.backbone else 0


def learner_of(plan: Plan, seat: Seat) -> Learner:
    pictures = plan.pictures
    if seat.backbone is None:
        rows = zip(pictures.samples, pictures.records, strict=True)
        return Clinical(np.array([clinical_features(FEATURES, s, record.sighting) for s, record in rows]), plan.targets)
    arguments = network_of(plan, seat), pictures, seat.view, plan.targets_of(seat)
    title = f"{seat.name}, frozen pass"
    if plan.settings.recipe == "quick":
        return Quick(*arguments, title)
    from glaucoma_fusion.training.tuning import Paper, Tuned

    return (
        Paper(*arguments, plan.schedule) if plan.settings.recipe == "paper" else Tuned(*arguments, title, plan.schedule)
    )


def estimate_seconds(plan: Plan, seat: Seat, jobs: Sequence[Job]) -> float:
    """For a network that trains every layer, from a few timed steps."""
    from glaucoma_fusion.training.tuning import Paper

    seconds = Paper(network_of(plan, seat), plan.pictures, seat.view, plan.targets, plan.schedule).estimate(jobs)
    release_memory()
    return seconds


def release_memory() -> None:
    if keras := sys.modules.get("keras"):
        keras.backend.clear_session()
    gc.collect()
