import numpy as np
import pytest

from glaucoma_fusion.metrics.agreement import agreement_of, icc


def test_icc_of_shrout_and_fleiss_worked_example():
    """Psychological Bulletin 86:420, 1979: ICC(2,1) is 0.29, where ICC(1,1) is 0.17 and ICC(3,1) is 0.71."""
    ratings = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]])
    assert icc(ratings) == pytest.approx(0.29, abs=0.005)


def test_bias_and_limits_of_differences_with_a_known_spread():
    found = agreement_of(np.array([0.3, 0.6, 0.9]), np.array([0.3, 0.5, 0.7]))  # differences 0.1 ± 0.1
    assert (found.bias, found.lower_limit, found.upper_limit) == pytest.approx((0.1, -0.096, 0.296))


def test_too_little_to_tell_gives_none():
    assert agreement_of(np.ones(2), np.ones(2)) is agreement_of(np.ones(3), np.ones(3)).icc is None
