"""patients.csv and photographs.csv."""

from collections.abc import Iterable, Sequence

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
            "p_disease": _rounded(worst.p_disease if worst else None, 6),
            "decided_by": worst.decided_by if worst else None,
            "model_decision": patient.model_decision,
            **{f"quality_{side}": eye.latest.best.quality if eye else None for side, eye in eyes.items()},
            **{f"cdr_change_{side}": _cdr_change(eye) for side, eye in eyes.items()},
            "latest_visit": patient.date,
            "images": SEPARATOR.join(each.sample.image for each in patient.photographs),
        }
        rows.append((own, users_columns(patient.photographs, but=("patient", "eye", "date"))))
    return _joined(rows)


def photograph_rows(patients: Sequence[Patient], classes: Sequence[str]) -> list[Row]:
    """In input order."""
    rows = {}
    for patient in patients:
        deciding = {each for eye in patient.eyes for each in eye.deciding.combined}
        for each in patient.photographs:
            own: Row = {
                "image": each.sample.image,
                "patient": each.sample.patient,
                "eye": each.eye,
                "date": each.sample.date,
                "status": each.fault or each.answer.status,
                "quality": each.quality,
                "used": "yes" if each in deciding else "no",
                "prediction": None if each.fault else each.answer.prediction,
                "p_glaucoma": _rounded(p_glaucoma(each, classes), 6),
                "cdr_vertical": _rounded(each.cdr, 3),
                "outlines": each.outlined_by,
                "flags": SEPARATOR.join((*each.defects, *each.weaknesses, *each.warnings)),
            }
            written = {role: text for role, text in each.sample.written if role in own and text}
            rows[each.number] = own | written, users_columns([each], but=("patient", "eye", "date"))
    return _joined([rows[number] for number in sorted(rows)])


def users_columns(photographs: Iterable[Photograph], but: Sequence[str] = ()) -> dict[str, str]:
    """The input table's own cells, without the roles in `but`. Where photographs differ, each text stands once."""
    texts: dict[str, dict[str, None]] = {}
    for sample in (each.sample for each in photographs):
        for name, text in (*(cell for cell in sample.written if cell[0] not in but), *sample.extra):
            texts.setdefault(name, {})[text] = None
    return {name: SEPARATOR.join(filter(None, cells)) for name, cells in texts.items()}


def _joined(rows: Sequence[tuple[Row, dict[str, str]]]) -> list[Row]:
    """Every row gets all of the users' columns. One that has the name of one of ours gets `input_` before it."""
    names = dict.fromkeys(name for _, cells in rows for name in cells)
    taken, headers = {*rows[0][0], *names}, {}
    for name in names:
        header = name
        while name in rows[0][0] and header in taken:
            header = f"input_{header}"
        headers[name] = header
        taken.add(header)
    return [own | {header: cells.get(name, "") for name, header in headers.items()} for own, cells in rows]


def _cdr_change(eye: PatientEye | None) -> float | None:
    return change[0] if eye and (change := eye.cdr_change) else None


def _rounded(value: float | None, digits: int) -> float | None:
    return None if value is None else round(value, digits)
