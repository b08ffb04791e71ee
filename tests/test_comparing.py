import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.stats import binomtest
from sklearn.metrics import accuracy_score, recall_score, roc_auc_score

from glaucoma_fusion import compare, fuse
from glaucoma_fusion.cli import main


def gfuse(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def table(seed, threshold=0.5):
    truth = np.arange(120) // 2 % 2
    p = 1 / (1 + np.exp(1 - 2 * truth - np.random.default_rng(seed).normal(size=120)))
    names = np.array(["normal", "glaucoma"])
    columns = {"label": names[truth], "prediction": names[1 * (p > threshold)], "p_normal": 1 - p, "p_glaucoma": p}
    return pd.DataFrame({"image": [f"eyes/{row}.png" for row in range(120)], **columns})


@pytest.fixture
def save(tmp_path):
    def write(a, b):
        for name, rows in (("a", a), ("b", b)):
            rows.to_csv(tmp_path / f"{name}.csv", index=False)
        return tmp_path / "a.csv", tmp_path / "b.csv"

    return write


def test_each_is_scored_at_its_own_decisions_whatever_its_order_and_spelling(save):
    a, b = table(0, threshold=0.8), table(1)
    other = b[::-1].replace("normal", "Healthy").rename(columns={"p_normal": "p_Healthy"}).iloc[:, ::-1]
    found = compare(*save(a, other))["metrics"]
    for key, rows in (("a", a), ("b", b)):
        assert found["accuracy"][key] == pytest.approx(accuracy_score(rows.label, rows.prediction))
        assert found["sensitivity"][key] == pytest.approx(
            recall_score(rows.label, rows.prediction, pos_label="glaucoma")
        )
        assert found["auc"][key] == pytest.approx(roc_auc_score(rows.label == "glaucoma", rows.p_glaucoma))
    won = ((a.prediction == a.label) & (b.prediction != b.label)).sum()
    assert found["accuracy"]["p_value"] == pytest.approx(binomtest(won, (a.prediction != b.prediction).sum()).pvalue)


def test_swapping_the_two_mirrors_the_result(save):
    a, b = save(table(0).assign(group=np.arange(120) // 2), table(1).assign(group=-(np.arange(120) // 4)))
    forth, back = compare(a, b), compare(b, a)
    assert forth["counts"]["patients"] == 30
    for name, test in forth["metrics"].items():
        assert test["ci"] == pytest.approx([-end for end in back["metrics"][name]["ci"][::-1]])


def test_copies_of_a_patients_image_add_no_certainty(save):
    single = [table(seed).assign(patient=range(120)) for seed in (0, 1)]
    once = compare(*save(*single))["metrics"]
    thrice = compare(*save(*(pd.concat(rows.assign(image=rows.image + c) for c in "xyz") for rows in single)))[
        "metrics"
    ]
    for name in ("accuracy", "auc"):
        assert thrice[name]["ci"] == pytest.approx(once[name]["ci"], abs=0.01)
    assert thrice["accuracy"]["p_value"] == pytest.approx(once["accuracy"]["p_value"])


def test_what_is_left_out_is_said(save):
    a, b = table(0)[3:], table(1)[:-1].drop(columns="label")
    b.loc[10, ["prediction", "p_normal", "p_glaucoma"]] = None
    result = gfuse("compare", *save(a, b), "--json")
    found = json.loads(result.stdout)
    assert found["counts"]["images"] == 115
    assert found["left_out"]["only_in_a"] == ["eyes/119.png"] and found["left_out"]["unanswered_by_b"] == [
        "eyes/10.png"
    ]
    assert "B takes its labels from the other" in result.stderr
    assert "3 images that only B holds" in result.stderr and "1 image that B does not answer" in result.stderr


def test_a_fusion_gets_the_scores_of_its_metrics_and_does_not_differ_from_itself(save, tmp_path):
    files = save(*(table(seed).assign(fold=np.arange(120) // 4 % 5) for seed in (0, 1)))
    metrics = fuse(files, tmp_path / "out", specificity=0.9)
    for name, test in compare(tmp_path / "out", tmp_path / "out/predictions.csv")["metrics"].items():
        assert (test["a"], test["difference"], test["p_value"]) == pytest.approx((metrics["fusion"][name], 0, 1))
    assert "A's AUC is above B's" in gfuse("compare", tmp_path / "out", files[0]).stdout


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.assign(label=rows.label[::-1].values), "labels differ for 120 images"),
        (lambda rows: rows.assign(image="x" + rows.image), "share no image"),
        (lambda rows: pd.concat(rows.assign(image=f"{c}/" + rows.image) for c in "xy"), "any of 2 images"),
        (lambda rows: rows.assign(p_cataract=0), "classes differ"),
        (lambda rows: rows.assign(prediction="cataract"), "line 2: the prediction 'cataract'"),
        (lambda rows: rows.assign(p_normal=None, p_glaucoma=None), "none that both answer"),
    ],
)
def test_results_that_cannot_be_paired_are_refused(save, change, message):
    result = gfuse("compare", *save(table(0), change(table(1))))
    assert result.exit_code == 1 and message in result.stderr


def test_no_labels_and_a_folder_without_predictions_are_refused(save, tmp_path):
    files = save(*(table(seed).drop(columns="label") for seed in (0, 1)))
    assert "neither has labels" in gfuse("compare", *files).stderr
    assert "has no predictions.csv" in gfuse("compare", tmp_path, files[0]).stderr


def test_the_output_of_predict_takes_its_labels_from_a_run(quick_run, eyes, tmp_path):
    (tmp_path / "new.csv").write_text(gfuse("predict", eyes, "--run", quick_run).stdout, encoding="utf-8")
    found, rows = compare(tmp_path / "new.csv", quick_run), pd.read_csv(quick_run / "predictions.csv").dropna()
    assert found["counts"]["images"] == len(rows)
    assert found["metrics"]["accuracy"]["b"] == pytest.approx(accuracy_score(rows.label, rows.prediction))
