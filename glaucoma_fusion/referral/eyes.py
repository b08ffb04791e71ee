"""From a patient's photographs to their eyes, and each eye's visits."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from glaucoma_fusion.data.samples import Eye
from glaucoma_fusion.data.vocabulary import is_other_disease
from glaucoma_fusion.inference.decisions import by_threshold
from glaucoma_fusion.referral.photographs import POOR, QUALITIES, Photograph, two_decimals

SIDES: tuple[Eye, Eye] = ("right", "left")


@dataclass(frozen=True)
class Verdict:
    disease: str | None  # the class; None for a healthy eye
    p_disease: float
    p_glaucoma: float | None  # None if all of the run's classes name other diseases
    threshold: float | None  # None where votes decide
    decided_by: str

    @property
    def urgency(self) -> tuple[bool, float, float]:
        return self.disease is not None, self.p_glaucoma or 0, self.p_disease


@dataclass(frozen=True)
class Visit:
    """The photographs of one eye on one day."""

    date: str | None
    photographs: tuple[Photograph, ...]  # the best first
    combined: tuple[Photograph, ...]  # those that the verdict rests on
    verdict: Verdict | None  # None if all are ungradable
    cdr: float | None

    @property
    def best(self) -> Photograph:
        return self.photographs[0]


@dataclass(frozen=True)
class PatientEye:
    side: Eye | None
    visits: tuple[Visit, ...]  # the earliest first

    @property
    def latest(self) -> Visit:
        return self.visits[-1]

    @property
    def deciding(self) -> Visit:
        """The latest visit, but an ungradable one does not undo a finding at the gradable one before it."""
        graded = next((visit for visit in reversed(self.visits) if visit.verdict), self.latest)
        return graded if graded.verdict and graded.verdict.disease else self.latest

    @property
    def cdr_change(self) -> tuple[float, Visit] | None:
        """From the first visit that has a CDR to the latest, and that first visit."""
        first = next((visit for visit in self.visits[:-1] if visit.cdr is not None), None)
        if first is None or first.cdr is None or self.latest.cdr is None:
            return None
        return round(self.latest.cdr - first.cdr, 2), first


def eyes_of(photographs: Sequence[Photograph], classes: Sequence[str]) -> tuple[PatientEye, ...]:
    """Right, left, and one more for each photograph of unknown side: to combine those could mix the two eyes."""
    eyes = [
        PatientEye(side, _visits(own, classes))
        for side in SIDES
        if (own := [each for each in photographs if each.eye == side])
    ]
    unknown = [each for each in photographs if each.eye is None]
    graded_on = [eye.latest.date or "" for eye in eyes if eye.latest.verdict]
    both_graded_on = min(graded_on) if len(graded_on) == len(SIDES) else ""
    since = max([both_graded_on, *(each.sample.date or "" for each in unknown if not each.fault)])
    current = (each for each in unknown if (each.sample.date or since) >= since)
    return (*eyes, *(PatientEye(None, _visits([each], classes)) for each in current))


def p_glaucoma(photograph: Photograph, classes: Sequence[str]) -> float | None:
    """Of all classes but the healthy one and those that name another disease."""
    names = [name for name in classes[1:] if not is_other_disease(name)]
    probabilities = photograph.answer.probabilities
    return sum(probabilities[name] for name in names) if names and not photograph.fault else None


def _visits(photographs: Sequence[Photograph], classes: Sequence[str]) -> tuple[Visit, ...]:
    """A photograph without a date counts to the latest visit, so that it is never set aside as old."""
    latest = max(each.sample.date or "" for each in photographs)
    by_date = defaultdict(list)
    for each in photographs:
        by_date[each.sample.date or latest].append(each)
    return tuple(_visit(date or None, by_date[date], classes) for date in sorted(by_date))


def _visit(date: str | None, photographs: Sequence[Photograph], classes: Sequence[str]) -> Visit:
    ranked = sorted(photographs, key=_rank)
    gradable = [each for each in ranked if not each.fault]
    combined = [each for each in gradable if each.quality != POOR or each.outlined_by == "corrected"] or gradable
    measured = [each for each in combined if each.outlined_by == "corrected"] or combined
    ratios = [each.cdr for each in measured if each.cdr is not None]
    verdict = _verdict(combined, classes) if combined else None
    return Visit(date, tuple(ranked), tuple(combined), verdict, two_decimals(fmean(ratios)) if ratios else None)


def _rank(photograph: Photograph) -> tuple[bool, int, bool, float]:
    is_corrected = photograph.outlined_by == "corrected" and not photograph.fault
    return not is_corrected, QUALITIES.index(photograph.quality), photograph.answer.failed, -photograph.vessel_contrast


def _verdict(photographs: Sequence[Photograph], classes: Sequence[str]) -> Verdict:
    """The mean probability against the threshold. Where no threshold decides, the majority, and disease in a tie."""
    answers = [each.answer for each in photographs]
    p_disease, threshold = fmean(each.p_disease or 0 for each in answers), answers[0].threshold
    found = Counter(each.answer.prediction for each in photographs if each.is_diseased)
    if len(answers) == 1:
        is_diseased, decided_by = bool(found), str(answers[0].decided_by)
    elif threshold is not None:
        is_diseased = bool(found) and p_disease > threshold
        decided_by = by_threshold(p_disease, threshold, is_diseased)
    else:
        is_diseased = 2 * found.total() >= len(answers)
        decided_by = (
            f"by {found.total() if is_diseased else len(answers) - found.total()} of {len(answers)} photographs"
        )
    disease = max(reversed(classes), key=lambda name: found[name]) if is_diseased else None  # the more severe in a tie
    shares = [share for each in photographs if (share := p_glaucoma(each, classes)) is not None]
    return Verdict(disease, p_disease, fmean(shares) if shares else None, threshold, decided_by)
