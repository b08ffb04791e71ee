"""What a DICOM header says about the person in a photograph. No pixels are read."""

import hashlib
import re
import warnings
from dataclasses import dataclass
from pathlib import Path

from glaucoma_fusion.data.samples import Eye, Sex
from glaucoma_fusion.data.values import age_of, dates_of, eye_of, sex_of

# What anonymisers and cameras write in place of an id, once all but letters and digits is taken out.
PLACEHOLDER = re.compile(
    r"0*|x+|9{4,}|na|nan|nil|null|none|no(patient)?id|unk(nown)?|removed|redacted|deleted|masked|hidden|empty|blank"
    r"|missing|default|dummy|test|id|patient(id)?|not(available|applicable|known|specified|provided|set)"
    r"|anon(ym[a-z]*)?(patient)?(id)?0*|deid(entified)?"
)
DATE_TAGS = ("AcquisitionDateTime", "AcquisitionDate", "ContentDate", "SeriesDate", "StudyDate")
OTHER_TAGS = ("PatientID", "PatientName", "PatientBirthDate", "PatientAge", "PatientSex")
EYE_TAGS = ("ImageLaterality", "Laterality")


@dataclass(frozen=True)
class DicomHeader:
    patient: str | None = None
    eye: Eye | None = None
    date: str | None = None
    age: float | None = None
    sex: Sex | None = None


def read_dicom_header(path: Path) -> DicomHeader:
    """Empty for a file that is no DICOM or is damaged. Damage is reported when its pixels are read."""
    try:
        tags = _read_tags(path)
    except Exception:  # pydicom raises many types on damaged files
        return DicomHeader()
    if not tags:
        return DicomHeader()
    dates = dates_of(tags[name][:8] for name in (*DATE_TAGS, "PatientBirthDate"))
    date = next((dates[tags[name][:8]] for name in DATE_TAGS if tags[name][:8] in dates), None)
    age, born = age_of(tags["PatientAge"]), dates.get(tags["PatientBirthDate"])
    if not age and date and born and born > "1900-01-01":  # anonymisers write 000Y and 19000101
        age = age_of(str(int(date[:4]) - int(born[:4]) - (date[5:] < born[5:])))
    eye = eye_of(tags["ImageLaterality"] or tags["Laterality"])
    return DicomHeader(_patient(tags), eye, date, age or None, sex_of(tags["PatientSex"]))


def _read_tags(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    with path.open("rb") as stream:
        if stream.read(132)[128:] != b"DICM":
            return {}
    import pydicom

    names = [*DATE_TAGS, *OTHER_TAGS, *EYE_TAGS]
    with warnings.catch_warnings(action="ignore"):  # a warning about a malformed value would quote it
        dataset = pydicom.dcmread(path, stop_before_pixels=True, specific_tags=list(names))
        return {name: str(dataset.get(name) or "").strip() for name in names}


def _patient(tags: dict[str, str]) -> str | None:
    """The id. One that is made from the patient's name or birth date is replaced by a code."""
    patient = tags["PatientID"]
    bare = re.sub(r"[\W_]", "", patient.casefold())
    if PLACEHOLDER.fullmatch(bare):
        return None
    name, born = tags["PatientName"].casefold(), tags["PatientBirthDate"]
    private = [] if re.search(r"\d", name) else re.findall(r"[^\W\d_]{3,}|[^\x00-\x7f]{2}", name)  # else a pseudonym
    if len(born) == 8:
        private += [born[2:], born[6:] + born[4:6] + born[:4], born[6:] + born[4:6] + born[2:4]]
    if any(part in bare for part in private):
        return f"id-{hashlib.sha256(patient.encode()).hexdigest()[:12]}"
    return patient
