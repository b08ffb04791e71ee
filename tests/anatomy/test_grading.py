from itertools import chain, repeat

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from glaucoma_fusion.anatomy import statuses
from glaucoma_fusion.anatomy.analysis import anatomy_of_masks
from glaucoma_fusion.anatomy.fundus_detector import Detection
from glaucoma_fusion.anatomy.grading import disc_is_cut, grade
from glaucoma_fusion.anatomy.orientation import OTHER_EYE, SIDEWAYS, UPSIDE_DOWN
from glaucoma_fusion.anatomy.quality import BLURRED, SWAPPED
from glaucoma_fusion.data.images import Photo, read_photo
from glaucoma_fusion.data.phantom import draw_eye
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.inference.measuring import measure
from glaucoma_fusion.preprocessing.cases import preprocess
from glaucoma_fusion.preprocessing.views import Framing

FIELD, OTHER_FIELD = draw_eye(3, size=400), draw_eye(4, area_cdr=0.65, size=400, eye="left")
CROP = draw_eye(5, size=200, whole_field=False)


def photo_of(pixels):
    return Photo(np.ascontiguousarray(pixels, np.uint8), pixels.shape[1], pixels.shape[0])


def graded(pixels, eye=None):
    grading = grade(photo_of(pixels), eye)
    return grading.status, grading.flags


@pytest.mark.parametrize("eye", [FIELD, OTHER_FIELD, CROP, draw_eye(6, size=(800, 400))])
def test_a_good_photograph_is_ok_and_unflagged(eye):
    assert graded(eye.pixels, eye.eye) == ("ok", ())


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(
    "pair",
    [
        (FIELD.pixels, OTHER_FIELD.pixels),
        (FIELD.pixels[30:-30, 30:-30], OTHER_FIELD.pixels[30:-30, 30:-30]),
        (CROP.pixels, np.roll(CROP.pixels, 5, axis=1)),
        [np.pad(eye.pixels, ((20, 20), (20, 20), (0, 0)), constant_values=255) for eye in (FIELD, OTHER_FIELD)],
    ],
    ids=["fields", "fields without a gap", "stereo crops", "on a white page"],
)
def test_two_eyes_get_no_verdict_from_any_view(tmp_path, pair, axis):
    Image.fromarray(np.concatenate(pair, axis)).save(tmp_path / "a.png")
    case = preprocess(Sample("a", tmp_path / "a.png"), Framing(screened=False), ("disc", "field"))
    assert (case.refusal, case.crops, case.anatomy.cdr) == (statuses.SEVERAL_EYES, {}, None)


@settings(max_examples=20)
@given(st.floats(0.15, 0.6), st.integers(0, 3), st.booleans())
def test_a_disc_is_cut_by_any_edge_of_picture_or_field(lost, turns, blackened):
    edge = round(CROP.centre[0] + (0.5 - lost) * CROP.diameter)
    kept = [each[:, :edge] for each in (CROP.pixels, CROP.disc, CROP.cup)]
    if blackened:
        kept = [np.concatenate([each, np.zeros_like(each[:, :60])], axis=1) for each in kept]
    pixels, disc, cup = (np.rot90(each, turns) for each in kept)
    photo = photo_of(pixels)
    assert disc_is_cut(photo.pixels, anatomy_of_masks(photo, disc, cup))


def test_a_crop_that_touches_the_disc_on_all_sides_is_not_cut():
    x, y, width, height = cv2.boundingRect(CROP.disc.astype(np.uint8))
    pixels, disc, cup = (each[y : y + height, x : x + width] for each in (CROP.pixels, CROP.disc, CROP.cup))
    photo = photo_of(pixels)
    assert not disc_is_cut(photo.pixels, anatomy_of_masks(photo, disc, cup))


def test_a_cut_disc_is_not_measured():
    grading = grade(photo_of(FIELD.pixels[:, : round(FIELD.centre[0] + 0.2 * FIELD.diameter)]))
    assert (grading.status, grading.anatomy.cdr) == (statuses.CUT_DISC, None)


@pytest.mark.parametrize(("turns", "flag"), [(1, SIDEWAYS), (2, UPSIDE_DOWN), (3, SIDEWAYS)])
def test_a_turned_photograph_is_flagged_and_gives_no_side_or_quadrant(tmp_path, turns, flag):
    Image.fromarray(np.rot90(FIELD.pixels, turns)).save(tmp_path / "a.png")
    (row,) = (each.to_row() for each in measure(tmp_path))
    assert (row["status"], row["flags"]) == ("ok", flag)
    assert row["eye"] is row["rim_inferior"] is row["rim_nasal"] is row["isnt_holds"] is None
    assert row["cdr_area"] == pytest.approx(0.25, abs=0.08)


def test_the_cameras_marker_tells_which_way_is_up_where_no_fovea_shows():
    lit = cv2.circle(np.zeros((340, 340), np.uint8), (170, 170), 160, 1, cv2.FILLED)
    cv2.circle(lit, (283, 57), 12, 1, cv2.FILLED)
    eye = draw_eye(5, size=340, whole_field=False)
    for turns, expected in (0, ()), (2, (UPSIDE_DOWN,)):
        pixels, disc, cup = (np.rot90(each, turns) for each in (eye.pixels * lit[..., None], eye.disc, eye.cup))
        assert grade(photo_of(pixels), masks=(disc, cup)).flags == expected


def test_a_photograph_that_contradicts_its_stated_side_is_flagged():
    assert graded(FIELD.pixels, "left") == ("ok", (OTHER_EYE,))


@pytest.mark.parametrize("eye", [FIELD, CROP])
def test_swapped_red_and_blue_get_no_verdict(tmp_path, eye):
    Image.fromarray(eye.pixels[..., ::-1]).save(tmp_path / "a.png")
    case = preprocess(Sample("a", tmp_path / "a.png"), Framing(), ("disc", "field"))
    assert (case.refusal, case.crops) == (SWAPPED, {})


def test_a_narrow_strip_with_a_sharp_disc_is_a_fundus_photograph():
    eye = draw_eye(4, size=600)
    x = round(eye.centre[0])
    assert graded(eye.pixels[:, x - 70 : x + 70]) == ("ok", ())


def test_a_stereo_pair_is_found_though_the_detector_refuses_one_half(monkeypatch):
    verdicts = chain([False], repeat(True))
    monkeypatch.setattr("glaucoma_fusion.anatomy.grading.detect_fundus", lambda _: Detection(next(verdicts), 0, 1))
    assert graded(np.hstack([CROP.pixels, CROP.pixels]))[0] == statuses.SEVERAL_EYES


@pytest.mark.parametrize("background", [50, 240])
def test_a_screenshot_is_told_from_what_is_no_fundus_photograph(background):
    window = np.full((600, 1000, 3), background, np.uint8)
    window[:30] = (30, 80, 160)
    for line in range(16):
        cv2.putText(window, f"Patient {line}, 2026-01-15", (10, 70 + 32 * line), 0, 0.6, (255 - background,) * 3)
    assert graded(window) == (statuses.NOT_FUNDUS, ())
    window[100:500, 450:850] = FIELD.pixels
    assert graded(window) == (statuses.SCREENSHOT, ())


def test_a_disc_behind_haze_gets_the_true_reason():
    lit = FIELD.pixels.max(axis=2, keepdims=True) > 20
    hazy = (0.3 * cv2.GaussianBlur(FIELD.pixels, (0, 0), 9) + (110, 80, 60)) * lit
    assert graded(hazy) == (statuses.DISC_TOO_HAZY, (BLURRED,))


def test_a_real_fovea_is_not_taken_for_a_second_disc(real_data):
    paths = [next((real_data / "refuge").rglob(f"{name}.jpg")) for name in ("T0002", "T0248", "V0084")]
    pictures = [
        each for pixels in (read_photo(path).pixels for path in paths) for each in (pixels, pixels[130:380, 40:470])
    ]
    assert [graded(pixels)[0] for pixels in pictures] == ["ok"] * 6


def test_real_tight_crops_are_answered(real_data):
    paths = sorted((real_data / "acrima").rglob("*.jpg"))[::50]
    assert {grade(read_photo(path)).status for path in paths} == {"ok"}


def test_a_real_cupped_disc_on_a_very_dark_retina_is_answered(real_data):
    assert grade(read_photo(next((real_data / "refuge").rglob("g0026.jpg")))).status == "ok"
