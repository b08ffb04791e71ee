import subprocess
import sys

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from skimage import data

from glaucoma_fusion.anatomy.fundus_detector import TRUNK_FILE, WEIGHTS, describe
from glaucoma_fusion.anatomy.learning.decoys import draw_decoy
from glaucoma_fusion.anatomy.learning.screen import describe_source, fit_detector
from glaucoma_fusion.anatomy.screening import screen
from glaucoma_fusion.data.images import Photo, read_photo
from glaucoma_fusion.data.phantom import draw_eye
from glaucoma_fusion.system.onnx_runtime import Graph

ORANGE = np.array([1, 0.55, 0.2])


def passes(pixels):
    pixels = np.clip(pixels if pixels.ndim == 3 else np.dstack([pixels] * 3), 0, 255).astype(np.uint8)
    return screen(Photo(pixels, *pixels.shape[1::-1])).is_fundus


def text(paper, ink):
    page = Image.new("RGB", (640, 400), paper)
    ImageDraw.Draw(page).text((10, 10), "Minutes of the meeting of the third of May, with apologies\n" * 20, ink)
    return np.array(page)


def name_plate(pixels):
    picture = Image.fromarray(pixels)
    ImageDraw.Draw(picture).rectangle((0, 0, 130, 45), "white")
    ImageDraw.Draw(picture).text((4, 4), "DOE, JANE\n1960-01-01 OD", "black")
    return np.array(picture)


OTHERS = {
    "cat": data.chelsea,
    "orange cat": lambda: data.chelsea() * ORANGE * 1.3,
    "face": lambda: data.astronaut()[30:200, 140:310],
    "coffee": data.coffee,
    "dusk": data.rocket,
    "moon": data.moon,
    "histology": data.immunohistochemistry,
    "tomogram": lambda: data.shepp_logan_phantom() * 255,
    "page": data.page,
    "screenshot": lambda: text("white", "black"),
    "terminal": lambda: text("black", "white"),
    "black": lambda: np.zeros((300, 400)),
    "white": lambda: np.full((300, 400), 255),
    "orange": lambda: np.full((300, 300, 3), 220) * ORANGE,
    "gradient": lambda: np.linspace(40, 250, 300)[:, None, None] * np.ones((300, 300, 1)) * ORANGE,
    "noise": lambda: np.random.default_rng(0).integers(0, 256, (512, 512, 3)),
    "orange noise": lambda: np.random.default_rng(0).normal(200, 20, (300, 300, 3)) * ORANGE,
    "dark noise": lambda: np.random.default_rng(0).integers(0, 6, (300, 300, 3)),
}
CHANGES = {
    "as taken": lambda pixels: pixels,
    "red-free": lambda pixels: pixels[..., 1],
    "green tint": lambda pixels: pixels * (0.6, 1.3, 1),
    "dark": lambda pixels: pixels * 0.25,
    "hazy": lambda pixels: (0.3 * pixels + (120, 90, 70)) * (pixels[..., :1] > 20),
    "wide black border": lambda pixels: np.pad(pixels, ((100, 100), (400, 400), (0, 0))),
    "white border": lambda pixels: np.pad(pixels, ((60, 60), (200, 200), (0, 0)), constant_values=255),
    "name plate": name_plate,
    "small": lambda pixels: cv2.resize(pixels, (96, 96), interpolation=cv2.INTER_AREA),
}


@pytest.mark.parametrize("name", OTHERS)
def test_other_pictures_are_refused(name):
    assert not passes(OTHERS[name]())


@pytest.mark.parametrize("change", CHANGES)
def test_a_real_photograph_that_the_fit_never_saw_passes(change):
    whole = data.retina()
    assert passes(CHANGES[change](cv2.resize(whole, (512, 512), interpolation=cv2.INTER_AREA)))
    assert passes(CHANGES[change](cv2.resize(whole[480:800, 80:400], (512, 512))))  # round the disc


@given(st.integers(1000, 10**6), st.floats(0.05, 0.9), st.integers(96, 300), st.booleans())
def test_phantom_eyes_pass(seed, area_cdr, size, whole_field):
    assert passes(draw_eye(seed, area_cdr=area_cdr, size=size, whole_field=whole_field).pixels)


@given(st.integers(1, 400), st.integers(1, 400), st.tuples(*[st.integers(0, 255)] * 3))
def test_a_flat_frame_of_any_shape_and_colour_is_refused(height, width, colour):
    assert not passes(np.full((height, width, 3), colour))


def test_real_photographs_pass(real_data):
    paths = sorted(real_data.rglob("*.jpg"))[::30]
    assert len(paths) > 50
    assert [path.name for path in paths if not screen(read_photo(path)).is_fundus] == []


def test_a_new_fit_tells_unseen_eyes_from_unseen_decoys():
    rng, trunk = np.random.default_rng(0), Graph(WEIGHTS / TRUNK_FILE)
    eyes = [draw_eye(seed, size=128, whole_field=seed % 2 == 0).pixels for seed in range(30)]
    decoys = np.array([describe(trunk, draw_decoy(rng)) for _ in range(70)])
    detector = fit_detector([describe_source(rng, trunk, "phantoms", iter(eyes[:20]), 20)], decoys[:60])
    assert min(detector(describe(trunk, eye)).likeness for eye in eyes[20:]) > 0
    assert np.median([detector(row).likeness for row in decoys[60:]]) < 0


def test_screening_loads_no_heavy_library():
    heavy = "{'keras', 'sklearn', 'skimage', 'matplotlib'}"
    code = f"import sys, glaucoma_fusion.anatomy.screening; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
