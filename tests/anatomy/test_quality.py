import cv2
import numpy as np
import pytest

from glaucoma_fusion.anatomy.quality import quality_flags
from glaucoma_fusion.data.images import Photo, read_photo
from glaucoma_fusion.data.phantom import draw_eye


def flags(pixels):
    return quality_flags(Photo(np.clip(pixels, 0, 255).astype(np.uint8), *pixels.shape[1::-1]))


@pytest.mark.parametrize(("size", "whole_field"), [(512, True), ((600, 400), True), (400, False), (64, False)])
def test_a_sharp_photograph_has_no_flag_whatever_its_size(size, whole_field):
    assert flags(draw_eye(1, size=size, whole_field=whole_field).pixels) == ()


@pytest.mark.parametrize("whole_field", [True, False])
def test_each_fault_gets_its_flag(whole_field):
    pixels = draw_eye(2, size=400, whole_field=whole_field).pixels
    lit = pixels.max(axis=2, keepdims=True) > 20
    assert flags(cv2.GaussianBlur(pixels, (0, 0), 6 if whole_field else 20) * lit) == ("blurred or hazy",)
    assert flags((0.1 * pixels + 120) * lit) == ("blurred or hazy",)
    assert flags(pixels * 0.15) == ("too dark",)
    assert "overexposed" in flags(pixels * 5.0)


@pytest.mark.parametrize("shape", [(1, 1, 3), (300, 2, 3), (200, 200, 3)])
def test_a_black_frame_is_too_dark(shape):
    assert "too dark" in flags(np.zeros(shape))


def test_real_disc_crops_shrunk_to_100_px_have_no_flag(real_data):
    paths = sorted((real_data / "acrima").rglob("*.jpg"))[::25]
    assert [quality_flags(read_photo(path, 100)) for path in paths] == [()] * 29
