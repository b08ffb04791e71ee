"""Training the fundus network, and keeping what it learned from out of every score."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

from glaucoma_fusion import GfuseError, Settings, evaluate, load_data, measure, predict, train, train_anatomy
from glaucoma_fusion.anatomy.analysis import analyse
from glaucoma_fusion.anatomy.fundus_model import LOGIT, SIZE
from glaucoma_fusion.anatomy.learning import fundus_trainer, scenes
from glaucoma_fusion.anatomy.learning.fundus_batches import DIAGNOSIS_ROWS, OUTLINE_ROWS, Example, FundusBatches
from glaucoma_fusion.anatomy.model_files import DEFAULT_FOLDER, FUNDUS_SEEN_FILE, SHIPPED_FOLDERS, pin_of, weight_files
from glaucoma_fusion.audit.facts import inspect
from glaucoma_fusion.audit.seen_eyes import SeenEyes, seen_by_anatomy
from glaucoma_fusion.data.images import Photo, read_photo
from glaucoma_fusion.data.phantom import draw_eye
from glaucoma_fusion.training.planning import anatomy_choice
from glaucoma_fusion.training.planning.plan import make_plan

FUNDUS_ONLY = Settings(models=("fundus",), folds=2)


def diagnosis_of(pixels):
    return analyse(Photo(np.ascontiguousarray(pixels), pixels.shape[1], pixels.shape[0])).diagnosis.features


@pytest.fixture
def knows_one(other_eyes, tmp_path):
    """The shipped network, as if it had learned from a turned copy of the last of `other_eyes`."""
    folder = tmp_path / "weights"
    folder.mkdir()
    for path in weight_files(DEFAULT_FOLDER):
        shutil.copy(path, folder)
    Image.open(load_data(other_eyes)[0][-1].path).rotate(25).save(tmp_path / "copy.png")
    SeenEyes.from_facts([inspect(read_photo(tmp_path / "copy.png"))]).save(folder / FUNDUS_SEEN_FILE)
    return folder


def test_shipped_weights_are_those_that_saved_runs_pin():
    assert {name: pin_of(folder).digest for name, folder in SHIPPED_FOLDERS.items()} == {
        "segmenters": "bcaf41975a62de05f76e90030e11b40d352043a3",
        "fundus-1": "299d76bba058e1db78574042c42c1076f29b801c",
    }
    assert sum(path.stat().st_size for path in weight_files(DEFAULT_FOLDER)) < 30e6


def test_a_larger_cup_raises_the_logit_and_mirroring_leaves_it():
    small, large = (draw_eye(8, area_cdr=ratio).pixels for ratio in (0.12, 0.7))
    assert diagnosis_of(small)[LOGIT] < 0 < diagnosis_of(large)[LOGIT]
    assert diagnosis_of(large[:, ::-1])[LOGIT] == pytest.approx(diagnosis_of(large)[LOGIT], abs=0.1)


@pytest.mark.parametrize("name", ["2126_right", "2142_left", "2158_left", "2181_left", "477_right"])
def test_a_reflection_or_the_whole_field_is_not_taken_for_a_disc(real_data, name):
    assert analyse(read_photo(real_data / "odir" / "images" / f"{name}.jpg")).disc is None


def test_a_batch_balances_diagnoses_and_never_teaches_one_from_an_altered_cup():
    scene = next(scenes.phantoms()).close_up()
    examples = [Example(scene, True, True), *[Example(scene, False, False)] * 9]
    (crops, _), (_, _, glaucoma, _), (disc, cup, diagnosis, stage) = FundusBatches(examples, SIZE).draw(
        np.random.default_rng(0)
    )
    assert crops.shape == (OUTLINE_ROWS + DIAGNOSIS_ROWS, SIZE, SIZE, 3)
    assert not diagnosis[:OUTLINE_ROWS].any() and diagnosis[OUTLINE_ROWS:].all() and not stage.any()
    assert glaucoma[OUTLINE_ROWS:].mean() == pytest.approx(0.5)
    healthy = (glaucoma[:, 0] < 0.5) & (diagnosis > 0)  # these have model-labelled outlines
    assert (disc[healthy] < disc[~healthy].min()).all() and (cup[healthy] < cup[~healthy].min()).all()


def test_training_resumes_to_the_same_weights_and_remembers_its_eyes(other_eyes, eyes, tmp_path, monkeypatch):
    monkeypatch.setattr(fundus_trainer, "DEPTH", 2)
    monkeypatch.setattr(fundus_trainer, "FROZEN_BLOCKS", 1)
    monkeypatch.setattr(fundus_trainer, "CHECKPOINT_EVERY", 2)
    monkeypatch.setattr(scenes, "PHANTOMS", 2)
    whole = train_anatomy(other_eyes, tmp_path / "whole", name="fundus", steps=[3])
    draw, drawn = FundusBatches.draw, []

    def interrupted(batches, rng):
        drawn.append(rng)
        if len(drawn) == 3:
            raise KeyboardInterrupt
        return draw(batches, rng)

    monkeypatch.setattr(FundusBatches, "draw", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train_anatomy(other_eyes, tmp_path / "resumed", name="fundus", steps=[3])
    resumed = train_anatomy(other_eyes, tmp_path / "resumed", name="fundus", steps=[3])
    assert len(drawn) == 4
    assert resumed.read_bytes() == whole.read_bytes()
    known, new = (inspect(read_photo(load_data(data)[0][0].path)) for data in (other_eyes, eyes))
    assert [seen_by_anatomy(whole.parent).contains(facts) for facts in (known, new)] == [True, False]
    assert len(list(measure(load_data(eyes)[0][0].path, weights=whole.parent))) == 1
    with pytest.raises(GfuseError, match="seed was 0"):
        train_anatomy(other_eyes, whole.parent, name="fundus", steps=[3], seed=1)


def test_train_falls_back_to_the_segmenters_if_the_network_knows_one_photograph(other_eyes, knows_one, monkeypatch):
    settings = Settings(models=("clinical",), folds=2)
    assert make_plan(other_eyes, settings, "cpu", {}).anatomy.name == "fundus-1"
    monkeypatch.setattr(anatomy_choice, "DEFAULT_FOLDER", knows_one)
    monkeypatch.setattr(anatomy_choice, "FIRST_LOOK", 2)  # which misses that one
    plan = make_plan(other_eyes, settings, "cpu", {})
    assert plan.anatomy.name == "segmenters"
    assert any("would flatter the score" in note for note in plan.notes)
    assert all(record.findings.fundus_features is None for record in plan.pictures.records)
    with pytest.raises(GfuseError, match="would flatter the score"):
        make_plan(other_eyes, FUNDUS_ONLY, "cpu", {})


def test_evaluate_keeps_out_the_patients_that_the_runs_network_learned_from(eyes, other_eyes, knows_one, tmp_path):
    settings = Settings(models=("fundus",), folds=2, anatomy=str(knows_one))
    with pytest.raises(GfuseError, match="would flatter the score"):
        train(other_eyes, tmp_path / "refused", settings)
    train(eyes, tmp_path / "run", settings)
    evaluate(other_eyes, tmp_path / "scores", tmp_path / "run")
    assert json.loads((tmp_path / "scores" / "evaluation.json").read_text())["seen_in_training"] == 2  # both eyes


def test_given_outlines_change_the_cdr_and_hardly_the_probability(other_eyes):
    given, measured = (predict(other_eyes, ignore_masks=ignore)[0] for ignore in (False, True))
    assert (given.outlines, measured.outlines) == ("given", "measured")
    assert given.probabilities == pytest.approx(measured.probabilities, abs=0.1)


@pytest.mark.parametrize("name", ["acrima", "drishti", "harvard", "hrf", "odir", "origa", "refuge"])
def test_the_shipped_network_knows_each_set_that_it_learned_from(real_data, name):
    samples, seen = load_data(real_data / name)[0], seen_by_anatomy()
    assert all(seen.contains(inspect(read_photo(sample.path))) for sample in samples[:: len(samples) // 3])
