import csv
import io

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from glaucoma_fusion import Predictor, load_data, predict
from glaucoma_fusion.anatomy.orientation import SIDEWAYS
from glaucoma_fusion.anatomy.statuses import SEVERAL_EYES
from glaucoma_fusion.data.phantom import draw_eye
from glaucoma_fusion.data.sources import load_inputs
from glaucoma_fusion.inference.prediction import Request
from glaucoma_fusion.preprocessing.training_images import preprocess_all
from glaucoma_fusion.preprocessing.views import Framing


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


@pytest.mark.parametrize("options", [{}, {"prevalence": 0.01}, {"specificity": 0.8, "prevalence": 0.2}])
def test_the_verdict_lies_on_the_side_of_the_threshold_that_it_names(quick_run, other_eyes, options):
    answers = predict(other_eyes, quick_run, **options)
    assert {answer.prediction for answer in answers} == {"normal", "glaucoma"}
    for answer in answers:
        assert answer.p_disease == answer.probabilities["glaucoma"]
        assert (
            (answer.p_disease > answer.threshold) == (answer.prediction == "glaucoma") == ("above" in answer.decided_by)
        )


@pytest.fixture
def corrected(tmp_path):
    """A table that gives a small cup's masks to a photograph of a large cup."""
    Image.fromarray(draw_eye(9, area_cdr=0.65).pixels).save(tmp_path / "eye.png")
    marked = draw_eye(9, area_cdr=0.1)
    Image.fromarray(marked.disc).save(tmp_path / "disc.png")
    Image.fromarray(marked.cup).save(tmp_path / "cup.png")
    (tmp_path / "table.csv").write_text("image,label,disc_mask,cup_mask\neye.png,glaucoma,disc.png,cup.png\n")
    return tmp_path / "table.csv"


def test_given_outlines_are_used_and_marked(gfuse, quick_run, corrected):
    (row,) = rows(gfuse("predict", corrected, "--run", quick_run).stdout)
    assert row["outlines"] == "given"
    assert float(row["cdr_area"]) == pytest.approx(0.1, abs=0.01)
    (given,), (own,) = predict(corrected, quick_run), predict(corrected, quick_run, ignore_masks=True)
    assert (given.votes["clinical"], own.votes["clinical"], own.outlines) == ("normal", "glaucoma", "measured")


def test_training_and_evaluation_never_read_masks(quick_run, corrected):
    samples = load_inputs(corrected)
    (record,) = preprocess_all(samples, Framing(), ())
    ((answer, _),) = Request(quick_run, None, None, "cpu").answers(samples, None)
    assert record.findings.measurements["cdr_area"] == answer.cdr_area > 0.5


def test_a_bad_mask_gets_a_row_that_names_it(gfuse, quick_run, corrected):
    Image.new("L", (512, 512)).save(corrected.with_name("disc.png"))
    (row,) = rows(gfuse("predict", corrected, "--run", quick_run, status=1).stdout)
    assert "disc.png" in row["status"]


def test_predict_and_measure_give_the_same_status_and_flags(gfuse, quick_run, tmp_path):
    pixels = draw_eye(3, size=400).pixels
    for name, picture in {"pair": np.hstack([pixels, pixels]), "turned": np.rot90(pixels), "plain": pixels}.items():
        Image.fromarray(picture).save(tmp_path / f"{name}.png")
    predicted, measured = (
        rows(gfuse("predict", tmp_path, "--run", quick_run).stdout),
        rows(gfuse("measure", tmp_path).stdout),
    )
    assert [row["status"] for row in predicted] == [row["status"] for row in measured] == [SEVERAL_EYES, "ok", "ok"]
    assert SIDEWAYS == measured[2]["flags"] in predicted[2]["flags"]
