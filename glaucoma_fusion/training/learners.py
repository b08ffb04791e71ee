"""Which learner trains a member, and how long it will take."""

from __future__ import annotations

import gc
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from glaucoma_fusion.members.clinical import FEATURES, clinical_features
from glaucoma_fusion.members.names import CLINICAL, DBN, GAN
from glaucoma_fusion.members.network import Network
from glaucoma_fusion.system.devices import mixed_precision
from glaucoma_fusion.training.feed import Feed
from glaucoma_fusion.training.jobs import Job, Learner
from glaucoma_fusion.training.linear import Clinical, Quick
from glaucoma_fusion.training.plan import Plan
from glaucoma_fusion.training.roster import Seat
from glaucoma_fusion.training.settings import VARIANTS, descends

if TYPE_CHECKING:
    from glaucoma_fusion.training.tuning import Paper

# Rough seconds of one core for each training row of a job, and a tuned step's cost in frozen passes.
ROW_SECONDS = {CLINICAL: 1e-4, DBN: 8e-3}
HEAD_ROW_SECONDS = 2e-3
TUNED_STEP = 0.3


def network_of(plan: Plan, seat: Seat) -> Network:
    assert seat.backbone and seat.weights
    activation = plan.settings.activation if seat.backbone.takes_activation else "relu"
    published = plan.trains_every_layer(seat)
    # From random weights, activations can outgrow float16.
    half = plan.device == "gpu" and published and seat.weights.kind != "random" and mixed_precision()
    return Network(seat.backbone, seat.weights, len(plan.classes), published, None, plan.device, activation, half)


def on_device(plan: Plan, seat: Seat) -> AbstractContextManager[object]:
    """Outside it, Keras steps on any GPU that it sees, wherever the weights were made."""
    if not descends(seat.kind, plan.settings.recipe):
        return nullcontext()  # spares the import of Keras
    from glaucoma_fusion.system.backend import keras

    return keras.device(plan.device)


def frozen_variants(plan: Plan, seat: Seat) -> int:
    """How many variants of each crop pass the frozen network before the folds start; 0 if nothing is frozen."""
    return VARIANTS[plan.settings.recipe] if seat.backbone and not plan.trains_every_layer(seat) else 0


def learner_of(plan: Plan, seat: Seat) -> Learner:
    pictures = plan.pictures
    if seat.backbone is None:
        rows = zip(pictures.samples, pictures.records, strict=True)
        measurements = np.array([clinical_features(FEATURES, sample, record.sighting) for sample, record in rows])
        if seat.kind == CLINICAL:
            return Clinical(measurements, plan.targets)
        from glaucoma_fusion.training.belief import DeepBelief

        return DeepBelief(measurements, plan.targets, plan.settings.search)
    if plan.trains_every_layer(seat):
        return _whole_learner(plan, seat)
    arguments = network_of(plan, seat), pictures, seat.view, plan.targets_of(seat), f"{seat.name}, frozen pass"
    if plan.settings.recipe == "quick":
        return Quick(*arguments)
    from glaucoma_fusion.training.tuning import Tuned

    return Tuned(*arguments, plan.schedule_of(seat))


def _whole_learner(plan: Plan, seat: Seat) -> Paper:
    from glaucoma_fusion.training.adversarial import Contest
    from glaucoma_fusion.training.descent import Descent
    from glaucoma_fusion.training.tuning import Paper

    network, settings, schedule = network_of(plan, seat), plan.settings, plan.schedule_of(seat)
    feed_of = partial(Feed, view=seat.view, side=network.backbone.size, augmentation=settings.augmentation_used)
    descent: Descent
    if seat.kind == GAN:
        outside = feed_of(plan.outside.pictures) if plan.outside else None
        descent = Contest(network, feed_of(plan.pictures), outside, schedule, settings.gan)
    else:
        descent = Descent(network.classifier.model, feed_of(plan.pictures), schedule)
    return Paper(descent, plan.targets, balanced=settings.recipe != "paper")


def estimate_seconds(plan: Plan, seat: Seat, jobs: Sequence[Job]) -> float:
    """From a few timed steps where every layer trains; otherwise a rough figure for one core and an empty cache."""
    if not jobs:
        return 0.0
    if plan.trains_every_layer(seat):
        with on_device(plan, seat):
            seconds = _whole_learner(plan, seat).estimate(jobs)
        release_memory()
        return seconds
    rows = sum(len(job.rows) for job in jobs)
    if seat.backbone is None:
        return rows * ROW_SECONDS[seat.kind]
    passes = float(plan.pictures.usable(seat.view).sum() * frozen_variants(plan, seat))
    if plan.settings.recipe == "tuned":
        passes += rows * plan.schedule_of(seat).epochs * TUNED_STEP
    return passes * seat.backbone.cost / 1000 + rows * HEAD_ROW_SECONDS


def release_memory() -> None:
    if keras := sys.modules.get("keras"):
        keras.backend.clear_session()
    gc.collect()
