import numpy as np
import pytest

from glaucoma_fusion.anatomy.staging import CupToDisc, cdr_of_masks, cupping_of, stage_of
from glaucoma_fusion.errors import GfuseError


def box(left, top, width, height):
    mask = np.zeros((160, 200), bool)
    mask[top : top + height, left : left + width] = True
    return mask


def test_cup_of_40_by_80_in_a_disc_of_100():
    assert cdr_of_masks(box(50, 30, 100, 100), box(80, 40, 40, 80)) == CupToDisc(0.8, 0.4, 0.32)


def test_no_cup_is_a_ratio_of_zero():
    assert cdr_of_masks(box(50, 30, 100, 100), box(0, 0, 0, 0)) == CupToDisc(0, 0, 0)


def test_cup_beyond_the_disc_never_gives_a_ratio_above_one():
    assert cdr_of_masks(box(50, 30, 100, 100), box(0, 0, 200, 160)) == CupToDisc(1, 1, 1)


def test_empty_disc_is_refused():
    with pytest.raises(GfuseError, match="empty"):
        cdr_of_masks(box(0, 0, 0, 0), box(0, 0, 0, 0))


@pytest.mark.parametrize(("ratio", "stage"), [(0.409, "normal"), (0.41, "early"), (0.5, "early"), (0.501, "advanced")])
def test_published_limits(ratio, stage):
    assert stage_of(ratio) == stage


def test_cupping_follows_the_vertical_ratio_as_it_is_shown():
    assert [cupping_of(ratio) for ratio in (0.394, 0.396, 0.694, 0.696)] == ["small", "moderate", "moderate", "large"]


@pytest.mark.parametrize("ratio", [float("nan"), -0.1, 1.2])
def test_impossible_ratio_gets_no_stage(ratio):
    with pytest.raises(GfuseError):
        stage_of(ratio)
