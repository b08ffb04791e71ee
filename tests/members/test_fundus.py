"""The fundus member's Grad-CAM and export."""

import json
import re
import shutil
from pathlib import Path

import keras
import numpy as np
import pytest

from glaucoma_fusion import Predictor, export, predict
from glaucoma_fusion.data.sources import load_inputs
from glaucoma_fusion.explain import layers
from glaucoma_fusion.explain.target import targets_of


def test_gradcam_adds_up_to_the_score_and_has_the_cup_speak_for_glaucoma_and_the_rim_for_health(other_eyes):
    predictor, samples = Predictor(), load_inputs(other_eyes)
    answered = list(predictor.answers([samples[0], samples[-1]]))
    assert {answer.prediction for _, answer in answered} == {"normal", "glaucoma"}
    for case, answer in answered:
        [target] = targets_of(case, predictor.networks, predictor.classes, answer.prediction)
        [network] = target.networks
        [cells] = network.gradcam(target.crop, target.contrast)
        at_mean = network.head.logits(network.head.mean[None])[0] @ target.contrast
        assert cells.sum() == pytest.approx(target.scores([target.crop])[0] - at_mean, abs=1e-3)
        heat = layers.gradcam(target)
        disc, cup = np.kron(
            network.model.run(target.crop).probabilities.transpose(2, 0, 1) > 0.5, np.ones((2, 2), bool)
        )
        on_cup, on_rim = heat[cup].mean(), heat[disc & ~cup].mean()
        assert on_cup > 2 * on_rim if answer.prediction == "glaucoma" else on_rim > 0 > on_cup


def test_the_documented_example_gives_the_members_probability_from_the_export(other_eyes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(load_inputs(other_eyes)[0].path, "eye.jpg")
    [answer], out = predict("eye.jpg"), export(out="DIR")
    page = (Path(__file__).parents[2] / "docs" / "export.md").read_text(encoding="utf-8")
    example = re.search(r"## The fundus network.*?```python\n(.*?)```", page, re.DOTALL)[1]
    disc, names = answer.to_json()["disc"], {}
    exec(example.replace("412.0, 305.5, 118.0", "{x}, {y}, {diameter}".format(**disc)), names)
    assert names["probabilities"][1] == pytest.approx(answer.members["fundus"]["glaucoma"], abs=0.02)

    member = json.loads((out / "export.json").read_text())["members"]["fundus"]
    model = keras.saving.load_model(out / member["keras"])
    assert model.input.name == member["input"]
    np.testing.assert_allclose(model(names["view"][None])[0], names["both"][0], atol=1e-3)
