from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.fusion.cross_fitting import fit_fuser
from glaucoma_fusion.fusion.result_files import compute_results
from glaucoma_fusion.fusion.rules import Fuser
from glaucoma_fusion.metrics.predictions import Predictions
from glaucoma_fusion.metrics.rule_names import RULES
from glaucoma_fusion.metrics.titles import METRICS


def member(seed, k=2, skill=1.0, count=120, coarse=False):
    random, classes, truth = np.random.default_rng(seed), ("normal", "early", "advanced")[:k], np.arange(count) % k
    logits = skill * np.eye(k)[truth] + random.normal(size=(count, k))
    probabilities = softmax(logits.round() if coarse else logits, axis=1)  # coarse ones have ties
    images, folds = [f"{row}.png" for row in range(count)], (np.arange(count) * 3 // count).tolist()
    return Predictions(classes, images, [classes[t] for t in truth], probabilities, None, folds)


@given(
    st.builds(member, st.integers(0, 999), st.integers(2, 3), st.floats(0, 2), coarse=st.booleans()),
    st.integers(2, 5),
    st.sampled_from(RULES),
    st.sampled_from([None, 0.9]),
    st.sampled_from(["folds", "sources", "no folds", "stored"]),
)
def test_a_fusion_of_identical_members_equals_its_members(one, copies, rule, specificity, split):
    names, options = [f"m{number}" for number in range(copies)], {"rule": rule, "specificity": specificity}
    if split == "sources":
        options["details"] = [Sample(i, Path(), source=f"s{f}") for i, f in zip(one.images, one.folds, strict=True)]
    elif split == "no folds":
        one = replace(one, folds=None)
    elif split == "stored":
        trained = fit_fuser(dict.fromkeys(names, member(1000, len(one.classes))), rule)
        options["fuser"] = Fuser.from_json(trained.to_json())
    metrics = compute_results(dict.fromkeys(names, one), **options).metrics
    for name in METRICS:
        assert metrics["fusion"][name] == pytest.approx(metrics["members"]["m0"][name], abs=1e-5), name
    for test in metrics["comparison"].values():
        assert (test["difference"], test["p_value"]) == (0, 1)
    aucs = [roc_auc_score(one.truth() == i, one.probabilities[:, i]) for i in range(len(one.classes))]
    assert metrics["fusion"]["auc"] == pytest.approx(aucs[1] if len(aucs) == 2 else np.mean(aucs))


def test_each_member_gets_its_own_threshold_for_the_specificity():
    members = {"weak": member(0, skill=0.5, count=900), "strong": member(1, skill=3, count=900)}
    for summary in compute_results(members, specificity=0.9).metrics["members"].values():
        assert summary["specificity"] == pytest.approx(0.9, abs=0.02)


def test_accuracies_are_not_compared_where_a_run_holds_no_thresholds_for_its_members():
    members = {"a": member(0), "b": member(1)}
    metrics = compute_results(members, fuser=replace(fit_fuser(members), alone={}), specificity=0.9).metrics
    assert metrics["comparison"]["accuracy"] is None and metrics["comparison"]["auc"]
    assert "Only the AUCs compare" in metrics["notes"][0]


@pytest.mark.parametrize("k", [2, 3])
def test_the_cdr_and_the_fusion_are_scored_on_the_rows_that_have_both(k):
    one = member(0, k)
    one.probabilities[:10] = np.nan
    diseased = one.truth() > 0
    cdr = (0.4 + 0.2 * diseased + np.random.default_rng(0).normal(0, 0.15, 120)).round(1)
    baseline = compute_results({"a": one}, cdr=dict(zip(one.images[:100], cdr, strict=False))).metrics["cdr_alone"]
    theirs, ours = (roc_auc_score(diseased[10:100], score[10:100]) for score in (cdr, -one.probabilities[:, 0]))
    assert baseline["counts"]["scored"] == 90
    assert (baseline["auc"], baseline["fusion"]["auc"]) == pytest.approx((theirs, ours))
    assert baseline["comparison"]["difference"] == pytest.approx(ours - theirs)
    assert baseline["ci"]["auc"][0] < theirs < baseline["ci"]["auc"][1]


def test_the_cdr_baseline_is_undefined_on_one_class():
    one = replace(member(0), labels=["normal"] * 120)
    baseline = compute_results({"a": one}, cdr=dict.fromkeys(one.images, 0.5)).metrics["cdr_alone"]
    assert baseline["auc"] is None and baseline["comparison"] is None
