import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from glaucoma_fusion.anatomy import outlines, segmenter
from glaucoma_fusion.anatomy.crops import Square, central_circle, cut, percentiles, standardise
from glaucoma_fusion.anatomy.field import find_field
from glaucoma_fusion.data.phantom import draw_eye


def distance_from(x, y, shape):
    rows, columns = np.indices(shape) + 0.5
    return np.hypot(columns - x, rows - y)


@given(st.floats(60, 400), st.floats(-10, 10), st.floats(-10, 10))
def test_a_spot_keeps_its_place_through_a_crop_of_any_scale(side, dx, dy):
    picture = (255 * np.exp(-(distance_from(130.3, 90.8, (200, 300)) ** 2) / 50)).astype(np.float32)
    square = Square(130 + dx, 90 + dy, side)
    crop = cut(picture, square, 112)
    rows, columns = np.indices(crop.shape) + 0.5
    spot = np.array([np.average(columns, weights=crop), np.average(rows, weights=crop)])
    assert square.to_picture(spot, 112) == pytest.approx((130.3, 90.8), abs=0.15)


def test_crop_beside_the_picture_is_black():
    assert not cut(np.full((50, 50, 3), 200, np.uint8), Square(500, 25, 40), 16).any()


def test_standardising_takes_out_exposure():
    crop = draw_eye(1, size=112, whole_field=False).pixels
    reference = central_circle(112, 0.4)
    assert np.abs(standardise(crop, reference) - standardise(crop // 2, reference)).mean() < 2.5


@given(st.floats(20, 80), st.floats(20, 60), st.floats(5, 45))
def test_filled_circle_holds_the_pixels_whose_centres_lie_inside(x, y, radius):
    mask = outlines.filled(outlines.from_radii(np.array([x, y]), np.full(outlines.RAYS, radius)), (100, 80))
    distance = distance_from(x, y, (80, 100))
    assert mask[distance < radius - 0.05].all()
    assert not mask[distance > radius + 1e-6].any()


def test_rays_from_off_centre_meet_a_square_where_they_should():
    square = np.array([[0, 0], [10, 0], [10, 10], [0, 10]], float)
    assert outlines.radii(square, np.array([2, 3]))[::18] == pytest.approx([8, 7, 2, 3])


def test_traced_outline_gives_its_mask_back():
    mask = distance_from(40, 30, (70, 90)) < 22
    assert (outlines.filled(outlines.traced(mask), (90, 70)) == mask).all()


@given(st.floats(14, 22), st.floats(0.25, 0.85))
def test_outlines_of_probability_maps_are_finer_than_a_cell(radius, ratio):
    distance = distance_from(28.3, 27.6, (segmenter.CELLS,) * 2)
    maps = np.dstack([np.clip((edge - distance) / 2 + 0.5, 0, 1) for edge in (radius, radius * ratio)])
    found = segmenter.read_maps(maps, Square(280, 280, 560))
    assert (found.disc.x, found.disc.y, found.disc.diameter) == pytest.approx((283, 276, 20 * radius), abs=1.5)
    assert outlines.extent(found.cup_outline) == pytest.approx([20 * radius * ratio] * 2, abs=2)


def test_maps_without_a_disc_give_no_outline():
    assert segmenter.read_maps(np.full((segmenter.CELLS, segmenter.CELLS, 2), 0.2), Square(0, 0, 1)) is None


def test_field_leaves_out_a_wide_border_and_a_name_plate():
    picture = np.zeros((400, 600, 3), np.uint8)
    picture[distance_from(320, 200, (400, 600)) < 150] = (180, 80, 30)
    picture[10:40, 10:120] = 255
    field = find_field(picture)
    assert (field.left, field.top, field.right, field.bottom) == pytest.approx((170, 50, 470, 350), abs=6)
    assert field.round


def test_a_crop_is_all_field():
    field = find_field(draw_eye(2, size=(240, 200), whole_field=False).pixels)
    assert (field.left, field.top, field.right, field.bottom, field.round) == (0, 0, 240, 200, False)


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=30)), st.floats(0, 100))
def test_percentiles_from_the_histogram_are_numpys(levels, percent):
    assert percentiles(levels, (percent,))[0] == pytest.approx(np.percentile(levels, percent))
