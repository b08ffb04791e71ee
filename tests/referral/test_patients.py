from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from glaucoma_fusion.data.corrections import Overruling
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.inference.prediction import Answer
from glaucoma_fusion.referral.patients import patients_of
from glaucoma_fusion.referral.photographs import Photograph
from glaucoma_fusion.referral.tables import patient_rows

CLASSES = ("normal", "glaucoma")
numbers = count(1)


def photograph(eye, p, *, cdr=0.3, date=None, patient="P", quality="good", threshold=0.5):
    """`p` is the probability of glaucoma, or of each class, or None for an ungradable photograph."""
    number = next(numbers)
    sample = Sample(f"{number}.jpg", Path(), patient=patient, date=date)
    if p is None:
        return Photograph(number, sample, Answer(sample.image, "too dark"), str(number), eye, fault="too dark")
    shares = p if isinstance(p, dict) else {"normal": 1 - p, "glaucoma": p}
    prediction = max(shares, key=shares.get)
    answer = Answer(sample.image, "ok", False, prediction, shares, cdr_vertical=cdr, outlines="measured")
    answer = replace(answer, p_disease=1 - shares["normal"], threshold=threshold, decided_by="by 3 of 5 votes")
    return Photograph(number, sample, answer, str(number), eye, quality, is_diseased=prediction != "normal")


def rows(*photographs, classes=CLASSES, overrulings=()):
    return patient_rows(patients_of(photographs, classes, overrulings), classes)


def row(*photographs, **options):
    (only,) = rows(*photographs, **options)
    return only


def test_the_worse_eye_decides_and_an_asymmetry_is_named():
    found = row(photograph("right", 0.1, cdr=0.37), photograph("left", 0.8, cdr=0.62))
    assert list(found)[:7] == ["patient", "decision", "reason", "p_glaucoma", "cdr_right", "cdr_left", "asymmetry"]
    assert (found["decision"], found["p_glaucoma"], found["asymmetry"]) == ("refer", 0.8, 0.25)
    assert found["reason"].startswith("Left eye: glaucoma suspected (probability of glaucoma 80%")
    assert "asymmetry of 0.25" in found["reason"]


@pytest.mark.parametrize(("left", "is_named"), [(0.6, True), (0.59, False)])
def test_asymmetry_is_named_from_exactly_two_tenths_and_refers_nobody(left, is_named):
    found = row(photograph("right", 0.1, cdr=0.4), photograph("left", 0.1, cdr=left))
    assert (found["decision"], "asymmetry" in found["reason"]) == ("no referral", is_named)


def test_photographs_of_the_latest_visit_are_averaged_without_the_poor_ones():
    old = photograph("right", 0.99, date="2020-01-01")
    new = [photograph("right", p, cdr=cdr, date="2026-01-01") for p, cdr in ((0.2, 0.4), (0.6, 0.5))]
    poor = photograph("right", 0.9, cdr=0.9, date="2026-01-01", quality="poor")
    found = row(old, poor, *new)
    assert (found["decision"], found["p_glaucoma"], found["cdr_right"]) == ("no referral", 0.4, 0.45)
    assert (found["decided_by"], found["cdr_change_right"]) == ("below the threshold of 50%", 0.15)
    for words in ("suspected on 2020-01-01", "CDR up by 0.15", "photographs disagree", "No photograph of the left eye"):
        assert words in found["reason"]


def test_without_a_threshold_a_tie_between_photographs_refers():
    found = row(photograph("right", 0.1, threshold=None), photograph("right", 0.6, threshold=None))
    assert found["decision"] == "refer"
    assert "decided by 1 of 2 photographs; probability of glaucoma 35%" in found["reason"]


@pytest.mark.parametrize(("earlier", "decision"), [(0.1, "ungradable"), (0.9, "refer")])
def test_an_ungradable_visit_keeps_an_earlier_finding_but_no_earlier_clearance(earlier, decision):
    found = row(photograph("left", earlier, date="2024-01-01"), photograph("left", None, date="2026-01-01"))
    assert found["decision"] == decision
    assert "Left eye ungradable on 2026-01-01: too dark." in found["reason"]


def test_photographs_of_unknown_side_are_never_averaged():
    found = row(photograph(None, 0.05), photograph(None, 0.7, cdr=0.8))
    assert (found["decision"], found["p_glaucoma"], found["cdr_unknown_side"]) == ("refer", 0.7, 0.8)
    assert found["cdr_right"] is found["cdr_left"] is found["asymmetry"] is None


def test_an_ungradable_photograph_of_unknown_side_counts_until_both_eyes_are_graded():
    known = photograph(None, None), photograph("right", 0.1)
    assert row(*known)["decision"] == "ungradable"
    assert row(*known, photograph("left", 0.1))["decision"] == "no referral"


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["right", "left", None]),
            st.sampled_from([None, 0.1, 0.9]),
            st.sampled_from([None, "2024-01-01", "2026-01-01"]),
        ),
        min_size=1,
        max_size=6,
    )
)
def test_no_patient_is_cleared_while_an_eye_is_ungradable_or_diseased_in_all_its_latest_photographs(shots):
    photographs = [photograph(eye, p, date=date) for eye, p, date in shots]
    decision = row(*photographs)["decision"]
    assert row(*reversed(photographs))["decision"] == decision
    for side in ("right", "left"):
        latest = max((date or "" for eye, _, date in shots if eye == side), default="")
        current = {p for eye, p, date in shots if eye == side and date in (None, latest)}
        assert decision != "no referral" or not current or 0.1 in current
    assert decision != "no referral" or any(p == 0.1 for _, p, _ in shots)


def test_the_most_urgent_come_first_and_photographs_without_a_patient_stand_alone():
    photographs = [photograph("right", p, patient=None) for p in (0.1, 0.6, None, 0.4, 0.9)]
    assert [each["p_glaucoma"] for each in rows(*photographs)] == [0.9, 0.6, None, 0.4, 0.1]


def test_stages_count_as_glaucoma_and_another_disease_does_not():
    classes = ("normal", "cataract", "early", "advanced")
    cataract = photograph("left", dict(zip(classes, (0.05, 0.9, 0.03, 0.02), strict=True)), patient="C")
    early = photograph("left", dict(zip(classes, (0.2, 0.1, 0.5, 0.2), strict=True)), patient="E")
    first, second = rows(cataract, early, classes=classes)
    assert (first["p_glaucoma"], second["p_glaucoma"], second["decision"]) == (0.7, 0.05, "refer")
    assert "early glaucoma suspected (probability of disease 80%" in first["reason"]
    assert "cataract suspected" in second["reason"]


def test_an_overruling_holds_only_for_the_photographs_that_the_reader_saw():
    seen = photograph("right", 0.9)
    overrulings = [Overruling("P", "no referral", "large disc", (seen.digest,))]
    found = row(seen, overrulings=overrulings)
    assert (found["decision"], found["model_decision"]) == ("no referral", "refer")
    assert found["reason"].startswith("Decided by the reader (large disc).")
    later = row(seen, photograph("left", 0.1), overrulings=overrulings)
    assert (later["decision"], "lapsed" in later["reason"]) == ("refer", True)
    namesake = row(photograph("right", 0.9), overrulings=overrulings)
    assert (namesake["decision"], "reader" in namesake["reason"]) == ("refer", False)
