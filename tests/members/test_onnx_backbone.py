import json
import shutil

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx_graphs import SIDE, WIDTH, graph, patch_maps, save

from glaucoma_fusion import (
    GfuseError,
    Predictor,
    Settings,
    UsageError,
    check_explanations,
    explain_images,
    load_data,
    predict,
    run_study,
    share,
    train,
)
from glaucoma_fusion.networks.onnx_extractor import OnnxExtractor
from glaucoma_fusion.networks.onnx_files import onnx_files
from glaucoma_fusion.networks.scaling import parse_scaling

CROPS = np.random.default_rng(1).integers(256, size=(5, SIDE, SIDE, 3), dtype=np.uint8)


def extractor(model, scaling="symmetric"):
    return OnnxExtractor(model.SerializeToString(), "the backbone", "", parse_scaling(scaling)[0])


@given(
    st.sampled_from(["map", "map, channels last", "vector", "tokens"]), st.booleans(), st.sampled_from(["n", 1, 2, 8])
)
def test_every_form_of_a_graph_gives_the_same_pooled_features(output, channels_first, batch):
    maps = patch_maps(CROPS / 127.5 - 1)
    whole, middle = maps.mean(axis=(1, 2)), maps[:, 1:3, 1:3].mean(axis=(1, 2))
    expected = {"vector": [whole], "tokens": [np.zeros_like(whole), whole, middle]}.get(output, [whole, middle])
    features = extractor(graph(output, channels_first, batch)).forward(CROPS)[0]
    np.testing.assert_allclose(features, np.hstack(expected), atol=1e-4)


@pytest.mark.parametrize(
    ("scaling", "dtype", "scaled"),
    [
        ("imagenet", onnx.TensorProto.FLOAT, (CROPS - [123.675, 116.28, 103.53]) / [58.395, 57.12, 57.375]),
        ("unit", onnx.TensorProto.FLOAT16, CROPS / 255),
        ("pixels", onnx.TensorProto.FLOAT, CROPS),
        ("0,0,1/1,2,1", onnx.TensorProto.FLOAT, (CROPS / 255 - [0, 0, 1]) / [1, 2, 1]),
        ("imagenet", onnx.TensorProto.UINT8, CROPS),
    ],
)
def test_the_input_is_scaled_as_stated(scaling, dtype, scaled):
    features = extractor(graph("vector", dtype=dtype), scaling).forward(CROPS)[0]
    np.testing.assert_allclose(features, patch_maps(scaled).mean(axis=(1, 2)), atol=2e-3)


def test_an_open_size_is_224_and_says_so():
    network = extractor(graph(side="side"))
    assert network.outputs(CROPS[:1])[0].shape == (1, 28, 28, WIDTH)
    assert "leaves the size open" in network.input.in_words()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no such ONNX file"),
        (b"", "not an ONNX model"),
        (b"PK\x03\x04 a PyTorch checkpoint", "not an ONNX model"),
        (graph("not a number").SerializeToString(), "not numbers"),
        (graph(dtype=onnx.TensorProto.INT64).SerializeToString(), "must take one float or uint8 input"),
        (graph(side=4096).SerializeToString(), "The limits are"),
    ],
    ids=["missing", "empty", "other format", "nan", "integers", "huge"],
)
def test_a_bad_file_is_refused_before_a_run_is_begun(gfuse, other_eyes, tmp_path, content, message):
    if content is not None:
        (tmp_path / "m.onnx").write_bytes(content)
    options = "--backbone", f"own={tmp_path / 'm.onnx'}", "--models", "own", "--folds", 2
    assert message in gfuse("train", other_eyes, "--out", tmp_path / "run", *options, status=1).output
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("location", ["../weights.data", "{folder}/weights.data", "a\\..\\..\\weights.data"])
def test_weights_outside_the_graphs_folder_are_refused(tmp_path, location, nested):
    model = onnx.load(save(graph(), tmp_path / "m.onnx", external=True), load_external_data=False)
    kernel = model.graph.initializer[0]
    kernel.external_data[0].value = location.format(folder=tmp_path)
    if nested:
        model.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["kernel"], value=kernel))
        del model.graph.initializer[0]
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / "m.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(GfuseError, match="in its folder"):
        onnx_files(tmp_path / "inner" / "m.onnx")


@pytest.mark.parametrize(
    "options",
    [
        {"backbone": {"ResNet50": "m.onnx"}},
        {"backbone": {"../up": "m.onnx"}},
        {"backbone": {"own_field": "m.onnx"}},
        {"backbone": {"own": "m.onnx"}, "features": {"own": "f.csv"}},
        {"backbone": {"own": "m.onnx"}, "scaling": {"other": "unit"}},
        {"backbone": {"own": "m.onnx"}, "scaling": {"own": "1,1,1/0,0,0"}},
        {"backbone": {"own": "m.onnx"}, "weights": {"own": "none"}},
    ],
)
def test_names_and_scalings_are_checked(options):
    with pytest.raises(UsageError):
        Settings(**options)


def test_a_backbone_joins_the_defaults_unless_models_are_named():
    defaults = [entry.name for entry in Settings().entries()]
    assert [entry.name for entry in Settings(backbone={"own": "m.onnx"}).entries()] == [*defaults, "own"]
    assert len(Settings(backbone={"own": "m.onnx"}, models=("clinical",)).entries()) == 1


@pytest.fixture(scope="module")
def run(gfuse, other_eyes, tmp_path_factory):
    """Its backbones' first files are gone, and it has been moved."""
    folder = tmp_path_factory.mktemp("own")
    stated = graph("vector", channels_first=False, batch=4)
    onnx.helper.set_model_props(stated, {"scaling": "unit"})
    files = save(graph("tokens"), folder / "a" / "vit.onnx", external=True), save(stated, folder / "a" / "cnn.onnx")
    options = "--backbone", f"my-vit={files[0]}", "--backbone", f"cnn={files[1]}", "--models", "my-vit,cnn"
    said = gfuse("train", other_eyes, "--out", folder / "first", "--folds", 2, *options).stderr
    assert "channels first, standardised by ImageNet's mean and deviation (the default" in said
    assert "channels last, from 0 to 1 (as its file says)" in said
    shutil.rmtree(folder / "a")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture
def image(other_eyes):
    return load_data(other_eyes)[0][0].path


def test_a_moved_and_a_shared_run_answer_alike_and_name_no_path(run, image, tmp_path):
    [answer] = predict(image, run)
    assert list(answer.votes) == ["my-vit", "cnn"]
    assert predict(image, share(run, tmp_path / "shared"))[0].members == answer.members
    assert json.loads((run / "run.json").read_text())["settings"]["backbone"]["cnn"] == "cnn.onnx"


@pytest.mark.parametrize("name", ["model.onnx", "weights.data"])
def test_a_copy_that_was_changed_or_links_outside_is_refused(run, tmp_path, name):
    file = shutil.copytree(run, tmp_path / "run") / "backbones" / "my-vit" / name
    file.write_bytes(file.read_bytes().replace(b"patches", b"patchez") + b"\0" * (name == "weights.data"))
    with pytest.raises(GfuseError, match="not the backbone that the run was trained with"):
        Predictor(tmp_path / "run")
    file.unlink()
    file.symlink_to(run / "backbones" / "my-vit" / name)
    for use in (Predictor, lambda folder: share(folder, tmp_path / "shared")):
        with pytest.raises(GfuseError, match="leads out of"):
            use(tmp_path / "run")


def test_it_is_explained_and_has_layer_maps_where_its_graph_gives_them(run, image, tmp_path):
    networks, crop = Predictor(run).networks, np.repeat(np.repeat(CROPS[0], 10, 0), 10, 1)
    assert [cam.shape for cam in networks["my-vit"].gradcam(crop, np.array([-1, 1]))] == [(4, 4)] * 2
    assert networks["cnn"].layer_maps(crop) == networks["cnn"].gradcam(crop, np.array([-1, 1])) == []
    [made] = explain_images(image, run, out=tmp_path, samples=30).images
    assert {"lime", "occlusion", "gradcam"} <= set(made.files)
    [trial] = check_explanations(image, run, methods=["occlusion"], samples=30).trials
    assert abs(trial.correlation_randomised) < 0.99


def test_a_run_does_not_resume_with_another_graph(other_eyes, tmp_path):
    settings = Settings(models=("own",), folds=2, backbone={"own": str(save(graph(), tmp_path / "m.onnx"))})
    assert train(other_eyes, tmp_path / "run", settings) == train(other_eyes, tmp_path / "run", settings)
    save(graph("vector"), tmp_path / "m.onnx")
    with pytest.raises(GfuseError, match="the member own"):
        train(other_eyes, tmp_path / "run", settings)


def test_a_study_takes_backbones_beside_its_file(other_eyes, tmp_path):
    save(graph(), tmp_path / "m.onnx")
    (tmp_path / "study.toml").write_text(
        '[settings]\nfolds = 2\nbackbone = {own = "m.onnx"}\nscaling = {own = "unit"}\n'
        '[grid]\nmodels = ["own", "clinical"]\ncdr_weight = [0, 1]'
    )
    results = run_study(tmp_path / "study.toml", tmp_path / "out", data=[other_eyes])
    assert {cell["name"] for cell in results["cells"]} == {"own, cdr_weight=0.0", "own, cdr_weight=1.0", "clinical"}
