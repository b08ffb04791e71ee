import numpy as np
from PIL import Image

from glaucoma_fusion import evaluate, predict
from glaucoma_fusion.runs.folder import READY_RUN


def test_the_ready_model_is_small_and_holds_no_picture():
    files = [path for path in READY_RUN.rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) < 20e6
    assert {path.suffix for path in files} == {".json", ".safetensors"}
    assert not [path for path in files if b"base64" in path.read_bytes() or b".jpg" in path.read_bytes()]


def test_it_ranks_synthetic_eyes_that_it_never_saw_by_their_cups(other_eyes, tmp_path):
    result = evaluate(other_eyes, tmp_path, require="auc>=0.9")
    assert not result.failures
    assert result.metrics["classes"] == ["normal", "glaucoma"]


def test_it_gives_no_diagnosis_for_noise(tmp_path):
    Image.fromarray(np.random.default_rng(0).integers(256, size=(300, 300, 3), dtype=np.uint8)).save(tmp_path / "a.png")
    [answer] = predict(tmp_path / "a.png")
    assert (answer.status, answer.prediction, answer.failed) == ("not a fundus photograph", None, False)


def test_it_is_not_scored_on_the_photographs_that_it_learned_from(gfuse, real_data, tmp_path):
    paths = {"normal": next((real_data / "hrf").rglob("01_h.*")), "glaucoma": next((real_data / "hrf").rglob("01_g.*"))}
    (tmp_path / "eyes.csv").write_text("image,label\n" + "".join(f"{path},{label}\n" for label, path in paths.items()))
    refusal = gfuse("evaluate", tmp_path / "eyes.csv", "--out", tmp_path / "out", status=1).stderr
    assert "2 images of eyes or patients that the model was trained on" in refusal
