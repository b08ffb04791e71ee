import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from onnx_graphs import graph, save

from glaucoma_fusion import GfuseError, Settings, UsageError, evaluate, features, load_data, train
from glaucoma_fusion.fusion.reading import read_predictions
from glaucoma_fusion.members.feature_table import FeatureTable, read_feature_table, rows_of, write_feature_table


def probabilities(run, member):
    return read_predictions(run / "members" / member / "predictions.csv")[0].probabilities


@given(
    st.lists(st.text("ab,=\"' é/", min_size=1), min_size=3, max_size=3),
    arrays(np.float32, (3, 2)),
    st.sampled_from(["f.csv", "f.NPZ"]),
)
def test_a_table_is_read_back_exactly(tmp_path_factory, images, values, name):
    path = tmp_path_factory.getbasetemp() / name
    write_feature_table(path, FeatureTable(images, values))
    table = read_feature_table(path)
    assert table.images == images
    np.testing.assert_array_equal(table.features, values)


@pytest.mark.parametrize("header", [",image,label,f0,f1", ",Image,Label,cup,rim", "row,image,grade,0,1"])
def test_labels_and_row_numbers_are_no_features(tmp_path, header):
    (tmp_path / "f.csv").write_text(f"{header}\n0,a.png,1,0.5,2\n")
    table = read_feature_table(tmp_path / "f.csv")
    assert (table.features.tolist(), len(table.ignored)) == ([[0.5, 2]], 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("f0,f1\n1,2\n", "column image"),
        ("image,f0\n", "no features"),
        ("image,f0\na.png,1,2\n", "line 2 has 3 cells"),
        ("image,f0\na.png,high\n", "line 2: could not convert"),
        ({"features": np.ones((1, 2))}, "arrays image and features"),
        ({"image": np.array(["a"], object), "features": np.ones((1, 2))}, "dtype=str"),
        ({"image": ["a", "b"], "features": np.ones((1, 2))}, "a name for each"),
    ],
)
def test_a_bad_file_gets_a_clear_error(tmp_path, content, message):
    path = tmp_path / ("f.csv" if isinstance(content, str) else "f.npz")
    path.write_text(content) if isinstance(content, str) else np.savez(path, **content)
    with pytest.raises(GfuseError, match=message):
        read_feature_table(path)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["c.png", "b/2.png", "a/1.png"], [2, 1]),
        (["/data/b/2.png", "D:\\data\\a\\1.png", "/data/b/1.png"], [1, 0]),
        (["2.png", "1.png"], [1, 0]),
        (["a/1.png", "a/2.png"], "no row for 1 of the 2 images"),
        (["a/1.png", "a/1.png", "b/2.png"], "no single row"),
        (["x/a/1.png", "y/a/1.png", "b/2.png"], "no single row"),
    ],
)
def test_rows_are_joined_by_name(names, expected):
    arguments = ["a/1.png", "b/2.png"], FeatureTable(names, np.ones((len(names), 1))), Path("f.csv")
    if isinstance(expected, list):
        assert rows_of(*arguments).tolist() == expected
    else:
        with pytest.raises(GfuseError, match=expected):
            rows_of(*arguments)


def test_one_row_never_serves_two_images():
    with pytest.raises(GfuseError, match="no single row"):
        rows_of(["a/1.png", "b/1.png"], FeatureTable(["1.png"], np.ones((1, 1))), Path("f.csv"))


def test_our_features_are_read_back_with_the_same_scores(gfuse, other_eyes, tmp_path):
    backbone = "--backbone", f"own={save(graph(), tmp_path / 'm.onnx')}"
    files = {"alexnet": tmp_path / "a.csv", "clinical": tmp_path / "c.npz", "own": tmp_path / "o.csv"}
    for member, file in files.items():
        gfuse("features", other_eyes, "--member", member, "--out", file, *(backbone if member == "own" else ()))
    options = [part for member, file in files.items() for part in ("--features", f"saved_{member}={file}")]
    options += ["--models", ",".join(f"{member},saved_{member}" for member in files), "--recipe", "quick"]
    gfuse("train", other_eyes, "--out", tmp_path / "run", "--folds", 2, *backbone, *options)
    for member in files:
        saved, own = (probabilities(tmp_path / "run", name) for name in (f"saved_{member}", member))
        np.testing.assert_allclose(saved, own, atol=1e-4)


@pytest.fixture
def telling(other_eyes):
    """Features that give the label away, in another order than the images."""
    samples = sorted(load_data(other_eyes)[0], key=lambda sample: sample.image, reverse=True)
    return FeatureTable([s.image for s in samples], np.array([[s.label == "normal"] for s in samples], np.float32))


def settings_for(table, folder, *others, **options):
    write_feature_table(folder / "f.npz", table)
    return Settings(models=("given", *others), features={"given": str(folder / "f.npz")}, folds=2, **options)


def test_the_member_learns_once_and_then_abstains_aloud(gfuse, telling, other_eyes, eyes, tmp_path):
    run = tmp_path / "run"
    metrics = train(other_eyes, run, settings_for(telling, tmp_path, "clinical", view="both"))
    assert list(metrics["members"]) == ["given", "clinical"]
    rows = read_predictions(run / "members" / "given" / "predictions.csv")[0]
    assert [rows.classes[index] for index in rows.probabilities.argmax(axis=1)] == list(rows.labels)
    (tmp_path / "f.npz").unlink()
    result = gfuse("predict", load_data(eyes)[0][0].path, "--run", run, "--json")
    assert "given abstains" in result.stderr
    assert list(json.loads(result.stdout)[0]["votes"]) == ["clinical"]
    assert evaluate(eyes, tmp_path / "scored", run).failures == []


def test_a_run_of_features_alone_refuses_to_predict(gfuse, telling, other_eyes, tmp_path):
    train(other_eyes, tmp_path / "run", settings_for(telling, tmp_path))
    assert "cannot answer for photographs" in gfuse("predict", other_eyes, "--run", tmp_path / "run", status=1).output


def test_a_gap_in_the_features_is_refused(telling, other_eyes, tmp_path):
    telling.features[0] = np.nan
    with pytest.raises(GfuseError, match="empty or infinite"):
        train(other_eyes, tmp_path / "run", settings_for(telling, tmp_path))


def test_features_of_a_network_that_learned_from_the_images_are_refused(telling, other_eyes, tmp_path):
    seen = FeatureTable(telling.images, telling.features, {"gfuse_seen": ["yes"] + ["no"] * 11})
    with pytest.raises(GfuseError, match="learned from 1 of these"):
        train(other_eyes, tmp_path / "run", settings_for(seen, tmp_path))


def test_an_unreadable_image_keeps_its_row_and_fails_the_command(gfuse, other_eyes, tmp_path):
    (tmp_path / "a.png").write_bytes(b"no image")
    shutil.copy(load_data(other_eyes)[0][0].path, tmp_path / "b.png")
    gfuse("features", tmp_path, "--member", "clinical", "--out", tmp_path / "f.npz", status=1)
    table = read_feature_table(tmp_path / "f.npz")
    assert (table.images, np.isnan(table.features).all(axis=1).tolist()) == (["a.png", "b.png"], [True, False])


def test_only_its_own_files_are_replaced(other_eyes, tmp_path):
    for _ in range(2):
        assert len(features(other_eyes, "clinical", tmp_path / "f.csv").values) == 12
    (tmp_path / "labels.csv").write_text("image,grade\na.png,1\n")
    with pytest.raises(GfuseError, match="did not write it"):
        features(other_eyes, "clinical", tmp_path / "labels.csv")


def test_a_member_without_frozen_features_is_refused(other_eyes):
    with pytest.raises(UsageError, match="--member takes"):
        features(other_eyes, "cnn3")
