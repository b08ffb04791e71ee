import base64
import html
import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw
from sklearn.metrics import accuracy_score, recall_score, roc_auc_score

from glaucoma_fusion.data.images import read_photo
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.fusion.result_files import compute_results, write_results
from glaucoma_fusion.fusion.rules import Fuser
from glaucoma_fusion.report.html_report import write_report
from glaucoma_fusion.report.terminal import results_text
from glaucoma_fusion.report.text_tables import number
from glaucoma_fusion.system.storage import read_json


def test_metrics_follow_from_the_predictions_files(run):
    metrics = read_json(run / "metrics.json")
    for folder, summary in [(run, metrics["fusion"]), (run / "members/alexnet", metrics["members"]["alexnet"])]:
        rows = pd.read_csv(folder / "predictions.csv")
        assert list(rows.columns[:7]) == ["image", "label", "prediction", "p_normal", "p_glaucoma", "group", "fold"]
        for part, found in [(rows, summary), (rows[rows.fold == 3], summary["folds"]["3"])]:
            assert found["accuracy"] == pytest.approx(accuracy_score(part.label, part.prediction))
            assert found["sensitivity"] == pytest.approx(
                recall_score(part.label, part.prediction, pos_label="glaucoma")
            )
            ranking = part.score_glaucoma if folder == run else part.p_glaucoma
            assert found["auc"] == pytest.approx(roc_auc_score(part.label == "glaucoma", ranking))
    assert list(metrics["rules"]) == ["vote", "mean", "weighted", "stack"]
    assert metrics["rules"]["mean"]["accuracy"] == metrics["fusion"]["accuracy"]


def test_subgroups_hold_the_images_whose_detail_is_known(run):
    subgroups = read_json(run / "metrics.json")["subgroups"]
    sizes = {kind: {key: part["counts"]["images"] for key, part in parts.items()} for kind, parts in subgroups.items()}
    assert sizes == {"source": {"north": 80, "south": 40}, "sex": {"male": 30}, "age": {"0–49": 60, "50–59": 60}}
    south = pd.read_csv(run / "predictions.csv")[80:]
    assert subgroups["source"]["south"]["accuracy"] == pytest.approx(accuracy_score(south.label, south.prediction))


def test_with_a_stored_fusion_the_labels_change_no_prediction(run, make_members, tmp_path):
    fuser, members = Fuser.from_json(read_json(run / "fusion.json")), make_members(seed=1)
    reversed_labels = {name: replace(member, labels=member.labels[::-1]) for name, member in members.items()}
    for name, given in (("a", members), ("b", reversed_labels)):
        assert write_results(tmp_path / name, given, fuser=fuser, specificity=0.9)["rule"] == "mean"
    first, second = (pd.read_csv(tmp_path / name / "predictions.csv").drop(columns="label") for name in "ab")
    assert first.equals(second)
    assert not (tmp_path / "a" / "fusion.json").exists()


def test_rows_without_a_diagnosis_count_against_coverage(make_members, tmp_path):
    members = make_members(18)
    for member in members.values():
        member.probabilities[:2] = np.nan
    members["alexnet"].probabilities[2] = np.nan
    metrics = write_results(tmp_path, members, statuses={"0/0.png": "no disc"}, undiagnosed=2)
    assert (metrics["fusion"]["coverage"], metrics["members"]["alexnet"]["coverage"]) == (16 / 20, 15 / 20)
    rows = pd.read_csv(tmp_path / "predictions.csv")
    assert list(rows.status[:3]) == ["no disc", "every member abstains", "ok"]
    assert rows.prediction[:2].isna().all() and rows.p_glaucoma[:2].isna().all()


def test_sources_with_unlike_shares_of_disease_do_not_drag_the_pooled_auc_down(make_members):
    rows = np.arange(600)
    source, truth = rows // 300, (rows % 10 < np.where(rows < 300, 8, 2)).astype(int)
    members = make_members(600, truth=truth, folds=source.tolist(), skill=0)
    details = [
        Sample(image, Path(), source=f"s{s}") for image, s in zip(members["alexnet"].images, source, strict=True)
    ]
    for summary in compute_results(members, details=details).metrics["rules"].values():
        assert summary["auc"] == pytest.approx(0.5, abs=0.08)


def test_a_specificity_that_the_healthy_rows_cannot_support_is_said(make_members):
    notes = compute_results(make_members(20), specificity=0.99).metrics["notes"]
    assert "rests on 8 healthy images" in notes[-1]


def test_the_terminal_table_shows_members_and_fusion_and_obeys_no_name(make_members):
    members = make_members()
    metrics = compute_results({"\x1b[2Jx": members["alexnet"], "resnet50": members["resnet50"]}).metrics
    text = results_text(metrics)
    assert "\x1b" not in text
    assert f"{metrics['fusion']['auc']:.3f}" in next(line for line in text.splitlines() if "fusion (vote)" in line)


def test_a_score_is_never_rounded_up_to_perfect():
    assert (number("auc", 0.99996), number("accuracy", 0.99996), number("auc", 1.0)) == ("0.999", "99.9%", "1.000")


def test_scores_by_patient_follow_from_the_predictions_file(run):
    rows = pd.read_csv(run / "predictions.csv")
    worst = rows.assign(ill=rows.label == "glaucoma", called=rows.prediction == "glaucoma").groupby("group").max()
    found = read_json(run / "metrics.json")["by_patient"]["fusion"]
    assert found["accuracy"] == pytest.approx(accuracy_score(worst.ill, worst.called))
    assert found["auc"] == pytest.approx(roc_auc_score(worst.ill, worst.score_glaucoma))


def test_groups_of_mere_copies_are_not_called_patients(make_members):
    members = make_members(20)
    details = [Sample(image, Path()) for image in members["alexnet"].images]
    assert compute_results(members, details=details).metrics["by_patient"] is None


def test_a_clearly_better_member_is_named_with_the_command_to_switch(make_members, tmp_path):
    members = make_members(skill=0) | {"my net": make_members(seed=1, skill=5)["alexnet"]}
    metrics = write_results(tmp_path, members)
    page = html.unescape(write_report(tmp_path).read_text(encoding="utf-8"))
    for text in (results_text(metrics), page):
        assert "The member my net alone is clearly better" in text
        assert "gfuse fuse RUN --models 'my net' --rule vote --out DIR" in text
    assert "clearly better" not in results_text(compute_results(make_members()).metrics)


@pytest.mark.parametrize("width", [800, 2048])
def test_an_errors_crop_is_two_disc_diameters_wide_in_a_file_of_any_size(make_members, tmp_path, width):
    members, photo = make_members(20, skill=0), Image.new("RGB", (width, width // 2))
    ImageDraw.Draw(photo).circle((0.7 * width, 0.2 * width), 0.05 * width, fill="white")
    photo.save(tmp_path / "a.png")
    images, side = members["alexnet"].images, read_photo(tmp_path / "a.png").pixels.shape[1]
    details = [Sample(image, tmp_path / "a.png") for image in images]
    write_results(tmp_path, members, details=details, discs=dict.fromkeys(images, (0.7 * side, 0.2 * side, 0.1 * side)))
    jpeg = base64.b64decode(read_json(tmp_path / "exhibits.json")["errors"][0]["disc_crop"])
    crop = Image.open(io.BytesIO(jpeg)).convert("L").point(lambda value: value > 127)
    assert np.divide(crop.getbbox(), crop.width) == pytest.approx([0.25, 0.25, 0.75, 0.75], abs=0.02)
