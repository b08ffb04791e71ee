import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from glaucoma_fusion.preprocessing.views import CROP_SIDE, Findings, Frame, Framing, cut, even_colour


@given(st.integers(10, 290), st.integers(10, 190), st.integers(40, 500))
def test_a_spot_lands_round_in_the_middle_of_its_frame_even_if_the_frame_overhangs(x, y, side):
    rows, columns = np.mgrid[:200, :300] + 0.5
    pixels = np.repeat((np.hypot(columns - x, rows - y) < 8)[..., None], 3, axis=2).astype(np.uint8) * 255
    crop = Framing().crop(pixels, Frame(x - side / 2, y - side / 2, side), "field")
    spot = np.argwhere(crop[..., 0] > 127) + 0.5
    np.testing.assert_allclose(spot.mean(axis=0), CROP_SIDE / 2, atol=1 + CROP_SIDE / side)
    assert abs(np.ptp(spot[:, 0]) - np.ptp(spot[:, 1])) <= 2


def test_even_colour_removes_a_cameras_tint():
    crop = cut(np.random.default_rng(0).integers(40, 220, (30, 30, 3), np.uint8), Frame(0, 0, 30))
    tinted = (crop * (0.9, 0.7, 0.6) + 10).astype(np.uint8)
    assert np.abs(even_colour(crop).astype(int) - even_colour(tinted)).mean() < 2


def test_whole_field_members_refuse_a_disc_crop_and_disc_members_take_it():
    crop = Findings(True, "crop", {"field": Frame(0, 0, 9), "disc": Frame(0, 0, 9)}, {})
    framing = Framing(kinds=("field",))
    assert framing.refusal(crop, "field") == "a disc crop, but the model learned from whole-field photographs"
    assert framing.refusal(crop, "disc") is None


def test_whole_field_members_answer_a_picture_without_a_disc_whatever_its_shape():
    framing, frame = Framing(kinds=("field",)), Frame(0, 0, 100)
    assert framing.refusal(Findings(True, "crop", {"field": frame}, {}), "field") is None
    assert "disc crop" in framing.refusal(Findings(True, "crop", {"field": frame, "disc": frame}, {}), "field")
