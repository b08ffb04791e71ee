import numpy as np
import pytest

from glaucoma_fusion.anatomy import outlines
from glaucoma_fusion.anatomy.analysis import Anatomy
from glaucoma_fusion.anatomy.locator import Disc
from glaucoma_fusion.anatomy.outline_doubt import DOUBTFUL_OUTLINE, outline_flags


def flags(stretch=1.1, cup_shift=3, disc_confidence=0.995, cup_confidence=0.99):
    turn = np.array([[1, 1], [-1, 1]]) / np.sqrt(2)  # so that height over width says nothing
    disc, cup = outlines.DIRECTIONS * (50 * stretch, 50) @ turn, outlines.DIRECTIONS * 15 + (cup_shift, 0)
    confidences = {"disc_confidence": disc_confidence, "cup_confidence": cup_confidence}
    return outline_flags(Anatomy(None, "crop", None, Disc(0, 0, 100), disc, cup, **confidences))


@pytest.mark.parametrize(
    "fault", [{"stretch": 1.8}, {"cup_shift": 30}, {"disc_confidence": 0.7}, {"cup_confidence": 0.5}]
)
def test_an_unsure_or_unlikely_outline_is_flagged(fault):
    assert flags(**fault) == (DOUBTFUL_OUTLINE,)


def test_a_usual_outline_and_a_given_one_are_not():
    assert flags() == flags(stretch=1.8, disc_confidence=None, cup_confidence=None) == ()
