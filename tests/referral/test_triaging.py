import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from glaucoma_fusion import Predictor, predict, triage
from glaucoma_fusion.anatomy.model_files import pin_of
from glaucoma_fusion.anatomy.outline_doubt import DOUBTFUL_OUTLINE
from glaucoma_fusion.anatomy.quality import BLURRED
from glaucoma_fusion.builders.triage_reference import measure_reference
from glaucoma_fusion.data.sources import load_inputs
from glaucoma_fusion.referral.photographs import summarise
from glaucoma_fusion.referral.reference import load_reference


def test_each_patient_gets_one_row_with_the_probability_that_predict_gives(clinic, triaged, quick_run, rows_by):
    rows = rows_by(triaged / "patients.csv", "patient")
    cupped, unread = list(rows.values())[:2]
    assert [row["decision"] for row in rows.values()] == ["refer", "ungradable", "no referral", "no referral"]
    assert rows.keys() >= {"healthy", "g_left.png"}
    assert "Left eye ungradable: file not found" in unread["reason"]
    (answer,) = predict(clinic.with_name("e.png"), quick_run)
    assert float(cupped["p_glaucoma"]) == pytest.approx(answer.probabilities["glaucoma"], abs=1e-4)
    assert float(cupped["asymmetry"]) == pytest.approx(np.sqrt(0.68) - np.sqrt(0.12), abs=0.15)


def test_users_columns_pass_through_as_text(triaged, rows_by):
    patients, photographs = rows_by(triaged / "patients.csv", "patient"), rows_by(triaged / "photographs.csv", "image")
    assert (patients["healthy"]["ward"], patients["healthy"]["input_decision"]) == ("007", "theirs")
    assert patients["cupped"]["ward"] == "'=1+1 | 1.50"
    assert [photographs[name]["ward"] for name in ("a.png", "e.png")] == ["007", "1.50"]
    assert [photographs[name]["used"] for name in ("d.png", "e.png", "missing.png")] == ["no", "yes", "no"]


def test_a_second_run_replaces_the_first_and_keeps_the_readers_file(clinic, quick_run, gfuse, tmp_path):
    first = triage([clinic.with_name("a.png"), clinic.with_name("e.png")], tmp_path, quick_run)
    (tmp_path / "corrections.json").write_text("mine")
    options = ("--out", tmp_path, "--run", quick_run, "--prevalence", 0.02, "--json")
    (row,) = json.loads(gfuse("triage", clinic.with_name("e.png"), *options).stdout)
    assert row["p_glaucoma"] < first.patients[0]["p_glaucoma"]
    assert len(list((tmp_path / "patients").iterdir())) == 1
    assert (tmp_path / "corrections.json").read_text() == "mine"


def test_a_hazy_photograph_with_a_doubtful_outline_can_refer_but_cannot_clear(clinic, quick_run):
    ((case, answer),) = Predictor(quick_run).answers(load_inputs(clinic.with_name("a.png")))
    hazy = replace(case, findings=replace(case.findings, flags=[BLURRED]))
    doubtful = replace(answer, flags=(BLURRED, DOUBTFUL_OUTLINE))
    assert summarise(1, hazy, doubtful, "normal").quality == "ungradable"
    assert summarise(1, hazy, replace(doubtful, prediction="glaucoma"), "normal").quality == "poor"
    without_disc = replace(case, anatomy=replace(case.anatomy, disc=None))
    assert summarise(1, without_disc, answer, "normal").fault == "no optic disc visible"


def test_the_reference_was_measured_with_the_default_anatomy_model():
    assert load_reference().anatomy == pin_of().digest, "run builders/triage_reference.py again"


def test_the_reference_finds_the_phantoms_rims(other_eyes):
    reference = measure_reference(other_eyes, other_eyes, eyes=3)
    thinnest, widest = (1 - np.sqrt([0.28, 0.08])) / 2  # of healthy phantoms, over the disc's diameter
    assert thinnest - 0.05 < np.mean(reference.rim_percentiles["50"]) < widest + 0.05
    assert reference.cdr_noise < 0.1
    assert 0 < reference.cdr_error < 0.2


def test_a_picture_in_memory_is_triaged_as_its_file_is(clinic, quick_run, tmp_path):
    file = clinic.with_name("e.png")
    first, second = triage([file, Image.open(file)], tmp_path, quick_run).patients
    assert first["p_glaucoma"] == pytest.approx(second["p_glaucoma"], abs=0.01)
