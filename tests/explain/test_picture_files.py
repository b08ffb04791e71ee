import pytest
from PIL import Image

from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.explain.picture_files import FileNamer, save

DOT = Image.new("RGB", (1, 1))


@pytest.mark.parametrize(("digest", "name"), [("same", "1_lime.png"), ("other", "1-2_lime.png")])
def test_a_later_call_replaces_only_the_same_photographs_maps(tmp_path, digest, name):
    save(tmp_path / "1_gradcam.png", DOT, "same")
    assert FileNamer(tmp_path, []).pictures("1", digest)["lime"].name == name


def test_inputs_and_strangers_files_keep_their_names(tmp_path):
    save(tmp_path / "1_lime.png", DOT, "same")
    DOT.save(tmp_path / "1-2_sheet.png")
    (tmp_path / "index.html").write_text("mine")
    namer = FileNamer(tmp_path, [Sample("1_lime.png", tmp_path / "1_lime.png")])
    assert namer.pictures("1", "same")["lime"].name == "1-3_lime.png"
    assert namer.page("mark").name == "index-2.html"


def test_long_names_are_cut_and_stay_apart(tmp_path):
    namer = FileNamer(tmp_path, [])
    paths = [namer.pictures("眼" * 82 + end, "same", "inception_resnet_v2")["activations"] for end in "ab"]
    for path in paths:
        save(path, DOT, "same")
    assert len(list(tmp_path.iterdir())) == 2
