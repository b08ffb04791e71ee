import csv
import json
import math
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageOps

from glaucoma_fusion import GfuseError, Settings, load_data
from glaucoma_fusion.recipes.batch_loader import BatchLoader
from glaucoma_fusion.training.planning.description import check_same_run, describe
from glaucoma_fusion.training.planning.plan import make_plan
from glaucoma_fusion.variants.gan_trainer import discriminator_loss

SETTINGS = Settings(models=("ssgan",), folds=3, labelled_share=0.5, epochs=2, batch_size=8)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, eyes, other_eyes):
    """Four images that are tied to the first of `eyes`, each in its own way, and a stranger's."""
    folder = tmp_path_factory.mktemp("unlabelled")
    first, others = load_data(eyes)[0][0], list({s.patient: s.path for s in load_data(other_eyes)[0]}.values())
    suffix = first.path.suffix
    shutil.copy(first.path, folder / f"exact{suffix}")
    ImageOps.mirror(Image.open(first.path)).resize((330, 330)).save(folder / "near.jpg", quality=80)
    for name, path in zip(("patient", "chained", "stranger"), others, strict=False):
        shutil.copy(path, folder / f"{name}{suffix}")
    patients = [(f"patient{suffix}", first.patient), ("near.jpg", "alias"), (f"chained{suffix}", "alias")]
    with (folder / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("image", "patient"), *patients])
    return folder


@pytest.fixture(scope="module")
def plan(eyes, folder):
    return make_plan(eyes, replace(SETTINGS, unlabelled=(str(folder),)), "cpu", {})


def test_the_loss_is_the_supervised_plus_the_unsupervised_one():
    wanted = np.float32([[0, 2, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    outputs = np.float32([[0, math.log(3), math.log(4)]] * 3)  # class 1 at 3/4, real at 4/5
    np.testing.assert_allclose(discriminator_loss(wanted, outputs), -np.log([0.75**2, 0.8, 0.2]), rtol=1e-5)


def test_copies_and_patients_of_test_images_are_held_back_from_their_fold_only(plan):
    names = np.array([sample.path.stem for sample in plan.unlabelled.pictures.samples])
    for job in plan.jobs(plan.specs[0]):
        tied = set() if 0 in job.held_out else {"exact", "near", "patient", "chained"}
        assert set(names[plan.unlabelled.allowed("disc", job.fold)]) == {"stranger", *tied}


def test_the_data_itself_as_the_folder_gives_a_fold_only_its_training_images(eyes):
    plan = make_plan(eyes, replace(SETTINGS, unlabelled=(str(eyes),)), "cpu", {})
    for job in plan.jobs(plan.specs[0]):
        offered = {plan.unlabelled.pictures.samples[row].path for row in plan.unlabelled.allowed("disc", job.fold)}
        assert offered == {plan.pictures.samples[row].path for row in (*job.rows, *job.unlabelled)}


def test_the_gan_trains_on_no_test_image_and_its_baseline_on_the_same_labelled_batches(plan, monkeypatch):
    batches, generators, feed = [], [], BatchLoader.__call__

    def spy(self, rows, generator):
        images = feed(self, rows, generator)
        if generator:
            batches.append(([self._pictures.samples[row].path for row in rows], images.tobytes()))
            generators.append(generator)
        return images

    monkeypatch.setattr(BatchLoader, "__call__", spy)
    spec = plan.specs[0]
    job = next(job for job in plan.jobs(spec) if 0 in job.held_out)
    with_gan = plan.member(spec).fit(plan.data, job)
    contest, batches = batches, []
    baseline = replace(plan, settings=replace(SETTINGS, gan=False), unlabelled=None)
    alone = baseline.member(spec).fit(baseline.data, job)

    paths, seen = np.array([s.path for s in plan.pictures.samples]), {path for batch, _ in contest for path in batch}
    assert {path.stem for path in seen - {*paths[job.rows], *paths[job.unlabelled]}} <= {"stranger"}
    assert seen & set(paths[job.unlabelled])
    assert len(batches) == 2 * math.ceil((36 - len(job.held_out)) / 8)
    # Unlabelled batches have a generator of their own, and the first batch is a labelled one.
    assert batches == [
        batch for batch, generator in zip(contest, generators, strict=False) if generator is generators[0]
    ]
    assert {path for batch, _ in batches for path in batch} == set(paths[job.rows])
    assert not np.array_equal(with_gan.probabilities, alone.probabilities)


def test_the_record_holds_no_path_and_a_changed_folder_does_not_resume(plan, eyes, folder, tmp_path):
    record = describe(plan)
    assert str(folder.parent) not in json.dumps(record.to_json())
    moved = shutil.copytree(folder, tmp_path / folder.name)
    settings = replace(SETTINGS, unlabelled=(str(moved),))
    check_same_run(tmp_path, record, describe(make_plan(eyes, settings, "cpu", {})))
    next(moved.glob("stranger.*")).unlink()
    with pytest.raises(GfuseError, match="unlabelled images"):
        check_same_run(tmp_path, record, describe(make_plan(eyes, settings, "cpu", {})))


def test_a_folder_without_a_usable_image_is_an_error(gfuse, eyes, tmp_path):
    Image.new("RGB", (300, 300)).save(tmp_path / "black.png")
    result = gfuse("train", eyes, "--out", tmp_path / "run", "--models", "ssgan", "--unlabelled", tmp_path, status=1)
    assert "black.png: not a fundus photograph" in result.stderr
