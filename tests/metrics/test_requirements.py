import pytest

from glaucoma_fusion.errors import UsageError
from glaucoma_fusion.metrics.requirements import check_requirements, parse_requirements

FUSION = {
    "auc": 0.92,
    "sensitivity": None,
    "false_positive_rate": 1 - 0.95,
    "sensitivity_at_95_specificity": 0.7,
    "coverage": 1.0,
    "ci": {"auc": [0.88, 0.95], "sensitivity": None},
    "per_class": {"early stage": {"f1": 0.6, "ci": {"f1": [0.5, 0.7]}}},
}


def passes(*texts, **changes):
    return all(check.passed for check in check_requirements(parse_requirements(texts), {"fusion": FUSION | changes}))


@pytest.mark.parametrize(
    "text",
    [
        "auc>=0.92",
        " AUC > .9 ",
        "auc>=90%",
        "auc.high>0.94",
        "false_positive_rate<=0.05",
        "sensitivity_at_95_specificity>=0.7",
        "f1[early stage].low>=0.5",
    ],
)
def test_a_met_requirement_passes(text):
    assert passes(text)


@pytest.mark.parametrize("text", ["auc>0.92", "auc<0.9", "auc.low>=0.9", "f1[early stage]>=0.61", "f1[absent]>=0"])
def test_a_missed_requirement_fails(text):
    assert not passes(text)


@pytest.mark.parametrize("text", ["sensitivity>=0", "sensitivity<=1", "sensitivity.low>=0"])
def test_an_undefined_metric_never_passes(text):
    assert not passes(text)


def test_any_requirement_demands_coverage_unless_it_sets_its_own():
    assert passes("auc>=0.9", coverage=0.97)
    assert not passes("auc>=0.9", coverage=0.969)
    assert not passes("auc>=0.9", "coverage<=1", coverage=0.5)
    assert passes("auc>=0.9", "coverage>=0.5", coverage=0.5)
    assert parse_requirements([]) == ()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("auc", "in quotes"),
        ("auc=0.9", "expected a metric"),
        ("auc>=nan", "expected a metric"),
        ("roc>=0.9", "no metric 'roc'; there are accuracy"),
        ("auc>=90", "between 0 and 1"),
        ("accuracy[normal]>=0.9", "no value per class"),
        ("f1[cat]>=0.9", "no class 'cat'"),
        ("coverage.low>=0.9", "no interval"),
    ],
)
def test_a_wrong_requirement_is_refused_with_the_cause(text, message):
    with pytest.raises(UsageError, match=message):
        parse_requirements([text], ["normal", "glaucoma"])
