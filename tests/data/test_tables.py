import csv
import io

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glaucoma_fusion.data import tables
from glaucoma_fusion.data.tables import read_table
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.system.spreadsheet import csv_text

CLEAN = "image,label,p_normal\nMüller ×.jpg,normal,0.75\nb.jpg,glaucoma,0.5\n"
EXPECTED = [("Müller ×.jpg", "normal", 0.75), ("b.jpg", "glaucoma", 0.5)]


def content(path):
    table = read_table(path, ("image", "label"), aliases={"diagnosis": "label"})
    return [(row["image"], row["label"], table.number(row, "p_normal")) for row in table.rows]


@pytest.mark.parametrize(
    "data",
    [
        *(CLEAN.encode(encoding) for encoding in ("utf-8", "utf-8-sig")),
        *(
            text.encode()
            for text in (
                CLEAN.replace(",", ";").replace("0.", "0,"),
                "sep=;\n" + CLEAN.replace(",", ";"),
                CLEAN.replace(",", "\t"),
                CLEAN.replace(",", " , "),
                CLEAN.replace("\n", "\r"),
                CLEAN.replace("\n", ",,\r\n,,,,\r\n"),
                "Study of eyes, 2020; final\n\n" + CLEAN,
                CLEAN.replace("image,label,p_", "Image ,DIAGNOSIS,P "),
                CLEAN.replace("0.75", "75%").replace("0.5", "５E-01"),
                CLEAN.replace("ü", "u\u0308"),
                CLEAN.replace("b.jpg", "image,label,p_normal\nb.jpg"),
            )
        ),
    ],
)
def test_table_reads_the_same_however_it_was_saved(tmp_path, data):
    (tmp_path / "t.csv").write_bytes(data)
    assert content(tmp_path / "t.csv") == EXPECTED


def test_workbook_is_read_from_the_sheet_that_has_the_columns(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("eyes")
    for row in [["Title"], [], [None, "image", "label", "p_normal"], *([None, *row] for row in EXPECTED)]:
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    assert content(tmp_path / "t.xlsx") == EXPECTED
    assert read_table(tmp_path / "t.xlsx").rows[0].line == 4
    book.copy_worksheet(sheet)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(GfuseError, match="'eyes', 'eyes Copy' each hold a table"):
        read_table(tmp_path / "t.xlsx")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv", "", "empty"),
        ("t.csv", "picture,grade\na,b\n", "columns image, label. Found 'picture', 'grade'"),
        ("t.csv", "image,label,Label\na,b,c\n", "more than one column stands for 'label'"),
        ("t.csv", CLEAN.replace("0.5", "0,5"), "line 3: more cells"),
        ("t.csv", CLEAN.replace("0.5", "#DIV/0!"), "line 3: p_normal is '#DIV/0!'"),
        ("t.csv", 'image,label,note\na.jpg,normal,"so\nb.jpg,normal,x\n', "quote"),
        ("t.xlsx", CLEAN, "no XLSX workbook"),
        ("t.xls", CLEAN, "save this table as XLSX or CSV"),
    ],
)
def test_faulty_table_names_the_cause(tmp_path, name, text, message):
    (tmp_path / name).write_bytes(text.encode())
    with pytest.raises(GfuseError, match=message):
        content(tmp_path / name)


def test_table_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_TABLE_BYTES", 10)
    (tmp_path / "t.csv").write_bytes(CLEAN.encode())
    with pytest.raises(GfuseError, match="over the limit"):
        read_table(tmp_path / "t.csv")


def test_formulas_are_defused_and_numbers_are_not():
    text = csv_text(["a"], [["=SUM(A1)", "@x", "-a", "+a", "-0.5", -2, None, "<b>x</b>"]])
    assert list(csv.reader(io.StringIO(text)))[1] == ["'=SUM(A1)", "'@x", "'-a", "'+a", "-0.5", "-2", "", "<b>x</b>"]


@given(st.lists(st.text("='+-@a1é ,;\"\t\n\r|", min_size=1).map(str.strip).filter(bool), min_size=1, max_size=5))
def test_written_names_are_read_back_unchanged(tmp_path_factory, names):
    path = tmp_path_factory.getbasetemp() / "names.csv"
    path.write_bytes(csv_text(["image", "label"], [[name, name] for name in names]).encode())
    assert [(row["image"], row["label"]) for row in read_table(path).rows] == [(name, name) for name in names]
