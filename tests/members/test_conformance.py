"""What every member must do. The costly ones run only with GFUSE_TEST_ALL=1."""

import json
import os
from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load_file

from glaucoma_fusion import Predictor, Settings, load_data, train
from glaucoma_fusion.fusion.reading import read_predictions
from glaucoma_fusion.networks.registry import BACKBONES
from glaucoma_fusion.networks.weights import WeightsUnavailable, resolve
from glaucoma_fusion.training.learners import learner_of
from glaucoma_fusion.training.plan import make_plan
from glaucoma_fusion.training.settings import MEMBERS

CHEAP = ("clinical", "dbn", "cnn3", "cnn6", "ssgan", "alexnet", "squeezenet")


def settings_for(name):
    if name in CHEAP:
        return Settings(models=CHEAP, recipe="quick", folds=2, seed=3, epochs=2, activation="trish_trainable")
    try:
        resolve(BACKBONES[name])
    except WeightsUnavailable:
        return Settings(models=(name, "clinical"), recipe="quick", folds=2, weights={name: "none"})
    return Settings(models=(name, "clinical"), folds=2)


@pytest.fixture(scope="module")
def runs():
    return {}


@pytest.fixture(scope="module", params=MEMBERS if os.environ.get("GFUSE_TEST_ALL") else CHEAP)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def trained(name, runs, other_eyes, tmp_path_factory):
    """The run folder, its plan, and its answers for the training images."""
    settings = settings_for(name)
    if settings.models not in runs:
        folder = tmp_path_factory.mktemp("conformance")
        train(other_eyes, folder, settings, device="cpu")
        answers = [answer for _, answer in Predictor(folder).answers(load_data(other_eyes)[0])]
        runs[settings.models] = folder, make_plan(other_eyes, settings, "cpu", {}), answers
    return runs[settings.models]


@pytest.fixture(scope="module")
def refit(name, trained):
    """The last job again, by a learner that has done no other, and scored on its own rows."""
    plan = trained[1]
    (seat,) = (seat for seat in plan.seats if seat.name == name)
    job = plan.jobs(seat)[-1]
    return learner_of(plan, seat).fit(replace(job, held_out=job.rows))


def test_it_gives_each_held_out_image_probabilities_that_sum_to_one(name, trained):
    probabilities = read_predictions(trained[0] / "members" / name / "predictions.csv")[0].probabilities
    assert probabilities.shape == (12, 2)
    assert probabilities.min() >= 0
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)


def test_it_is_scored_and_votes(name, trained):
    folder, _, answers = trained
    assert name in json.loads((folder / "metrics.json").read_text())["members"]
    assert all(answer.status == "ok" and name in answer.votes for answer in answers)


def test_the_same_seed_learns_the_same_weights_whatever_ran_before(name, trained, refit):
    saved = load_file(trained[0] / "members" / name / "model.safetensors")
    assert saved.keys() == refit.tensors.keys()
    for key, tensor in saved.items():
        np.testing.assert_array_equal(tensor, refit.tensors[key], err_msg=key)


def test_reopened_it_predicts_what_was_fitted(name, trained, refit):
    predicted = [list(answer.members[name].values()) for answer in trained[2]]
    np.testing.assert_allclose(predicted, refit.probabilities, atol=2e-3)
