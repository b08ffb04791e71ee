"""What every member must do. The costly ones run only with GFUSE_TEST_ALL=1."""

import json
import os
from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load_file
from toy_member import TOY

from glaucoma_fusion import Predictor, Settings, explain_images, export, load_data, train
from glaucoma_fusion.ensemble.registry import ENTRIES
from glaucoma_fusion.fusion.reading import read_predictions
from glaucoma_fusion.networks.registry import BACKBONES
from glaucoma_fusion.networks.weights import WeightsUnavailable, resolve
from glaucoma_fusion.training.planning.plan import make_plan

CHEAP = ("clinical", "fundus", "dbn", "cnn3", "cnn6", "ssgan", "alexnet", "squeezenet", TOY.name)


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
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(ENTRIES, TOY.name, TOY)
        yield {}


@pytest.fixture(scope="module", params=(*ENTRIES, TOY.name) if os.environ.get("GFUSE_TEST_ALL") else CHEAP)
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
    """The last job again, by a member that has done no other, and scored on its own rows; and what it saves."""
    plan = trained[1]
    (spec,) = (spec for spec in plan.specs if spec.name == name)
    job = plan.jobs(spec)[-1]
    member = plan.member(spec)
    return member.fit(plan.data, replace(job, held_out=job.rows)), member.save()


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
    assert saved.keys() == refit[1].keys()
    for key, tensor in saved.items():
        np.testing.assert_array_equal(tensor, refit[1][key], err_msg=key)


def test_reopened_it_predicts_what_was_fitted(name, trained, refit):
    predicted = [list(answer.members[name].values()) for answer in trained[2]]
    np.testing.assert_allclose(predicted, refit[0].probabilities, atol=2e-3)


def test_a_new_kind_of_member_is_described_explained_and_exported_with_the_rest(runs, other_eyes, tmp_path):
    train(other_eyes, tmp_path / "run", Settings(models=(TOY.name, "clinical"), folds=2))
    assert "nearest neighbours" in (tmp_path / "run" / "report.html").read_text()
    [made] = explain_images(load_data(other_eyes)[0][0].path, tmp_path / "run", out=tmp_path / "maps").images
    assert TOY.name in made.answer.votes
    assert list(made.files) == ["sheet"]
    assert {path.stem for path in export(tmp_path / "run").glob("*.onnx")} == {"clinical"}
