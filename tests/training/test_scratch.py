"""The networks that learn from scratch, and what feeds them."""

from dataclasses import replace

import numpy as np
import pytest

from glaucoma_fusion import Settings
from glaucoma_fusion.preprocessing.views import resize
from glaucoma_fusion.recipes import batch_loader
from glaucoma_fusion.training.planning.plan import make_plan

SETTINGS = Settings(models=("cnn6", "alexnet", "clinical", "dbn"), folds=3, epochs=20)


@pytest.fixture(scope="module")
def plan(eyes):
    return make_plan(eyes, SETTINGS, "cpu", {})


def first_fold(plan, **changes):
    plan = replace(plan, settings=replace(plan.settings, **changes))
    return plan.member(plan.specs[0]).fit(plan.data, plan.jobs(plan.specs[0])[0])


@pytest.fixture(scope="module")
def long_fit(plan):
    return first_fold(plan)


def test_it_learns_the_cup_of_synthetic_eyes(long_fit):
    assert long_fit.history.loss[-1] < long_fit.history.loss[0] / 2
    assert long_fit.history.held_out_accuracy[-1] > 0.8


def test_an_epoch_of_a_long_training_equals_a_training_that_stops_there(plan, long_fit):
    assert len(long_fit.by_epoch) == 20
    np.testing.assert_array_equal(long_fit.by_epoch[-1], long_fit.probabilities)
    np.testing.assert_array_equal(long_fit.by_epoch[2], first_fold(plan, epochs=3).probabilities)


def test_the_activation_and_the_seed_reach_the_network(plan, eyes):
    other = make_plan(eyes, replace(SETTINGS, activation="mish"), "cpu", {})
    seeded = make_plan(eyes, replace(SETTINGS, seed=1), "cpu", {})
    image = np.full((1, 32, 32, 3), 200, np.float32)
    logits = [np.asarray(p.member(p.specs[0]).network.classifier.model(image)).tobytes() for p in (plan, other, seeded)]
    assert len(set(logits)) == 3


@pytest.mark.parametrize(("recipe", "ratio"), [("quick", 1), ("paper", 3)])
def test_classes_weigh_the_same_except_under_paper(plan, recipe, ratio):
    plan = replace(plan, settings=replace(SETTINGS, recipe=recipe))
    normal, glaucoma = (np.flatnonzero(plan.targets.labels == label) for label in (0, 1))
    job = replace(plan.jobs(plan.specs[0])[0], rows=np.array([*normal[:6], *glaucoma[:2]]))
    training_set = plan.member(plan.specs[0]).recipe(plan.data).training_set(job)
    assert np.divide(*training_set.weights @ training_set.targets) == pytest.approx(ratio)


def test_every_kind_of_member_has_an_estimate_and_only_pretrained_ones_a_frozen_pass(plan):
    assert [plan.member(spec).has_frozen_pass for spec in plan.specs] == [False, True, False, False]
    assert all(0 < plan.member(spec).estimate_seconds(plan.data, plan.jobs(spec)) < np.inf for spec in plan.specs)


@pytest.mark.parametrize("augmentation", ["none", "mild", "strong"])
def test_the_feed_is_the_same_with_its_memory_full_and_plain_as_in_prediction(plan, monkeypatch, augmentation):
    rows, pictures = np.array([0, 1, 2, 0]), plan.pictures
    roomy = batch_loader.BatchLoader(pictures, "disc", 64, augmentation)
    monkeypatch.setattr(batch_loader, "MEMORY", 60_000)
    tight = batch_loader.BatchLoader(pictures, "disc", 64, augmentation)
    augmented = roomy(rows, np.random.default_rng(0))
    np.testing.assert_array_equal(augmented, tight(rows, np.random.default_rng(0)))
    assert sum(copy.nbytes for copy in tight._copies.values()) <= 60_000
    plain = [resize(pictures.framing.finish(pictures.crop(row, "disc"), "disc"), 64) for row in rows]
    np.testing.assert_array_equal(tight(rows, None), plain)
    assert np.array_equal(augmented, plain) == (augmentation == "none")
