import openpyxl
import pytest

from glaucoma_fusion.data.sources import load_data, load_inputs
from glaucoma_fusion.errors import GfuseError, UsageError
from glaucoma_fusion.system.output import ResultLayout, replacing_result


def described(data, *fields):
    return [tuple(getattr(sample, field) for field in fields) for sample in load_data(data)[0]]


def table(folder, text, name="t.csv"):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(text.encode())
    return folder / name


def test_class_folders_ignore_junk_and_tell_equal_names_apart(tree):
    junk = (".DS_Store", "normal/Thumbs.db", "normal/._1.png", "__MACOSX/normal/1.png", ".ipynb_checkpoints/1.png")
    folder = tree("normal/1.png", "glaucoma/1.png", "glaucoma/眼 [é].JPG", *junk)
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
    assert all(text in notes for text in ("used once: a.jpg", "both", "old", "one of a.jpg, b.jpg"))


def test_folder_is_read_through_its_table(tree):
    folder = tree("a.jpg", "b.jpg", "m.png")
    table(folder, "image,label,disc_mask\nb.jpg,x,m.png\n", "labels.csv")
    assert described(folder, "image", "disc_mask") == [("b.jpg", folder / "m.png")]
    assert load_data(folder)[1] == ["Left out 1 image that labels.csv does not name: a.jpg."]
    assert [sample.image for sample in load_inputs(folder)] == ["b.jpg", "a.jpg"]


def test_sources_prefix_images_but_not_patients(tree):
    first, second = (tree("normal/1_left.png", under=name) for name in ("north/data", "south/data"))
    assert described([first, second], "source", "image", "patient") == [
        ("north-data", "north-data/normal/1_left.png", "1"),
        ("south-data", "south-data/normal/1_left.png", "1"),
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


def sheet(path, *rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)


def test_drishti_takes_diagnoses_and_patients_from_its_publishers_sheet(tree):
    folder = tree(*(f"Drishti-GS1_files/Training/Images/drishtiGS_00{n}.png" for n in (1, 2)))
    rows = (["drishtiGS_001'", 1077987, "Glaucomatous"], ["drishtiGS_002'", 1077987, "Normal"])
    sheet(folder / "Drishti-GS1_diagnosis.xlsx", ["Title"], [], [], ["Drishti-GS File", "Patient ID", "Total"], *rows)
    for data in (folder, folder / "Drishti-GS1_diagnosis.xlsx"):
        assert described(data, "label", "patient") == [("glaucoma", "1077987"), ("normal", "1077987")]


def test_refuge_joins_its_three_parts(tree):
    masks = ["GT/Disc_Cup_Masks/V0001.bmp", "Test-GT/Disc_Cup_Masks/N/T0001.bmp", "A/Disc_Cup_Masks/Glaucoma/g0001.bmp"]
    photographs = ["REFUGE-Validation400/V0001", "Test400/T0001", "Training400/Glaucoma/g0001"]
    folder = tree(*(f"{name}.jpg" for name in [*photographs, "Training400/Non-Glaucoma/n0001"]), *masks)
    sheet(folder / "GT/Fovea_locations.xlsx", ["ID", "ImgName", "Glaucoma Label"], [1, "V0001.jpg", 1])
    sheet(folder / "Test-GT/labels and fovea.xlsx", ["ID", "ImgName", "Label(Glaucoma=1)"], [1, "T0001.jpg", 0])
    assert described(folder, "label", "split", "disc_mask") == [
        ("glaucoma", "val", folder / masks[0]),
        ("normal", "test", folder / masks[1]),
        ("glaucoma", "train", folder / masks[2]),
        ("normal", "train", None),
    ]


def test_origa_is_known_by_its_sheet(tree):
    folder = tree("Images/001.jpg", "Images/002.jpg", "Images_Square/001.jpg", "Masks/001.png", "Masks_Square/002.png")
    table(folder, "Filename,ExpCDR,Eye,Set,Glaucoma\n001.jpg,0.7,OD,A,0\n002.jpg,0.6,OS,B,1\n", "glaucoma.csv")
    assert described(folder, "label", "eye", "split", "disc_mask") == [
        ("normal", "right", "train", folder / "Masks/001.png"),
        ("glaucoma", "left", "test", None),
    ]


def test_only_gfuses_own_output_is_passed_over_and_it_is_counted(tree, capsys):
    folder = tree("monday/eye.jpg", "tuesday/eye.jpg", "run/roc.png", ".hidden/eye.jpg", "result/figures/roc.png")
    (folder / "tuesday/run.json").write_text('{"camera": 2}')
    (folder / "run/run.json").write_text('{"format_version": 1}')
    with replacing_result(folder / "scored", ResultLayout("evaluate")) as new:
        (new / "roc.png").touch()
    (folder / "scored/mine.jpg").touch()
    names = ["monday/eye.jpg", "result/figures/roc.png", "scored/mine.jpg", "tuesday/eye.jpg"]
    assert [sample.image for sample in load_inputs(folder)] == names
    told = capsys.readouterr().err
    assert all(text in told for text in ("1 gfuse run folder: run", "scored/roc.png", ".hidden", "tuesday/run.json"))


def test_link_to_itself_and_deep_folders_get_their_rows(tmp_path):
    (tmp_path / "loop.jpg").symlink_to("loop.jpg")
    (tmp_path / "loop").symlink_to("loop")
    folders = [tmp_path.joinpath(*"d" * depth) for depth in range(1, 1201)]
    for folder in folders:
        folder.mkdir()
    (folders[-1] / "eye.jpg").touch()
    try:
        assert [sample.path.name for sample in load_inputs(tmp_path)] == ["eye.jpg", "loop.jpg"]
    finally:  # pytest's own clean-up recurses
        (folders[-1] / "eye.jpg").unlink()
        for folder in reversed(folders):
            folder.rmdir()
