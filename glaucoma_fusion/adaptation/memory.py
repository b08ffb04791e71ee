"""An adapted run remembers its own eyes and patients, and those of the run that it started from."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from glaucoma_fusion.audit.facts import ImageFacts
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.runs.seen import PATIENTS_FILE, SEEN_FILE, read_seen, write_seen
from glaucoma_fusion.system.storage import read_json, write_json


def remember(folder: Path, base: Path, facts: Mapping[Sample, ImageFacts]) -> list[str]:
    """Write seen.json and patients.json. Returns notes."""
    write_seen(folder, facts.items(), ())
    own = read_json(folder / SEEN_FILE)
    read_seen(base).save(folder / SEEN_FILE)  # in today's form, whichever it had
    earlier = read_json(folder / SEEN_FILE)
    write_json(folder / SEEN_FILE, {key: sorted({*own[key], *earlier[key]}) for key in own})
    return _add_patients(folder / PATIENTS_FILE, base / PATIENTS_FILE)


def _add_patients(file: Path, base_file: Path) -> list[str]:
    own, earlier = read_json(file), read_json(base_file) if base_file.is_file() else []
    if not isinstance(earlier, dict):  # as runs were first written
        earlier = {"patients": earlier}
    if not earlier.get("patients"):
        return []
    if not own["patients"]:
        shutil.copyfile(base_file, file)
    elif earlier.get("key_name") == own["key_name"]:
        write_json(file, own | {"patients": sorted({*own["patients"], *earlier["patients"]})})
    else:
        return [
            "The new run knows the earlier run's training photographs, but not its patient ids, which were not "
            "hashed with this account's key."
        ]
    return []
