import subprocess
import sys

import pytest

import glaucoma_fusion

HEAVY = {"keras", "tensorflow", "sklearn", "pandas", "matplotlib"}


def modules_loaded_by(*arguments):
    code = "import sys; from glaucoma_fusion.cli import main; main(standalone_mode=False); print(*sys.modules)"
    result = subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return set(result.stdout.splitlines()[-1].split())


@pytest.mark.parametrize("name", glaucoma_fusion.__all__)
def test_every_exported_name_exists(name):
    assert getattr(glaucoma_fusion, name).__name__ == name


def test_help_imports_nothing_heavy():
    assert not modules_loaded_by("--help") & (HEAVY | {"numpy"})


def test_fuse_and_data_list_import_no_keras(quick_run):
    assert "keras" not in modules_loaded_by("fuse", quick_run) | modules_loaded_by("data", "list")


def test_predict_imports_nothing_heavy_once_its_networks_are_compiled(quick_run, eyes):
    image = glaucoma_fusion.load_data(eyes)[0][0].path
    glaucoma_fusion.predict(image, quick_run)
    assert not modules_loaded_by("predict", image, "--run", quick_run) & HEAVY


def test_onnx_runtime_is_loaded_with_its_telemetry_off():
    code = """
import os, sys
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
sys.addaudithook(lambda event, args: event == "import" and args[0] == "onnxruntime" and print(os.getenv("ORT_DISABLE_TELEMETRY")))
import glaucoma_fusion.inference.prediction
"""  # noqa: E501
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split() == ["1"]
