import csv
import json
import shutil

import numpy as np
import pytest

from glaucoma_fusion import Predictor, adapt, compare, fuse, load_data, predict, share, write_phantoms
from glaucoma_fusion.adaptation import heads
from glaucoma_fusion.networks.feature_extractor import FeatureExtractor
from glaucoma_fusion.runs.seen import of_seen_patients
from glaucoma_fusion.system.storage import read_json


def rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    return write_phantoms(tmp_path_factory.mktemp("data") / "clinic", count=20, seed=2, size=384).parent


@pytest.fixture(scope="module")
def adapted(gfuse, quick_run, clinic, tmp_path_factory):
    """Its folder, moved since, with the base run gone; and the command's result."""
    folder = tmp_path_factory.mktemp("adapted")
    base = shutil.copytree(quick_run, folder / "base")
    result = gfuse("adapt", clinic, "--run", base, "--out", folder / "first", "--sensitivity", 0.8)
    shutil.rmtree(base)
    return (folder / "first").rename(folder / "moved"), result


def test_it_prints_before_after_and_thresholds_and_says_that_the_labels_are_few(adapted):
    run, result = adapted
    for text in (result.stdout, (run / "report.html").read_text(encoding="utf-8")):
        assert all(part in text for part in ("After, out of fold", "80% sensitivity (chosen)", "Misses per 1,000"))
    assert "too few to promise 80% sensitivity" in result.stderr
    scored = rows(run / "predictions.csv")
    [chosen] = (row for row in read_json(run / "adaptation.json")["thresholds"] if row["chosen"])
    referred, ill = (np.array([row[key] == "glaucoma" for row in scored]) for key in ("prediction", "label"))
    assert chosen["referrals_per_1000"] == pytest.approx(1000 * referred.mean())
    assert chosen["misses_per_1000"] == pytest.approx(1000 * (ill & ~referred).mean())
    assert len({(row["group"], row["fold"]) for row in scored}) == len({row["group"] for row in scored})


def test_the_stored_threshold_decides_unless_a_specificity_is_asked_for(adapted, other_eyes):
    run, _ = adapted
    [chosen] = (row for row in read_json(run / "adaptation.json")["thresholds"] if row["chosen"])
    for answer in predict(other_eyes, run):
        assert answer.threshold == pytest.approx(chosen["threshold"])
        assert (answer.prediction == "glaucoma") == (answer.p_disease > chosen["threshold"])
        assert "the threshold of" in answer.decided_by
    assert Predictor(run, specificity=0.5).threshold < chosen["threshold"]


def test_it_remembers_its_own_and_the_base_runs_eyes_and_patients(gfuse, adapted, eyes, clinic, other_eyes, tmp_path):
    run, _ = adapted
    for data in (eyes, clinic):
        assert all(of_seen_patients(run, load_data(data)[0]))
        few = tmp_path / data.name
        for label in ("normal", "glaucoma"):
            (few / label).mkdir(parents=True)
            shutil.copy(next(s.path for s in load_data(data)[0] if s.label == label), few / label / f"{label}.png")
        refusal = gfuse("adapt", few, "--run", run, "--out", tmp_path / "out", status=1).stderr
        assert "new to the model" in refusal and "Nothing is left" in refusal
    assert not (tmp_path / "out").exists()
    result = gfuse("evaluate", other_eyes, "--run", run, "--out", tmp_path / "scores", "--json")
    assert json.loads(result.stdout)["protocol"]["sensitivity"] == 0.8


def test_it_is_fused_compared_and_shared_like_any_run(adapted, tmp_path):
    run, _ = adapted
    assert fuse(run)["fusion"] == read_json(run / "metrics.json")["fusion"]
    fuse(run, tmp_path / "strict", specificity=0.9, models=["clinical"])
    assert Predictor(tmp_path / "strict").threshold == Predictor(tmp_path / "strict", specificity=0.9).threshold
    assert compare(run, tmp_path / "strict")["counts"]["images"] == 20
    assert Predictor(share(run, tmp_path / "shared")).threshold == Predictor(run).threshold


def test_train_adapt_and_fuse_never_replace_each_others_runs(gfuse, adapted, quick_run, clinic):
    run, _ = adapted
    assert "from `gfuse adapt`" in gfuse("train", clinic, "--out", run, status=1).stderr
    assert "from `gfuse adapt`" in gfuse("fuse", quick_run, "--out", run, status=1).stderr
    assert "from `gfuse train`" in gfuse("adapt", clinic, "--out", quick_run, status=1).stderr
    assert "one of the inputs" in gfuse("adapt", clinic, "--run", run, "--out", run, status=1).stderr


@pytest.mark.parametrize("options", [("--sensitivity", 90), ("--sensitivity", 0.9, "--specificity", 0.9)])
def test_a_wrong_target_is_wrong_usage(gfuse, clinic, tmp_path, options):
    assert "--sensitivity" in gfuse("adapt", clinic, "--out", tmp_path / "out", *options, status=2).stderr


def test_new_heads_are_saved_after_one_pass_of_the_network(quick_run, clinic, tmp_path, monkeypatch):
    """The labels are swapped, so that only a new head can be right."""
    swapped = shutil.copytree(clinic, tmp_path / "swapped")
    text = (swapped / "labels.csv").read_text(encoding="utf-8")
    text = text.replace(",normal", ",was").replace(",glaucoma", ",normal").replace(",was", ",glaucoma")
    (swapped / "labels.csv").write_text(text, encoding="utf-8")
    monkeypatch.setattr(heads, "MIN_PATIENTS", 3)
    passed, forward = [], FeatureExtractor.forward
    monkeypatch.setattr(FeatureExtractor, "forward", lambda self, crops: passed.extend(crops) or forward(self, crops))
    result = adapt(swapped, tmp_path / "run", quick_run)
    assert len(passed) == 20 and result.refitted == ["alexnet", "clinical"]
    assert result.before["auc"] < 0.2 and result.after["auc"] > 0.8
    answers, samples = predict(swapped / "labels.csv", tmp_path / "run", ignore_masks=True), load_data(swapped)[0]
    for name in result.refitted:
        assert np.mean([a.votes[name] == s.label for a, s in zip(answers, samples, strict=True)]) > 0.8


def test_a_fused_run_predicts_as_its_source_would_and_may_be_fused_over(gfuse, quick_run, other_eyes, tmp_path):
    out, images = tmp_path / "fused", [sample.path for sample in load_data(other_eyes)[0][:4]]
    gfuse("fuse", quick_run, "--specificity", 0.8, "--out", out)
    assert predict(images, out) == predict(images, quick_run, specificity=0.8)
    gfuse("fuse", quick_run, "--rule", "mean", "--models", "clinical", "--out", out)
    assert [list(answer.members) for answer in predict(images, out)] == [["clinical"]] * 4
    assert read_json(out / "run.json")["settings"]["rule"] == "mean" and not list(out.glob("members/alexnet/*"))
    assert "from `gfuse fuse`" in gfuse("train", other_eyes, "--out", out, status=1).stderr
    table = quick_run / "members/alexnet/predictions.csv"
    assert "no model to predict with" in gfuse("fuse", out, table, "--out", tmp_path / "mixed").stderr
