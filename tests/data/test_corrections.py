import csv
import io
import json
import shutil

import numpy as np
import pytest

from glaucoma_fusion import DataSource, GfuseError, UsageError, load_data
from glaucoma_fusion.data.corrections import FORMAT
from glaucoma_fusion.data.sources import load_inputs
from glaucoma_fusion.system.storage import file_digest


def circle(radius):
    angles = np.linspace(0, 2 * np.pi, 72, endpoint=False)
    return (200 + radius * np.column_stack([np.cos(angles), np.sin(angles)])).tolist()


def save(file, photo, **changes):
    entry = {"sha256": file_digest(photo), "bytes": photo.stat().st_size, "image": photo.name, "path": str(photo)}
    entry |= {"eye": "left", "disc": circle(40), "cup": circle(30)} | changes
    file.write_text(json.dumps({"format": FORMAT, "outlines": [entry], "decisions": []}))
    return file


@pytest.fixture
def photo(other_eyes, tmp_path):
    (tmp_path / "clinic").mkdir()
    return shutil.copy(load_inputs(other_eyes)[0].path, tmp_path / "clinic" / "a.png")


def test_measure_takes_corrected_outlines_by_option_or_as_input(gfuse, photo, tmp_path):
    file = save(tmp_path / "corrections.json", photo)
    for arguments in ((photo.parent, "--corrections", file), (file,), (photo.parent, file)):
        (row,) = csv.DictReader(io.StringIO(gfuse("measure", *arguments).stdout))
        assert (row["outlines"], row["eye"], float(row["cdr_vertical"])) == ("given", "left", 30 / 40)


def test_a_correction_follows_the_content_and_not_the_name(photo, tmp_path):
    file = save(tmp_path / "corrections.json", photo)
    shutil.copy(photo, photo.with_name("renamed.png"))
    photo.write_bytes(photo.read_bytes()[:-1] + b"x")
    samples = load_inputs(DataSource(photo.parent, corrections=file))
    assert {sample.image: sample.has_outlines for sample in samples} == {"a.png": False, "renamed.png": True}
    notes = []
    assert not load_inputs(file, notes.append)[0].has_outlines
    assert "whose file has changed: a.png" in notes[0]


@pytest.mark.parametrize(
    "change", [{"disc": [[0, 0]]}, {"cup": [[float("nan"), 1]] * 3}, {"cup": None}, {"eye": "both"}, {"image": 3}]
)
def test_a_damaged_file_is_refused(photo, tmp_path, change):
    with pytest.raises(GfuseError, match="is damaged"):
        load_inputs(save(tmp_path / "corrections.json", photo, **change))


def test_labelled_data_refuses_corrections(other_eyes, photo, tmp_path):
    with pytest.raises(UsageError, match="--corrections is for"):
        load_data(DataSource(other_eyes, corrections=save(tmp_path / "corrections.json", photo)))
