import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, precision_recall_curve

from glaucoma_fusion.metrics.curves import MOST_POINTS, decision_curve, precision_recall
from glaucoma_fusion.metrics.patients import worst_eyes
from glaucoma_fusion.metrics.scores import Outcomes


def outcomes(truth, p, patients=None):
    p = np.array(p, dtype=float)
    prediction = np.where(np.isnan(p), -1, p > 0.5)
    return Outcomes(np.array(truth), prediction, np.column_stack([1 - p, p]), np.array(patients or range(len(p))))


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 10)), max_size=40))
def test_precision_and_recall_are_scikit_learns(rows):
    truth, tenths = np.array([(0, 5), (1, 5), *rows]).T
    found = precision_recall(outcomes(truth, tenths / 10), 1)
    precision, recall, _ = precision_recall_curve(truth, tenths)
    assert found["average_precision"] == pytest.approx(average_precision_score(truth, tenths))
    assert np.array(found["points"]) == pytest.approx(np.array([recall, precision])[:, -2::-1], abs=1e-4)


def test_a_long_curve_is_thinned_but_not_its_average():
    random = np.random.default_rng(0)
    p = random.random(5000)
    truth = 1 * (random.random(5000) < p)
    found = precision_recall(outcomes(truth, p), 1)
    assert len(found["points"][0]) <= MOST_POINTS and found["points"][0][-1] == 1
    assert found["average_precision"] == pytest.approx(average_precision_score(truth, p))


def test_net_benefit_worked_by_hand():
    rows = outcomes([1, 1, 0, 0, 0], [0.9, 0.1, 0.6, 0.2, 0.05])
    curve = decision_curve(rows)
    at = curve["thresholds"].index(0.2)  # one true and two false referrals, at odds of 1 to 4
    assert (curve["fusion"][at], curve["refer_all"][at]) == pytest.approx((1 / 5 - 2 / 5 / 4, 2 / 5 - 3 / 5 / 4))
    assert decision_curve(rows, 0.1)["fusion"][at] == pytest.approx(0.1 / 2 - 0.9 * 2 / 3 / 4)
    assert decision_curve(outcomes([0, 0], [0.1, 0.9])) is None


def test_the_worst_eye_decides_and_an_unread_eye_keeps_its_label():
    found = worst_eyes(outcomes([0, 0, 1, 1, 0, 0], [0.2, 0.7, 0.4, np.nan, 0.1, np.nan], [5, 5, 2, 7, 7, 9]))
    assert (found.truth.tolist(), found.prediction.tolist()) == ([1, 0, 1, 0], [0, 1, 0, -1])
    assert found.ranking[:3, 1].tolist() == [0.4, 0.7, 0.1]
