import shutil
from functools import partial

import cv2
import numpy as np
import pytest

from glaucoma_fusion.anatomy.analysis import analyse, masks_of
from glaucoma_fusion.anatomy.model_files import SEGMENTERS_FOLDER, load_weights
from glaucoma_fusion.data.images import Photo, read_photo
from glaucoma_fusion.data.phantom import draw_eye
from glaucoma_fusion.errors import GfuseError, UsageError
from glaucoma_fusion.evaluation.anatomy_scores import CHANGES, dice, score_anatomy

by_segmenters = partial(analyse, weights=SEGMENTERS_FOLDER)


def photo_of(pixels):
    return Photo(np.ascontiguousarray(pixels), pixels.shape[1], pixels.shape[0])


@pytest.mark.parametrize("whole_field", [True, False])
@pytest.mark.parametrize("area_cdr", [0.12, 0.3, 0.46, 0.65])
def test_phantom_is_measured_as_drawn(area_cdr, whole_field):
    eye = draw_eye(int(area_cdr * 100), area_cdr=area_cdr, size=(600, 450), whole_field=whole_field)
    photo = photo_of(eye.pixels)
    anatomy = analyse(photo)
    assert anatomy.kind == ("field" if whole_field else "crop")
    assert dice(masks_of(photo, anatomy)[0], eye.disc) > 0.95
    assert anatomy.cdr.area**0.5 == pytest.approx(area_cdr**0.5, abs=0.05)  # as a ratio of diameters


@pytest.mark.parametrize("change", CHANGES)
def test_cdr_holds_when_the_picture_is_changed(change):
    pixels = draw_eye(5, area_cdr=0.4, size=800).pixels
    before = analyse(photo_of(pixels))
    after = analyse(photo_of(CHANGES[change](pixels, before)))
    assert after.cdr.vertical == pytest.approx(before.cdr.vertical, abs=0.03)


@pytest.mark.parametrize("side", ["left", "right"])
def test_side_is_read_from_a_whole_field(side):
    assert analyse(photo_of(draw_eye(3, eye=side).pixels)).eye == side


def test_given_side_beats_the_picture():
    assert analyse(photo_of(draw_eye(3, eye="right").pixels), "left").eye == "left"


def test_no_disc_shows_through_a_dense_cataract():
    pixels = draw_eye(4).pixels
    hazy = (0.4 * cv2.blur(pixels, (301, 301)) + (110, 90, 60)) * pixels.any(axis=2, keepdims=True)
    anatomy = analyse(photo_of(hazy.astype(np.uint8)))
    assert (anatomy.disc, anatomy.cdr, anatomy.kind) == (None, None, "field")


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (300, 300)])
@pytest.mark.parametrize("level", [0, 128, 255])
def test_blank_picture_has_no_disc(shape, level):
    assert analyse(photo_of(np.full((*shape, 3), level, np.uint8))).disc is None


def test_new_photograph_goes_to_both_segmenters_unless_one_is_named():
    photo = photo_of(draw_eye(6).pixels)
    assert by_segmenters(photo).segmenters == ("a", "b")
    assert by_segmenters(photo, segmenters=["b"]).segmenters == ("b",)
    with pytest.raises(UsageError, match="a, b, not c"):
        by_segmenters(photo, segmenters=["c"])


@pytest.mark.parametrize(
    ("image", "unseen_by"),
    [
        ("drishti/Training/Images/ALL/drishtiGS_002.jpg", "b"),
        ("odir/images/0_right.jpg", "b"),
        ("drishti/Test/Images/ALL/drishtiGS_001.jpg", "a"),
        ("acrima/Database/Images/Im001_ACRIMA.jpg", "a"),
        ("hrf/images/01_g.jpg", "a"),
    ],
)
def test_no_photograph_or_copy_is_outlined_by_a_segmenter_that_saw_it(real_data, image, unseen_by):
    photo = read_photo(real_data / image)
    copy = photo_of(cv2.resize(photo.pixels[:, ::-1], None, fx=0.7, fy=0.7, interpolation=cv2.INTER_AREA))
    assert by_segmenters(photo).segmenters == by_segmenters(copy).segmenters == (unseen_by,)


def test_shipped_segmenters_match_the_experts_on_unseen_photographs(real_data, tmp_path):
    header, *rows = (real_data / "drishti/labels.csv").read_text().splitlines()
    table = tmp_path / "some.csv"
    table.write_text("\n".join([header, *rows[:8]]).replace("Test/", f"{real_data.as_posix()}/drishti/Test/"))
    scores = score_anatomy([table], split="test", weights=SEGMENTERS_FOLDER)
    assert scores.disc_dice > 0.96
    assert scores.cup_dice > 0.85
    assert max(scores.cdr_change.values()) < 0.03


def test_shipped_segmenters_stay_under_15_megabytes():
    assert 1e6 < sum(path.stat().st_size for path in SEGMENTERS_FOLDER.glob("*.*")) < 15e6


def test_folder_without_a_segmenter_is_refused(tmp_path):
    with pytest.raises(GfuseError, match="holds no segmenter"):
        load_weights(tmp_path)


def test_damaged_network_is_named(tmp_path):
    shutil.copy(SEGMENTERS_FOLDER / "a.json", tmp_path)
    (tmp_path / "a.onnx").write_bytes((SEGMENTERS_FOLDER / "a.onnx").read_bytes()[:1000])
    with pytest.raises(GfuseError, match=r"a\.onnx is damaged"):
        load_weights(tmp_path)
