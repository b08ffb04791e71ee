import pytest

from glaucoma_fusion.explain import wording
from glaucoma_fusion.inference.prediction import Answer


def answer(prediction, probabilities, **fields):
    p_disease = sum(list(probabilities.values())[1:])
    return Answer("eye.jpg", "ok", prediction=prediction, probabilities=probabilities, p_disease=p_disease, **fields)


def test_a_healthy_verdict_shows_the_probability_of_disease_too():
    healthy = answer("normal", {"normal": 0.63, "glaucoma": 0.37}, threshold=0.5, decided_by="below it")
    assert wording.answer_text(healthy).splitlines()[:2] == [
        "eye.jpg: normal",
        "  why    probability of glaucoma 37%, below it",
    ]


def test_where_a_vote_decides_it_comes_first_and_no_member_reads_as_a_diagnosis():
    votes = {"vgg19": "glaucoma", "resnet50": "normal", "clinical": "glaucoma"}
    voted = answer("glaucoma", {"normal": 0.53, "glaucoma": 0.47}, votes=votes, decided_by="by 2 of 3 votes")
    assert wording.grounds(voted) == "decided by 2 of 3 votes; probability of glaucoma 47%"
    assert wording.votes(voted) == "for normal: resnet50; for glaucoma: vgg19, disc measurements"


@pytest.mark.parametrize(
    ("classes", "first", "last", "disease"),
    [
        (["0", "1"], "normal (label 0)", "glaucoma (label 1)", "glaucoma"),
        (["No", "Yes"], "normal (label No)", "glaucoma (label Yes)", "glaucoma"),
        (["1", "0"], "normal (label 1)", "disease (label 0)", "disease"),
        (["0", "1", "2"], "normal (label 0)", "disease (label 2)", "any disease"),
        (["normal", "early", "advanced"], "normal", "advanced", "glaucoma of any stage"),
        (["normal", "cataract", "glaucoma"], "normal", "glaucoma", "any disease"),
        (["正常", "青光眼"], "正常", "青光眼", "青光眼"),
    ],
)
def test_coded_labels_are_put_in_words(classes, first, last, disease):
    healthy, ill = (answer(classes[index], dict.fromkeys(classes, 0.1)) for index in (0, -1))
    assert (wording.verdict(healthy), wording.verdict(ill), wording.disease(ill)) == (first, last, disease)
