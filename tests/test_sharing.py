import shutil

from glaucoma_fusion import load_data, predict


def test_shared_run_answers_alike_and_names_no_image(gfuse, quick_run, eyes, tmp_path):
    gfuse("share", quick_run, "--out", tmp_path / "copy")
    sample = load_data(eyes)[0][0]
    assert predict(sample.path, tmp_path / "copy") == predict(sample.path, quick_run)
    files = [path for path in (tmp_path / "copy").rglob("*") if path.is_file()]
    assert not [path for path in files if b"synthetic_0" in path.read_bytes() or b"base64" in path.read_bytes()]
    assert "synthetic_0" in sample.image
    assert "exists" in gfuse("share", quick_run, "--out", tmp_path / "copy", status=1).stderr


def test_a_failed_share_leaves_nothing(gfuse, quick_run, tmp_path):
    damaged = shutil.copytree(quick_run, tmp_path / "run")
    (damaged / "metrics.json").unlink()
    gfuse("share", damaged, "--out", tmp_path / "copy", status=1)
    assert not (tmp_path / "copy").exists()
