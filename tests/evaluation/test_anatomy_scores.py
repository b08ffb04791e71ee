import csv
import json
import shutil

import pytest
from PIL import Image

from glaucoma_fusion import load_data, measure
from glaucoma_fusion.anatomy.model_files import SEGMENTERS_FOLDER
from glaucoma_fusion.data.fingerprints import fingerprint
from glaucoma_fusion.data.images import read_photo
from glaucoma_fusion.evaluation import anatomy_scores


@pytest.fixture(autouse=True)
def without_changed_copies(monkeypatch):
    monkeypatch.setattr(anatomy_scores, "CHANGES", {})


def test_agreement_with_graders_needs_neither_labels_nor_masks(gfuse, other_eyes, tmp_path):
    paths = [sample.path for sample in load_data(other_eyes)[0][:4]]
    cdrs = [each.measurements.cdr_vertical for each in measure(paths)]
    cells = [f"{cdr - gap:.4f}".replace(".", ",") for cdr, gap in zip(cdrs, (0, 0.2, 0.1), strict=False)]
    rows = [f"{path};{cell}" for path, cell in zip(paths, [*cells, "7"], strict=True)]
    (tmp_path / "t.csv").write_text("\n".join(["image;VCDR", *rows, "lost.png;0,5"]))
    command = ("anatomy", "score", tmp_path / "t.csv", "--out", tmp_path / "out", "--json")

    result = gfuse(*command, "--column", "expert_cdr=VCDR", status=1)

    scores = json.loads(result.stdout)
    assert (scores["images"], scores["graders"]["pairs"], list(scores["unreadable"])) == (4, 3, ["lost.png"])
    assert (scores["graders"]["bias"], scores["graders"]["upper_limit"]) == pytest.approx((0.1, 0.296), abs=0.001)
    assert "no ratio from 0 to 1: 7" in result.stderr
    with (tmp_path / "out" / "cdr_agreement.csv").open() as table:
        worst = next(csv.DictReader(table))
    assert (worst["image"], worst["difference"]) == (paths[1].as_posix(), "0.2")
    for name in ("bland_altman.png", "worst_cases.png"):
        Image.open(tmp_path / "out" / name).verify()


def test_a_plot_without_graders_is_wrong_usage(gfuse, other_eyes, tmp_path):
    assert "--column expert_cdr=" in gfuse("anatomy", "score", other_eyes, "--out", tmp_path / "out", status=2).stderr


def test_only_photographs_that_every_segmenter_saw_are_kept_out(gfuse, other_eyes, tmp_path):
    paths = [sample.path for sample in load_data(other_eyes)[0][:3]]
    for name, seen in {"a": paths[:2], "b": paths[:1]}.items():
        shutil.copy(SEGMENTERS_FOLDER / f"{name}.onnx", tmp_path)
        marks = [fingerprint(read_photo(path)).to_text() for path in seen]
        (tmp_path / f"{name}.json").write_text(json.dumps({"format": 1, "seen": marks}))

    def score(chosen, status):
        (tmp_path / "t.csv").write_text("\n".join(["image,label", *(f"{path},normal" for path in chosen)]))
        return gfuse("anatomy", "score", tmp_path / "t.csv", "--weights", tmp_path, "--json", status=status)

    scores = json.loads(score(paths, 0).stdout)
    assert (scores["images"], scores["seen_in_training"]) == (2, 1)
    assert "Nothing is left to score" in score(paths[:1], 1).stderr
