import json
import re
import subprocess
import sys
from urllib.parse import unquote

import cv2
import numpy as np
import pytest
from PIL import Image

from glaucoma_fusion.explain.explaining import explain_images
from glaucoma_fusion.explain.gallery import Card, by_urgency
from glaucoma_fusion.inference.prediction import Answer

METHODS = ["gradcam", "lime", "occlusion", "activations"]


@pytest.mark.parametrize(("seed", "offset", "turned"), [(101, (0.45, -0.35), False), (102, (-0.2, 0.45), True)])
def test_each_method_finds_the_planted_patch_on_the_upright_original(
    seed, offset, turned, planted, planted_run, tmp_path
):
    pixels, spot, eye = planted(seed, offset)
    zoom, exif = 3 if turned else 1, Image.Exif()  # larger than the size that the models work at
    pixels = cv2.resize(pixels, None, fx=zoom, fy=zoom)
    exif[0x0112] = 6 if turned else 1
    Image.fromarray(np.rot90(pixels, int(turned))).save(tmp_path / "eye.png", exif=exif, compress_level=1)

    [made] = explain_images(
        tmp_path / "eye.png", planted_run, out=tmp_path / "out", member="alexnet", samples=110
    ).images

    assert made.answer.votes["alexnet"] == "glaucoma"
    assert list(made.files) == [*METHODS, "sheet"]
    rows, columns = np.indices(pixels.shape[:2]) / zoom
    reach = 0.25 * eye.diameter  # about half a superpixel, or half an occluding square
    far = np.hypot(columns - eye.centre[0], rows - eye.centre[1]) > 1.5 * eye.diameter
    for method in METHODS:
        assert made.files[method].name == f"eye_alexnet_{method}.png"
        overlay = np.array(Image.open(made.files[method]))
        assert np.array_equal(overlay[far], pixels[far])
        hottest = np.abs((overlay - 0.25 * pixels) / 0.75 - (253, 231, 37)).sum(axis=2) < 60  # the top of viridis
        assert np.hypot(columns[hottest].mean() - spot[0], rows[hottest].mean() - spot[1]) < reach, method


def test_the_verdict_is_out_before_any_heavy_library_loads(planted_run, patched, tmp_path):
    code = """
import os, sys
heavy = {"keras", "tensorflow", "lime", "skimage", "matplotlib", "sklearn", "pandas"}
sys.addaudithook(lambda event, args: event == "import" and args[0].split(".")[0] in heavy and os._exit(7))
from glaucoma_fusion.cli import main
main()
"""
    explain_images(patched, planted_run, top=0)  # leaves the translated network in the cache
    arguments = ["explain", patched, "--run", planted_run, "--out", tmp_path / "out"]
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert done.returncode == 7
    assert re.match(
        r".*eye.png: \w+.*\n  why +probability of glaucoma .*%\n  CDR +vertical 0\.\d\d.*\n  votes .*alexnet",
        done.stdout,
    )


def test_a_folder_gives_a_gallery_and_every_file_its_status(gfuse, planted, planted_run, tmp_path):
    folder = tmp_path / "eyes"
    for name, pixels in {
        "a/1.png": planted(103, None)[0],
        "b/1.png": planted(105, (0.3, 0.3))[0],
        "<b>$x^{ #眼.png": planted(107, None)[0],
        "black.png": np.zeros((80, 80, 3), np.uint8),
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / name, compress_level=1)
    (folder / "empty.jpg").touch()
    command = ("explain", folder, "--run", planted_run, "--out", folder, "--member", "clinical", "--json")

    result = gfuse(*command, status=1)

    images = {each["image"]: each for each in json.loads(result.stdout)["images"]}
    assert "1 file could not be read" in result.stderr
    assert (images["black.png"]["status"], images["black.png"]["files"]) == ("not a fundus photograph", {})
    assert (images["empty.jpg"]["status"], images["empty.jpg"]["files"]) == ("empty file", {})
    assert images["b/1.png"]["files"] == {"sheet": str(folder / "b_1_clinical_sheet.png")}
    page = (folder / "index.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;$x^{ #眼.png" in page
    links = {unquote(link) for link in re.findall(r'href="\./([^"#]+)"', page)}
    assert links == {path.name for path in folder.glob("*_sheet.png")}
    assert len(links) == 3
    again = json.loads(gfuse(*command, "--top", 0, status=1).stdout)
    assert [each["image"] for each in again["images"]] == list(images)  # the sheets are not taken for photographs
    assert again["gallery"] == str(folder / "index.html")


def test_no_diagnosis_is_a_result_and_writes_nothing(gfuse, planted_run, tmp_path):
    Image.new("RGB", (90, 60), "orange").save(tmp_path / "flat.png")
    result = gfuse("explain", tmp_path / "flat.png", "--run", planted_run, "--out", tmp_path / "out")
    assert result.stdout.endswith("flat.png: no diagnosis: not a fundus photograph\n")
    assert not (tmp_path / "out").exists()


def test_explain_gives_the_answer_of_predict_under_the_same_options(gfuse, planted_run, patched, tmp_path):
    options = (patched, "--run", planted_run, "--specificity", 0.8, "--prevalence", 0.02, "--json")
    [predicted] = json.loads(gfuse("predict", *options).stdout)
    [explained] = json.loads(gfuse("explain", *options, "--top", 0, "--out", tmp_path / "out").stdout)["images"]
    assert explained == predicted | {"files": {}}


def test_an_unknown_member_is_wrong_usage(gfuse, planted_run, patched):
    result = gfuse("explain", patched, "--run", planted_run, "--member", "vgg19", status=2)
    assert "must be one of alexnet, clinical, not 'vgg19'" in result.stderr


def test_urgency_goes_by_severity_then_probability_and_the_undiagnosed_precede_the_healthy():
    verdicts = [("normal", 0.9), ("early", 0.3), (None, 0), ("advanced", 0.4), ("early", 0.1), ("normal", 0.6)]
    cards = [Card(Answer("", "", prediction=verdict, probabilities={"normal": p})) for verdict, p in verdicts]
    assert by_urgency(cards, ["normal", "early", "advanced"]) == [3, 4, 1, 2, 5, 0]
