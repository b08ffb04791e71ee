import hashlib
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from glaucoma_fusion.audit.facts import inspect
from glaucoma_fusion.data.images import Photo
from glaucoma_fusion.data.phantom import draw_eye
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.data.sources import load_data
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.evaluation.overlap import keep_unseen
from glaucoma_fusion.preprocessing.views import Framing
from glaucoma_fusion.runs.seen import of_seen_patients, write_seen
from glaucoma_fusion.system.cache import key_of
from glaucoma_fusion.system.storage import read_json, write_json


@pytest.fixture(autouse=True)
def key(tmp_path, monkeypatch):
    monkeypatch.setenv("GFUSE_KEY_FILE", str(tmp_path / "account" / "key"))
    return tmp_path / "account" / "key"


@pytest.fixture(scope="module")
def facts():
    return [inspect(Photo(draw_eye(seed, size=256).pixels, 256, 256)) for seed in range(4)]


def of_patients(*ids):
    return [Sample(f"{row}.jpg", Path(f"{row}.jpg"), patient=patient) for row, patient in enumerate(ids)]


@pytest.fixture
def run(tmp_path, key, facts):
    write_seen(tmp_path / "run", zip(of_patients("4711007"), facts[:1], strict=True), [])
    return tmp_path / "run"


def kept_out(run, samples, facts, **options):
    notes = []
    replies = [(sample.image, each) for sample, each in zip(samples, facts, strict=True)]
    opened = SimpleNamespace(folder=run, framing=Framing())
    return keep_unseen(opened, samples, replies, notes, **options).seen, " ".join(notes)


def test_a_run_folder_holds_nothing_that_an_id_alone_gives(run, key, facts, tmp_path, monkeypatch):
    text = "".join(path.read_text() for path in run.iterdir())
    assert "4711007" not in text
    assert key.read_text() not in text
    monkeypatch.setenv("GFUSE_KEY_FILE", str(tmp_path / "another key"))
    write_seen(tmp_path / "twin", zip(of_patients("4711007"), facts[:1], strict=True), [])
    [mine], [theirs] = (read_json(folder / "patients.json")["patients"] for folder in (run, tmp_path / "twin"))
    assert mine != theirs


def test_a_moved_run_knows_its_patients_in_any_spelling(run, tmp_path):
    moved = shutil.move(run, tmp_path / "elsewhere")
    assert of_seen_patients(Path(moved), of_patients("004711007", "4711008", None)) == [True, False, False]


@pytest.mark.parametrize("lose", [Path.unlink, lambda path: path.write_text("another account's")])
def test_without_its_key_a_run_scores_ids_only_when_told(run, key, facts, lose):
    lose(key)
    with pytest.raises(GfuseError, match=r"GFUSE_KEY_FILE.*--other-patients"):
        kept_out(run, of_patients("1", "2"), facts[:2])
    assert kept_out(run, of_patients("1", "2"), facts[:2], other_patients=True)[0] == ["0.jpg"]
    assert kept_out(run, of_patients(None, None), facts[:2])[0] == ["0.jpg"]


def test_a_key_that_cannot_be_kept_is_an_error(key, facts, tmp_path):
    key.parent.touch()
    with pytest.raises(GfuseError, match="GFUSE_KEY_FILE"):
        write_seen(tmp_path / "run", zip(of_patients("1"), facts[:1], strict=True), [])


def test_fellow_eyes_are_kept_out_until_the_ids_are_said_to_be_other_peoples(run, facts):
    samples = of_patients("4711007", "2")
    seen, notes = kept_out(run, samples, facts[1:3])
    assert seen == ["0.jpg"]
    assert "--other-patients" in notes
    assert kept_out(run, samples, facts[1:3], other_patients=True)[0] == []
    with pytest.raises(GfuseError, match=r"Nothing is left.*--other-patients"):
        kept_out(run, samples[:1], facts[1:2])


def test_the_fellow_of_a_seen_eye_is_kept_out_under_a_new_id(run, facts):
    assert kept_out(run, of_patients("a", "a", "b", "c"), [*facts[:3], None])[0] == ["0.jpg", "1.jpg"]


def test_unkeyed_hashes_of_older_runs_are_read(tmp_path):
    from_dicom = hashlib.sha256(b"D9").hexdigest()[:16]
    write_json(tmp_path / "patients.json", [key_of("P1"), key_of(from_dicom), key_of("12_2026")])
    samples = of_patients("P1", "D9", "12", "P2")
    samples[2] = replace(samples[2], path=Path("12_2026_left.jpg"), patient_from="file names")
    assert of_seen_patients(tmp_path, samples) == [True, True, True, False]


def test_the_saved_run_still_knows_its_patients(eyes):
    run = Path(__file__).parents[1] / "saved_runs/format1/run"
    assert of_seen_patients(run, load_data(eyes)[0]) == [True] * 24 + [False] * 12
