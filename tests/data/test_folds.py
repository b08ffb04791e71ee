from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glaucoma_fusion.data.folds import assign_folds, split_notes, stratified_group_folds
from glaucoma_fusion.data.samples import Dataset, Sample
from glaucoma_fusion.errors import GfuseError, UsageError


def dataset(labels, **columns):
    samples = (
        Sample(f"{index:04}", Path(), label, **{name: values[index] for name, values in columns.items()})
        for index, label in enumerate(labels)
    )
    return Dataset(tuple(samples), tuple(sorted(set(labels))))


def own_groups(data):
    return [sample.image for sample in data.samples]


def test_folds_are_stratified_and_seeded():
    data = dataset("a" * 90 + "b" * 10)
    folds = assign_folds(data, own_groups(data), seed=1)
    assert Counter(folds[:90]) == dict.fromkeys(range(5), 18)
    assert Counter(folds[90:]) == dict.fromkeys(range(5), 2)
    assert folds == assign_folds(data, own_groups(data), seed=1) != assign_folds(data, own_groups(data), seed=2)


def test_order_of_rows_changes_nothing():
    data = dataset("ab" * 20)
    backwards = Dataset(data.samples[::-1], data.classes)
    assert assign_folds(data, own_groups(data)) == assign_folds(backwards, own_groups(backwards))[::-1]


@given(st.lists(st.text("abc", min_size=1, max_size=6), max_size=20), st.integers(2, 5), st.integers(0, 99))
def test_groups_stay_whole_and_every_training_part_has_every_class(patients, count, seed):
    patients = [*patients, *"abc" * count]
    groups = [str(number) for number, eyes in enumerate(patients) for _ in eyes]
    labels = "".join(patients)
    folds = assign_folds(dataset(labels), groups, "folds", count, seed)
    assert len(set(zip(groups, folds, strict=True))) == len(patients)
    assert set(folds) == set(range(count))
    for held_out in range(count):
        assert {label for label, fold in zip(labels, folds, strict=True) if fold != held_out} == set("abc")


def test_small_class_is_refused_with_a_way_on():
    data = dataset("a" * 9 + "bbb")
    with pytest.raises(GfuseError, match=r"class b has 3 images, too few for 5 folds.*--folds 3"):
        assign_folds(data, own_groups(data))
    with pytest.raises(GfuseError, match="3 images in 1 group"):
        assign_folds(data, [*"012345678", *"xxx"], folds=2)


def test_published_split_scores_no_patient_that_it_trains_on():
    data = dataset("ababab", split=["train", "train", "val", "test", "test", "test"])
    assert assign_folds(data, [*"123451"], "published") == [-1, -1, -1, 0, 0, -1]
    assert "1 image (0005)" in split_notes(data, [*"123451"], "published")[0]
    assert assign_folds(dataset("aba", split=["train", "train", "val"]), [*"123"], "published") == [-1, -1, 0]
    with pytest.raises(UsageError, match="missing for 1 image"):
        assign_folds(dataset("aba", split=["train", None, "test"]), [*"123"], "published")


def test_each_source_is_a_fold_and_copies_stay_together():
    data = dataset("ababa", source="xxyyy")
    assert assign_folds(data, [*"12341"], "sources") == [0, 0, 1, 1, 0]
    assert "0004" in split_notes(data, [*"12341"], "sources")[0]
    with pytest.raises(GfuseError, match="class c are in one source"):
        assign_folds(dataset("ababc", source="xxyyy"), [*"12345"], "sources")
    with pytest.raises(UsageError, match="two DATA"):
        assign_folds(dataset("ab"), [*"12"], "sources")


def test_plain_arrays_may_lack_a_class_and_have_fewer_groups_than_folds():
    folds = stratified_group_folds(np.array([0, 0, 2, 2]), np.array([0, 0, 1, 3]), 5)
    assert folds[0] == folds[1]
    assert set(folds) == {0, 1, 2}


def test_a_source_whose_patients_are_all_in_another_cannot_be_left_out():
    with pytest.raises(GfuseError, match="every image of y shares a patient id"):
        assign_folds(dataset("abab", source="xxyy"), [*"1212"], "sources")
