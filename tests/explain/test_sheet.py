"""The words on a sheet of the ready model."""

import pytest
from PIL import Image

from glaucoma_fusion import explain_images
from glaucoma_fusion.explain import sheet


@pytest.fixture
def words_on_sheet(monkeypatch, tmp_path):
    def explain(image, **options):
        words = []
        monkeypatch.setattr(sheet._Page, "text", lambda page, x, y, text, *_, **__: words.append(text))
        explain_images(image, out=tmp_path / "out", methods=["gradcam"], top=1, **options)
        return "\n".join(words)

    return explain


def test_it_names_the_prevalence_the_network_and_a_side_that_was_guessed(words_on_sheet, real_data, tmp_path):
    Image.open(real_data / "odir" / "images" / "1491_left.jpg").save(tmp_path / "eye.png")
    words = words_on_sheet(tmp_path / "eye.png", prevalence=0.03)
    assert "assume that 3% of the eyes photographed have glaucoma" in words
    assert "in the fundus network" in words
    assert "left eye, judged from the picture" in words


def test_it_says_that_a_network_does_not_read_given_outlines(words_on_sheet, other_eyes):
    words = words_on_sheet(other_eyes)
    assert "not these lines" in words
    assert "Probabilities assume that" in words
    assert "judged from the picture" not in words
