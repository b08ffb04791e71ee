from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from skimage.feature import graycomatrix, graycoprops

from glaucoma_fusion.anatomy.analysis import anatomy_of_masks
from glaucoma_fusion.anatomy.measurements import measure_photo, rim_profile
from glaucoma_fusion.anatomy.texture import intensity_of, texture_of
from glaucoma_fusion.anatomy.vessels import vessel_mask, without_vessels
from glaucoma_fusion.data.images import Photo
from glaucoma_fusion.data.phantom import draw_eye
from glaucoma_fusion.evaluation.anatomy_scores import dice

Y, X = np.indices((480, 480)) + 0.5 - 240
RADIUS = np.hypot(X, Y)
DISC = RADIUS < 100


def plain_eye():
    return np.where(DISC[..., None], (240, 160, 90), (180, 80, 40)).astype(np.uint8)


def measured(cup=RADIUS < 50, eye=None, pixels=None):
    photo = Photo(plain_eye() if pixels is None else pixels, 480, 480)
    anatomy = anatomy_of_masks(photo, DISC, cup, eye)
    return measure_photo(photo, anatomy), anatomy


def test_centred_cup_leaves_an_even_rim():
    values, anatomy = measured(eye="right")
    rims = values.rim_inferior, values.rim_superior, values.rim_nasal, values.rim_temporal, values.rim_narrowest
    assert rims == pytest.approx([0.25] * 5, abs=0.006)
    assert rim_profile(anatomy) == pytest.approx([0.25] * 12, abs=0.004)


def test_cup_moved_up_narrows_the_superior_rim():
    values, anatomy = measured(np.hypot(X, Y + 30) < 50)
    assert values.rim_narrowest == pytest.approx(20 / 200, abs=0.005)
    assert values.rim_superior < 0.15 < 0.35 < values.rim_inferior
    assert rim_profile(anatomy, 4).argmin() == 3


def test_nasal_is_on_the_right_in_a_right_eye_and_empty_without_a_side():
    cup = np.hypot(X + 20, Y) < 50
    right, left, unknown = (measured(cup, eye)[0] for eye in ("right", "left", None))
    assert right.rim_nasal == left.rim_temporal > right.rim_temporal == left.rim_nasal
    assert {unknown.rim_nasal, unknown.rim_temporal, unknown.isnt_holds, unknown.rnfl_nasal} == {None}
    assert unknown.rim_inferior == right.rim_inferior


def test_isnt_rule_fails_where_a_pole_is_thinner_than_the_temporal_rim():
    notched = np.hypot(X - 10, Y - 5) < 50  # rims of about 45 px below, 55 above, 40 on the right and 60 on the left
    assert measured(notched, "left")[0].isnt_holds == measured(notched[::-1], "left")[0].isnt_holds == 1
    assert measured(notched, "right")[0].isnt_holds == 0
    assert measured(np.hypot(X - 10, Y - 20) < 50, "left")[0].isnt_holds == 0


def test_eye_without_a_cup_is_all_rim():
    values, _ = measured(RADIUS < 0)
    assert (values.cdr_vertical, values.rim_narrowest) == pytest.approx((0, 0.5), abs=0.005)


def test_vessel_ratio_is_upright_over_sideways_area():
    pixels = plain_eye()
    pixels[(np.abs(np.abs(X) - 20) < 5) & (np.abs(Y) > 30)] = (120, 30, 20)  # four upright stretches of about 68 px
    pixels[(np.abs(Y) < 5) & (np.abs(X) > 32)] = (120, 30, 20)  # two sideways ones
    values, _ = measured(pixels=pixels)
    assert values.vessel_isnt_ratio == pytest.approx(2, abs=0.25)
    drawn = 6 * 68 * 10 / (np.pi * 100**2)
    assert drawn <= values.vessel_density < 1.3 * drawn  # smoothing adds about a pixel on each side


def test_dark_wedge_below_lowers_the_inferior_fibre_layer():
    pixels = plain_eye()
    pixels[~DISC & (np.abs(X) < Y)] = (170, 60, 30)
    values, _ = measured(pixels=pixels)
    assert values.rnfl_inferior / values.rnfl_superior == pytest.approx(64 / 84, abs=0.03)


def test_pale_half_ring_is_half_of_the_ring_in_atrophy():
    pixels = plain_eye()
    pixels[~DISC & (RADIUS < 149) & (X > 0)] = (220, 130, 80)
    assert measured()[0].ring_atrophy == 0
    assert measured(pixels=pixels)[0].ring_atrophy == pytest.approx(0.5, abs=0.06)


def test_tight_crop_leaves_the_outer_ring_empty():
    window = np.s_[130:350, 130:350]
    photo = Photo(plain_eye()[window], 220, 220)
    values = measure_photo(photo, anatomy_of_masks(photo, DISC[window], (RADIUS < 50)[window]))
    assert (values.rnfl_inferior, values.ring_atrophy) == (None, None)
    assert values.cdr_vertical == 0.5


@given(st.integers(0, 255), st.integers(0, 30), st.integers(0, 30), st.integers(1, 40), st.integers(1, 40))
def test_any_mask_on_any_flat_picture_gives_numbers_or_nothing(level, left, top, width, height):
    photo = Photo(np.full((40, 40, 3), level, np.uint8), 40, 40)
    disc = np.zeros((40, 40), bool)
    disc[top : top + height, left : left + width] = True
    values = asdict(measure_photo(photo, anatomy_of_masks(photo, disc, disc, "left")))
    assert np.isfinite([value for value in values.values() if value is not None]).all()


def test_vessels_of_a_phantom_are_found_and_painted_out():
    eye = draw_eye(1, size=300, whole_field=False)
    assert dice(vessel_mask(eye.pixels[..., 1], eye.diameter), eye.vessels) > 0.75
    vessels, retina = eye.vessels & ~eye.disc, ~eye.vessels & ~eye.disc
    before, after = eye.pixels[..., 1], without_vessels(eye.pixels, eye.diameter)[..., 1]
    assert after[retina].mean() - after[vessels].mean() < (before[retina].mean() - before[vessels].mean()) / 2


def test_texture_agrees_with_scikit_image():
    grey = draw_eye(2, size=64, whole_field=False).pixels[..., 1]
    matrix = graycomatrix(grey // 16, [1], np.arange(4) * np.pi / 4, 16, symmetric=True).sum(axis=3, keepdims=True)
    ours = texture_of(grey, np.ones(grey.shape, bool))
    for name in ("contrast", "dissimilarity", "homogeneity", "correlation"):
        assert getattr(ours, name) == pytest.approx(graycoprops(matrix, name).item())
    assert ours.energy == pytest.approx(graycoprops(matrix, "ASM").item())
    assert ours.entropy == pytest.approx(stats.entropy(matrix.ravel(), base=2))


def test_texture_of_one_row_by_hand():
    # Pairs (0, 0), (0, 0) and (0, 3): their sums are 0, 0 and 3 about a mean of 1, and so are their differences.
    ours = texture_of(np.array([[0, 0, 0, 48]], np.uint8), np.ones((1, 4), bool))
    assert (ours.cluster_shade, ours.cluster_prominence, ours.difference_variance) == pytest.approx((2, 6, 2))
    joint, marginal = stats.entropy([4, 1, 1], base=2), stats.entropy([5, 1], base=2)
    assert ours.information_correlation == pytest.approx(joint / marginal - 2)


def test_intensity_agrees_with_scipy():
    eye = draw_eye(2, size=64, whole_field=False)
    values = eye.pixels[..., 1][eye.disc] / 255
    ours = intensity_of(eye.pixels[..., 1], eye.disc)
    expected = values.mean(), values.var(), stats.skew(values), stats.kurtosis(values)
    assert (ours.mean, ours.variance, ours.skewness, ours.kurtosis) == pytest.approx(expected)
