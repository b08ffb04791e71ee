import json
import shutil
import subprocess
import sys

from click.testing import CliRunner
from PIL import Image, ImageOps

from glaucoma_fusion.cli import main


def gfuse(*arguments):
    return CliRunner().invoke(main, ["data", *map(str, arguments)], catch_exceptions=False)


def test_list_names_every_set_with_its_credit():
    sets = json.loads(gfuse("list", "--json").stdout)
    assert {each["name"] for each in sets} == {
        "acrima",
        "drishti",
        "harvard",
        "hrf",
        "odir",
        "origa",
        "refuge",
        "rim-one-dl",
        "rim-one-r2",
    }
    assert all(each["credit"] and (each["url"] or each["obtain"]) for each in sets)


def test_check_reports_damaged_files_and_masks(tmp_path):
    assert "synthetic" in gfuse("phantom", tmp_path, "--count", 4, "--size", 96).stdout
    assert gfuse("check", tmp_path).exit_code == 0
    (tmp_path / "normal/synthetic_0001_left.jpg").write_bytes(b"")
    Image.new("L", (96, 96)).save(tmp_path / "masks/synthetic_0002_left_disc.png")
    result = gfuse("check", tmp_path, "--json")
    unreadable = json.loads(result.stdout)["unreadable"]
    assert result.exit_code == 1
    assert unreadable["normal/synthetic_0001_left.jpg"] == "empty file"
    assert "disc mask is empty" in unreadable["glaucoma/synthetic_0002_left.jpg"]


def test_check_finds_copies_across_classes(tmp_path):
    gfuse("phantom", tmp_path, "--count", 4, "--size", 192)
    (tmp_path / "labels.csv").unlink()
    shutil.copy(tmp_path / "normal/synthetic_0001_left.jpg", tmp_path / "normal/twice.jpg")
    ImageOps.mirror(Image.open(tmp_path / "normal/synthetic_0001_right.jpg")).save(tmp_path / "glaucoma/mirror.png")
    assert "1 exact, 1 near; 1 with conflicting labels" in gfuse("check", tmp_path).stdout


def test_check_survives_when_nothing_is_readable_and_prints_no_control_codes(tree):
    result = gfuse("check", tree("normal/\x1b]0;x.jpg", "glaucoma/a.jpg"))
    assert result.exit_code == 1
    assert "normal/\\x1b]0;x.jpg: empty file" in result.stdout


def test_reading_inputs_imports_nothing_heavy():
    code = (
        "import sys, glaucoma_fusion.data.sources, glaucoma_fusion.audit.auditing, glaucoma_fusion.data.labels;"
        "print({'keras', 'pandas', 'sklearn', 'scipy', 'pydicom', 'openpyxl'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
