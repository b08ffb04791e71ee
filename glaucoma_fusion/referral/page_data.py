"""index.html, which holds the list, and a script for each patient, which the page loads when it is opened.

A page that is opened from disk may load scripts but may not fetch data.
"""

import datetime
import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from glaucoma_fusion.anatomy.grading import is_turned
from glaucoma_fusion.anatomy.staging import cupping_of
from glaucoma_fusion.anatomy.statuses import DISC_FAULTS
from glaucoma_fusion.data.corrections import DECISIONS, Corrections
from glaucoma_fusion.inference.user_columns import LEADING_ROLES, UserColumns
from glaucoma_fusion.referral import reasons
from glaucoma_fusion.referral.eyes import SIDES, PatientEye, Visit
from glaucoma_fusion.referral.model_facts import ModelFacts
from glaucoma_fusion.referral.patients import ASYMMETRY_FROM, Patient
from glaucoma_fusion.referral.photographs import Photograph, two_decimals
from glaucoma_fusion.referral.pictures import picture_stem
from glaucoma_fusion.referral.reference import load_reference
from glaucoma_fusion.referral.tables import joined_cells, user_columns
from glaucoma_fusion.report.templates import template
from glaucoma_fusion.system.cache import key_of
from glaucoma_fusion.system.wording import percent

PAGE_FILE = "index.html"
PATIENTS_FOLDER = "patients"

Json = dict[str, Any]


def write_page(
    folder: Path, patients: Sequence[Patient], classes: Sequence[str], model: ModelFacts, corrections: Corrections
) -> None:
    (folder / PATIENTS_FOLDER).mkdir()
    columns = user_columns(patients)
    rows = [_list_row(patient, classes, columns) for patient in patients]
    for patient, row in zip(patients, rows, strict=True):
        details = json.dumps(_details(patient, classes), allow_nan=False, separators=(",", ":"))
        (folder / row["script"]).write_text(f"receivePatient({row['id']},{details});\n", encoding="ascii")
    data = {
        "key": key_of(sorted(digest for row in rows for digest in row["photographs"]), corrections),
        "date": datetime.date.today().isoformat(),
        "model": asdict(model),
        "reference": asdict(load_reference()),
        "decisions": DECISIONS,
        "cupping": [cupping_of(hundredths / 100) for hundredths in range(101)],
        "asymmetryFrom": ASYMMETRY_FROM,
        "corrections": corrections.to_json(),
        "patients": rows,
    }
    template("referral/page/index.html.j2").stream(data=data).dump(str(folder / PAGE_FILE), "utf-8")


def _list_row(patient: Patient, classes: Sequence[str], columns: UserColumns) -> Json:
    cells = joined_cells(columns, patient.photographs)
    number, worst = patient.photographs[0].number, patient.worst
    return {
        "id": number,
        "script": f"{PATIENTS_FOLDER}/{number:06}.js",
        "name": patient.name,
        "photographs": sorted({each.digest for each in patient.photographs}),
        "decision": patient.model_decision,
        "grounds": " ".join(reasons.grounds(patient, classes)),
        "cautions": " ".join(reasons.cautions(patient)),
        "gaps": " ".join(reasons.gaps(patient)),
        "urgency": worst.urgency[1:] if worst else (-1, -1),
        "probability": worst.p_disease if worst else None,
        "percent": percent(worst.p_disease) if worst else None,
        "eyes": [_list_eye(eye) if eye else None for eye in _two_eyes(patient)],
        "asymmetry": patient.asymmetry,
        "date": patient.date,
        "columns": [(name, text) for name, text in cells.items() if text and name not in LEADING_ROLES],
    }


def _two_eyes(patient: Patient) -> list[PatientEye | None]:
    """Right and left. A free place goes to an eye of unknown side, the worst first."""
    unknown = [eye for eye in patient.eyes if not eye.side]
    unknown.sort(key=lambda eye: eye.latest.verdict.urgency if eye.latest.verdict else (False, 2, 2))
    return [patient.eye(side) or (unknown.pop() if unknown else None) for side in SIDES]


def _list_eye(eye: PatientEye) -> Json:
    best = eye.deciding.best
    picture = f"{picture_stem(best)}-{'colour' if best.drawing else 'field'}.jpg" if best.size else None
    return {"side": eye.side, "cdr": eye.deciding.cdr, "picture": picture}


def _details(patient: Patient, classes: Sequence[str]) -> Json:
    return {
        "standsAlone": patient.stands_alone,
        "guessedFrom": patient.guessed_from,
        "eyes": [
            {
                "side": eye.side,
                "visits": [_visit(visit, classes) for visit in eye.visits],
                "deciding": eye.visits.index(eye.deciding),
            }
            for eye in patient.eyes
        ],
        "setAside": [_photograph(each) for each in patient.set_aside],
    }


def _visit(visit: Visit, classes: Sequence[str]) -> Json:
    verdict = visit.verdict
    return {
        "date": visit.date,
        "cdr": visit.cdr,
        "isDiseased": bool(verdict and verdict.disease),
        "finding": reasons.finding(verdict, classes) if verdict else None,
        "evidence": reasons.evidence(verdict, classes) if verdict else None,
        "photographs": [_photograph(each) | {"isCombined": each in visit.combined} for each in visit.photographs],
    }


def _photograph(photograph: Photograph) -> Json:
    sample, drawing, p_disease = photograph.sample, photograph.drawing, photograph.answer.p_disease
    details: Json = {
        "image": sample.image,
        "date": sample.date,
        "eye": photograph.eye,
        "sideIsInferred": photograph.side_is_inferred,
        "quality": photograph.quality,
        "fault": photograph.fault,
        "remarks": [] if photograph.fault else [*photograph.defects, *photograph.weaknesses],
        "warnings": [] if photograph.fault else photograph.warnings,
        "isTurned": is_turned(photograph.defects),
        "percent": None if photograph.fault or p_disease is None else percent(p_disease),
        "cdr": None if photograph.cdr is None else two_decimals(photograph.cdr),
        "outlinedBy": photograph.outlined_by,
        "size": photograph.size,
    }
    if photograph.size:
        details["pictures"] = picture_stem(photograph)
        details["canBeOutlined"] = bool(drawing) or not set(photograph.defects).isdisjoint(DISC_FAULTS)
        details["file"] = {"sha256": photograph.digest, "bytes": photograph.bytes, "path": str(sample.path.absolute())}
    if drawing:
        details["square"] = [round(each, 2) for each in (drawing.square.x, drawing.square.y, drawing.square.side)]
        details["outlines"] = {"disc": drawing.disc.round(2).tolist(), "cup": drawing.cup.round(2).tolist()}
    return details
