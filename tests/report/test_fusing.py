import json
import shutil
from dataclasses import replace

import pandas as pd
import pytest
from click.testing import CliRunner

from glaucoma_fusion.cli import main
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.fusion.fusing import fuse
from glaucoma_fusion.metrics.predictions import write_predictions
from glaucoma_fusion.report.html_report import write_report
from glaucoma_fusion.system.storage import read_json


def gfuse(*arguments):
    return CliRunner().invoke(main, ["fuse", *map(str, arguments)], catch_exceptions=False)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def files(run, tmp_path):
    members = {"a": "resnet50", "b": "resnet50_field", "c": "alexnet"}
    return [
        shutil.copy(run / "members" / m / "predictions.csv", tmp_path / f"{name}.csv") for name, m in members.items()
    ]


def edit(path, change):
    change(pd.read_csv(path, dtype=str)).to_csv(path, index=False)


def test_a_run_fused_again_gives_its_own_metrics_and_is_not_touched(run):
    before = contents(run)
    assert json.loads(gfuse(run, "--json").stdout) == read_json(run / "metrics.json")
    assert contents(run) == before


def test_some_members_are_fused_into_a_folder_that_may_be_used_again(run, tmp_path):
    for rule in ("stack", "vote"):
        result = gfuse(run, "--models", "resnet50,alexnet", "--rule", rule, "--out", tmp_path)
        assert result.exit_code == 0 and f"fusion ({rule})" in result.stdout
    metrics = read_json(tmp_path / "metrics.json")
    assert (list(metrics["members"]), metrics["rule"]) == (["resnet50", "alexnet"], "vote")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Trained but not fused: resnet50_field" in page and "Size gives the label away" in page


def test_out_is_never_a_run_or_someone_elses_folder(run, tmp_path):
    (tmp_path / "predictions.csv").write_text("mine")
    for folder in (run, run / "members" / "alexnet", tmp_path):
        before = contents(folder)
        result = gfuse(run, "--out", folder)
        assert result.exit_code == 1 and "--out" in result.stderr
        assert contents(folder) == before


def test_rows_and_classes_are_joined_by_name(files):
    expected = fuse(files)
    edit(files[0], lambda rows: rows[::-1][rows.columns[::-1]])
    edit(files[1], lambda rows: rows.replace("normal", "Healthy").rename(columns={"p_normal": "p_Healthy"}))
    edit(files[2], lambda rows: rows.drop(columns=["label", "prediction", "group", "fold"]))
    found = fuse(files)
    assert found["classes"] == ["normal", "glaucoma"]
    for name in ("accuracy", "sensitivity", "auc", "ece"):
        assert found["fusion"][name] == pytest.approx(expected["fusion"][name])
        assert found["fusion"]["ci"][name] == pytest.approx(expected["fusion"]["ci"][name])


def test_files_without_folds_give_the_plain_mean_and_say_so(files, tmp_path):
    for file in files:
        edit(file, lambda rows: rows.drop(columns=["group", "fold"]))
    result = gfuse(*files, "--out", tmp_path / "out")
    assert "Calibration was skipped" in result.stderr
    mean = sum(pd.read_csv(file).p_glaucoma for file in files) / 3
    assert list(pd.read_csv(tmp_path / "out" / "predictions.csv").p_glaucoma) == pytest.approx(list(mean))


@pytest.mark.parametrize(
    ("position", "change", "message"),
    [
        (1, lambda rows: rows[1:], "b has no row for 1 image of a: 0/0.png"),
        (0, lambda rows: rows[1:], "a has no row for 1 image of b: 0/0.png"),
        (1, lambda rows: rows.assign(label="glaucoma"), "'0/0.png' is labelled 'normal' in a but 'glaucoma' in b"),
        (1, lambda rows: rows.assign(p_cataract=0), "classes differ"),
    ],
)
def test_files_that_do_not_match_are_an_error(files, tmp_path, position, change, message):
    edit(files[position], change)
    result = gfuse(*files, "--out", tmp_path / "out")
    assert result.exit_code == 1 and message in result.stderr
    assert not (tmp_path / "out").exists()


def test_unlike_folds_are_not_used_and_a_split_patient_is_reported(files):
    edit(files[1], lambda rows: rows.assign(fold=[f"fold {row % 5}" for row in range(len(rows))]))
    metrics = fuse(files)
    assert not metrics["protocol"]["calibrated"]
    assert "same folds" in metrics["notes"][0] and "spans two folds" in metrics["notes"][1]


def test_files_of_one_name_are_told_apart_by_their_folders(run, files, tmp_path):
    for folder, file in zip("xy", files, strict=False):
        (tmp_path / folder).mkdir()
        shutil.copy(file, tmp_path / folder / "out.csv")
    inputs = [tmp_path / "x/out.csv", tmp_path / "y/out.csv", run / "members/alexnet/predictions.csv"]
    assert list(fuse(inputs)["members"]) == ["x/out", "y/out", "alexnet"]


def test_two_runs_keep_all_their_members(run, tmp_path):
    other = shutil.copytree(run, tmp_path / "other")
    assert list(fuse([run, other], models=["alexnet"])["members"]) == [f"{run.name}/alexnet", "other/alexnet"]


def test_wrong_usage_exits_with_two(run, files):
    for arguments, message in [
        ((run, "--models", "vgg19"), "the members are resnet50"),
        ((files[0], files[0]), "given twice"),
        ((run, "--specificity", "95"), "between 0 and 1"),
    ]:
        result = gfuse(*arguments)
        assert result.exit_code == 2 and message in result.stderr


def test_the_healthy_class_is_asked_for_when_names_do_not_tell(make_members, tmp_path):
    write_predictions(tmp_path / "a.csv", replace(make_members(20, ("ill", "well"))["alexnet"], folds=None))
    assert "--healthy" in gfuse(tmp_path / "a.csv").stderr
    assert fuse(tmp_path / "a.csv", healthy="well")["classes"] == ["well", "ill"]


def test_an_unfinished_run_is_named_as_such(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    shutil.rmtree(copy / "members" / "alexnet")
    assert "Finish the run's training" in gfuse(copy).stderr
    assert gfuse(copy, "--models", "resnet50").exit_code == 0


def test_the_earlier_fusion_is_no_input_and_one_without_a_record_is_replaced(files, tmp_path):
    out = tmp_path / "out"
    fuse(files, out)
    before = contents(out)
    assert "one of the inputs" in gfuse(out / "predictions.csv", files[0], "--out", out).stderr
    assert contents(out) == before
    (out / ".gfuse-output.json").unlink()
    assert fuse(files, out, rule="mean") == read_json(out / "metrics.json")


def test_the_cdr_baseline_of_a_run_is_shown_again(run, tmp_path):
    result = gfuse(run, "--models", "alexnet", "--out", tmp_path)
    baseline = read_json(run / "metrics.json")["cdr_alone"]
    assert read_json(tmp_path / "metrics.json")["cdr_alone"]["auc"] == baseline["auc"]
    for text in (result.stdout, (tmp_path / "report.html").read_text(encoding="utf-8")):
        assert "CDR alone" in text and f"{baseline['auc']:.3f}" in text


@pytest.mark.parametrize("recorded", [True, False])
def test_the_report_keeps_an_edited_figure_and_refuses_a_page_that_is_not_its_own(run, tmp_path, recorded):
    copy = shutil.copytree(run, tmp_path / "run")
    if not recorded:
        (copy / ".gfuse-output.json").unlink()
    (copy / "figures/roc.svg").write_text("edited")
    write_report(copy)
    assert (copy / "figures/roc.svg").read_text() == "edited"
    (copy / "report.html").write_text("mine")
    with pytest.raises(GfuseError, match="did not write it"):
        write_report(copy)
