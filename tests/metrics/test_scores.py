import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from glaucoma_fusion.metrics.curves import roc_points
from glaucoma_fusion.metrics.scores import Outcomes, score
from glaucoma_fusion.metrics.summary import summarise

TWO = ("normal", "glaucoma")


def random_outcomes(seed, k, count=60, levels=8):
    """Coarse probabilities, so that many tie. Every class is present and predicted."""
    random = np.random.default_rng(seed)
    truth, prediction = (np.concatenate([np.arange(k), random.integers(k, size=count - k)]) for _ in range(2))
    probabilities = random.multinomial(levels, (1 + np.eye(k)[truth]) / (k + 1)) / levels
    return Outcomes(truth, prediction, probabilities, np.arange(count))


def binary(truth, disease, patients=None):
    disease = np.array(disease, dtype=float)
    patients = np.arange(len(truth)) if patients is None else np.array(patients)
    return Outcomes(np.array(truth), (disease > 0.5).astype(int), np.column_stack([1 - disease, disease]), patients)


def against_the_rest(positive, called, probability):
    false_rate, true_rate, _ = sk.roc_curve(positive, probability, drop_intermediate=False)
    sensitivity, specificity = sk.recall_score(positive, called), sk.recall_score(~positive, ~called)
    return {
        "sensitivity": sensitivity,
        "specificity": specificity,
        "precision": sk.precision_score(positive, called),
        "npv": sk.precision_score(~positive, ~called),
        "f1": sk.f1_score(positive, called),
        "g_mean": (sensitivity * specificity) ** 0.5,
        "false_positive_rate": 1 - specificity,
        "false_negative_rate": 1 - sensitivity,
        "auc": sk.roc_auc_score(positive, probability),
        "partial_auc": sk.roc_auc_score(positive, probability, max_fpr=0.1),
        "sensitivity_at_95_specificity": true_rate[false_rate <= 0.05].max(),
    }


@given(st.integers(0, 10**6), st.integers(2, 4), st.sampled_from([3, 8, 1000]))
def test_every_metric_agrees_with_scikit_learn(seed, k, levels):
    rows = random_outcomes(seed, k, levels=levels)
    truth, prediction, probabilities = rows.truth, rows.prediction, rows.probabilities
    summary = summarise(rows, "abcd"[:k], intervals=False)
    per_class = [against_the_rest(truth == index, prediction == index, probabilities[:, index]) for index in range(k)]
    for found, expected in zip(summary["per_class"].values(), per_class, strict=True):
        assert found == pytest.approx(expected)
    overall = per_class[1] if k == 2 else {name: np.mean([each[name] for each in per_class]) for name in per_class[0]}
    overall = overall | {
        "accuracy": sk.accuracy_score(truth, prediction),
        "balanced_accuracy": sk.balanced_accuracy_score(truth, prediction),
        "kappa": sk.cohen_kappa_score(truth, prediction),
        "quadratic_kappa": sk.cohen_kappa_score(truth, prediction, weights="quadratic"),
        "brier": sk.brier_score_loss(truth, probabilities, scale_by_half=True),
    }
    assert {name: summary[name] for name in overall} == pytest.approx(overall)
    assert summary["confusion"] == sk.confusion_matrix(truth, prediction).tolist()


@given(st.integers(0, 10**6), st.integers(2, 3))
def test_a_resample_scores_like_its_patients_repeated(seed, k):
    rows = random_outcomes(seed, k, levels=50)
    rows = Outcomes(rows.truth, rows.prediction, rows.probabilities, rows.patients // 2)
    counts = np.random.default_rng(seed).integers(3, size=(30, 4))
    together, _ = score(rows, counts.astype(float))
    for column in range(4):
        repeated = rows.take(np.repeat(np.arange(60), counts[rows.patients, column]))
        for name, alone in score(repeated, np.ones((30, 1)))[0].items():
            assert together[name][column] == pytest.approx(alone[0], nan_ok=True)


def test_calibration_error_worked_by_hand():
    # Four rows say 0.25 and two are ill; one says 1.0 and is ill.
    assert summarise(binary([0, 0, 1, 1, 1], [0.25] * 4 + [1]), TWO)["ece"] == pytest.approx(4 / 5 * 0.25)
    three = Outcomes(np.array([0, 2]), np.array([0, 0]), np.array([[0.8, 0.1, 0.1]] * 2), np.arange(2))
    assert summarise(three, "abc")["ece"] == pytest.approx(0.3)


def test_metrics_that_need_a_missing_class_are_null():
    summary = summarise(binary([0, 0, 0, 0], [0.1, 0.2, 0.3, 0.9]), TWO)
    assert summary["accuracy"] == summary["specificity"] == 0.75
    for name in ("sensitivity", "auc", "partial_auc", "sensitivity_at_95_specificity", "precision", "f1", "kappa"):
        assert summary[name] is None and summary["ci"][name] is None


def test_a_macro_average_with_a_missing_class_is_null():
    rows = random_outcomes(0, 3)
    summary = summarise(rows.take(rows.truth < 2), "abc")
    assert summary["auc"] is None and summary["sensitivity"] is None
    assert summary["per_class"]["b"]["auc"] > 0.5


def test_no_answer_at_all_is_coverage_zero():
    rows = Outcomes(np.array([0, 1]), np.array([-1, -1]), np.full((2, 2), np.nan), np.arange(2))
    summary = summarise(rows, TWO)
    assert summary["coverage"] == 0 and summary["accuracy"] is None and summary["ece"] is None


def test_the_interval_of_a_proportion_has_the_binomial_width():
    low, high = summarise(binary([0] * 400, [0.1] * 320 + [0.9] * 80), TWO)["ci"]["accuracy"]
    assert (low, high) == pytest.approx((0.8 - 1.96 * 0.02, 0.8 + 1.96 * 0.02), abs=0.006)


def test_more_images_of_the_same_patients_do_not_narrow_the_interval():
    rows = random_outcomes(1, 2, count=100)
    repeated = rows.take(np.repeat(np.arange(100), 4))
    once, again = (summarise(each, TWO)["ci"] for each in (rows, repeated))
    assert again["auc"] == pytest.approx(once["auc"]) and again["accuracy"] == pytest.approx(once["accuracy"])


def test_a_sample_without_errors_gets_the_exact_binomial_bound():
    bounds = summarise(binary([0] * 20 + [1] * 10, [0.1] * 20 + [0.9] * 10), TWO)["ci"]
    assert bounds["sensitivity"] == pytest.approx([0.6915, 1], abs=1e-4)  # Clopper and Pearson's, for 10 of 10
    assert bounds["specificity"] == pytest.approx([0.8316, 1], abs=1e-4)
    assert bounds["auc"][0] < 1 and bounds["accuracy"][0] < 1
    assert bounds["f1"] is None and bounds["partial_auc"] is None


def test_the_calibration_errors_interval_holds_its_estimate():
    disease = np.repeat(np.arange(0.05, 1, 0.1), 20)
    summary = summarise(binary((np.tile(np.arange(20), 10) < (disease * 20).round()).astype(int), disease), TWO)
    assert summary["ece"] == pytest.approx(0)
    assert summary["ci"]["ece"][0] <= summary["ece"] < summary["ci"]["ece"][1]


@pytest.mark.parametrize("count", [60, 5000])
def test_the_drawn_roc_curve_encloses_the_auc(count):
    random = np.random.default_rng(0)
    truth = random.integers(2, size=count)
    disease = 0.3 * truth + 0.7 * random.random(count)
    across, up = roc_points(binary(truth, disease), 1)
    assert len(across) <= 400
    assert np.trapezoid(up, across) == pytest.approx(sk.roc_auc_score(truth, disease), abs=1e-3)
