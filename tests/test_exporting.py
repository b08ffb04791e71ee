import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from glaucoma_fusion import GfuseError, Predictor, load_data
from glaucoma_fusion.inference.exporting import export
from glaucoma_fusion.members.clinical import clinical_features

STRANGER = """
import json, os, sys
from pathlib import Path
sys.modules["glaucoma_fusion"] = None  # its import now fails
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import keras, numpy as np, onnxruntime

for folder in map(Path, sys.argv[1:]):
    for name, member in json.loads((folder / "export.json").read_text())["members"].items():
        x = np.load(folder / f"{name}.npy")
        assert list(x.shape[1:]) == member["shape"]
        model = keras.saving.load_model(folder / member["keras"])
        session = onnxruntime.InferenceSession(folder / member["onnx"], providers=["CPUExecutionProvider"])
        np.save(folder / f"{name}.npy", [model(x), *session.run(["probabilities"], {member["input"]: x})])
"""


@pytest.fixture(scope="module")
def measuring_run(tmp_path_factory, other_eyes, gfuse):
    run = tmp_path_factory.mktemp("runs") / "measuring"
    gfuse("train", other_eyes, "--out", run, "--models", "clinical,dbn", "--search", "backprop", "--folds", 2)
    return run


@pytest.fixture
def own_layers_run(tmp_path_factory, other_eyes, gfuse, monkeypatch):
    """Both networks have layers that Keras lacks. The transformer is cut short, and so kept out of the shared cache."""
    monkeypatch.setattr("glaucoma_fusion.networks.dinov2.DEPTH", 2)
    monkeypatch.setattr("glaucoma_fusion.networks.dinov2.MAPS_AFTER", (1,))
    monkeypatch.setenv("GFUSE_CACHE", str(tmp_path_factory.mktemp("cache")))
    run = tmp_path_factory.mktemp("runs") / "own"
    options = "--models dinov2_small,cnn6 --activation trish_trainable --recipe quick --epochs 1 --view field --folds 2"
    gfuse("train", other_eyes, "--out", run, *options.split())
    return run


def input_of(member, case, framing):
    if member["input"] == "measurements":
        return clinical_features(member["measurements"], case.sample, case.findings)
    return framing.crop(case.photo.pixels, case.frames[member["view"]], member["view"])


def test_exports_give_the_members_probabilities_without_gfuse(
    quick_run, measuring_run, own_layers_run, eyes, other_eyes, tmp_path
):
    expected = {}
    for run, unseen in ((quick_run, other_eyes), (measuring_run, eyes), (own_layers_run, eyes)):
        out, predictor = export(run, tmp_path / run.name), Predictor(run)
        index = json.loads((out / "export.json").read_text())
        first, second = load_data(unseen)[0][:2]
        cases, answers = zip(*predictor.answers([first, replace(second, age=None)]), strict=True)
        for name, member in index["members"].items():
            x = np.array([input_of(member, case, predictor.run.framing) for case in cases], np.float32)
            np.save(out / f"{name}.npy", x)
            expected[out / f"{name}.npy"] = [[a.members[name][c] for c in index["classes"]] for a in answers]
    assert np.isnan(np.load(tmp_path / "measuring" / "dbn.npy")).any()

    result = subprocess.run([sys.executable, "-c", STRANGER, *tmp_path.iterdir()], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert {path.stem for path in expected} == {"alexnet", "clinical", "dbn", "dinov2_small", "cnn6"}
    for path, probabilities in expected.items():
        np.testing.assert_allclose(np.load(path), [probabilities] * 2, atol=2e-3, err_msg=path.stem)


def test_export_replaces_an_earlier_export_and_nothing_else(quick_run, measuring_run, tmp_path, gfuse):
    assert gfuse("export", quick_run, "--out", tmp_path).stdout.strip() == str(tmp_path)
    (tmp_path / "dbn.onnx").write_text("mine")
    with pytest.raises(GfuseError, match=r"dbn\.onnx exists and gfuse did not write it"):
        export(measuring_run, tmp_path)
    assert (tmp_path / "alexnet.onnx").exists()
    (tmp_path / "dbn.onnx").rename(tmp_path / "mine.onnx")
    export(measuring_run, tmp_path)
    assert {path.name for path in tmp_path.glob("*.onnx")} == {"clinical.onnx", "dbn.onnx", "mine.onnx"}


@pytest.mark.parametrize("name", ["notes.txt", "export.json"])
def test_folder_of_other_files_is_refused(name, measuring_run, tmp_path):
    (tmp_path / name).write_text("{}")
    with pytest.raises(GfuseError, match="new or empty folder"):
        export(measuring_run, tmp_path)
    assert (tmp_path / name).read_text() == "{}"
