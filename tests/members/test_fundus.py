"""The fundus member's Grad-CAM."""

import numpy as np
import pytest

from glaucoma_fusion import Predictor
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
