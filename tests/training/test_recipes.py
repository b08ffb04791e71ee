import csv
import json
import random
import shutil
from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from glaucoma_fusion import Predictor, Settings, load_data, predict, train
from glaucoma_fusion.data.phantom import write_phantoms
from glaucoma_fusion.metrics.probabilities import softmax
from glaucoma_fusion.networks.registry import BACKBONES
from glaucoma_fusion.networks.weights import resolve

SMALL = Settings(models=("alexnet",), folds=2)
RECIPES = {
    "quick": replace(SMALL, recipe="quick"),
    "tuned": SMALL,
    "paper": replace(SMALL, recipe="paper", epochs=1, learning_rate=1e-4),
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory, eyes):
    folder = tmp_path_factory.mktemp("recipes")
    for name, settings in RECIPES.items():
        train(eyes, folder / name, settings)
    return folder


@pytest.mark.parametrize(
    ("recipe", "changed"),
    [("quick", set()), ("tuned", {"conv5"}), ("paper", {f"{kind}{n}" for kind in ("conv", "bn") for n in range(1, 6)})],
)
def test_each_recipe_changes_just_its_own_layers(runs, recipe, changed):
    first = resolve(BACKBONES["alexnet"]).tensors()
    kept = load_file(runs / recipe / "members/alexnet/model.safetensors")
    assert {name.split(".")[0] for name in first if not np.array_equal(first[name], kept[name])} == changed


@pytest.mark.parametrize("recipe", ["quick", "tuned"])
def test_recipe_learns_the_cup_of_synthetic_eyes(runs, recipe):
    assert json.loads((runs / recipe / "metrics.json").read_text())["fusion"]["auc"] > 0.85


@pytest.mark.parametrize("recipe", RECIPES)
def test_keras_and_the_compiled_network_agree_whatever_the_batch(runs, recipe, other_eyes):
    predictor = Predictor(runs / recipe)
    cases, answers = zip(*predictor.answers(load_data(other_eyes)[0][:4]), strict=True)
    member = predictor.networks["alexnet"]
    inputs = member.network.inputs([case.crops["disc"] for case in cases])
    model = member.network.classifier.model
    expected = [list(answer.members["alexnet"].values()) for answer in answers]
    np.testing.assert_allclose(softmax(np.asarray(model(inputs))), expected, atol=1e-3)
    np.testing.assert_allclose(softmax(np.asarray(model(inputs[:2]))), expected[:2], atol=1e-3)


@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_a_fold_done_alone_with_an_empty_cache_equals_one_done_in_turn(runs, recipe, eyes, tmp_path, monkeypatch):
    again = shutil.copytree(runs / recipe, tmp_path / "run")
    (again / "members/alexnet/jobs/1.json").unlink()
    monkeypatch.setenv("GFUSE_CACHE", str(tmp_path / "cache"))
    train(eyes, again, RECIPES[recipe])
    assert (again / "predictions.csv").read_text() == (runs / recipe / "predictions.csv").read_text()


@pytest.mark.parametrize("recipe", RECIPES)
def test_held_out_labels_never_reach_the_model_that_scores_them(eyes, tmp_path, recipe):
    def scores(name, flipped):
        with (tmp_path / f"{name}.csv").open("w", newline="") as file:
            rows = [(s.path, s.label, "test" if index < 12 else "train") for index, s in enumerate(load_data(eyes)[0])]
            swap = {"normal": "glaucoma", "glaucoma": "normal"}
            rows = [(path, swap[label] if flipped and part == "test" else label, part) for path, label, part in rows]
            csv.writer(file).writerows([("image", "label", "split"), *rows])
        settings = replace(RECIPES[recipe], split="published", models=("alexnet", "clinical"))
        train(tmp_path / f"{name}.csv", tmp_path / name, settings)
        with (tmp_path / name / "predictions.csv").open() as file:
            return [row["p_glaucoma"] for row in csv.DictReader(file)]

    honest = scores("honest", flipped=False)
    assert len(honest) == 12
    assert scores("flipped", flipped=True) == honest


def test_shuffled_labels_score_near_chance_under_every_rule(tmp_path):
    samples, _ = load_data(write_phantoms(tmp_path / "eyes", count=100, size=160, whole_field=False))
    labels = [sample.label for sample in samples]
    scores = []
    for seed, recipe in enumerate(("quick", "quick", "quick", "tuned")):
        random.Random(seed).shuffle(labels)
        with (tmp_path / "shuffled.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("image", "label"), *zip((s.path for s in samples), labels, strict=True)])
        settings = Settings(models=("alexnet", "clinical"), folds=3, recipe=recipe)
        metrics = train(tmp_path / "shuffled.csv", tmp_path / f"run{seed}", settings)
        scores.append([rule["auc"] for rule in metrics["rules"].values()])
    np.testing.assert_allclose(np.mean(scores, axis=0), 0.5, atol=0.12)  # one shuffle's AUC has a deviation of 0.08


def test_vgg19_trains_from_random_weights_and_from_a_file_that_the_run_then_needs_no_more(tmp_path, gfuse):
    data = write_phantoms(tmp_path / "eyes", count=8, size=160, whole_field=False)
    image = load_data(data)[0][0].path
    options = ("--models", "vgg19", "--recipe", "quick", "--folds", 2)
    gfuse("train", data, "--out", tmp_path / "random", *options, "--weights", "vgg19=none")
    file = shutil.copy(tmp_path / "random/members/vgg19/model.safetensors", tmp_path / "vgg19.safetensors")
    gfuse("train", data, "--out", tmp_path / "file", *options, "--weights", f"vgg19={file}")
    file.unlink()
    (random_answer,), (file_answer,) = predict(image, tmp_path / "random"), predict(image, tmp_path / "file")
    assert random_answer.status == "ok"
    assert file_answer.members == random_answer.members


def test_tuned_refuses_activations_that_its_cache_would_clip(gfuse, other_eyes, tmp_path):
    tensors = resolve(BACKBONES["alexnet"]).tensors()
    save_file({**tensors, "bn4.bias": np.full(256, 1e5, np.float32)}, tmp_path / "loud.safetensors")
    options = ("--models", "alexnet", "--folds", 2, "--weights", f"alexnet={tmp_path / 'loud.safetensors'}")
    assert "too large" in gfuse("train", other_eyes, "--out", tmp_path / "run", *options, status=1).stderr


def test_paper_says_first_how_long_it_will_take(gfuse, eyes, tmp_path):
    result = gfuse("train", eyes, "--out", tmp_path / "run", "--models", "alexnet", "--estimate", "--json")
    assert json.loads(result.stdout)["hours"]["alexnet"] > 0
    assert not (tmp_path / "run").exists()
