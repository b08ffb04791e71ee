import openpyxl
import pytest

from glaucoma_fusion.data.sources import load_data, load_inputs
from glaucoma_fusion.errors import GfuseError, UsageError


def described(data, *fields):
    return [tuple(getattr(sample, field) for field in fields) for sample in load_data(data)[0]]


def table(folder, text, name="t.csv"):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(text.encode())
    return folder / name


def test_class_folders_ignore_junk_and_tell_equal_names_apart(tree):
    junk = (".DS_Store", "normal/Thumbs.db", "normal/._1.png", "__MACOSX/normal/1.png", ".ipynb_checkpoints/1.png")
    folder = tree("normal/1.png", "glaucoma/1.png", "glaucoma/眼 [é].JPG", "run/run.json", "run/roc.png", *junk)
    samples, notes = load_data(folder)
    assert [sample.image for sample in samples] == ["glaucoma/1.png", "glaucoma/眼 [é].JPG", "normal/1.png"]
    assert [sample.label for sample in samples] == ["glaucoma", "glaucoma", "normal"]
    assert notes == []


def test_split_folders_are_splits_even_inside_a_wrapper(tree):
    folder = tree("set/Training/normal/a.jpg", "set/valid/glaucoma/a.jpg", "set/test/normal/a.jpg")
    assert described(folder, "label", "split") == [("normal", "train"), ("normal", "test"), ("glaucoma", "val")]
    assert "--split published" in load_data(folder)[1][-1]


def test_links_are_followed_but_not_round_a_loop(tree):
    outside, folder = tree("a.jpg", under="outside"), tree("normal/a.jpg", under="data")
    (folder / "glaucoma").symlink_to(outside)
    (folder / "normal" / "again").symlink_to(folder)
    assert described(folder, "image") == [("glaucoma/a.jpg",), ("normal/a.jpg",)]


def test_dicom_without_a_suffix_is_found_and_other_files_are_mentioned(tree):
    folder = tree("normal/1.2.840.7", "normal/notes.pdf", "glaucoma/a.heic")
    (folder / "normal/1.2.840.7").write_bytes(bytes(128) + b"DICM")
    assert described(folder, "image") == [("glaucoma/a.heic",), ("normal/1.2.840.7",)]
    assert "normal/notes.pdf" in load_data(folder)[1][0]


def test_image_outside_the_class_folders_is_an_error(tree):
    with pytest.raises(GfuseError, match=r"no class folder for 1 image \(stray.jpg\)"):
        load_data(tree("normal/a.jpg", "glaucoma/a.jpg", "stray.jpg"))


def test_eyes_in_file_names_give_patients(tree):
    folder = tree("glaucoma/12_OS.jpg", "normal/12_right.jpg", "normal/x.jpg")
    assert described(folder, "patient", "eye") == [("12", "left"), ("12", "right"), (None, None)]


def test_table_paths_are_found_as_people_write_them(tree):
    folder = tree("in/a b.JPG", "in/u\u0308.png", "in/[c].tif", "in/d.v2.jpg", "in/e.jpg", "masks/e.jpg", "f.jpg")
    rows = ("in\\a b.jpg", "in/ü.png", "in/[c]", "IN/d.v2", "e.jpg", str(folder / "f.jpg"))
    path = table(folder, "image,label\n" + "".join(f"{row},x\n" for row in rows))
    names = ["in/a b.JPG", "in/ü.png", "in/[c].tif", "in/d.v2.jpg", "in/e.jpg", "f.jpg"]
    assert [sample.image for sample in load_data(path)[0]] == names
    assert all(sample.path.is_file() for sample in load_data(path)[0])
    assert described(table(folder, "image,label\n../f,x\n", "up/t.csv"), "image") == [("../f.jpg",)]


def test_every_faulty_row_is_listed_at_once(tree):
    folder = tree("a.jpg", "b.jpg", "c.jpg", "c.png")
    path = table(folder, "image,label\na.jpg,x\ngone.jpg,x\nb.jpg,\nc,x\n./a.jpg,y\n,x\n")
    with pytest.raises(GfuseError) as error:
        load_data(path)
    assert str(error.value).splitlines()[1:] == [
        "  line 3: gone.jpg was not found",
        "  line 4: b.jpg has no label",
        "  line 5: c may mean c.jpg, c.png",
        "  line 6: ./a.jpg is also on line 2, with another label",
        "  line 7: no image is named",
    ]


def test_repeated_rows_odd_cells_and_padded_ids_are_mended_and_told(tree):
    rows = "a.jpg,x,007,OD,61.5,F\nb.jpg,x,7,both,old,n/a\na.jpg,x,007,OD,61.5,F\n"
    path = table(tree("a.jpg", "b.jpg"), "File name,Label,Patient ID,eye,age,Gender\n" + rows)
    assert described(path, "patient", "eye", "age", "sex") == [
        ("007", "right", 61.5, "female"),
        ("007", None, None, None),
    ]
    notes = " ".join(load_data(path)[1])
    assert all(text in notes for text in ("used once: a.jpg", "both", "old", "007 = 7"))


def test_folder_is_read_through_its_table(tree):
    folder = tree("a.jpg", "b.jpg", "m.png")
    table(folder, "image,label,disc_mask\nb.jpg,x,m.png\n", "labels.csv")
    assert described(folder, "image", "disc_mask") == [("b.jpg", folder / "m.png")]
    assert load_data(folder)[1] == ["Left out 1 image that labels.csv does not name: a.jpg."]
    assert [sample.image for sample in load_inputs(folder)] == ["b.jpg", "a.jpg"]


def test_sources_prefix_images_and_patients(tree):
    first, second = (tree("normal/1_left.png", under=name) for name in ("north/data", "south/data"))
    assert described([first, second], "source", "image", "patient") == [
        ("north-data", "north-data/normal/1_left.png", "north-data/1"),
        ("south-data", "south-data/normal/1_left.png", "south-data/1"),
    ]
    with pytest.raises(UsageError, match="twice"):
        load_data([first, first / "normal" / ".."])


def test_inputs_keep_their_order_and_their_missing_files(tree, monkeypatch):
    monkeypatch.chdir(tree("z.jpg", "in/a.jpg"))
    path = table(tree(), "image,age\nz.jpg,\ngone.jpg,?\nin/a.jpg,50\nz.jpg,\n")
    names = ["z.jpg", "gone.jpg", "in/a.jpg", "z.jpg", "also gone.png"]
    assert [sample.image for sample in load_inputs([path, "also gone.png"])] == names
    assert [sample.image for sample in load_inputs(["z.jpg", "in"])] == ["z.jpg", "a.jpg"]


@pytest.mark.parametrize(
    ("title", "files"),
    [
        ("ACRIMA", {"Database/Images/Im001_ACRIMA.JPG": "normal", "Database/Images/Im310_g_ACRIMA.jpg": "glaucoma"}),
        ("Harvard", {"p/early_glaucoma/1.png": "early_glaucoma", "p/normal_control/1.png": "normal_control"}),
        (
            "Harvard",
            {"test/anormal_control/1.png": "normal_control", "val/cadvanced_glaucoma/1.png": "advanced_glaucoma"},
        ),
        ("HRF", {"images/01_dr.JPG": "diabetic_retinopathy", "images/01_h.jpg": "normal", "manual1/01_h.tif": None}),
        ("RIM-ONE r2", {"Glaucoma and glaucoma suspicious/Im256.jpg": "glaucoma", "Normal/Im001.jpg": "normal"}),
    ],
)
def test_published_sets_are_known_by_their_layout(tree, title, files):
    samples, notes = load_data(tree(*files))
    assert {sample.image: sample.label for sample in samples} == {name: label for name, label in files.items() if label}
    assert title in notes[0]


def test_users_folders_outrank_published_file_names(tree):
    folder = tree("glaucoma/Im001_ACRIMA.jpg", "normal/Im310_g_ACRIMA.jpg")
    assert described(folder, "label") == [("glaucoma",), ("normal",)]


def test_rim_one_dl_uses_each_photograph_once(tree):
    masks = [f"RIM-ONE_DL_reference_segmentations/normal/r1_Im001-1-{part}-T.png" for part in ("Disc", "Cup")]
    used = "partitioned_by_hospital/test_set/normal/r1_Im001.png"
    folder = tree(used, "partitioned_randomly/training_set/normal/r1_Im001.png", *masks)
    expected = [(used, "test", folder / masks[0], folder / masks[1])]
    assert described(folder, "image", "split", "disc_mask", "cup_mask") == expected
    assert described(folder / "partitioned_randomly", "split") == [("train",)]


def test_drishti_finds_masks_and_labels_where_there_are_some(tree):
    masks = [f"Test/Test_GT/drishtiGS_001/SoftMap/drishtiGS_001_{part}segSoftmap.png" for part in ("OD", "cup")]
    folder = tree("Test/Images/GLAUCOMA/drishtiGS_001.png", "Training/Images/drishtiGS_002.png", *masks)
    assert described(folder, "label", "split", "cup_mask") == [
        ("glaucoma", "test", folder / masks[1]),
        (None, "train", None),
    ]
    assert len(load_inputs(folder)) == 2


def test_odir_labels_each_eye_by_its_own_keywords(tree):
    folder = tree(*(f"train/{patient}_{eye}.jpg" for patient in (0, 1) for eye in ("left", "right")))
    book = openpyxl.Workbook()
    columns = ["Left-Fundus", "Right-Fundus", "Left-Diagnostic Keywords", "Right-Diagnostic Keywords", "G"]
    book.active.append(["ID", "Patient Age", "Patient Sex", *columns])
    book.active.append([0, 69, "Female", "0_left.jpg", "0_right.jpg", "glaucoma", "normal fundus", 1])
    book.active.append([1, 50, "Male", "1_left.jpg", "1_right.jpg", "cataract", "glaucoma，drusen", 1])
    book.save(folder / "annotations.xlsx")
    assert described(folder, "label", "patient", "eye", "age", "sex") == [
        ("glaucoma", "0", "left", 69, "female"),
        ("normal", "0", "right", 69, "female"),
        ("cataract", "1", "left", 50, "male"),
    ]
    assert "Left out 1 image" in load_data(folder)[1][1]
    assert described(folder / "annotations.xlsx", "label") == described(folder, "label")
