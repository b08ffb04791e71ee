import pytest

from glaucoma_fusion.data.phantom import draw_eye


@pytest.fixture(scope="session")
def eye():
    """A 3:2 synthetic photograph."""
    return draw_eye(1, size=(192, 128)).pixels


@pytest.fixture
def tree(tmp_path):
    """Make empty files; finding and labelling images never reads them."""

    def make(*names, under=""):
        for name in names:
            path = tmp_path / under / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        return tmp_path / under

    return make
