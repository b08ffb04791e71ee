import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from glaucoma_fusion.cli import main
from glaucoma_fusion.data.phantom import write_phantoms
from glaucoma_fusion.networks.weights import WeightsUnavailable, resolve

# Ray reads this when it is first imported. On any system, it keeps a cluster on 127.0.0.1.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test reads or fills the user's own cache, or makes their key."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GFUSE_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("GFUSE_KEY_FILE", str(tmp_path_factory.mktemp("key") / "patient-key"))
        yield


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("GFUSE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no real fundus data: set GFUSE_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def gfuse():
    """Runs the command in this process. An exception that would reach the user as a traceback fails the test."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture(scope="session")
def eyes(tmp_path_factory):
    """A DATA folder of synthetic eyes, with masks and patients."""
    return write_phantoms(tmp_path_factory.mktemp("data") / "eyes", count=36, size=384).parent


@pytest.fixture(scope="session")
def other_eyes(tmp_path_factory):
    return write_phantoms(tmp_path_factory.mktemp("data") / "other", count=12, seed=1, size=384).parent


@pytest.fixture(scope="session")
def quick_run(tmp_path_factory, private_cache, eyes, gfuse):
    """Shared, so tests must copy it before they change it."""
    run = tmp_path_factory.mktemp("runs") / "quick"
    gfuse("train", eyes, "--out", run, "--models", "alexnet,clinical", "--recipe", "quick", "--folds", 3)
    return run


@pytest.fixture
def published_weights():
    """A backbone's, or the test is skipped."""

    def resolved(backbone):
        try:
            return resolve(backbone)
        except WeightsUnavailable as error:
            pytest.skip(str(error))

    return resolved
