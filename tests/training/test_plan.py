"""Members, views, labels and refusals: what is settled before any member trains."""

import csv
import hashlib
import json
import shutil
from dataclasses import replace

import pytest
from PIL import Image

from glaucoma_fusion import GfuseError, Settings, load_data, train
from glaucoma_fusion.ensemble.registry import ENTRIES
from glaucoma_fusion.networks import weights
from glaucoma_fusion.training.planning import member_specs
from glaucoma_fusion.training.planning.plan import make_plan

SMALL = ("--models", "alexnet,clinical", "--recipe", "quick", "--folds", 2)


def table(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


@pytest.fixture
def unreachable(monkeypatch):
    """The names in this set have no weights on the hub; the others are given random ones."""
    names = set()

    def resolve(backbone, choice, seed):
        if backbone.name in names and choice is None:
            raise weights.WeightsUnavailable("no connection")
        return weights.resolve(backbone, "none", seed)

    monkeypatch.setattr(member_specs, "resolve", resolve)
    return names


@pytest.mark.parametrize(
    ("classes", "views"),
    [
        (("normal", "glaucoma"), ("disc",)),
        (("0", "1"), ("disc",)),
        (("normal", "early", "advanced"), ("disc",)),
        (("healthy", "diseased"), ("disc",)),
        (("normal", "glaucoma suspect"), ("disc",)),
        (("sehat", "sakit"), ("disc",)),
        (("normal", "cataract"), ("field",)),
        (("normal", "cataract", "glaucoma"), ("disc", "field")),
    ],
)
def test_view_follows_the_classes(classes, views):
    assert member_specs.choose_views("auto", classes) == views


@pytest.mark.parametrize(("recipe", "extra"), [("tuned", ["clinical", "fundus"]), ("paper", [])])
def test_default_members_are_the_published_five_and_two_more_except_under_paper(eyes, unreachable, recipe, extra):
    specs = make_plan(eyes, Settings(recipe=recipe), "cpu", {}).specs
    assert [spec.name for spec in specs] == [
        "resnet50",
        "vgg19",
        "densenet201",
        "inception_resnet_v2",
        "alexnet",
        *extra,
    ]


def test_named_member_without_weights_stops_with_the_ways_on(gfuse, eyes, tmp_path, unreachable):
    unreachable.add("vgg19")
    result = gfuse("train", eyes, "--out", tmp_path / "run", "--models", "vgg19,alexnet", status=1)
    assert "--weights vgg19=FILE" in result.stderr
    assert not (tmp_path / "run").exists()


def test_fewer_than_three_defaults_stop_the_run(eyes, unreachable):
    unreachable.update({"vgg19", "resnet50", "densenet201"})
    with pytest.raises(GfuseError, match="No weights for resnet50"):
        make_plan(eyes, Settings(), "cpu", {})


def test_default_without_weights_is_left_out_and_added_later(gfuse, other_eyes, tmp_path, unreachable, monkeypatch):
    for name, entry in ENTRIES.items():
        if entry.backbone:
            default_under = ("quick",) if name in ("alexnet", "resnet18") else ()
            monkeypatch.setitem(ENTRIES, name, replace(entry, default_under=default_under))
    monkeypatch.setattr(member_specs, "LEAST_DEFAULTS", 1)
    command = ("train", other_eyes, "--out", tmp_path, "--recipe", "quick", "--folds", 2)
    unreachable.add("resnet18")
    assert gfuse(*command).stderr.count("left out: no connection") == 2
    assert json.loads((tmp_path / "run.json").read_text())["left_out"] == {"resnet18": "no connection"}
    assert "no connection" in (tmp_path / "report.html").read_text()
    unreachable.clear()
    result = gfuse(*command, "--json")
    assert list(json.loads(result.stdout)["members"]) == ["alexnet", "resnet18", "clinical", "fundus"]
    assert "alexnet, fold" not in result.stderr


def test_damaged_download_is_named(tmp_path):
    blob = tmp_path / "blobs" / hashlib.sha256(b"the published bytes").hexdigest()
    blob.parent.mkdir()
    shutil.copy(weights.DISTILLED / "alexnet.safetensors", blob)
    with pytest.raises(GfuseError, match="is damaged"):
        weights.read_tensors(blob)


def test_too_few_images_are_told_before_any_weights_load(gfuse, eyes, tmp_path, monkeypatch):
    monkeypatch.setattr(member_specs, "resolve", None)
    paths = [sample.path for sample in load_data(eyes)[0]]
    data = table(
        tmp_path / "t.csv", ("image", "label"), [(p, "glaucoma" if i < 3 else "normal") for i, p in enumerate(paths)]
    )
    assert "3 images, too few for 5 folds" in gfuse("train", data, "--out", tmp_path / "run", status=1).stderr


def test_all_unreadable_files_are_listed_before_training(gfuse, eyes, tmp_path):
    data = shutil.copytree(eyes, tmp_path / "data")
    first, second = load_data(data)[0][:2]
    first.path.write_bytes(b"")
    second.path.write_bytes(second.path.read_bytes()[:900])
    message = gfuse("train", data, "--out", tmp_path / "run", *SMALL, status=1).stderr
    assert f"{first.image}: empty file" in message
    assert f"{second.image}: damaged" in message
    assert not (tmp_path / "run").exists()


def test_a_picture_that_no_member_can_use_is_counted_and_listed(eyes, tmp_path):
    Image.new("RGB", (300, 300)).save(tmp_path / "black.png")
    rows = [(sample.path, sample.label) for sample in load_data(eyes)[0]]
    data = table(tmp_path / "t.csv", ("image", "label"), [*rows, ("black.png", "normal")])
    metrics = train(data, tmp_path / "run", Settings(models=("clinical",), folds=2))
    assert metrics["fusion"]["coverage"] == pytest.approx(36 / 37)
    assert json.loads((tmp_path / "run/run.json").read_text())["unusable"] == {"black.png": "not a fundus photograph"}


def test_stages_come_from_the_masks_and_are_learned_as_a_ratio(eyes, tmp_path):
    metrics = train(eyes, tmp_path, Settings(task="stages", models=("clinical",), folds=2))
    assert metrics["classes"] == ["normal", "early", "advanced"]
    assert metrics["fusion"]["accuracy"] > 0.7


def test_stages_without_masks_are_called_a_models_and_those_that_read_the_cdr_sit_out(eyes, tmp_path):
    data = table(tmp_path / "t.csv", ("image", "label"), [(sample.path, sample.label) for sample in load_data(eyes)[0]])
    plan = make_plan(data, Settings(task="stages", models=("alexnet", "clinical", "dbn"), folds=2), "cpu", {})
    assert [spec.name for spec in plan.specs] == ["alexnet"]
    assert any("model-labelled" in note for note in plan.notes)


def test_mixed_classes_seat_each_backbone_in_both_views(gfuse, eyes, tmp_path):
    rows = [(s.path, "cataract" if index % 4 == 0 else s.label) for index, s in enumerate(load_data(eyes)[0])]
    data = table(tmp_path / "t.csv", ("image", "label"), rows)
    metrics = json.loads(gfuse("train", data, "--out", tmp_path / "run", *SMALL, "--json").stdout)
    assert list(metrics["members"]) == ["alexnet", "alexnet_field", "clinical"]
    merged = make_plan(data, Settings(models=("clinical",), as_healthy=("cataract",)), "cpu", {})
    assert merged.classes == ("normal", "glaucoma")


def test_sources_are_left_out_one_at_a_time(eyes, other_eyes, tmp_path):
    train([eyes, other_eyes], tmp_path, Settings(models=("clinical",), split="sources"))
    with (tmp_path / "folds.csv").open() as file:
        assert {(row["image"].split("/")[0], row["fold"]) for row in csv.DictReader(file)} == {
            ("eyes", "0"),
            ("other", "1"),
        }


@pytest.mark.parametrize(
    "options",
    [
        ("--models", "resnet"),
        ("--folds", 1),
        ("--weights", "vgg19"),
        ("--recipe", "quick", "--epochs", 3),
        ("--seed", -1),
    ],
)
def test_wrong_usage_exits_with_2(gfuse, eyes, tmp_path, options):
    assert options[0] in gfuse("train", eyes, "--out", tmp_path, *options, status=2).stderr


def test_device_gpu_fails_where_there_is_none(gfuse, eyes, tmp_path, monkeypatch):
    monkeypatch.setattr("glaucoma_fusion.system.backend.gpus", list)
    assert "no GPU" in gfuse("train", eyes, "--out", tmp_path, "--device", "gpu", status=1).stderr
