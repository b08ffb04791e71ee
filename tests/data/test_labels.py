from pathlib import Path

import pytest

from glaucoma_fusion.data.labels import apply_task, is_glaucoma, match_classes, order_classes
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.data.vocabulary import needs_whole_field
from glaucoma_fusion.errors import GfuseError, UsageError


def samples(*labels, source=""):
    return [Sample(f"{source}{index}", Path(), label, source) for index, label in enumerate(labels)]


def labels(dataset):
    return [sample.label for sample in dataset.samples]


@pytest.mark.parametrize(
    "classes",
    [
        ("Normal", "Glaucoma"),
        ("healthy", "diseased"),
        ("normal_control", "early_glaucoma", "advanced_glaucoma"),
        ("Glaucoma_Negative", "Glaucoma_Positive"),
        ("non-glaucoma", "glaucoma"),
        ("NoGlaucoma", "Glaucoma"),
        ("0", "1"),
        ("0", "1", "2", "10"),
        ("NRG", "RG"),
        ("normal", "abnormal"),
        ("2_normal", "3_cataract", "1_glaucoma"),
        ("normal", "suspect", "mild", "moderate", "advanced", "severe"),
        ("glaucoma_0", "glaucoma_1", "glaucoma_2"),
        ("control", "normal tension glaucoma"),
        ("normal", "=SUM(A1)"),
    ],
)
def test_classes_keep_their_names_and_go_by_severity(classes):
    assert apply_task(samples(*sorted(classes))).classes == classes
    assert order_classes(reversed(classes)) == classes


@pytest.mark.parametrize("pair", [("a", "b"), ("1", "2"), ("sin glaucoma", "con glaucoma")])
def test_unknown_healthy_class_is_asked_for(pair):
    with pytest.raises(UsageError, match="--healthy"):
        apply_task(samples(*pair))
    assert apply_task(samples(*pair), healthy=pair[1]).classes == pair[::-1]


def test_healthy_option_overrules_the_names():
    assert apply_task(samples("0", "1"), healthy="1").classes == ("1", "0")
    assert labels(apply_task(samples("0", "1"), "binary", healthy="1")) == ["glaucoma", "normal"]
    with pytest.raises(UsageError, match="none of the labels"):
        apply_task(samples("0", "1"), healthy="2")


def test_spellings_and_synonyms_merge_and_are_told():
    dataset = apply_task(samples("healthy", "healthy", "Glaucoma ", "glaucoma") + samples("Normal", source="b"))
    assert labels(dataset) == ["healthy", "healthy", "glaucoma", "glaucoma", "healthy"]
    assert "healthy, Normal are taken as one class, healthy." in dataset.notes


@pytest.mark.parametrize("label", ["non-glaucoma", "Glaucoma_Negative", "glaucoma suspect", "cataract", "glaucoma?"])
def test_look_alike_names_are_not_glaucoma(label):
    assert not is_glaucoma(label)


def test_one_class_is_refused():
    with pytest.raises(GfuseError, match=r"only one class \(normal\)"):
        apply_task(samples("normal", "Normal"))


def test_binary_merges_stages_and_asks_about_other_diseases():
    data = samples("normal_control", "early_glaucoma", "POAG", "cataract")
    with pytest.raises(UsageError, match=r"cataract.*--classes normal_control,early_glaucoma,POAG"):
        apply_task(data, "binary")
    dataset = apply_task(data, "binary", keep=["normal", "glaucoma"])
    assert labels(dataset) == ["normal", "glaucoma", "glaucoma"]
    assert "Images left out by --classes: 1 cataract." in dataset.notes
    with pytest.raises(UsageError, match="cataract"):
        apply_task(data, "binary", keep=["normal", "cataract"])
    with pytest.raises(UsageError, match="--classes names typo"):
        apply_task(data, keep=["normal", "typo"])


def test_stages_come_from_labels_where_a_source_has_them_and_otherwise_from_the_cdr():
    data = samples("normal_control", "early_glaucoma", source="h") + samples(
        "normal", "glaucoma", "glaucoma", source="d"
    )
    by_cdr = {"d0": "early", "d1": "normal", "d2": "advanced"}
    dataset = apply_task(data, "stages", cdr_stage=lambda sample: by_cdr[sample.image])
    assert labels(dataset) == ["normal", "early", "early", "normal", "advanced"]
    assert dataset.classes == ("normal", "early", "advanced")
    notes = " ".join(dataset.notes)
    assert "joined with clinical stages" in notes
    assert "1 of 2 glaucoma eyes normal, and 1 of 1 healthy eyes early or advanced" in notes
    with pytest.raises(GfuseError, match=r"(?s)no stage for 1 image.*d1"):
        apply_task(data, "stages", cdr_stage=lambda sample: None if sample.image == "d1" else "early")


def test_images_without_a_diagnosis_serve_only_for_stages():
    with pytest.raises(GfuseError, match="--task stages"):
        apply_task(samples(None, None))
    dataset = apply_task(samples(None, None), "stages", cdr_stage=lambda each: ("normal", "advanced")[int(each.image)])
    assert dataset.classes == ("normal", "advanced")


def test_new_labels_are_matched_to_a_runs_classes():
    dataset = match_classes(samples("healthy", "early_glaucoma", "1"), ("Normal", "Glaucoma"))
    assert labels(dataset) == ["Normal", "Glaucoma", "Glaucoma"]
    assert match_classes(samples("glaucoma"), ("0", "1")).classes == ("0", "1")
    assert labels(match_classes(samples("normal", "b"), ("a", "b"))) == ["a", "b"]
    staged = match_classes(samples("normal_control", "advanced_glaucoma"), ("normal", "early", "advanced"), "stages")
    assert labels(staged) == ["normal", "advanced"]


def test_label_that_a_run_does_not_know_is_an_error():
    data = samples("normal", "glaucoma", "cataract")
    with pytest.raises(UsageError, match=r"label cataract.*--classes normal,glaucoma"):
        match_classes(data, ("normal", "glaucoma"))
    assert len(match_classes(data, ("normal", "glaucoma"), keep=["normal", "glaucoma"]).samples) == 2
    with pytest.raises(UsageError, match="label glaucoma"):
        match_classes(data[:2], ("normal", "early", "advanced"))


@pytest.mark.parametrize("pair", [("GON-", "GON+"), ("glaucoma-", "glaucoma+"), ("GON (−)", "GON (+)")])
def test_signs_tell_the_healthy_class(pair):
    assert [each.label for each in apply_task(samples(*pair), "binary").samples] == ["normal", "glaucoma"]


def test_advice_never_drops_every_diseased_eye():
    with pytest.raises(UsageError, match=r"--classes normal,x,y$"):
        apply_task(samples("normal", "x", "y", "cataract"), "binary")


@pytest.mark.parametrize("name", ["diseased", "glaucoma suspect", "sakit", "other", "ocular hypertension", "glaucoma"])
def test_only_a_known_other_disease_needs_the_whole_field(name):
    assert not needs_whole_field(["healthy", name])
    assert needs_whole_field(["healthy", name, "diabetic_retinopathy"])
