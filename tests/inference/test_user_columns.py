import csv
import io
import json
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.inference.user_columns import UserColumns

TABLE = "site,image,Status,eye,patient,IOP\n=A1,lost.png,seen,OD,007,21.50\n"
CELLS = {"patient": "007", "site": "=A1", "input_Status": "seen", "IOP": "21.50"}


def test_columns_follow_gfuses_own_as_text_even_in_a_row_that_failed(gfuse, quick_run, tmp_path):
    (tmp_path / "t.csv").write_text(TABLE)
    header, row = csv.reader(io.StringIO(gfuse("predict", tmp_path / "t.csv", "--run", quick_run, status=1).stdout))
    assert header[-6:] == ["decided_by", "patient", "eye", "site", "input_Status", "IOP"]
    assert row[-5:] == ["007", "OD", "'=A1", "seen", "21.50"]
    [measured] = json.loads(gfuse("measure", tmp_path / "t.csv", "--json", status=1).stdout)
    assert measured.items() >= (CELLS | {"input_eye": "OD", "status": "file not found"}).items()


def test_an_id_is_taken_from_a_files_name_but_not_from_a_dicom_header():
    samples = [Sample("a", Path("a"), patient="7", patient_from=origin) for origin in ("name pattern", "DICOM")]
    assert list(map(UserColumns(samples, ()).of, samples)) == [{"patient": "7"}, {"patient": ""}]


@given(st.lists(st.sets(st.sampled_from(["flags", "Flags", "input_flags", "eye", "x"])), min_size=1, max_size=3))
def test_no_cell_is_lost_and_no_name_repeats(tables):
    samples = [Sample("a", Path("a"), eye="left", extra=tuple((name, name) for name in names)) for names in tables]
    columns = UserColumns(samples, ["flags"])
    assert len({"flags", *map(str.casefold, columns.names)}) == len(columns.names) + 1
    for sample, names in zip(samples, tables, strict=True):
        assert set(columns.of(sample).values()) - {""} == {"left", *names}
