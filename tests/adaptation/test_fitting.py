from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

from glaucoma_fusion.adaptation.fitting import fit
from glaucoma_fusion.adaptation.heads import HeadSearch, MemberRows
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.fusion.cross_fitting import cross_fit, fit_fuser
from glaucoma_fusion.fusion.promises import lowest_likely
from glaucoma_fusion.fusion.rules import Fuser, Logistic, Target
from glaucoma_fusion.inference.decisions import decision_threshold
from glaucoma_fusion.metrics.predictions import Predictions
from glaucoma_fusion.metrics.rule_names import RULES
from glaucoma_fusion.metrics.scores import Outcomes
from glaucoma_fusion.metrics.summary import summarise
from glaucoma_fusion.recipes.head_fitting import fit_embedding_head
from glaucoma_fusion.recipes.training_data import Targets
from glaucoma_fusion.report.text_tables import before_after_table

CLASSES = ("normal", "early", "advanced")
TARGET = Target("sensitivity", 0.9)


def hospital(truth, k=2, seed=0, hidden=None):
    """A member whose logits are 2 apart by class, far too timid, and features with a `hidden` signal of that size."""
    random, images = np.random.default_rng(seed), [str(row) for row in range(len(truth))]
    logits = np.sqrt(2) * np.eye(k)[truth] + random.normal(size=(len(truth), k)) + 3 * np.eye(k)[0]
    member = MemberRows(softmax(logits, axis=1))
    if hidden is not None:
        features = hidden * np.eye(8)[truth] + random.normal(size=(len(truth), 8))
        member = replace(member, features=features, fit_head=fit_embedding_head)
    return member, Predictions(CLASSES[:k], images, [CLASSES[index] for index in truth], member.probabilities, images)


def fitted_to(member, rows, target=TARGET):
    return fit({"m": member}, rows, [""] * len(rows.images), Fuser("vote", tuple(rows.classes), ("m",)), target)


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("target", [TARGET, Target("specificity", 0.9)])
def test_the_target_and_the_calibration_hold_on_new_rows(k, target):
    truth = np.maximum(np.arange(20_000) % (k + 2) - 2, 0)
    new, rates, shares = hospital(truth, k, seed=99)[0].probabilities, [], []
    for seed in range(40):
        fitted = fitted_to(*hospital(truth[:120], k, seed), target)
        fused = fit_fuser(fitted.members, "vote", fitted.plan).apply({"m": new})
        right = (fused.prediction > 0) == (truth > 0)
        rates.append(right[(truth > 0) == (target.metric == "sensitivity")].mean())
        shares.append(fused.probabilities.mean(axis=0))
    assert np.mean(rates) == pytest.approx(0.9, abs=0.03)
    assert np.mean(shares, axis=0) == pytest.approx(np.bincount(truth) / len(truth), abs=0.03)
    assert set(fused.prediction) == set(range(k))


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize(("hidden", "refitted"), [(0.0, []), (5.0, ["m"])])
def test_a_head_is_refitted_only_for_a_gain(k, hidden, refitted):
    assert list(fitted_to(*hospital(np.arange(120) % k, k, hidden=hidden)).heads) == refitted


def test_a_folds_labels_play_no_part_in_the_choice_that_scores_it():
    truth, folds = np.arange(100) % 2, np.arange(100) // 20
    member, rows = hospital(truth, hidden=5.0)
    base = Fuser("vote", tuple(rows.classes), ("m",))
    first, second = (
        HeadSearch({"m": member}, base, Targets(2, labels, np.zeros(100, int)), np.arange(100), folds).choose(0)
        for labels in (truth, np.where(folds == 0, 1 - truth, truth))
    )
    assert first.refitted == second.refitted == ("m",)
    assert np.array_equal(first.probabilities["m"], second.probabilities["m"])


@pytest.mark.parametrize("rule", RULES)
def test_without_new_heads_the_ranking_is_the_base_runs(rule):
    truth = np.arange(60) % 2
    (a, rows), (b, _) = hospital(truth), hospital(truth, seed=1)
    base = Fuser(rule, CLASSES[:2], ("a", "b"), (0.8, 0.2), Logistic((0.2, 0.9), (0.0, 0.0)))
    fitted = fit({"a": a, "b": b}, rows, [""] * 60, base, TARGET)
    inputs = {"a": a.probabilities, "b": b.probabilities}
    stored = Fuser.from_json(fit_fuser(fitted.members, rule, fitted.plan).to_json())
    scores = cross_fit(fitted.members, plan=fitted.plan).fused[rule].scores, stored.apply(inputs).probabilities
    for each in scores:
        assert roc_auc_score(truth, each[:, 1]) == roc_auc_score(truth, base.apply(inputs).probabilities[:, 1])
    threshold = decision_threshold(stored.apply, ("a", "b"), 2)
    assert threshold == pytest.approx(stored.threshold(TARGET))


def test_before_and_after_count_a_wrong_stage_as_a_found_disease():
    truth, prediction = np.array([0, 0, 1, 1, 2, 2, 2]), np.array([0, 1, 2, 1, 1, 2, 0])
    summary = summarise(Outcomes(truth, prediction, np.eye(3)[prediction], np.arange(7)), CLASSES)
    lines = before_after_table({"before": summary, "after": summary}).rows
    assert [(line.name, line.cells[1].value) for line in lines[:2]] == [("Sensitivity", 4 / 5), ("Specificity", 1 / 2)]


def test_uncertain_marks_the_rows_near_the_threshold():
    p_disease = np.array([0.05, 0.08, 0.13, 0.15, 0.4, np.nan])  # odds of 0.47, 0.78, 1.34, 1.59 and 6 times 1/9
    fuser = Fuser("vote", CLASSES[:2], ("m",), target=TARGET, diseased_scores={"vote": (0.1,)}, adapted=True)
    fused = fuser.apply({"m": np.column_stack([1 - p_disease, p_disease])})
    assert fused.uncertain.tolist() == [False, True, True, False, False, False]
    assert fused.prediction.tolist() == [0, 0, 1, 1, 1, -1]


@given(st.lists(st.integers(-1, 2), min_size=1, max_size=25))
def test_any_few_labels_give_a_usable_fusion_or_a_clear_refusal(labels):
    """-1 stands for a healthy eye that gets no answer."""
    labels = np.array(labels)
    member, rows = hospital(np.maximum(labels, 0), 3, hidden=1.0)
    member.probabilities[labels < 0] = np.nan
    if min((labels == 0).sum(), (labels > 0).sum()) < 3:
        with pytest.raises(GfuseError, match="too few"):
            fitted_to(member, rows)
        return
    fitted = fitted_to(member, rows)
    fused = cross_fit(fitted.members, plan=fitted.plan).fused["vote"]
    assert (fused.probabilities[labels >= 0] > 0).all() and ((fused.prediction < 0) == (labels < 0)).all()
    assert Fuser.from_json(fit_fuser(fitted.members, "vote", fitted.plan).to_json()).mean_calibration


def test_the_lowest_likely_sensitivity_is_the_simulated_one():
    thresholds = np.sort(np.random.default_rng(0).normal(size=(20_000, 29)), axis=1)[:, 2]
    assert lowest_likely(0.9, np.array(29)) == pytest.approx(np.percentile(norm.sf(thresholds), 5), abs=0.005)
