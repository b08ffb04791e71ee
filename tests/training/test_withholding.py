import pickle

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from glaucoma_fusion import Settings
from glaucoma_fusion.training.planning.plan import make_plan
from glaucoma_fusion.training.planning.withholding import keeps_label

ROWS = st.lists(st.tuples(st.integers(0, 15), st.integers(0, 2), st.booleans()), min_size=1, max_size=40)
SHARES = st.lists(st.floats(0.001, 1), min_size=2, max_size=2).map(sorted)


@given(ROWS, SHARES, st.integers(0, 99))
def test_shares_are_nested_and_keep_groups_whole_and_every_usable_class(rows, shares, seed):
    groups, labels, usable = map(np.array, zip(*rows, strict=True))
    few, many = (keeps_label(groups, labels, usable, share, np.random.default_rng(seed)) for share in shares)
    assert not (few & ~many).any()
    assert not set(groups[few]) & set(groups[~few])
    assert set(labels[few & usable]) == set(labels[usable])


def test_each_class_keeps_its_share():
    labels = np.repeat([0, 1], [80, 20])
    kept = keeps_label(np.arange(100), labels, np.ones(100, bool), 0.25, np.random.default_rng(0))
    assert np.bincount(labels[kept]).tolist() == [20, 5]


def test_all_members_keep_the_same_labels_and_the_rest_are_unlabelled_training_rows(eyes):
    plan = make_plan(eyes, Settings(models=("cnn6", "clinical"), folds=3, labelled_share=0.5), "cpu", {})
    plan = pickle.loads(pickle.dumps(plan))
    for first, second in zip(*map(plan.jobs, plan.specs), strict=True):
        assert first.rows.tolist() == second.rows.tolist()
        assert sorted([*first.rows, *first.unlabelled, *first.held_out]) == list(range(36))
        assert abs(len(first.rows) - len(first.unlabelled)) <= 6  # rounding, by a patient in each class
