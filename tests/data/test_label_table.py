"""Tables as they are published."""

import os
import subprocess
import sys

import click
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from glaucoma_fusion import DataSource
from glaucoma_fusion.cli import main
from glaucoma_fusion.data.labels import apply_task, match_classes
from glaucoma_fusion.data.sources import load_data, load_inputs
from glaucoma_fusion.errors import GfuseError, UsageError


def write(path, text):
    path.write_text(text, encoding="utf-8")
    return path


def test_glaucoma_column_and_deep_images_are_found_and_other_columns_kept(tree):
    folder = tree("sorted/part/a/1.jpg", "sorted/part/b/2.jpg")
    path = write(folder / "g.csv", "Filename,P value,Eye,Set,Glaucoma\n1.jpg,0.50,OD,A,0\n2.jpg,007,OS,B,1\n")
    first, second = load_data(path)[0]
    assert (first.image, first.label, second.label) == ("sorted/part/a/1.jpg", "0", "1")
    assert second.extra == (("P value", "007"), ("Set", "B"))
    assert second.written == (("eye", "OS"), ("label", "1"))


def test_each_refusal_shows_the_option_that_works(tree):
    photos, tables = tree("1.jpg", "2.jpg", under="photos"), tree("x.txt", under="tables")
    path = write(tables / "t.csv", "Bild,Nr,Befund neu\n1.jpg,5,normal\n2.jpg,6,glaucoma\n")
    arguments = ["data", "check", str(path)]
    for shown, options in [
        ("--column image=Bild", ["--column", "image=Bild"]),
        ("--column 'label=Befund neu'", ["--column", "label=Befund neu"]),
        ("--images DIR", ["--images", str(photos)]),
    ]:
        assert shown in CliRunner().invoke(main, arguments).stderr
        arguments += options
    assert "2.jpg: empty file" in CliRunner().invoke(main, arguments).stdout


def test_column_option_overrules_a_column_of_that_name(tree):
    path = write(tree("1.jpg") / "t.csv", "image,label,second\n1.jpg,a,b\n")
    (sample,) = load_data(DataSource(path, {"label": "Second"}))[0]
    assert (sample.label, sample.extra) == ("b", (("label", "a"),))
    with pytest.raises(UsageError, match="no such column"):
        load_data(DataSource(path, {"patient": "third"}))
    with pytest.raises(UsageError, match="no role"):
        DataSource(path, {"person": "second"})


def test_column_option_holds_for_the_sources_that_have_the_column(tree):
    paths = [write(tree("1.jpg") / "t.csv", "image,dx\n1.jpg,a\n"), tree("normal/1.jpg", under="more")]
    assert [each.label for each in load_data([DataSource(p, {"label": "dx"}) for p in paths])[0]] == ["a", "normal"]
    with pytest.raises(UsageError, match="--column"):
        load_data([DataSource(path, {"label": "typo"}) for path in paths])


def test_missing_image_is_not_taken_from_another_folder(tree):
    path = write(tree("glaucoma/1.jpg") / "t.csv", "image,label\nnormal/1.jpg,x\nC:\\set\\glaucoma\\1.jpg,x\n")
    assert [each.path.exists() for each in load_inputs(path)] == [False, True]


def test_repeating_id_column_is_pointed_out(tree):
    path = write(tree("a.jpg", "b.jpg", "c.jpg") / "t.csv", "ID,image,label\n1,a,x\n1,b,x\n2,c,x\n")
    assert "--column patient=ID" in load_data(path)[1][0]


@pytest.fixture
def with_masks(tmp_path, eye):
    mask = np.zeros((64, 64), np.uint8)
    mask[20:40, 20:40] = 255
    for folder, pixels in (("full-fundus", eye), ("optic-disc", mask), ("optic-cup", mask)):
        (tmp_path / folder).mkdir()
        for number in range(3):
            Image.fromarray(pixels).save(tmp_path / folder / f"{number}.png")
    return tmp_path


def test_folder_of_masks_is_never_a_class(with_masks):
    assert {each.label for each in load_data(with_masks)[0]} == {"full-fundus"}


def test_folder_is_read_through_its_only_table_and_suspects_can_be_left_out(with_masks):
    rows = [f"/full-fundus/{n}.png,{n - 1},/optic-disc/{n}.png,/optic-cup/{n}.png\n" for n in range(3)]
    write(with_masks / "metadata.csv", "fundus,types,fundus_od_seg,fundus_oc_seg\n" + "".join(rows))
    samples = load_data(with_masks)[0]
    assert samples[0].cup_mask == with_masks / "optic-cup/0.png"
    kept = match_classes(samples, ("normal", "glaucoma"), keep=("0", "1")).samples
    assert {each.path.stem: each.label for each in kept} == {"1": "normal", "2": "glaucoma"}


def test_sorting_letters_are_left_off_but_anormal_beside_normal_stays(tree):
    samples = load_data(tree("anormal/1.jpg", "bsuspectglaucoma/1.jpg", "cglaucoma/1.jpg", under="a"))[0]
    assert apply_task(samples).classes == ("normal", "suspectglaucoma", "glaucoma")
    for keep in (("normal", "glaucoma"), ("anormal", "cglaucoma")):
        assert [each.label for each in apply_task(samples, "binary", keep).samples] == ["normal", "glaucoma"]
    assert apply_task(load_data(tree("anormal/1.jpg", "normal/1.jpg", under="b"))[0]).classes == ("normal", "anormal")


@pytest.mark.parametrize("encoding", ["cp1251", "gbk", "utf-16"])
def test_other_encodings_get_a_request_for_utf_8(tree, encoding):
    path = tree("a.jpg") / "t.csv"
    path.write_bytes("image,label\na.jpg,норма\n".encode(encoding))
    with pytest.raises(GfuseError, match="Save it as CSV UTF-8"):
        load_data(path)


@pytest.mark.parametrize(
    "name", ["train", "evaluate", "predict", "explain", "measure", "distil", "data check", "anatomy score"]
)
def test_commands_that_read_data_take_the_three_options(name):
    command = main
    for word in name.split():
        command = command.get_command(click.Context(main), word)
    assert {"--column", "--images", "--name-pattern"} <= {each.opts[0] for each in command.params}


def test_output_is_utf_8_whatever_the_systems_encoding(tree):
    command = [sys.executable, "-m", "glaucoma_fusion", "data", "check", tree("normal/Łukasz.jpg")]
    result = subprocess.run(command, capture_output=True, env={**os.environ, "PYTHONIOENCODING": "cp1252"}, check=False)
    assert "Łukasz.jpg" in result.stdout.decode("utf-8")
