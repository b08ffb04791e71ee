import csv
import io

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from glaucoma_fusion import Predictor, load_data, predict
from glaucoma_fusion.data.phantom import draw_eye


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_predict_gives_a_row_per_input_in_order_and_exits_1_for_an_unreadable_one(
    gfuse, quick_run, other_eyes, tmp_path
):
    first, second = (sample.path for sample in load_data(other_eyes)[0][:2])
    (tmp_path / "empty.jpg").touch()
    table = rows(gfuse("predict", second, tmp_path / "empty.jpg", first, "--run", quick_run, status=1).stdout)
    assert list(table[0])[:5] == ["image", "status", "prediction", "p_normal", "p_glaucoma"]
    assert [(row["image"], row["status"]) for row in table] == [
        (str(second), "ok"),
        (str(tmp_path / "empty.jpg"), "empty file"),
        (str(first), "ok"),
    ]
    assert table[1]["prediction"] == table[1]["p_normal"] == ""


def test_what_is_no_fundus_photograph_gets_no_diagnosis_and_is_no_failure(gfuse, quick_run, tmp_path):
    Image.new("RGB", (400, 300)).save(tmp_path / "=SUM(A1).png")
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8)).save(tmp_path / "noise.png")
    table = rows(gfuse("predict", tmp_path, "--run", quick_run).stdout)
    assert [(row["image"], row["status"], row["prediction"]) for row in table] == [
        ("'=SUM(A1).png", "not a fundus photograph", ""),
        ("noise.png", "not a fundus photograph", ""),
    ]


def test_twins_of_a_photograph_get_its_answer(quick_run, tmp_path):
    image = Image.fromarray(draw_eye(5, area_cdr=0.4, size=(600, 400)).pixels)
    image.save(tmp_path / "a.png")
    cv2.imwrite(str(tmp_path / "deep.tif"), np.asarray(image)[..., ::-1].astype(np.uint16) * 257)
    image.convert("RGBA").save(tmp_path / "named.jpg", "PNG")
    exif = Image.Exif()
    exif[0x0112] = 6
    image.rotate(90, expand=True).save(tmp_path / "turned.png", exif=exif)
    plain, *twins = predict(tmp_path, quick_run)
    assert plain.status == "ok"
    assert [(twin.members, twin.cdr_vertical) for twin in twins] == [(plain.members, plain.cdr_vertical)] * 3


@pytest.mark.parametrize(("area_cdr", "expected"), [(0.12, "normal"), (0.65, "glaucoma")])
def test_a_small_disc_crop_is_brought_to_the_scale_of_a_run_on_whole_fields(quick_run, tmp_path, area_cdr, expected):
    Image.fromarray(draw_eye(7, area_cdr=area_cdr, size=140, whole_field=False).pixels).save(tmp_path / "crop.png")
    assert predict(tmp_path, quick_run)[0].prediction == expected


def test_grey_photograph_is_answered_and_flagged(quick_run, tmp_path):
    ImageOps.grayscale(Image.fromarray(draw_eye(3).pixels)).save(tmp_path / "grey.png")
    (answer,) = predict(tmp_path, quick_run)
    assert answer.status == "ok"
    assert any("grey" in flag for flag in answer.flags)


def test_a_members_answer_depends_neither_on_the_batch_nor_on_the_other_members(quick_run, other_eyes):
    samples = load_data(other_eyes)[0][:5]
    together = [answer for _, answer in Predictor(quick_run).answers(samples)]
    predictor = Predictor(quick_run)
    del predictor.members["clinical"]
    ((_, alone),) = predictor.answers(samples[3:4])
    assert alone.members["alexnet"] == pytest.approx(together[3].members["alexnet"])


def test_lower_prevalence_lowers_the_probability_of_disease(quick_run, other_eyes):
    image = load_data(other_eyes)[0][0].path
    (usual,), (rare,) = predict(image, quick_run), predict(image, quick_run, prevalence=0.01)
    assert rare.probabilities["glaucoma"] < usual.probabilities["glaucoma"]
