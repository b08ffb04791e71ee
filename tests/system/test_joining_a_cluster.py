import os

import pytest

from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.system.cluster import connect


def test_ray_is_told_not_to_upload_the_working_folder_under_uv_run(monkeypatch):
    ray = pytest.importorskip("ray")
    constants, name, seen = ray._private.ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", []

    def init(*arguments, **options):
        seen.append((os.environ[name], getattr(constants, name)))
        raise ConnectionError

    monkeypatch.setenv(name, "1")
    monkeypatch.setattr(constants, name, True)
    monkeypatch.setattr(ray, "init", init)
    monkeypatch.setattr(ray, "is_initialized", lambda: False)
    with pytest.raises(GfuseError, match="cannot be joined"), connect("auto"):
        pass
    assert seen == [("0", False)]
