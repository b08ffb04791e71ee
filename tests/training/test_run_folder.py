"""What a run folder holds, and what becomes of it under kills, full disks and other runs."""

import csv
import errno
import json
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from PIL import Image

from glaucoma_fusion import load_data, measure, predict
from glaucoma_fusion.anatomy.model_files import SEGMENTERS_FOLDER
from glaucoma_fusion.system.cache import cache_folder
from glaucoma_fusion.system.output import claim

QUICK = ("--models", "alexnet,clinical", "--recipe", "quick", "--folds", 3)


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def same_predictions(first, second):
    return (first / "predictions.csv").read_bytes() == (second / "predictions.csv").read_bytes()


def test_run_holds_the_documented_files_and_no_path_of_this_machine(quick_run, eyes):
    assert list(rows(quick_run / "folds.csv")[0]) == ["image", "label", "group", "fold"]
    for table in ("predictions.csv", "members/alexnet/predictions.csv", "members/clinical/predictions.csv"):
        header = list(rows(quick_run / table)[0])
        assert header[:7] == ["image", "label", "prediction", "p_normal", "p_glaucoma", "group", "fold"]
    record = json.loads((quick_run / "run.json").read_text())
    assert (record["format_version"], record["classes"], record["device"]) == (2, ["normal", "glaucoma"], "cpu")
    assert {path.suffix for path in contents(quick_run)} == {".json", ".csv", ".safetensors", ".html", ".svg", ".tex"}
    assert not [path for path, data in contents(quick_run).items() if str(eyes.parent).encode() in data]


def test_both_eyes_of_a_patient_share_a_fold(quick_run, eyes):
    fold = {row["image"]: row["fold"] for row in rows(quick_run / "folds.csv")}
    samples, _ = load_data(eyes)
    assert len({(sample.patient, fold[sample.image]) for sample in samples}) == len(samples) / 2


def test_kills_at_random_moments_end_in_the_result_of_a_run_never_stopped(quick_run, eyes, tmp_path):
    run, generator = tmp_path / "run", random.Random(0)
    command = [Path(sys.executable).with_name("gfuse"), "train", eyes, "--out", run, *map(str, QUICK)]
    for awaited in ("run.json", "members/alexnet/jobs/0.json", "members/clinical/jobs/1.json"):
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None and not (run / awaited).exists():
                time.sleep(0.005)
            time.sleep(generator.uniform(0, 0.05))
            process.kill()
    done = (run / "members/alexnet/jobs/0.json").stat().st_mtime_ns
    subprocess.run(command, check=True, capture_output=True)
    assert same_predictions(run, quick_run)
    assert (run / "members/alexnet/jobs/0.json").stat().st_mtime_ns == done


def test_full_disk_is_an_error_and_the_same_command_then_finishes(gfuse, quick_run, eyes, tmp_path, monkeypatch):
    write_text = Path.write_text

    def half_written(path, text, **options):
        if "clinical" not in path.parts:
            return write_text(path, text, **options)
        write_text(path, text[: len(text) // 2], **options)
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_text", half_written)
        assert "No space left" in gfuse("train", eyes, "--out", tmp_path, *QUICK, status=1).stderr
    assert "did not finish" in gfuse("predict", eyes, "--run", tmp_path, status=1).stderr
    gfuse("train", eyes, "--out", tmp_path, *QUICK)
    assert same_predictions(tmp_path, quick_run)


def test_damaged_cache_and_job_files_are_computed_again(gfuse, quick_run, eyes, tmp_path, monkeypatch):
    monkeypatch.setenv("GFUSE_CACHE", str(tmp_path / "cache"))
    gfuse("train", eyes, "--out", tmp_path / "run", *QUICK)
    for path in [*cache_folder().glob("*/*"), *(tmp_path / "run/members/alexnet").glob("jobs/[01].json")]:
        path.write_bytes(path.read_bytes()[:-9] + bytes([7] * 9))
    gfuse("train", eyes, "--out", tmp_path / "run", *QUICK)
    assert same_predictions(tmp_path / "run", quick_run)


def test_training_works_with_no_room_for_a_cache_and_says_so(gfuse, quick_run, eyes, tmp_path, monkeypatch):
    monkeypatch.setenv("GFUSE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("GFUSE_CACHE_GB", "0")
    assert "computed again" in gfuse("train", eyes, "--out", tmp_path / "run", *QUICK).stderr
    assert same_predictions(tmp_path / "run", quick_run)


def test_other_settings_or_changed_images_never_mix_into_a_run(gfuse, quick_run, eyes, tmp_path):
    run, data = shutil.copytree(quick_run, tmp_path / "run"), shutil.copytree(eyes, tmp_path / eyes.name)
    gfuse("train", data, "--out", run, *QUICK)  # moved data is the same data
    before = contents(run)
    assert "seed was 0, and is now 1" in gfuse("train", data, "--out", run, *QUICK, "--seed", 1, status=1).stderr
    image = load_data(data)[0][0].path
    Image.open(image).rotate(5).save(image)
    assert "images" in gfuse("train", data, "--out", run, *QUICK, status=1).stderr
    assert contents(run) == before


def test_a_folder_with_other_files_is_left_alone(gfuse, eyes, tmp_path):
    (tmp_path / "metrics.json").write_text("mine")
    assert "already holds other files" in gfuse("train", eyes, "--out", tmp_path, *QUICK, status=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["metrics.json"]


def test_second_run_on_a_busy_folder_is_refused(gfuse, eyes, tmp_path):
    with claim(tmp_path, "run.json"):
        assert "Another gfuse" in gfuse("train", eyes, "--out", tmp_path, *QUICK, status=1).stderr


def test_moved_run_gives_the_same_answers_in_a_new_process_with_no_cache(quick_run, other_eyes, tmp_path, monkeypatch):
    image = load_data(other_eyes)[0][0].path
    (expected,) = predict(image, quick_run)
    moved = shutil.copytree(quick_run, tmp_path / "moved")
    monkeypatch.setenv("GFUSE_CACHE", str(tmp_path / "cache"))
    command = [Path(sys.executable).with_name("gfuse"), "predict", image, "--run", moved, "--json"]
    (answer,) = json.loads(subprocess.run(command, check=True, capture_output=True, cwd=tmp_path).stdout)
    assert answer["probabilities"] == pytest.approx(expected.probabilities)


@pytest.mark.parametrize(
    "tamper",
    [
        lambda record: record["members"].update({"../elsewhere": record["members"]["clinical"]}),
        lambda record: record["members"]["alexnet"].update(backbone="os"),
        lambda record: record["members"]["alexnet"]["weights"].update(path="weights.pkl"),
        lambda record: record.update(format_version=99),
        lambda record: record.pop("framing"),
    ],
)
def test_a_run_json_that_names_foreign_code_or_paths_is_refused(gfuse, quick_run, eyes, tmp_path, tamper):
    run = shutil.copytree(quick_run, tmp_path / "run")
    record = json.loads((run / "run.json").read_text())
    tamper(record)
    (run / "run.json").write_text(json.dumps(record))
    assert str(run) in gfuse("predict", eyes, "--run", run, status=1).stderr


def test_a_pickle_in_place_of_the_weights_is_not_loaded(gfuse, quick_run, eyes, tmp_path):
    run = shutil.copytree(quick_run, tmp_path / "run")
    (run / "members/alexnet/model.safetensors").write_bytes(f"cos\nmkdir\n(V{tmp_path / 'ran'}\ntR.".encode())
    assert "safetensors" in gfuse("predict", eyes, "--run", run, status=1).stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"backend": "jax"}, "the Keras backend was jax"),
        ({"code": "0" * 40}, "another version of gfuse"),
        ({"versions": {"keras": "3.0.0"}}, "keras was 3.0.0"),
    ],
)
def test_a_run_does_not_resume_where_its_folds_could_differ(gfuse, quick_run, eyes, tmp_path, change, message):
    run = shutil.copytree(quick_run, tmp_path / "run")
    (run / "run.json").write_text(json.dumps(json.loads((run / "run.json").read_text()) | change))
    before = contents(run)
    assert message in gfuse("train", eyes, "--out", run, *QUICK, status=1).stderr
    assert contents(run) == before


def test_a_run_keeps_and_pins_its_own_anatomy_model(gfuse, quick_run, eyes, other_eyes, tmp_path):
    own, run = tmp_path / "own", tmp_path / "run"
    own.mkdir()
    for name in ("b.onnx", "b.json"):
        shutil.copy(SEGMENTERS_FOLDER / name, own)
    gfuse("train", eyes, "--out", run, "--models", "clinical", "--folds", 3, "--anatomy", own)
    image = load_data(other_eyes)[0][0].path
    [expected] = measure(image, weights=own)
    shutil.rmtree(own)
    gfuse("share", run, "--out", tmp_path / "shared")
    [answer], [usual] = predict(image, tmp_path / "shared"), predict(image, quick_run)
    assert answer.cdr_vertical == expected.measurements.cdr_vertical != usual.cdr_vertical
    shutil.copy(SEGMENTERS_FOLDER / "a.onnx", run / "anatomy" / "b.onnx")
    assert "anatomy model" in gfuse("predict", image, "--run", run, status=1).stderr
