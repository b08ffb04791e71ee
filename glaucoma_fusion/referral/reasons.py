"""Why a patient is referred or not, in a clinic's words."""

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from glaucoma_fusion.anatomy.orientation import OTHER_EYE
from glaucoma_fusion.anatomy.outline_doubt import DOUBTFUL_OUTLINE
from glaucoma_fusion.anatomy.staging import CUPPING, cupping_of
from glaucoma_fusion.data.corrections import NO_REFERRAL
from glaucoma_fusion.data.vocabulary import STAGES, canonical, is_glaucoma, is_other_disease, meanings
from glaucoma_fusion.referral.eyes import SIDES, PatientEye, Verdict
from glaucoma_fusion.referral.patients import ASYMMETRY_FROM, Patient
from glaucoma_fusion.referral.photographs import POOR
from glaucoma_fusion.referral.reference import load_reference
from glaucoma_fusion.system.wording import counted, percent

GROWTH_FROM = 0.1  # of the vertical CDR: the step in which clinics record it


def disease_name(classes: Sequence[str]) -> str:
    """One word for all of a run's classes but the healthy one."""
    meant = meanings(classes, healthy=classes[0])
    if all(is_glaucoma(meant[name]) for name in classes[1:]):
        return "glaucoma"
    return classes[1] if len(classes) == 2 and is_other_disease(classes[1]) else "disease"


def eye_name(eye: PatientEye) -> str:
    if eye.side:
        return f"{eye.side.capitalize()} eye"
    sample = eye.latest.best.sample
    return f"Eye of unknown side ({PurePosixPath(sample.image).name})" if sample.patient else "Eye of unknown side"


def finding(verdict: Verdict, classes: Sequence[str]) -> str:
    name = verdict.disease
    if name is None:
        return f"{disease_name(classes)} not suspected"
    if canonical(name) in STAGES.values():
        return f"{canonical(name)} glaucoma suspected"
    if len(classes) == 2:
        return f"{disease_name(classes)} suspected"
    is_named = is_other_disease(name) or (is_glaucoma(name) and not name.isdecimal())
    return f"{name} suspected" if is_named else f"disease of class {name} suspected"


def evidence(verdict: Verdict, classes: Sequence[str]) -> str:
    probability = f"probability of {disease_name(classes)} {percent(verdict.p_disease)}"
    if verdict.threshold is None:
        return f"decided {verdict.decided_by}; {probability}"
    return f"{probability}, {verdict.decided_by}"


def reason(patient: Patient, classes: Sequence[str]) -> str:
    sentences = [*grounds(patient, classes), *cautions(patient), *gaps(patient)]
    if patient.overruling:
        note = f" ({patient.overruling.note})" if patient.overruling.note else ""
        sentences.insert(0, f"Decided by the reader{note}. The model's decision was {patient.model_decision}.")
    return " ".join(sentences)


def grounds(patient: Patient, classes: Sequence[str]) -> list[str]:
    """What decided: the diseased eyes, the worse first, and the ungradable ones."""
    graded = [(verdict, eye) for eye in patient.eyes if (verdict := eye.deciding.verdict)]
    graded.sort(key=lambda pair: pair[0].urgency, reverse=True)
    if patient.model_decision == NO_REFERRAL:
        verdict, eye = graded[0]
        if len(graded) == 1:
            return [f"{eye_name(eye)}: {finding(verdict, classes)} ({evidence(verdict, classes)})."]
        eyes = "Both eyes" if all(map(patient.eye, SIDES)) else f"All {len(graded)} photographs"
        return [f"{eyes}: {finding(verdict, classes)} (worse eye: {evidence(verdict, classes)})."]
    return list(dict.fromkeys((*_on_diseased(patient, graded, classes), *_on_ungradable(patient.ungradable_eyes))))


def _on_diseased(patient: Patient, graded: list[tuple[Verdict, PatientEye]], classes: Sequence[str]) -> Iterator[str]:
    diseased = [(verdict, eye) for verdict, eye in graded if verdict.disease]
    right, left = map(patient.cdr, SIDES)
    is_bilateral = {eye.side for _, eye in diseased if eye.deciding is eye.latest} == set(SIDES) and len(diseased) == 2
    if is_bilateral and diseased[0][0].disease == diseased[1][0].disease and right is not None and left is not None:
        worse = diseased[0][0]
        ratios = f"vertical CDR right {right:.2f}, left {left:.2f}"
        yield f"Both eyes: {finding(worse, classes)} (worse eye: {evidence(worse, classes)}); {ratios}."
        return
    for verdict, eye in diseased:
        when = "" if eye.deciding is eye.latest else f" on {eye.deciding.date}"
        cup = f"; {_cup(eye.deciding.cdr)}" if eye.deciding.cdr is not None else ""
        yield f"{eye_name(eye)}{when}: {finding(verdict, classes)} ({evidence(verdict, classes)}){cup}."


def _on_ungradable(eyes: Sequence[PatientEye]) -> list[str]:
    faults = [f"{f' on {eye.latest.date}' if eye.visits[1:] else ''}: {eye.latest.best.fault}." for eye in eyes]
    if tuple(eye.side for eye in eyes) == SIDES and faults[0] == faults[1]:
        return [f"Both eyes ungradable{faults[0]}"]
    return [f"{eye_name(eye)} ungradable{fault}" for eye, fault in zip(eyes, faults, strict=True)]


def cautions(patient: Patient) -> list[str]:
    """What deserves a second look, though it decides nothing."""
    sentences = []
    if (patient.asymmetry or 0) >= ASYMMETRY_FROM:
        right, left = map(patient.cdr, SIDES)
        sentences.append(f"CDR asymmetry of {patient.asymmetry:.2f} (right {right:.2f}, left {left:.2f}).")
    for eye in patient.eyes:
        if remarks := list(_remarks(eye)):
            sentences.append(f"{eye_name(eye)}: {'; '.join(remarks)}.")
    if earlier := [each.sample.date or "" for each in patient.set_aside if each.is_diseased]:
        sentences.append(f"Disease was suspected on {max(earlier)}, in an eye of unknown side.")
    if patient.lapsed:
        sentences.append(f"A reader's earlier decision ({patient.lapsed.decision}) lapsed: the photographs changed.")
    return list(dict.fromkeys(sentences))


def gaps(patient: Patient) -> list[str]:
    """What the decision does not cover."""
    sentences = []
    missing = [side for side in SIDES if not patient.eye(side)]
    if patient.stands_alone:
        sentences.append("No patient id, so no fellow eye is known.")
    elif len(patient.eyes) == 1:
        sentences.append(f"No photograph of the {missing[0] if patient.eyes[0].side else 'fellow'} eye.")
    elif missing and any(eye.side is None for eye in patient.eyes):
        sentences.append("Not every side is known, so an eye may be missing and the eyes are not compared.")
    if any(eye.latest.best.side_is_inferred for eye in patient.eyes):
        sentences.append("Side judged from the picture.")
    for eye in patient.eyes:
        if eye.side and eye.latest.date and eye.latest.date != patient.date:
            sentences.append(f"{eye_name(eye)} last photographed on {eye.latest.date}.")
    said = [eye.latest.best for eye in patient.ungradable_eyes]
    if unread := sum(each.answer.failed and each not in said for each in patient.photographs):
        sentences.append(f"{counted(unread, 'other file')} could not be read.")
    return sentences


def _remarks(eye: PatientEye) -> Iterator[str]:
    visit = eye.deciding
    if visit.verdict is None:
        return
    if not visit.verdict.disease:
        if visit.cdr is not None and cupping_of(visit.cdr) == CUPPING[-1]:
            yield _cup(visit.cdr)
        if earlier := [each.date for each in eye.visits if each.verdict and each.verdict.disease]:
            yield f"disease was suspected on {earlier[-1]}"
    if (change := eye.cdr_change) and change[0] >= GROWTH_FROM and change[0] > load_reference().cdr_noise:
        yield f"CDR up by {change[0]:.2f} since {change[1].date}"
    if len({each.is_diseased for each in visit.photographs if not each.fault}) > 1:
        yield "its photographs disagree"
    if visit.best.quality == POOR:
        yield f"poor photograph ({', '.join(visit.best.defects)})"
    if any(OTHER_EYE in each.warnings for each in visit.photographs):
        yield "the side may be wrong"
    if DOUBTFUL_OUTLINE in visit.best.weaknesses:
        yield DOUBTFUL_OUTLINE
    yield from (each for each in visit.best.warnings if each not in (OTHER_EYE, "members disagree"))


def _cup(cdr: float) -> str:
    return f"{cupping_of(cdr)} cup, vertical CDR {cdr:.2f}"
