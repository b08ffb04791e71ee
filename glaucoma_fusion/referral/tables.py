"""patients.csv and photographs.csv."""

from collections.abc import Iterable, Sequence

from glaucoma_fusion.inference.user_columns import UserColumns
from glaucoma_fusion.referral.eyes import SIDES, PatientEye, p_glaucoma
from glaucoma_fusion.referral.patients import Patient
from glaucoma_fusion.referral.photographs import Photograph
from glaucoma_fusion.referral.reasons import reason

Row = dict[str, str | float | None]

SEPARATOR = " | "


def patient_rows(patients: Sequence[Patient], classes: Sequence[str]) -> list[Row]:
    rows = []
    for patient in patients:
        worst, eyes = patient.worst, {side: patient.eye(side) for side in SIDES}
        own: Row = {
            "patient": patient.name,
            "decision": patient.decision,
            "reason": reason(patient, classes),
            "p_glaucoma": _rounded(worst.p_glaucoma if worst else None, 6),
            **{f"cdr_{side}": patient.cdr(side) for side in SIDES},
            "asymmetry": patient.asymmetry,
            "cdr_unknown_side": max(
                (eye.latest.cdr for eye in patient.eyes if not eye.side and eye.latest.cdr is not None), default=None
            ),
            "disease_probability": _rounded(worst.p_disease if worst else None, 6),
            "decided_by": worst.decided_by if worst else None,
            "model_decision": patient.model_decision,
            **{f"quality_{side}": eye.latest.best.quality if eye else None for side, eye in eyes.items()},
            **{f"cdr_change_{side}": _cdr_change(eye) for side, eye in eyes.items()},
            "latest_visit": patient.date,
            "images": SEPARATOR.join(each.sample.image for each in patient.photographs),
        }
        rows.append(own)
    columns = user_columns(patients, rows[0])
    return [row | joined_cells(columns, patient.photographs) for row, patient in zip(rows, patients, strict=True)]


def photograph_rows(patients: Sequence[Patient], classes: Sequence[str]) -> list[Row]:
    """In input order."""
    rows = {}
    for patient in patients:
        deciding = {each for eye in patient.eyes for each in eye.deciding.combined}
        for each in patient.photographs:
            own: Row = {
                "image": each.sample.image,
                "listed_as": patient.name,
                "listed_eye": each.eye,
                "status": each.fault or each.answer.status,
                "quality": each.quality,
                "used": "yes" if each in deciding else "no",
                "prediction": None if each.fault else each.answer.prediction,
                "p_glaucoma": _rounded(p_glaucoma(each, classes), 6),
                "cdr_vertical": _rounded(each.cdr, 3),
                "outlines": each.outlined_by,
                "flags": SEPARATOR.join((*each.defects, *each.weaknesses, *each.warnings)),
            }
            rows[each] = own
    columns = user_columns(patients, own)
    return [rows[each] | columns.of(each.sample) for each in sorted(rows, key=lambda each: each.number)]


def joined_cells(columns: UserColumns, photographs: Sequence[Photograph]) -> dict[str, str]:
    """The input table's own cells. Where photographs differ, each text stands once."""
    cells = [columns.of(each.sample) for each in photographs]
    return {name: SEPARATOR.join(dict.fromkeys(each[name] for each in cells if each[name])) for name in columns.names}


def user_columns(patients: Sequence[Patient], taken: Iterable[str] = ()) -> UserColumns:
    return UserColumns([each.sample for patient in patients for each in patient.photographs], taken)


def _cdr_change(eye: PatientEye | None) -> float | None:
    return change[0] if eye and (change := eye.cdr_change) else None


def _rounded(value: float | None, digits: int) -> float | None:
    return None if value is None else round(value, digits)
