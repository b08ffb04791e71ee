"""What a run remembers of its training photographs and patients, so that a later score can leave them out.

A hospital's ids are so few that anyone could try them all against a plain hash. So the hashes are keyed, and the key
is the user's and never enters a run folder.
"""

import hashlib
import hmac
import os
import re
import secrets
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import platformdirs

from glaucoma_fusion.audit.facts import ImageFacts
from glaucoma_fusion.audit.seen_eyes import SeenEyes
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.data.values import patient_key
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.system.cache import key_of
from glaucoma_fusion.system.storage import read_json, write_json

SEEN_FILE = "seen.json"
PATIENTS_FILE = "patients.json"
KEY_VARIABLE = "GFUSE_KEY_FILE"


def write_seen(folder: Path, labelled: Iterable[tuple[Sample, ImageFacts]], unlabelled: Iterable[ImageFacts]) -> None:
    pairs = list(labelled)
    SeenEyes.from_facts([*(facts for _, facts in pairs), *unlabelled]).save(folder / SEEN_FILE)
    ids = {sample.patient for sample, _ in pairs if sample.patient}
    key = (_read_key() or _make_key()) if ids else b""
    hashes = sorted({_keyed_hash(key, patient) for patient in ids})
    write_json(folder / PATIENTS_FILE, {"key_name": _key_name(key), "patients": hashes})


def read_seen(folder: Path) -> SeenEyes:
    return SeenEyes.load(folder / SEEN_FILE)


def of_seen_patients(folder: Path, samples: Sequence[Sample]) -> list[bool]:
    """For each sample, whether the run was trained on a patient with its id. A shared run knows no ids."""
    path = folder / PATIENTS_FILE
    if not path.is_file():
        return [False] * len(samples)
    stored = read_json(path)
    try:
        hashes = set(stored if isinstance(stored, list) else stored["patients"])
        key_name = None if isinstance(stored, list) else str(stored["key_name"])
    except (KeyError, TypeError) as error:
        raise GfuseError(f"{path} is damaged: {error!r}") from error
    if key_name is None:
        return [not hashes.isdisjoint(_unkeyed_hashes(sample)) for sample in samples]
    if not hashes or not any(sample.patient for sample in samples):
        return [False] * len(samples)
    key = _read_key()
    if not key or _key_name(key) != key_name:
        raise GfuseError(
            f"The run's patients cannot be kept out of the score: their ids were hashed with a key that {key_file()} "
            f"does not hold. Set {KEY_VARIABLE} to a copy of that file from the account that trained the run. "
            "If none of these people was in the training data, add --other-patients."
        )
    return [sample.patient is not None and _keyed_hash(key, sample.patient) in hashes for sample in samples]


def key_file() -> Path:
    """Not in the cache, which may be cleared at any time."""
    return Path(os.environ.get(KEY_VARIABLE) or platformdirs.user_data_path("gfuse") / "patient-key")


def _read_key() -> bytes:
    """Empty if there is none yet."""
    try:
        return key_file().read_bytes().strip()
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise GfuseError(f"The key {key_file()} cannot be read: {error.strerror}. {KEY_VARIABLE} names it.") from error


def _make_key() -> bytes:
    path = key_file()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Never replaced: another training may have made it a moment ago.
        with suppress(FileExistsError), path.open("x", encoding="ascii") as file:
            path.chmod(0o600)
            file.write(secrets.token_hex(32))
    except OSError as error:
        raise GfuseError(
            f"The key that hides patient ids cannot be written to {path}: {error.strerror}. "
            f"Set {KEY_VARIABLE} to a file outside the run folder."
        ) from error
    if key := _read_key():
        return key
    raise GfuseError(f"The key {path} is empty. Remove it, and a new one is made.")


def _key_name(key: bytes) -> str:
    return hmac.digest(key, b"name", "sha256").hex()[:16]


def _keyed_hash(key: bytes, patient: str) -> str:
    return hmac.digest(key, f"patient {patient_key(patient)}".encode(errors="surrogatepass"), "sha256").hex()[:32]


def _unkeyed_hashes(sample: Sample) -> list[str]:
    """As runs first stored an id: a table's own text, a file's name without its eye, or a hash of DICOM's id."""
    if not sample.patient:
        return []
    ids = [sample.patient, hashlib.sha256(sample.patient.encode(errors="surrogatepass")).hexdigest()[:16]]
    ids += [text for role, text in sample.written if role == "patient"]
    if sample.patient_from == "file names":
        ids.append(re.sub(r"[ _-][a-zA-Z]+$", "", sample.path.stem))
    return [key_of(each) for each in ids]
