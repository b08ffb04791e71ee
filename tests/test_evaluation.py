import csv
import io
import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, ImageOps

from glaucoma_fusion import load_data, predict


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_evaluate_scores_what_predict_answers(gfuse, quick_run, other_eyes, tmp_path):
    result = gfuse("evaluate", other_eyes, "--run", quick_run, "--out", tmp_path, "--require", "auc>=0.8", "--json")
    answers, samples = predict(other_eyes / "labels.csv", quick_run, ignore_masks=True), load_data(other_eyes)[0]
    accuracy = np.mean([answer.prediction == sample.label for answer, sample in zip(answers, samples, strict=True)])
    assert json.loads(result.stdout)["fusion"]["accuracy"] == pytest.approx(accuracy)
    assert [row["prediction"] for row in rows((tmp_path / "predictions.csv").read_text())] == [
        a.prediction for a in answers
    ]
    assert (tmp_path / "report.html").is_file()


@pytest.fixture
def folders(other_eyes, tmp_path):
    for sample in load_data(other_eyes)[0]:
        (tmp_path / "data" / sample.label).mkdir(parents=True, exist_ok=True)
        shutil.copy(sample.path, tmp_path / "data" / sample.label)
    return tmp_path / "data"


def test_training_images_and_their_copies_are_kept_out_of_the_score(gfuse, quick_run, eyes, folders, tmp_path):
    first, second = load_data(eyes)[0][:2]
    shutil.copy(first.path, folders / first.label / "same.png")
    ImageOps.mirror(Image.open(second.path)).resize((300, 300)).save(folders / second.label / "mirrored.jpg")
    gfuse("evaluate", folders, "--run", quick_run, "--out", tmp_path / "out")
    assert json.loads((tmp_path / "out/evaluation.json").read_text())["seen_in_training"] == 2
    assert len(rows((tmp_path / "out/predictions.csv").read_text())) == 12
    assert "Nothing is left" in gfuse("evaluate", eyes, "--run", quick_run, "--out", tmp_path / "all", status=1).stderr


def test_low_coverage_fails_any_requirement(gfuse, quick_run, folders, tmp_path):
    Image.new("RGB", (300, 300)).save(folders / "normal/black.png")
    command = ("evaluate", folders, "--run", quick_run, "--out", tmp_path / "out", "--require", "accuracy>=0")
    assert "coverage" in gfuse(*command, status=1).stderr
    assert ElementTree.parse(tmp_path / "out/junit.xml").getroot().get("failures") == "1"
    gfuse(*command, "--require", "coverage>=0.9")


def test_undefined_metric_is_null_and_never_passes(gfuse, quick_run, folders, tmp_path):
    shutil.rmtree(folders / "glaucoma")
    result = gfuse(
        "evaluate", folders, "--run", quick_run, "--out", tmp_path / "o", "--require", "auc>=0", "--json", status=1
    )
    assert json.loads(result.stdout)["fusion"]["auc"] is None


def test_evaluate_never_writes_into_a_run(gfuse, quick_run, other_eyes):
    assert "already holds" in gfuse("evaluate", other_eyes, "--run", quick_run, "--out", quick_run, status=1).stderr


CLINICAL = ("--models", "clinical", "--folds", 2)


def renamed(data, path, names, rows=slice(None)):
    with path.open("w", newline="") as file:
        samples = load_data(data)[0][rows]
        csv.writer(file).writerows([("image", "label"), *((sample.path, names[sample.label]) for sample in samples)])
    return path


@pytest.mark.parametrize("task", ["labels", "binary"])
@pytest.mark.parametrize(("healthy", "ill"), [("1", "0"), ("B", "A")])
def test_the_runs_healthy_label_holds_in_evaluate(gfuse, eyes, other_eyes, tmp_path, task, healthy, ill):
    names = {"normal": healthy, "glaucoma": ill}
    options = ("--task", task, "--healthy", healthy)
    gfuse("train", renamed(eyes, tmp_path / "a.csv", names), "--out", tmp_path / "run", *CLINICAL, *options)
    scoring = ("--run", tmp_path / "run", "--out", tmp_path / "out", "--require", "auc>=0.8")
    gfuse("evaluate", renamed(other_eyes, tmp_path / "b.csv", names), *scoring)
    gfuse("evaluate", other_eyes, *scoring)
    swapped = renamed(other_eyes, tmp_path / "c.csv", {"normal": ill, "glaucoma": healthy})
    gfuse("evaluate", swapped, *scoring, "--healthy", ill)


def test_junit_never_says_passed_when_the_command_failed(gfuse, quick_run, eyes, folders, tmp_path):
    options = ("--run", quick_run, "--out", tmp_path / "out", "--require", "coverage>=0.5")
    (folders / "normal/empty.jpg").touch()
    assert "empty.jpg cannot be read" in gfuse("evaluate", folders, *options, status=1).stderr
    assert ElementTree.parse(tmp_path / "out/junit.xml").getroot().get("failures") == "1"


def test_a_failed_evaluation_costs_no_file(gfuse, quick_run, other_eyes, tmp_path):
    def contents(folder):
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    out, theirs, empty = tmp_path / "out", tmp_path / "theirs", tmp_path / "empty"
    empty.mkdir()
    theirs.mkdir()
    for name in ("evaluation.json", "metrics.json"):
        (theirs / name).write_text("{}")
    result = gfuse("evaluate", other_eyes, "--run", quick_run, "--out", out)
    assert "CDR alone" in result.stdout and "CDR alone" in (out / "summary.md").read_text(encoding="utf-8")
    before = contents(tmp_path)
    for data, folder, options, status in [
        (empty, theirs, (), 1),
        (other_eyes, theirs, (), 1),
        (empty, out, (), 1),
        (empty, tmp_path / "new", (), 1),
        (other_eyes, out, ("--require", "acu>=0.9"), 2),
        (out / "predictions.csv", out, (), 1),
    ]:
        gfuse("evaluate", data, "--run", quick_run, "--out", folder, *options, status=status)
        assert contents(tmp_path) == before and not (tmp_path / "new").exists()
    (out / ".gfuse-output.json").unlink()  # as version 0.1 left it
    gfuse("evaluate", other_eyes, "--run", quick_run, "--out", out)


def test_fellow_eyes_of_training_patients_are_kept_out_of_the_score(gfuse, eyes, tmp_path):
    names = {"normal": "normal", "glaucoma": "glaucoma"}
    gfuse("train", renamed(eyes, tmp_path / "a.csv", names, slice(0, 24, 2)), "--out", tmp_path / "run", *CLINICAL)
    fellows = renamed(eyes, tmp_path / "b.csv", names, slice(1, None, 2))
    gfuse("evaluate", fellows, "--run", tmp_path / "run", "--out", tmp_path / "out")
    assert json.loads((tmp_path / "out/evaluation.json").read_text())["seen_in_training"] == 12


def test_clinical_member_is_never_scored_on_stages_cut_from_its_own_cdr(gfuse, eyes, folders, tmp_path):
    gfuse("train", eyes, "--out", tmp_path / "run", "--task", "stages", *CLINICAL)
    assert (
        "need masks" in gfuse("evaluate", folders, "--run", tmp_path / "run", "--out", tmp_path / "o", status=2).stderr
    )


def test_gfuses_own_pictures_in_a_data_folder_are_no_class(gfuse, quick_run, folders):
    image = load_data(folders)[0][0].path
    gfuse("measure", image, "--masks-out", folders / "masks of one")
    gfuse("explain", image, "--run", quick_run, "--out", folders / "maps", "--method", "occlusion", "--samples", 30)
    assert len(load_data(folders)[0]) == 12
