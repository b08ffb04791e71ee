from functools import partial

import numpy as np
import pytest

from glaucoma_fusion.fusion.rules import Fuser, Logistic, Target
from glaucoma_fusion.inference.decisions import by_threshold, by_votes, decision_threshold

TWO, THREE, MEMBERS = ("normal", "glaucoma"), ("normal", "early", "advanced"), ("a", "b", "c")
HEALTHY_SCORES = {rule: tuple(np.arange(1, 100) / 100) for rule in ("vote", "mean")}


def threshold(fuser, **options):
    return decision_threshold(partial(fuser.apply, **options), fuser.members, len(fuser.classes))


@pytest.mark.parametrize("rule", ["mean", "weighted", "stack"])
def test_even_odds_are_reported_as_the_share_of_disease(rule):
    same = Logistic((2.0,), (0.0, 0.0))
    fuser = Fuser(rule, TWO, MEMBERS, (1, 2, 3), Logistic((1, 2, 0.5), (0.4, -0.4)), same, same, (0.8, 0.2))
    assert threshold(fuser) == pytest.approx(0.2)
    assert threshold(fuser, prevalence=0.02) == pytest.approx(0.02)


def test_a_vote_has_a_threshold_only_if_one_member_casts_it():
    assert threshold(Fuser("vote", TWO, MEMBERS)) is None
    assert threshold(Fuser("vote", TWO, ("a",))) == pytest.approx(0.5)


def test_the_likeliest_of_three_classes_has_no_threshold():
    assert threshold(Fuser("mean", THREE, MEMBERS)) is None


@pytest.mark.parametrize("rule", ["vote", "mean"])
@pytest.mark.parametrize(("classes", "shares"), [(TWO, (0.5, 0.5)), (THREE, (0.5, 0.25, 0.25))])
def test_a_specificity_sets_the_threshold_and_a_prevalence_scales_its_odds(rule, classes, shares):
    fuser = Fuser(rule, classes, MEMBERS, shares=shares, healthy_scores=HEALTHY_SCORES)
    assert threshold(fuser, specificity=0.9) == pytest.approx(0.9)
    assert threshold(fuser, specificity=0.9, prevalence=0.1) == pytest.approx(0.5)  # 9:1 times 1:9


@pytest.mark.parametrize(
    ("p_disease", "limit", "words"),
    [
        (0.47, 0.3, "above the threshold of 30%"),
        (0.408, 0.412, "just below the threshold of 41%"),
        (0.004, 0.00123, "above the threshold of 0.12%"),
        (0.995, 0.99962, "below the threshold of 99.962%"),
    ],
)
def test_rounding_never_contradicts_the_verdict(p_disease, limit, words):
    assert by_threshold(p_disease, limit, p_disease > limit) == words


def test_a_tied_vote_says_so():
    assert by_votes({"a": "x", "b": "x", "c": "y"}, "x") == "by 2 of 3 votes"
    assert "tie" in by_votes({"a": "x", "b": "y"}, "x")


def test_a_runs_own_threshold_is_found_even_under_a_vote():
    fuser = Fuser("vote", TWO, MEMBERS, healthy_scores=HEALTHY_SCORES, target=Target("specificity", 0.3), adapted=True)
    assert (threshold(fuser), threshold(fuser, specificity=0.9)) == pytest.approx((0.3, 0.9))
