from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glaucoma_fusion.data.masks import read_masks
from glaucoma_fusion.data.phantom import draw_eye, write_phantoms
from glaucoma_fusion.data.sources import load_data
from glaucoma_fusion.errors import GfuseError


@given(st.integers(0, 10**6), st.floats(0.05, 0.85))
def test_cup_has_the_asked_area_and_is_paler_than_the_rim(seed, area_cdr):
    eye = draw_eye(seed, area_cdr=area_cdr, size=128, whole_field=False)
    assert eye.cup.sum() / eye.disc.sum() == pytest.approx(area_cdr, abs=0.01)
    cup, rim, retina = (eye.pixels[part & ~eye.vessels, 1].mean() for part in (eye.cup, eye.disc & ~eye.cup, ~eye.disc))
    assert cup > rim > retina


def test_disc_lies_on_the_nasal_side():
    for side, sign in (("right", 1), ("left", -1)):
        eye = draw_eye(0, size=(192, 128), eye=side)
        assert np.argwhere(eye.disc).mean(axis=0)[::-1] == pytest.approx(eye.centre, abs=0.5)
        assert np.sign(eye.centre[0] - 96) == sign


def test_folder_is_data_with_patients_and_all_three_stages(tmp_path):
    write_phantoms(tmp_path, 16, size=256)
    samples, notes = load_data(tmp_path)
    assert notes == []
    assert Counter(Counter((each.patient, each.age, each.sex) for each in samples).values()) == {2: 8}
    ratios = [cup.sum() / disc.sum() for disc, cup in (read_masks(each.disc_mask, each.cup_mask) for each in samples)]
    stages = Counter(zip((each.label for each in samples), np.digitize(ratios, [0.41, 0.5]), strict=True))
    assert stages == {("normal", 0): 8, ("glaucoma", 1): 4, ("glaucoma", 2): 4}


def test_same_call_resumes_and_nothing_is_overwritten(tmp_path):
    table = write_phantoms(tmp_path, 2, size=64)
    image = tmp_path / "normal" / "synthetic_0001_left.jpg"
    drawn = image.read_bytes()
    image.unlink()
    table.write_text("edited")
    write_phantoms(tmp_path, 2, size=64)
    assert (image.read_bytes(), table.read_text()) == (drawn, "edited")
    for folder, count in ((tmp_path, 4), (tmp_path / "normal", 2)):
        with pytest.raises(GfuseError, match="holds other files"):
            write_phantoms(folder, count, size=64)
