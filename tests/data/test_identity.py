"""Who is in this photograph?"""

from collections import defaultdict
from pathlib import PurePosixPath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import Dataset, FileMetaDataset, uid

from glaucoma_fusion import DataSource
from glaucoma_fusion.data.file_names import read_names
from glaucoma_fusion.data.sources import load_data, load_inputs
from glaucoma_fusion.data.values import dates_of
from glaucoma_fusion.errors import UsageError

CLASSES = ("normal", "glaucoma")
NAMINGS = [
    "RET{n:03}{OD}",
    "{n}_{shot}_{OD}",
    "{shot}_{n}_{OD}",
    "{n}_{OD}_{shot}",
    "{n}{OD}{shot}",
    "{OD}_{n}",
    "{R}{n:03}",
    "{n}{R}",
    "{n}-{R}E",
    "{n} {right} eye ({shot})",
    "{n}{Right}Eye",
    "{n}_{右}眼",
    "P{n}_2026-0{shot}-15_{OD}",
    "{n}_20260{shot}15_10{n:02}0{shot}_{OD}",
    "20260{shot}15_{n}_{R}",
    "15.0{shot}.2026 {n} {OD}",
    "{n}_{running:04}_{OD}",
    "{running:04}_{n}_{OD}",
    "IMG{running:04}_{n}_{OD}",
    "img_{running}_patient_{n}",
    "study2_{n:03}_{OD}",
    "{label}_{n}_{right}",
    "sub-{n:02}_ses-{shot}_{OD}",
    "{word}_{shot}_{OD}",
    "{word}_Anna_macula_{right}",
    "{n}_{shot}",
    "{n}{a}",
    "{n}_2026-0{shot}-15",
    "case{n}/fundus_{OD}",
    "patient {n}/2026-0{shot}-15/{OD}",
    "{n}/{OD}/{shot}",
    "{n}_{OD}/image",
    "{n}/IMG{running:04}",
    "{n}/visit_{shot}/{running}_{OD}",
    "{word}/{shot}_{R}",
    "{word}/{running}",
    "export/north/{n}/{OD}",
    "2026-0{shot}-15/{n}_{OD}",
    "{OD}/{n}",
    "camera{shot}/{n}_{OD}",
]


def named(naming, numbers):
    """The paths of each patient's right and left eye."""
    for place, n in enumerate(numbers):
        for side in (0, 1):
            sides = {"OD": "OD OS", "R": "R L", "right": "right left", "Right": "Right Left", "右": "右 左", "a": "a b"}
            values = {key: text.split()[side] for key, text in sides.items()}
            label, word = CLASSES[(n + side * (n % 3 == 0)) % 2], f"Mc{chr(97 + place)}ann"
            name = naming.format(n=n, shot=side + 1, running=100 + 2 * place + side, label=label, word=word, **values)
            yield n, f"{label}/{name}.jpg"


def groups(pairs):
    found = defaultdict(set)
    for patient, path in pairs:
        found[patient].add(path)
    return sorted(map(sorted, found.values()))


@pytest.mark.parametrize("naming", NAMINGS)
def test_each_way_of_naming_gives_the_true_patients(tree, naming):
    truth = list(named(naming, range(1, 25)))
    folder = tree(*(path for _, path in truth))
    samples, notes = load_data(folder)
    assert groups((each.patient, each.image) for each in samples) == groups(truth)
    assert groups((each.patient, each.image) for each in load_inputs(folder)) == groups(truth)
    assert "--name-pattern" in notes[-1]
    if any(key in naming for key in ("{OD}", "{R}", "ight}", "{右}")):
        eyes = {each.image: each.eye for each in samples}
        assert [eyes[path] for _, path in truth] == ["right", "left"] * 24


@pytest.mark.parametrize("naming", ["{n}_{running}", "{word}_{shot}"])
def test_many_ids_with_a_number_after_them_are_patients(tree, naming):
    truth = list(named(naming, range(1, 25)))
    assert groups((each.patient, each.image) for each in load_data(tree(*(p for _, p in truth)))[0]) == groups(truth)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.sampled_from(NAMINGS), st.lists(st.integers(10, 59), min_size=3, max_size=20, unique=True))
def test_no_patient_is_parted(naming, numbers):
    truth = list(named(naming, numbers))
    patients = [each.patient for each in read_names([PurePosixPath(path) for _, path in truth], CLASSES)]
    assert None not in patients
    assert patients[::2] == patients[1::2]


@pytest.mark.parametrize(
    "naming",
    [
        "{n}",
        "Im{n:03}_g_ACRIMA",
        "{n:02}_h",
        "r1_Im{n:03}",
        "image_{n}",
        "1_{n}",
        "IMG_20260115_10{n:02}00",
        "eye ({n})",
    ],
)
def test_names_that_only_count_give_no_patients(tree, naming):
    samples = load_data(tree(*(f"{label}/{naming.format(n=n)}.jpg" for label in CLASSES for n in range(30))))[0]
    assert {(each.patient, each.eye) for each in samples} == {(None, None)}


def test_large_folders_in_a_class_are_no_patients_and_that_is_said(tree):
    samples, notes = load_data(tree(*(f"normal/{kind}/{n}.jpg" for kind in ("north", "south") for n in range(50))))
    assert {each.patient for each in samples} == {None}
    assert "--name-pattern" in notes[0]


def test_inputs_get_patient_eye_and_date_however_they_are_given(tree):
    names = [f"patient{n}/2026-01-15/{eye}.jpg" for n in (17, 18) for eye in ("OD", "OS")]
    clinic = tree(*names, under="clinic")
    expected = [(f"patient{n}", eye, "2026-01-15") for n in (17, 18) for eye in ("right", "left")]
    for inputs in (clinic, sorted(clinic.iterdir()), [clinic / name for name in names]):
        assert [(each.patient, each.eye, each.date) for each in load_inputs(inputs)] == expected


def test_collections_are_no_patients(tree):
    assert {each.patient for each in load_inputs(tree("north/images/1.jpg", "south/images/2.jpg"))} == {None}


def test_one_patients_shots_are_one_patient(tree):
    assert {each.patient for each in load_inputs(tree("12_1_OD.jpg", "12_2_OS.jpg", "12_3_OS.jpg"))} == {"12"}


def test_name_pattern_overrules_names_and_gives_labels(tree):
    folder = tree("7-1-x_20260115_g.jpg", "7-2-x_20260115_n.jpg", "8_OD.jpg")
    pattern = r"\d-(?P<patient>\d)-x_(?P<date>\d+)"
    notes = []
    samples = load_inputs(DataSource(folder, name_pattern=pattern), notes.append)
    assert [(each.patient, each.date) for each in samples] == [("1", "2026-01-15"), ("2", "2026-01-15"), ("8", None)]
    assert notes == ["--name-pattern does not fit 1 image: 8_OD.jpg."]
    labelled = load_data(DataSource(folder, name_pattern="_(?P<label>[a-zA-Z]+)$"))[0]
    assert [each.label for each in labelled] == ["g", "n", "OD"]


@pytest.mark.parametrize("pattern", ["(", r"(\d+)", r"(?P<person>\d+)", r"zz(?P<patient>\d+)"])
def test_useless_name_pattern_is_refused(tree, pattern):
    with pytest.raises(UsageError, match="--name-pattern"):
        load_inputs(DataSource(tree("1.jpg"), name_pattern=pattern))


def test_id_that_two_tables_share_is_one_patient_in_any_spelling(tree):
    folder = tree("a.jpg", "b.jpg")
    (folder / "first.csv").write_text("image,label,patient\na.jpg,x,P007\n")
    (folder / "second.csv").write_text("image,label,patient\nb.jpg,x,p-7\n")
    samples, notes = load_data([folder / "first.csv", folder / "second.csv"])
    assert [each.patient for each in samples] == ["P007", "P007"]
    assert "more than one source" in notes[-1]
    assert "007" not in " ".join(notes)


def test_ids_that_a_spreadsheet_took_for_numbers_stay_one_patient(tree):
    folder = tree("a.jpg", "b.jpg", "c.jpg")
    (folder / "labels.csv").write_text('image,label,patient\na,x,1017\nb,x,"1,017"\nc,x,18.0\n')
    first, second, third = (each.patient for each in load_data(folder)[0])
    assert (first, third) == (second, "18")


def test_one_known_patient_leaves_the_rest_grouped_by_name(tree):
    folder = tree("1_OD.jpg", "1_OS.jpg", "2_OD.jpg", "2_OS.jpg")
    (folder / "labels.csv").write_text("image,label,patient\n1_OD,x,A9\n1_OS,x,\n2_OD,x,\n2_OS,x,n/a\n")
    assert [each.patient for each in load_data(folder)[0]] == ["A9", "A9", "2", "2"]


def dicom(path, **tags):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.update({"SOPClassUID": uid.OphthalmicPhotography8BitImageStorage, "SOPInstanceUID": "1.2", **tags})
    dataset.save_as(path, enforce_file_format=True)


def test_dicom_header_gives_patient_eye_date_age_and_sex(tmp_path):
    tags = {"PatientBirthDate": "19580620", "StudyDate": "20260115", "PatientSex": "F", "PatientName": "Doe^Jane"}
    dicom(tmp_path / "a.ima", PatientID="4711", ImageLaterality="L", **tags)
    dicom(tmp_path / "b.dcm", PatientID="DOE19580620", PatientAge="066Y", **tags)
    first, second = load_inputs(tmp_path)
    assert (first.patient, first.eye, first.date, first.age, first.sex) == ("4711", "left", "2026-01-15", 67, "female")
    assert second.age == 66
    assert second.patient
    assert not any(secret in second.patient.casefold() for secret in ("doe", "1958"))


@pytest.mark.parametrize("placeholder", ["0", "000000", "N/A", "REMOVED", "Anonymous", "***", ""])
def test_placeholder_dicom_ids_are_unknown(tmp_path, placeholder):
    for name in ("1_OD", "1_OS", "2_OD", "x"):
        dicom(tmp_path / f"{name}.dcm", PatientID=placeholder)
    dicom(tmp_path / "y.dcm", PatientID="4711")
    assert [each.patient for each in load_inputs(tmp_path)] == ["1", "1", "2", None, "4711"]


def test_dicom_ids_never_part_what_names_or_a_table_join_nor_the_reverse(tmp_path):
    for name, patient in (("1_OD", "a1"), ("1_OS", "a2"), ("2_OD", "a3")):
        dicom(tmp_path / f"{name}.dcm", PatientID=patient)
    assert [each.patient for each in load_inputs(tmp_path)] == ["a1", "a1", "a3"]
    dicom(tmp_path / "2_OD.dcm", PatientID="a2")
    (tmp_path / "labels.csv").write_text("image,patient\n1_OD,5\n1_OS,6\n2_OD,7\n")
    assert [each.patient for each in load_inputs(tmp_path)] == ["5", "6", "6"]


def test_day_and_month_are_never_guessed():
    assert dates_of(["01/02/2026", "2026-03-04 00:00:00", "5 Mar 2026"]) == {
        "2026-03-04 00:00:00": "2026-03-04",
        "5 Mar 2026": "2026-03-05",
    }
    assert dates_of(["01/02/2026", "25/02/2026"])["01/02/2026"] == "2026-02-01"
    assert dates_of(["01/02/2026", "02/25/2026"])["01/02/2026"] == "2026-01-02"
