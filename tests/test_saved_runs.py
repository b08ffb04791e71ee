"""Run folders as each format saved them, trained on synthetic eyes. Never write these again."""

import json
import shutil
from pathlib import Path

import pytest

from glaucoma_fusion import fuse, predict, write_report

SAVED = sorted((Path(__file__).parent / "saved_runs").iterdir())


@pytest.mark.parametrize("saved", SAVED, ids=lambda path: path.name)
def test_a_saved_run_still_predicts_fuses_and_reports(saved, tmp_path):
    run = shutil.copytree(saved / "run", tmp_path / "run")
    [then], [now] = json.loads((saved / "answer.json").read_text()), predict(saved / "synthetic_eye.jpg", run)
    assert now.members == {name: pytest.approx(each, abs=0.01) for name, each in then["members"].items()}
    assert now.probabilities == pytest.approx(then["probabilities"], abs=0.01)
    assert fuse([run])["fusion"]["auc"] == pytest.approx(
        json.loads((run / "metrics.json").read_text())["fusion"]["auc"]
    )
    assert "mobilenet_v2" in write_report(run).read_text()
