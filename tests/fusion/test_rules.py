import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glaucoma_fusion.errors import GfuseError, UsageError
from glaucoma_fusion.fusion.rules import Fuser, Logistic
from glaucoma_fusion.metrics.probabilities import ABSTAINED
from glaucoma_fusion.metrics.rule_names import RULES

TWO, STAGES = ("normal", "glaucoma"), ("normal", "early", "advanced")
NONE = [np.nan, np.nan]


def fuse_row(rows, rule="vote", specificity=None, prevalence=None, **learnt):
    members = {f"m{number}": np.array([row]) for number, row in enumerate(rows)}
    fuser = Fuser(rule, TWO if len(rows[0]) == 2 else STAGES, tuple(members), **learnt)
    fused = fuser.apply(members, specificity, prevalence)
    return fused.prediction[0], fused.probabilities[0], fused.uncertain[0]


def test_majority_outvotes_a_confident_member_and_the_row_is_uncertain():
    rows = [[0.45, 0.55], [0.45, 0.55], [0.99, 0.01]]
    prediction, probabilities, uncertain = fuse_row(rows)
    assert (prediction, uncertain) == (1, True)
    assert probabilities == pytest.approx([0.63, 0.37])
    assert fuse_row(rows, "mean")[0] == 0


@pytest.mark.parametrize(("p_disease", "uncertain"), [(0.35, False), (0.45, True), (0.55, True), (0.65, False)])
def test_a_lone_member_is_uncertain_on_both_sides_of_its_threshold(p_disease, uncertain):
    assert fuse_row([[1 - p_disease, p_disease]])[2] == uncertain


def test_agreeing_members_are_not_uncertain():
    assert not fuse_row([[0.2, 0.8], [0.3, 0.7]])[2]


@pytest.mark.parametrize(("sure", "unsure"), [(0, 1), (1, 0), (1, 2), (2, 1)])
def test_vote_tie_goes_to_higher_mean_probability(sure, unsure):
    def backing(index, probability):
        return np.where(np.arange(3) == index, probability, (1 - probability) / 2)

    rows = [backing(sure, 0.9)] * 2 + [backing(unsure, 0.5)] * 2 + [backing(3 - sure - unsure, 0.5)]
    assert fuse_row(rows)[0] == sure


def test_vote_tie_is_only_among_the_tied_classes():
    rows = [[0.51, 0, 0.49]] * 2 + [[0, 0.52, 0.48]] * 2 + [[0, 0, 1]]
    assert fuse_row(rows)[0] == 1


def test_full_tie_goes_to_the_more_severe_class():
    assert fuse_row([[0.7, 0.3], [0.3, 0.7]])[0] == 1
    assert fuse_row([[0.7, 0.2, 0.1]] * 2 + [[0.2, 0.7, 0.1]] * 2 + [[0.1, 0.1, 0.8]])[0] == 1
    assert fuse_row([[0.5, 0.5]], "mean")[0] == 1


def test_tie_is_broken_by_the_raw_probability_not_the_calibrated_one():
    prediction, probabilities, _ = fuse_row(
        [[0.1, 0.9], [0.6, 0.4]], mean_calibration=Logistic((1.0,), (0.0, 0.0)), shares=(0.9, 0.1)
    )
    assert prediction == 1
    assert probabilities[1] == pytest.approx(0.065 / (0.065 + 0.315))


@pytest.mark.parametrize("rule", RULES)
def test_an_abstaining_member_has_no_say(rule):
    learnt = {"weights": (0.8, 0.2), "stack": Logistic((0.8, 0.2), (0.0, 0.0))}
    prediction, probabilities, _ = fuse_row([NONE, [0.7, 0.3]], rule, **learnt)
    assert prediction == 0
    assert probabilities == pytest.approx([0.7, 0.3])
    prediction, probabilities, uncertain = fuse_row([NONE, NONE], rule, **learnt)
    assert prediction == ABSTAINED and np.isnan(probabilities).all() and not uncertain


def test_weighted_rule_weighs_the_probabilities():
    assert fuse_row([[0.2, 0.8], [0.9, 0.1]], "weighted", weights=(0.75, 0.25))[1][1] == pytest.approx(0.625)


def test_prevalence_follows_bayes_rule_and_keeps_the_prediction():
    prediction, probabilities, _ = fuse_row([[0.1, 0.9]], prevalence=0.02)
    assert prediction == 1
    assert probabilities[1] == pytest.approx(0.9 * 0.02 / (0.9 * 0.02 + 0.1 * 0.98))


def test_prevalence_replaces_the_training_share():
    learnt = {"mean_calibration": Logistic((1.0,), (0.0, 0.0)), "shares": (0.7, 0.3)}
    assert fuse_row([[0.5, 0.5]], **learnt)[1][1] == pytest.approx(0.3)
    assert fuse_row([[0.5, 0.5]], prevalence=0.05, **learnt)[1][1] == pytest.approx(0.05)


def test_specificity_thresholds_at_the_healthy_scores_rank():
    scores = {"vote": tuple(np.arange(1, 20) / 100)}  # 0.9 × 20: the 18th of 19
    assert fuse_row([[0.815, 0.185]], specificity=0.9, healthy_scores=scores)[0] == 1
    assert fuse_row([[0.825, 0.175]], specificity=0.9, healthy_scores=scores)[0] == 0
    assert fuse_row([[0.8, 0.15, 0.05]], specificity=0.9, healthy_scores=scores)[0] == 1
    assert fuse_row([NONE], specificity=0.9, healthy_scores=scores)[0] == ABSTAINED


@pytest.mark.parametrize("value", [0, 1, 95, -0.1, float("nan")])
def test_an_operating_point_must_be_a_share(value):
    with pytest.raises(UsageError, match="between 0 and 1"):
        fuse_row([[0.5, 0.5]], prevalence=value)


@given(st.integers(0, 10**6), st.integers(1, 6), st.sampled_from(RULES))
def test_the_members_order_does_not_matter(seed, count, rule):
    rows = np.random.default_rng(seed).multinomial(10, [1 / 3] * 3, count) / 10
    assert fuse_row(rows, rule)[0] == fuse_row(rows[::-1], rule)[0]


def test_a_fuser_survives_json():
    line = Logistic((1.5,), (0.1, -0.1))
    fuser = Fuser("stack", TWO, ("a",), (1.0,), line, line, line, (0.6, 0.4), {"stack": (0.1, 0.2)})
    assert Fuser.from_json(json.loads(json.dumps(fuser.to_json()))) == fuser


@pytest.mark.parametrize("damage", [{"rule": "best"}, {"weights": [1, 2, 3]}, {"stack": "x"}, {"members": None}])
def test_a_damaged_fuser_is_refused(damage):
    with pytest.raises(GfuseError, match="damaged"):
        Fuser.from_json(Fuser("vote", TWO, ("a", "b")).to_json() | damage)


def test_applying_a_fusion_imports_nothing_slow():
    code = "import sys, glaucoma_fusion.fusion.rules; print({'scipy', 'pandas', 'sklearn', 'keras'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
