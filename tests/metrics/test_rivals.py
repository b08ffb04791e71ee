import numpy as np

from glaucoma_fusion.metrics.rivals import better_rivals
from glaucoma_fusion.metrics.scores import Outcomes

TRUTH = 1 * (np.arange(200) >= 180)


def model(wrong, abstaining=()):
    """All models rank alike, and differ in their decisions."""
    prediction = TRUTH.copy()
    prediction[list(wrong)] ^= 1
    prediction[list(abstaining)] = -1
    return Outcomes(TRUTH, prediction, np.eye(2)[TRUTH], np.arange(200))


def names(fusion, **members):
    return [rival["name"] for rival in better_rivals(fusion, {}, {"same": fusion, **members})["better"]]


def test_a_lead_must_hold_for_the_number_of_rivals():
    fusion = model(range(8))  # p = 2 / 2**8, which is below 0.05 / 4 but not 0.05 / 8
    assert names(fusion, good=model(())) == ["good"]
    assert names(fusion, good=model(()), x=fusion, y=fusion) == []


def test_ignoring_the_rare_class_or_the_hard_images_is_not_better():
    fusion = model(range(60))
    assert names(fusion, healthy=model(range(180, 200)), choosy=model((), abstaining=range(30))) == []
