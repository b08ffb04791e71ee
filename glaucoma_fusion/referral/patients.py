"""One decision for each patient."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from glaucoma_fusion.data.corrections import DECISIONS, NO_REFERRAL, REFER, UNGRADABLE, Overruling
from glaucoma_fusion.data.samples import Eye
from glaucoma_fusion.referral.eyes import SIDES, PatientEye, Verdict, eyes_of
from glaucoma_fusion.referral.photographs import Photograph

ASYMMETRY_FROM = 0.2  # between the eyes' vertical CDRs
GUESSES = ("file names", "folders")  # of `Sample.patient_from`


@dataclass(frozen=True)
class Patient:
    name: str  # the id, or the image's name for a photograph that stands alone
    photographs: tuple[Photograph, ...]  # in input order
    eyes: tuple[PatientEye, ...]
    overruling: Overruling | None = None
    lapsed: Overruling | None = None  # one that was made on other photographs of this patient

    def eye(self, side: Eye) -> PatientEye | None:
        return next((eye for eye in self.eyes if eye.side == side), None)

    def cdr(self, side: Eye) -> float | None:
        eye = self.eye(side)
        return eye.deciding.cdr if eye else None

    @property
    def stands_alone(self) -> bool:
        return not self.photographs[0].sample.patient

    @property
    def guessed_from(self) -> str | None:
        """Where the id was read, if nothing stated it."""
        return next((s.patient_from for each in self.photographs if (s := each.sample).patient_from in GUESSES), None)

    @property
    def set_aside(self) -> list[Photograph]:
        """Photographs of unknown side from before the latest visit."""
        used = {each for eye in self.eyes for visit in eye.visits for each in visit.photographs}
        return [each for each in self.photographs if each not in used]

    @property
    def date(self) -> str | None:
        return max(each.sample.date or "" for each in self.photographs) or None

    @property
    def asymmetry(self) -> float | None:
        right, left = map(self.cdr, SIDES)
        return None if right is None or left is None else round(abs(right - left), 2)

    @property
    def worst(self) -> Verdict | None:
        verdicts = filter(None, (eye.deciding.verdict for eye in self.eyes))
        return max(verdicts, key=lambda verdict: verdict.urgency, default=None)

    @property
    def ungradable_eyes(self) -> list[PatientEye]:
        """One of unknown side may be either eye, so it counts unless both were graded on that day or later."""
        graded = [eye.latest.date or "" for eye in self.eyes if eye.side and eye.latest.verdict]
        return [
            eye
            for eye in self.eyes
            if not eye.latest.verdict and (len(graded) < len(SIDES) or (eye.latest.date or "") > min(graded))
        ]

    @property
    def model_decision(self) -> str:
        if self.worst and self.worst.disease:
            return REFER
        return UNGRADABLE if self.ungradable_eyes else NO_REFERRAL

    @property
    def decision(self) -> str:
        return self.overruling.decision if self.overruling else self.model_decision


def patients_of(
    photographs: Sequence[Photograph], classes: Sequence[str], overrulings: Sequence[Overruling] = ()
) -> list[Patient]:
    """The most urgent first: by decision, then by the worse eye's probability, then in input order."""
    groups: dict[str | int, list[Photograph]] = defaultdict(list)
    for each in photographs:
        groups[each.sample.patient or each.number].append(each)
    overruled = defaultdict(list)
    for overruling in reversed(overrulings):
        overruled[overruling.patient].append(overruling)
    patients = []
    for own in groups.values():
        name, digests = own[0].sample.patient or own[0].sample.image, {each.digest for each in own}
        related = [each for each in overruled[name] if not digests.isdisjoint(each.photographs)]
        holding = next((each for each in related if digests == set(each.photographs)), None)
        lapsed = related[0] if related and not holding else None
        patients.append(Patient(name, tuple(own), eyes_of(own, classes), holding, lapsed))
    return sorted(patients, key=_place)


def _place(patient: Patient) -> tuple[float, ...]:
    urgency = patient.worst.urgency if patient.worst else (False, -1, -1)
    return DECISIONS.index(patient.decision), *(-each for each in urgency)
