from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from glaucoma_fusion.metrics.probabilities import softmax
from glaucoma_fusion.networks.linear_head import LinearHead
from glaucoma_fusion.recipes.head_fitting import RIDGE_PENALTY, fit_embedding_head, fit_head, stage_logits
from glaucoma_fusion.recipes.training_data import Targets, are_stages


def problem(classes, rows=120, width=6):
    generator = np.random.default_rng(0)
    labels = np.r_[np.arange(classes), generator.choice(classes, rows - classes, p=softmax(-np.arange(classes) * 1.0))]
    return generator.normal(5, 2, (rows, width)) + labels[:, None], Targets(classes, labels, np.zeros(rows, int))


@given(st.sampled_from([2, 3]), st.sampled_from([6, 200, 300]), st.sampled_from([np.float32, float]))
def test_head_is_a_balanced_logistic_regression_on_standardised_features(classes, width, dtype):
    features, targets = problem(classes, width=width)
    features[-1] = features[-2]
    exact = LogisticRegression(C=0.5, class_weight="balanced", solver="newton-cholesky", tol=1e-10)
    reference = make_pipeline(StandardScaler(), exact).fit(features, targets.labels)
    head = LinearHead.from_tensors(fit_head(features.astype(dtype), targets, 0.5).tensors())
    between = (features[1:] + features[:-1]) / 2
    np.testing.assert_allclose(softmax(head.logits(between)), reference.predict_proba(between), atol=5e-4)


def test_a_wide_head_learns_the_cdr_by_a_ridge_penalised_for_every_feature():
    features, targets = problem(3, width=300)
    cdr = 0.3 + 0.1 * targets.labels
    head = fit_head(features, replace(targets, cdr=cdr), 1)
    ridge = make_pipeline(StandardScaler(), Ridge(alpha=RIDGE_PENALTY * 300)).fit(features, cdr)
    np.testing.assert_allclose(head.logits(features + 1), stage_logits(ridge.predict(features + 1)), atol=1e-3)


@given(st.lists(st.integers(1, 30), min_size=4, max_size=4))
def test_weights_leave_a_source_no_hint_of_the_label(counts):
    sources, labels = np.repeat([0, 0, 1, 1], counts), np.repeat([0, 1, 0, 1], counts)
    weights = Targets(2, labels, sources).sample_weight()
    for source in (0, 1):
        assert np.isclose(np.average(labels[sources == source], weights=weights[sources == source]), 0.5)


def test_missing_and_never_known_features_do_not_stop_an_answer():
    features, targets = problem(2)
    features[:, 0] = np.nan
    head = fit_head(features, targets, 1)
    known, unknown = np.array([[70.0, 5, 5, 5, 5, 5]]), np.array([[np.nan, 5, 5, 5, 5, 5]])
    np.testing.assert_allclose(head.logits(known), head.logits(unknown))
    assert np.isfinite(head.logits(np.full((1, 6), np.nan))).all()


def test_stage_logits_change_class_at_the_published_limits():
    assert stage_logits(np.array([0.1, 0.409, 0.411, 0.499, 0.501, 0.9])).argmax(axis=1).tolist() == [0, 0, 1, 1, 2, 2]


def test_rows_far_from_the_training_rows_are_unfamiliar():
    features, targets = problem(2)
    head = fit_head(features, targets, 1)
    assert head.out_of_distribution(features).mean() < 0.02
    assert head.out_of_distribution(features + 15).all()


@pytest.mark.parametrize("width", [6, 300])
def test_the_ordinal_part_is_a_ridge_regression_on_the_rank_with_lines_fitted_out_of_sample(width):
    features, targets = problem(3, rows=60, width=width)
    x, weights = StandardScaler().fit_transform(features), targets.sample_weight()
    ridge = Ridge(RIDGE_PENALTY * width)
    left_out = cross_val_predict(ridge, x, targets.labels, cv=LeaveOneOut(), params={"sample_weight": weights})
    lines = LogisticRegression(class_weight="balanced", tol=1e-8).fit(left_out[:, None], targets.labels)
    expected = lines.predict_proba(ridge.fit(x, targets.labels, weights).predict(x)[:, None])
    head = fit_head(features, targets, 1, ordinal_share=1)
    np.testing.assert_allclose(softmax(head.logits(features)), expected, atol=2e-3)


def test_the_order_is_used_only_where_the_classes_have_one_and_the_features_show_it():
    def changes(features, targets):
        plain, ordered = (fit_embedding_head(features, replace(targets, ordered=each)) for each in (False, True))
        return not np.array_equal(plain.kernel, ordered.kernel)

    features, targets = problem(3)
    assert changes(features, targets)
    assert not changes((targets.labels == 1)[:, None] * 1.0, targets)
    assert are_stages(["normal_control", "early_glaucoma", "advanced_glaucoma"])
    assert not any(map(are_stages, (["normal", "early"], ["normal", "cataract", "glaucoma"], ["a", "b", "c"])))
