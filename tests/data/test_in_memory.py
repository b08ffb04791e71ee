import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from glaucoma_fusion import (
    DataSource,
    Settings,
    UsageError,
    evaluate,
    explain_images,
    load_data,
    measure,
    predict,
    train,
)
from glaucoma_fusion.data.images import read_photo
from glaucoma_fusion.data.phantom import draw_eye
from glaucoma_fusion.data.sources import load_inputs

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)


def sideways():
    image = Image.fromarray(np.rot90(PIXELS))
    image.getexif()[0x0112] = 6
    return image


@pytest.mark.parametrize(
    "picture",
    [PIXELS, PIXELS / 255, PIXELS.astype(np.float32), PIXELS.astype(int), PIXELS * np.uint16(257), sideways()],
)
def test_a_picture_is_read_alike_in_every_form_and_can_travel(picture):
    [sample] = pickle.loads(pickle.dumps(load_inputs(picture)))
    assert np.array_equal(read_photo(sample.path).pixels, PIXELS)


def test_a_stack_and_a_mixed_list_keep_their_order():
    assert [each.image for each in load_inputs(np.stack([PIXELS] * 2))] == ["image_1", "image_2"]
    assert [each.image for each in load_inputs([PIXELS, "a.png", PIXELS])] == ["image_1", "a.png", "image_3"]
    assert [each.image for each in load_inputs(np.array(["a.png", "b.png"]))] == ["a.png", "b.png"]


@pytest.mark.parametrize("bad", [PIXELS.transpose(2, 0, 1), PIXELS - 0.5 * 255, PIXELS * np.nan, PIXELS[:0], [7], None])
def test_what_is_no_photograph_is_refused(bad):
    with pytest.raises(UsageError):
        load_inputs(bad)


def test_a_frame_is_read_as_its_table_would_be(eyes, monkeypatch):
    frame = pd.read_csv(eyes / "labels.csv").rename(columns={"label": "dx"}).set_index("image")
    monkeypatch.chdir(eyes)
    samples = load_data(DataSource(frame, columns={"label": "dx"}))[0]
    assert [replace(each, source="") for each in samples] == [replace(each, source="") for each in load_data(".")[0]]


def test_a_frames_gaps_and_whole_numbers_keep_their_meaning():
    frame = pd.DataFrame(
        {"image": [PIXELS, PIXELS], "patient": [7, None], "date": pd.to_datetime(["2024-03-02", None])}
    )
    first, second = load_inputs(frame)
    assert (first.patient, first.date, second.patient, second.date) == ("7", "2024-03-02", None, None)
    assert np.array_equal(read_photo(second.path).pixels, PIXELS)


def test_an_array_gets_the_results_of_its_file(quick_run, tmp_path):
    pixels = draw_eye(3, size=400).pixels
    Image.fromarray(pixels).save(tmp_path / "eye.png")
    for results in (predict([tmp_path / "eye.png", pixels], quick_run), measure([tmp_path / "eye.png", pixels])):
        of_file, of_array = results
        assert of_array == replace(of_file, image="image_2", status="ok")
    made = explain_images(pixels, quick_run, out=tmp_path / "out", member="clinical")
    assert (made.gallery, made.to_frame().sheet[0]) == (None, str(tmp_path / "out" / "image_1_clinical_sheet.png"))
    assert "data:image/png" in made._repr_html_()


def test_results_become_frames_and_tables_and_are_not_used_up(quick_run):
    inputs = pd.DataFrame({"image": [draw_eye(3, size=400).pixels], "<i>": ["<script>"]})
    for results in (predict(inputs, quick_run), measure(inputs)):
        assert "<td>&lt;script&gt;</td>" in results._repr_html_()
        assert "<i>" not in results._repr_html_()
        assert results.to_frame()[["status", "<i>"]].to_numpy().tolist() == [["ok", "<script>"]]
        assert [each.image for each in results] == ["image_1"]


def test_frames_of_paths_or_of_arrays_are_trained_on_and_evaluated(eyes, other_eyes, tmp_path):
    def frame(folder, image_of):
        return pd.DataFrame([{"image": image_of(each.path), "label": each.label} for each in load_data(folder)[0]])

    arrays = frame(eyes, lambda path: read_photo(path).pixels)
    metrics = train(arrays, tmp_path / "run", Settings(models=("clinical",), folds=2))
    evaluation = evaluate([frame(other_eyes, lambda path: path)], tmp_path / "out", tmp_path / "run")
    assert min(metrics["fusion"]["auc"], evaluation.metrics["fusion"]["auc"]) > 0.8
    assert metrics.to_frame().set_index("model").auc["fusion"] == metrics["fusion"]["auc"]
    assert "<td>clinical</td>" in evaluation._repr_html_()
