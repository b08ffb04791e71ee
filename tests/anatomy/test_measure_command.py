import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from glaucoma_fusion.anatomy.drawing import CUP_COLOUR, output_stems
from glaucoma_fusion.cli import main
from glaucoma_fusion.data.phantom import draw_eye
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.evaluation.anatomy_scores import dice

EYE = draw_eye(11, area_cdr=0.6, size=(600, 400))


def run(*arguments):
    result = CliRunner().invoke(main, ["measure", *map(str, arguments)], catch_exceptions=False)
    return result, list(csv.DictReader(io.StringIO(result.stdout)))


def save(path, pixels=EYE.pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


@pytest.fixture
def marked(tmp_path):
    disc, cup = np.zeros((2, 400, 600), bool)
    disc[100:200, 300:400], cup[110:190, 330:370] = True, True
    return save(tmp_path / "eye.png"), save(tmp_path / "eye_disc.png", disc), save(tmp_path / "eye_cup.png", cup)


def test_turned_large_photograph_is_reported_in_pixels_of_the_upright_original(tmp_path):
    large = EYE.pixels.repeat(3, axis=0).repeat(3, axis=1)
    exif = Image.Exif()
    exif[0x0112] = 6
    path = save(tmp_path / "eye.jpg", np.rot90(large), exif=exif, quality=95)
    result, (row,) = run(path, "--masks-out", tmp_path / "out", "--outlines-out", tmp_path / "out")
    assert result.stdout.startswith("image,status,cdr_vertical,cdr_area,stage,disc_x,disc_y,")
    assert (row["status"], row["stage"], row["eye"], row["outlines"]) == ("ok", "advanced", "right", "measured")
    assert (float(row["disc_x"]), float(row["disc_y"])) == pytest.approx(np.array(EYE.centre) * 3 + 1, abs=3)
    disc, cup, picture = (np.array(Image.open(tmp_path / f"out/eye_{end}.png")) for end in ("disc", "cup", "outlines"))
    assert dice(disc[1::3, 1::3] > 0, EYE.disc) > 0.95
    assert cup.sum() / disc.sum() == pytest.approx(float(row["cdr_area"]), abs=0.005)
    assert picture.shape == large.shape
    drawn = np.abs(picture - np.array(CUP_COLOUR)).max(axis=2) < 80
    assert drawn.any()
    assert disc[drawn].all()


def test_given_masks_are_counted_and_load_no_model(marked):
    image, disc, cup = map(str, marked)
    script = (
        "import sys, glaucoma_fusion.system.onnx_runtime as r; r.Graph.__init__ = None\n"
        "from glaucoma_fusion.cli import main; main(sys.argv[1:], standalone_mode=False)\n"
        "assert not {'keras', 'tensorflow', 'pandas', 'sklearn'} & set(sys.modules)"
    )
    arguments = [sys.executable, "-c", script, "measure", image, "--disc", disc, "--cup", cup, "--json"]
    (row,) = json.loads(subprocess.run(arguments, capture_output=True, check=True).stdout)
    assert (row["cdr_vertical"], row["cdr_area"], row["disc_x"], row["disc_y"]) == (0.8, 0.32, 349.5, 149.5)


def test_table_gives_masks_and_side(marked, tmp_path):
    table = tmp_path / "eyes.csv"
    table.write_text("image,eye,disc_mask,cup_mask\neye.png,left,eye_disc.png,eye_cup.png\n")
    (row,), (ignoring,) = run(table)[1], run(table, "--ignore-masks")[1]
    assert (row["cdr_area"], row["eye"], row["outlines"]) == ("0.32", "left", "given")
    assert (ignoring["stage"], ignoring["eye"], ignoring["outlines"]) == ("advanced", "left", "measured")


def test_swapped_masks_get_a_row_that_names_the_file(marked):
    image, disc, cup = marked
    result, (row,) = run(image, "--disc", cup, "--cup", disc)
    assert (result.exit_code, row["cdr_area"]) == (1, "")
    assert "eye_disc.png" in row["status"]


def test_bad_files_get_rows_in_order_and_only_unreadable_ones_fail(tmp_path):
    save(tmp_path / "a.png")
    save(tmp_path / "c.png", np.random.default_rng(0).integers(0, 256, (200, 200, 3), np.uint8))
    assert run(tmp_path)[0].exit_code == 0
    (tmp_path / "b.png").write_bytes((tmp_path / "a.png").read_bytes()[:500])
    result, rows = run(tmp_path)
    assert result.exit_code == 1
    assert [row["status"] for row in rows] == ["ok", "damaged or truncated image", "not a fundus photograph"]


def test_formula_in_a_name_stays_text(tmp_path):
    save(tmp_path / "=SUM(A1).png")
    assert run(tmp_path)[1][0]["image"] == "'=SUM(A1).png"


def test_same_name_in_two_folders_gives_two_masks_and_may_be_run_again(tmp_path):
    for folder in ("normal", "glaucoma"):
        save(tmp_path / "in" / folder / "1.png")
    for _ in range(2):
        assert run(tmp_path / "in", "--masks-out", tmp_path / "out")[0].exit_code == 0
    names = {path.name for path in (tmp_path / "out").iterdir()}
    assert names == {f"{folder}_1_{part}.png" for folder in ("normal", "glaucoma") for part in ("disc", "cup")}


@given(st.lists(st.from_regex(r"([aA]/){0,2}(a_)?1(-2)?\.(png|jpg)", fullmatch=True), max_size=12))
def test_output_names_never_collide(names):
    stems = output_stems([Sample(name, Path(name)) for name in names])
    assert len({stem.casefold() for stem in stems}) == len(names)


@pytest.mark.parametrize("given_as_input", [True, False])
def test_users_own_masks_are_never_overwritten(marked, tmp_path, given_as_input):
    image, disc, cup = marked
    before = disc.read_bytes()
    result, _ = run(image, *(("--disc", disc, "--cup", cup) if given_as_input else ()), "--masks-out", tmp_path)
    assert (result.exit_code, result.stdout, disc.read_bytes()) == (1, "", before)
    assert "eye_disc.png" in result.stderr


def test_masks_for_many_images_or_a_cup_alone_are_wrong_usage(marked):
    image, disc, cup = marked
    assert run(image, image, "--disc", disc, "--cup", cup)[0].exit_code == 2
    assert run(image, "--cup", cup)[0].exit_code == 2
