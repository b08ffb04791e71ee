import numpy as np
import pytest
from PIL import Image

from glaucoma_fusion.data.phantom import draw_eye

SIZE = (540, 360)


def planted_eye(seed, offset):
    """A 3:2 phantom. With an offset from the disc's centre, in diameters, it has a chequered patch there."""
    eye = draw_eye(seed, size=SIZE, eye=("left", "right")[seed % 2])
    pixels = eye.pixels.copy()
    if offset is None:
        return pixels, None, eye
    x, y = np.rint(np.array(eye.centre) + np.array(offset) * eye.diameter).astype(int)
    squares = (np.add.outer(np.arange(12) // 3, np.arange(12) // 3) % 2)[..., None]
    pixels[y - 6 : y + 6, x - 6 : x + 6] = np.where(squares, (250, 250, 250), (20, 20, 90))
    return pixels, (x, y), eye


@pytest.fixture(scope="session")
def planted():
    return planted_eye


@pytest.fixture(scope="session")
def planted_run(tmp_path_factory, private_cache, gfuse):
    """A run whose classes differ only by the patch, which lies anywhere around the disc."""
    folder, rng = tmp_path_factory.mktemp("planted"), np.random.default_rng(0)
    for seed in range(24):
        label, offset = ("normal", None) if seed < 12 else ("glaucoma", rng.uniform(-0.5, 0.5, 2))
        (folder / "data" / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(planted_eye(seed, offset)[0]).save(folder / "data" / label / f"{seed}.png", compress_level=1)
    run = folder / "run"
    gfuse("train", folder / "data", "--out", run, "--models", "alexnet,clinical", "--recipe", "quick", "--folds", 2)
    return run


@pytest.fixture
def patched(tmp_path):
    """The file of a new eye with the patch above and to the right of its disc."""
    Image.fromarray(planted_eye(101, (0.45, -0.35))[0]).save(tmp_path / "eye.png")
    return tmp_path / "eye.png"
