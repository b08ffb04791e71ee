import html
import json
import re
import shutil

import pandas as pd
import pytest
from PIL import Image, ImageOps
from sklearn.metrics import log_loss, roc_auc_score

from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.training.execution import executor

TITLE = "<script>alert(1)</script> & labels"
FILE = f"""
title = "{TITLE}"
repeats = 2
metric = "loss"
baseline = {{ labelled_share = 1 }}
[settings]
folds = 3
recipe = "quick"
[grid]
models = ["clinical"]
labelled_share = [0.5, 1]
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory, eyes, gfuse):
    file = tmp_path_factory.mktemp("study") / "study.toml"
    file.write_text(FILE)

    def run(out, *changes, data=eyes, flags=(), status=0):
        sets = [word for change in changes for word in ("--set", change)]
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(executor, "_release_memory", lambda: None)  # collecting garbage would take most of the time
            return gfuse("study", file, "--out", out, "--data", data, *sets, *flags, status=status)

    return run


@pytest.fixture(scope="module")
def first(tmp_path_factory, study):
    out = tmp_path_factory.mktemp("studies") / "first"
    return out, study(out, flags=["--json"])


@pytest.fixture
def copy(first, tmp_path):
    return shutil.copytree(first[0], tmp_path / "copy")


def saved_jobs(out):
    return {path: path.stat().st_mtime_ns for path in out.glob("trainings/*/jobs/*.json")}


def test_first_repeat_scores_what_train_predicts(first, quick_run):
    trained = pd.read_csv(quick_run / "members" / "clinical" / "predictions.csv").dropna(subset="p_glaucoma")
    row = pd.read_csv(first[0] / "results.csv").query("labelled_share == 1 and repeat == 0").iloc[0]
    diseased = trained.label == "glaucoma"
    assert row.accuracy == pytest.approx((trained.label == trained.prediction).mean())
    assert row.auc == pytest.approx(roc_auc_score(diseased, trained.p_glaucoma))
    assert row.loss == pytest.approx(log_loss(diseased, trained.p_glaucoma), abs=1e-4)
    assert row.coverage == len(trained) / 36


def test_cost_comes_first_and_the_tables_agree(first):
    out, result = first
    assert result.stderr.index("2 cells × 2 repeats: 12 jobs") < result.stderr.index("Job 1 of 12")
    results = json.loads(result.stdout)
    rows, summary = pd.read_csv(out / "results.csv"), pd.read_csv(out / "summary.csv")
    assert rows.seed.tolist() == [0, 1, 0, 1] and rows.loss.nunique() == 4
    assert summary.loss.tolist() == pytest.approx(rows.groupby("labelled_share").loss.mean().tolist())
    assert results["best"] == f"clinical, labelled_share={summary.labelled_share[summary.loss.idxmin()]}"
    # Six folds, each a half of its training set; t(5) is 2.5706 at 97.5%.
    half, whole = (pd.Series(cell["by_fold"]["loss"]) for cell in results["cells"])
    lead, margin = summary.loss[0] - summary.loss[1], 2.5706 * (half - whole).std() * (1 / 6 + 1 / 2) ** 0.5
    test = pd.read_csv(out / "tests.csv").query("against == 'baseline'").iloc[0]
    assert [test.difference, test.low, test.high] == pytest.approx([lead, lead - margin, lead + margin], abs=1e-4)


def test_report_is_self_contained_and_keeps_text_as_text(first):
    page = (first[0] / "report.html").read_text(encoding="utf-8")
    assert html.unescape(re.search("<h1>([^<]*)</h1>", page)[1]) == TITLE and "<script" not in page
    assert re.findall(' src="(.{18})', page) == ["data:image/svg+xml"]
    assert page.count("research") == 1 and "Nadeau and Bengio" in page and "same rows" in page
    bodies = [re.search(f'(?s)id="{name}".*?<tbody>(.*?)</tbody>', page)[1] for name in ("scores", "baseline", "best")]
    assert [body.count("<tr") for body in bodies] == [2, 1, 1]


def test_growing_study_trains_only_what_is_new_or_damaged(study, copy):
    before = saved_jobs(copy)
    damaged = next(iter(before))
    damaged.write_text("{")
    changes = "repeats=3", "grid.labelled_share=[0.5,0.75,1]"
    cost = json.loads(study(copy, *changes, flags=["--estimate", "--json"]).stdout)
    assert (cost["jobs"], cost["jobs_left"], len(saved_jobs(copy))) == (27, 16, 12)
    study(copy, *changes)
    after = saved_jobs(copy)
    assert len(after) == 27 and [path for path in before if before[path] != after[path]] == [damaged]


def test_one_repeat_of_one_fold_falls_back_on_the_bootstrap(study, copy):
    before = saved_jobs(copy)
    results = json.loads(study(copy, "repeats=1", "scored_folds=1", flags=["--json"]).stdout)
    cell = results["cells"][1]
    assert results["method"] == "bootstrap" and saved_jobs(copy) == before
    assert cell["ci"]["loss"][0] < cell["loss"] < cell["ci"]["loss"][1]
    assert cell["repeats"][0]["images"] == pytest.approx(12, abs=2)


def test_repeats_of_a_fixed_split_are_bootstrapped(study, other_eyes, tmp_path):
    flags = ["--data", other_eyes, "--json"]
    results = json.loads(study(tmp_path, "settings.split=sources", "scored_folds=1", flags=flags).stdout)
    assert results["method"] == "bootstrap"
    assert [repeat["images"] for repeat in results["cells"][0]["repeats"]] == [36, 36]


def test_folder_of_another_study_is_left_alone(study, copy, eyes, tmp_path):
    changed = shutil.copytree(eyes, tmp_path / "eyes")
    photo = changed / pd.read_csv(changed / "labels.csv").image[0]
    ImageOps.mirror(Image.open(photo)).save(photo)
    before = {path: path.read_bytes() for path in copy.rglob("*.*") if path.name != ".lock"}
    assert "the images or their labels have changed" in study(copy, data=changed, status=1).stderr
    assert "folds was 3, and is now 2" in study(copy, "settings.folds=2", status=1).stderr
    assert "its title was" in study(copy, "title=Other", status=1).stderr
    assert "already holds other files" in study(changed, status=1).stderr
    assert "scored_folds is 4" in study(copy, "scored_folds=4", status=2).stderr
    assert before == {path: path.read_bytes() for path in before}


def test_failed_job_is_named_by_its_cell(study, tmp_path, monkeypatch):
    def fail(*_):
        raise GfuseError("the loss is no longer a number")

    monkeypatch.setattr(executor, "run_job", fail)
    assert "stopped at clinical, labelled_share=0.5, repeat 0" in study(tmp_path, "repeats=1", status=1).stderr


def test_early_epoch_equals_a_shorter_training_and_ensembles_reuse_their_members(study, tmp_path, monkeypatch):
    monkeypatch.setattr("glaucoma_fusion.study.cost.estimate_seconds", lambda *_: 0.0)
    small = ["repeats=1", "scored_folds=1", "grid.labelled_share=1", 'grid.models=["cnn6","clinical"]']
    study(tmp_path, *small, "grid.epochs=[1,2]", 'ensembles=[["cnn6","clinical"]]')
    assert len(saved_jobs(tmp_path)) == 2
    shared = pd.read_csv(tmp_path / "results.csv")
    assert shared.models.tolist() == ["cnn6", "cnn6", "clinical", "cnn6+clinical", "cnn6+clinical"]
    study(tmp_path, *small, "grid.epochs=[1]")
    assert len(saved_jobs(tmp_path)) == 3
    alone = pd.read_csv(tmp_path / "results.csv").loss[0]
    assert shared.loss[0] == pytest.approx(alone, rel=1e-5) and shared.loss[1] != pytest.approx(alone, rel=1e-5)
    assert shared.loss[3] < (shared.loss[0] + shared.loss[2]) / 2  # the loss of a mean is below the mean loss


def test_activations_differ_and_naming_the_default_trains_nothing_again(study, tmp_path, monkeypatch):
    monkeypatch.setattr("glaucoma_fusion.study.cost.estimate_seconds", lambda *_: 0.0)
    small = ["repeats=1", "scored_folds=1", "grid.labelled_share=1", "grid.models=cnn6", "settings.epochs=1"]
    study(tmp_path, *small)
    study(tmp_path, *small, 'grid.activation=["relu","trish"]')
    assert len(saved_jobs(tmp_path)) == 2 and pd.read_csv(tmp_path / "results.csv").loss.nunique() == 2
