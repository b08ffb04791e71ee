import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from glaucoma_fusion.networks.onnx_extractor import OnnxExtractor
from glaucoma_fusion.networks.onnx_files import onnx_files
from glaucoma_fusion.networks.scaling import parse_scaling

PYTHON = os.environ.get("GFUSE_PARITY_PYTHON")


@pytest.mark.skipif(not PYTHON, reason="needs PyTorch: make parity")
def test_the_documented_exports_give_the_features_of_their_pytorch_originals(tmp_path):
    subprocess.run([Path(PYTHON).absolute(), Path(__file__).with_name("export_listings.py")], cwd=tmp_path, check=True)
    expected = np.load(tmp_path / "expected.npz")
    for name in ("my_resnet", "retfound"):
        graph = tmp_path / f"{name}.onnx"
        scaling = parse_scaling(onnx_files(graph).metadata["scaling"])[0]
        features = OnnxExtractor(graph, name, "", scaling).forward(expected["crop"])[0]
        np.testing.assert_allclose(features[:, : expected[name].shape[1]], expected[name], atol=1e-3)
