import json
import subprocess
import sys

from glaucoma_fusion.ensemble.registry import ENTRIES


def test_models_lists_every_member_without_importing_keras():
    code = "import sys; sys.modules['keras'] = None; from glaucoma_fusion.cli.models import command; command()"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert tuple(line.split()[0] for line in result.stdout.splitlines()[1:]) == tuple(ENTRIES)


def test_json_tells_size_weights_and_licence(gfuse):
    listed = {entry["name"]: entry for entry in json.loads(gfuse("models", "--json").stdout)}
    # timm gives 25,557,032 parameters for ResNet50 with its 1,000 classes.
    assert listed["resnet50"]["parameters"] == 25_557_032 - 1000 * 2049
    assert (listed["resnet50"]["size"], listed["resnet50"]["licence"]) == (224, "Apache-2.0")
    assert [listed[name]["weights"] for name in ("vgg16", "alexnet", "cnn6")] == [
        "timm/vgg16.tv_in1k",
        "distilled",
        None,
    ]
    assert listed["dbn"]["parameters"] == (listed["dbn"]["size"] + 1) * 24 + 25 * 16 + 17 * 12
