from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import recall_score, roc_auc_score

from glaucoma_fusion.fusion.cross_fitting import cross_fit, fit_fuser
from glaucoma_fusion.metrics.predictions import Predictions
from glaucoma_fusion.metrics.rule_names import RULES


def ensemble(count=600, shares=(0.5, 0.5), skills=(1, 1, 1), confidence=1.0, seed=0):
    """Members with correlated errors whose probabilities assume equal priors, in five stratified folds."""
    random, k = np.random.default_rng(seed), len(shares)
    classes = ("normal", "early", "advanced")[:k]
    truth = np.sort(random.choice(k, count, p=shares))
    common = random.normal(size=(count, k))
    images, labels, folds = [f"{row}.png" for row in range(count)], [classes[t] for t in truth], np.arange(count) % 5
    members = {}
    for number, skill in enumerate(skills):
        logits = skill * np.eye(k)[truth] + 0.6 * common + 0.4 * random.normal(size=(count, k))
        members[f"m{number}"] = Predictions(classes, images, labels, softmax(confidence * logits, axis=1), None, folds)
    return members, truth


def changed(members, **fields):
    return {name: replace(member, **fields) for name, member in members.items()}


def mean_of(members):
    return np.mean([member.probabilities for member in members.values()], axis=0)


def calibration_error(stated, happened):
    bins = np.minimum(stated * 10, 9).astype(int)
    return sum(abs((stated - happened)[bins == number].sum()) for number in range(10)) / len(stated)


@pytest.mark.parametrize("confidence", [0.2, 1, 8])
@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.9, 0.1), (0.5, 0.3, 0.2)])
def test_probabilities_are_calibrated_out_of_fold(shares, confidence):
    members, truth = ensemble(1500, shares, confidence=confidence)
    for fused in cross_fit(members).fused.values():
        for index in range(len(shares)):
            assert calibration_error(fused.probabilities[:, index], truth == index) <= 0.05


def test_a_class_of_ten_percent_is_not_ignored():
    members, truth = ensemble(1000, (0.9, 0.1), skills=(0.5, 0.5, 0.5))
    for fused in cross_fit(members).fused.values():
        assert recall_score(truth, fused.prediction) > 0.6
        assert fused.probabilities[:, 1].mean() == pytest.approx(truth.mean(), abs=0.02)


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.85, 0.15)])
def test_labels_without_signal_give_an_auc_of_one_half_under_every_rule(shares):
    aucs = []
    for seed in range(12):
        members, truth = ensemble(200, shares, skills=(0, 0, 0), confidence=3, seed=seed)
        aucs.append([roc_auc_score(truth, fused.probabilities[:, 1]) for fused in cross_fit(members).fused.values()])
    assert np.mean(aucs, axis=0) == pytest.approx([0.5] * 4, abs=0.04)


@pytest.mark.parametrize("specificity", [None, 0.9])
def test_a_folds_own_labels_do_not_reach_its_predictions(specificity):
    members, _ = ensemble(200)
    first = members["m0"]
    held_out = first.folds == 2
    relabelled = changed(members, labels=np.where(held_out, "early", first.labels).tolist())
    before, after = cross_fit(members, specificity).fused, cross_fit(relabelled, specificity).fused
    for rule in RULES:
        assert np.array_equal(before[rule].probabilities[held_out], after[rule].probabilities[held_out])
        assert np.array_equal(before[rule].prediction[held_out], after[rule].prediction[held_out])
        assert not np.allclose(before[rule].probabilities[~held_out], after[rule].probabilities[~held_out])


def test_calibration_does_not_turn_a_wrong_ranking_round():
    members, truth = ensemble(skills=(-1, -1))
    raw = {name: member.probabilities for name, member in members.items()}
    calibrated = fit_fuser(members).apply(raw).probabilities[:, 1]
    assert np.array_equal(np.argsort(calibrated), np.argsort(mean_of(members)[:, 1]))
    assert all(roc_auc_score(truth, fused.probabilities[:, 1]) < 0.3 for fused in cross_fit(members).fused.values())


def test_perfect_members_get_high_but_not_certain_probabilities():
    members, truth = ensemble(100)
    for fused in cross_fit(changed(members, probabilities=np.eye(2)[truth])).fused.values():
        assert np.array_equal(fused.prediction, truth)
        assert 0.95 < fused.probabilities.max(axis=1).min() <= fused.probabilities.max() < 0.999


def test_weighted_and_stack_follow_the_one_good_member():
    members, truth = ensemble(skills=(2.5, 0, 0, 0, 0), confidence=2)
    accuracy = {rule: np.mean(fused.prediction == truth) for rule, fused in cross_fit(members).fused.items()}
    assert accuracy["vote"] < 0.75 and accuracy["weighted"] > 0.95 and accuracy["stack"] > 0.95


def test_too_few_rows_leave_the_plain_mean_and_say_so():
    members, _ = ensemble(30)
    result = cross_fit(members)
    assert not result.calibrated and "too few rows" in result.notes[0]
    for fused in result.fused.values():
        assert fused.probabilities == pytest.approx(mean_of(members))


@pytest.mark.parametrize("folds", [None, [0] * 300])
def test_without_folds_only_weights_and_stacking_are_fitted(folds):
    members, truth = ensemble(300, skills=(2.5, 0, 0))
    result = cross_fit(changed(members, folds=folds))
    assert not result.calibrated and "not cross-validation folds" in result.notes[0]
    assert result.fused["vote"].probabilities == pytest.approx(mean_of(members))
    assert np.mean(result.fused["stack"].prediction == truth) > 0.95


@pytest.mark.parametrize("rule", RULES)
def test_the_asked_specificity_holds_out_of_fold_and_on_new_rows(rule):
    members, truth = ensemble(2000)
    assert np.mean(cross_fit(members, 0.95).fused[rule].prediction[truth == 0] == 0) == pytest.approx(0.95, abs=0.01)
    new, truth = ensemble(4000, seed=1)
    fused = fit_fuser(members, rule).apply({name: member.probabilities for name, member in new.items()}, 0.95)
    assert np.mean(fused.prediction[truth == 0] == 0) == pytest.approx(0.95, abs=0.02)


def test_rows_that_no_member_answers_are_not_fitted_on():
    members, _ = ensemble(200)
    for member in members.values():
        member.probabilities[:7] = np.nan
    members["m0"].probabilities[7:60] = np.nan
    for fused in cross_fit(members, 0.9).fused.values():
        assert (fused.prediction[:7] == -1).all() and np.isfinite(fused.probabilities[7:]).all()
