import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import f1_score, log_loss

from glaucoma_fusion.metrics.probabilities import most_probable
from glaucoma_fusion.metrics.scores import Outcomes
from glaucoma_fusion.study.cell_scores import Trial, measure
from glaucoma_fusion.study.significance import Estimate, bootstrap, corrected_t, holm
from glaucoma_fusion.study.summary import _least_p_value


def test_corrected_t_worked_by_hand():
    # s² = 2.5, so the error is √((1/5 + 1/4) × 2.5) = 1.0607; t(4) is 2.776 at 97.5%, and 2.828 has p = 0.0474.
    found = corrected_t(3, np.array([1, 2, 3, 4, 5, np.nan]), 1 / 4)
    assert found.bounds == pytest.approx([0.055, 5.945], abs=1e-3)
    assert found.p_value == pytest.approx(0.0474, abs=1e-4)


@given(st.integers(0, 1000), st.integers(2, 30))
def test_without_overlap_the_corrected_t_is_students(seed, count):
    values = np.random.default_rng(seed).normal(0.3, 1, count)
    found, student = corrected_t(values.mean(), values, 0), stats.ttest_1samp(values, 0)
    assert [*found.bounds, found.p_value] == pytest.approx([*student.confidence_interval(), student.pvalue])


def test_scores_that_never_vary_claim_no_certainty():
    assert corrected_t(0.1, np.full(5, 0.1), 0.25) == Estimate(None, None)
    assert corrected_t(0, np.zeros(5), 0.25) == Estimate(None, 1)
    assert bootstrap(np.ones((1, 1001))).bounds is None


def test_bootstrap_adds_the_spread_of_repeats_to_that_of_patients():
    patients = np.r_[0, np.random.default_rng(0).normal(0, 1, 4000)]
    assert bootstrap(patients[None]).bounds == pytest.approx([-1.96, 1.96], abs=0.1)
    repeats = np.tile([-4, 4], 8)[:, None]  # their mean has a deviation of 4 / √16
    assert bootstrap(patients + repeats).bounds == pytest.approx([-1.96 * 2**0.5, 1.96 * 2**0.5], abs=0.15)


def test_holm_worked_by_hand():
    assert holm([0.01, 0.04, None, 0.03, 0.005]) == pytest.approx([0.04, 0.09, None, 0.09, 0.025])
    assert holm([]) == []


@pytest.mark.parametrize("patients", [0, 2])
def test_fold_without_answers_has_no_scores(patients):
    nothing = np.full((patients, 2), np.nan)
    outcomes = Outcomes(np.arange(patients), most_probable(nothing), nothing, np.arange(patients))
    assert np.isnan(list(measure(outcomes, np.ones((patients, 1))).values())).all()


def test_scores_weigh_patients_and_skip_rows_without_an_answer():
    random = np.random.default_rng(0)
    truth, probabilities, patients = np.arange(30) % 3, random.dirichlet([1, 1, 1], 30), np.arange(30) // 2
    probabilities[:3] = np.nan
    counts = random.integers(1, 4, (15, 1)).astype(float)
    scores = measure(Outcomes(truth, most_probable(probabilities), probabilities, patients), counts)
    truth, probabilities, weights = truth[3:], probabilities[3:], counts[patients[3:], 0]
    assert scores["loss"] == pytest.approx(log_loss(truth, probabilities, sample_weight=weights))
    assert scores["f1"] == pytest.approx(
        f1_score(truth, probabilities.argmax(1), average="macro", sample_weight=weights)
    )


def test_decisions_that_differ_on_four_patients_cannot_be_significant():
    truth = np.arange(40) % 2

    def trial(prediction):
        return Trial(Outcomes(truth, prediction, np.eye(2)[prediction], np.arange(40) // 2), np.zeros(40), 0)

    wrong_on_eight_eyes = np.where(np.arange(40) < 8, 1 - truth, truth)
    assert _least_p_value([(trial(truth), trial(wrong_on_eight_eyes))]) == 2 / 2**4
