"""What a run remembers of its training photographs and patients, so that a later score can leave them out."""

from collections.abc import Iterable
from pathlib import Path

from glaucoma_fusion.audit.auditing import ImageFacts
from glaucoma_fusion.data.fingerprints import Fingerprint
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.system.cache import key_of
from glaucoma_fusion.system.storage import read_json, write_json

SEEN_FILE = "seen.json"
PATIENTS_FILE = "patients.json"


def read_seen(folder: Path) -> list[Fingerprint]:
    """Of the photographs that the run was trained on."""
    try:
        return [Fingerprint.from_text(text) for text in read_json(folder / SEEN_FILE)]
    except (TypeError, ValueError) as error:
        raise GfuseError(f"{folder / SEEN_FILE} is damaged: {error}") from error


def read_patients(folder: Path) -> set[str]:
    """The `patient_marks` of those photographs. A shared run has none."""
    path = folder / PATIENTS_FILE
    return set(map(str, read_json(path))) if path.is_file() else set()


def patient_marks(sample: Sample, facts: ImageFacts) -> tuple[str, ...]:
    """Hashes of the patient's id: alone, and with the photograph's folder. Empty if there is no id."""
    patient = sample.patient.removeprefix(f"{sample.source}/") if sample.patient else None
    return (key_of(patient), key_of(patient, str(sample.path.resolve().parent))) if patient else ()


def write_seen(folder: Path, labelled: Iterable[tuple[Sample, ImageFacts]], unlabelled: Iterable[ImageFacts]) -> None:
    pairs = list(labelled)
    seen = [*(facts for _, facts in pairs), *unlabelled]
    write_json(folder / SEEN_FILE, sorted(facts.fingerprint.to_text() for facts in seen))
    write_json(folder / PATIENTS_FILE, sorted({mark for pair in pairs for mark in patient_marks(*pair)}))
