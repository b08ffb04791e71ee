from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from glaucoma_fusion.metrics.comparison import compare_with_best, share_interval, sign_flip_test
from glaucoma_fusion.metrics.scores import Outcomes
from glaucoma_fusion.metrics.summary import summarise

from .simulate_comparisons import simulate


@given(st.integers(1, 1500), st.integers(0, 1500))
def test_one_image_a_patient_is_the_exact_mcnemar_test(won, lost):
    gains = np.array([1] * won + [-1] * lost + [0] * 5)
    assert sign_flip_test(gains) == pytest.approx(binomtest(won, won + lost).pvalue)


@given(st.lists(st.integers(-3, 3), min_size=1, max_size=8))
def test_the_p_value_counts_all_sign_flips(gains):
    totals = np.array(list(product([1, -1], repeat=len(gains)))) @ gains
    assert sign_flip_test(np.array(gains)) == pytest.approx(np.mean(abs(totals) >= abs(sum(gains))))


def test_the_rival_is_the_best_member_that_answers_most_rows():
    truth = np.arange(100) % 2

    def model(wrong, abstaining=0):
        prediction = np.where(np.arange(100) < wrong, 1 - truth, truth)
        probabilities = np.eye(2)[prediction]
        prediction[:abstaining], probabilities[:abstaining] = -1, np.nan
        return Outcomes(truth, prediction, probabilities, np.arange(100) // 2)

    members = {"poor": model(30), "good": model(14), "choosy": model(0, abstaining=80)}
    found = compare_with_best(model(2), members, {name: summarise(m, "ab") for name, m in members.items()})
    assert found["accuracy"]["member"] == found["auc"]["member"] == "good"
    assert found["accuracy"]["difference"] == found["auc"]["difference"] == pytest.approx(0.12)
    assert found["accuracy"]["p_value"] == pytest.approx(2 / 2**6)  # six patients, not twelve images
    assert 0 < found["auc"]["ci"][0] < 0.12 < found["auc"]["ci"][1] and found["auc"]["p_value"] < 0.05


@given(st.integers(0, 30), st.integers(0, 30), st.integers(1, 200))
def test_one_image_a_patient_is_the_interval_of_bonett_and_price(won, lost, tied):
    n = won + lost + tied
    gain, loss = (won + 1) / (n + 2), (lost + 1) / (n + 2)
    margin = 1.959964 * np.sqrt((gain + loss - (gain - loss) ** 2) / (n + 2))
    expected = np.clip([gain - loss - margin, gain - loss + margin], -1, 1)
    assert share_interval(np.repeat([1, -1, 0], [won, lost, tied]), np.ones(n)) == pytest.approx(expected, abs=1e-6)


def test_intervals_cover_and_tests_keep_their_size_with_two_eyes_a_patient():
    for covered, rejected in simulate(50, (2, 2), trials=200).values():
        assert covered >= 0.92 and rejected <= 0.08
    covered, rejected = simulate(50, (2.5, 1), trials=100)["auc"]
    assert covered >= 0.9 and rejected >= 0.7
