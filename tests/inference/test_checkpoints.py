import os
import shutil
from itertools import islice

import pytest

from glaucoma_fusion import load_data, measure, predict, predict_each
from glaucoma_fusion.inference import checkpoints, measuring, prediction
from glaucoma_fusion.system.cache import cache_size


@pytest.fixture
def photos(other_eyes, tmp_path, monkeypatch):
    """Five files of one length, with a checkpoint after every two."""
    monkeypatch.setattr(checkpoints, "ROWS_A_CHECKPOINT", 2)
    (tmp_path / "photos").mkdir()
    for name, sample in zip("abcde", load_data(other_eyes)[0], strict=False):
        (tmp_path / "photos" / f"{name}.png").write_bytes(sample.path.read_bytes().ljust(500_000, b"\0"))
    return tmp_path / "photos"


@pytest.fixture
def worked_on(monkeypatch):
    """The first letter of each file that is measured or predicted."""
    letters = []

    def counting(work):
        return lambda sample, *arguments, **options: (
            letters.append(sample.image[0]) or work(sample, *arguments, **options)
        )

    monkeypatch.setattr(measuring, "_measure_one", counting(measuring._measure_one))
    monkeypatch.setattr(prediction, "preprocess", counting(prediction.preprocess))
    return letters


def stop_at_the_last(results, worked_on):
    rows = list(islice(results, 5))
    worked_on.clear()
    return rows


def test_a_stopped_prediction_goes_on_and_then_leaves_nothing_behind(photos, quick_run, worked_on):
    predict(photos / "a.png", quick_run)
    size = cache_size()
    first = stop_at_the_last(predict_each(photos, quick_run), worked_on)
    again = predict(photos, quick_run)
    assert (again[:4], worked_on) == (first[:4], ["e"])
    assert cache_size() == size


def test_other_options_or_another_model_start_afresh(photos, quick_run, worked_on, tmp_path):
    run = shutil.copytree(quick_run, tmp_path / "run")
    stop_at_the_last(predict_each(photos, run), worked_on)
    predict(photos, run, prevalence=0.1)
    (run / "fusion.json").write_text((run / "fusion.json").read_text().replace('"rule": "vote"', '"rule": "mean"'))
    predict(photos, run)
    assert sorted(worked_on) == sorted("abcde" * 2)


def test_a_changed_photograph_or_a_lost_mask_is_measured_again(photos, worked_on, tmp_path):
    first = stop_at_the_last(measure(photos, masks_out=tmp_path / "masks"), worked_on)
    times = (photos / "a.png").stat()
    shutil.copyfile(photos / "b.png", photos / "a.png")
    os.utime(photos / "a.png", ns=(times.st_atime_ns, times.st_mtime_ns))
    (tmp_path / "masks" / "d_cup.png").unlink()
    again = list(measure(photos, masks_out=tmp_path / "masks"))
    assert (worked_on, again[1:]) == (["a", "d", "e"], first[1:])
    assert again[0].measurements == first[1].measurements != first[0].measurements
    assert (tmp_path / "masks" / "d_cup.png").exists()
