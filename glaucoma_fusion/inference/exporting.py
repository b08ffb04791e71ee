"""A run's members as Keras and ONNX files that need no gfuse."""

from __future__ import annotations

from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from glaucoma_fusion.errors import GfuseError, UsageError
from glaucoma_fusion.members.belief import LIMIT, BeliefMember
from glaucoma_fusion.members.network import NetworkMember
from glaucoma_fusion.preprocessing.views import CROP_SIDE, EVEN_CONTRAST, EVEN_FLOOR, EVEN_MEAN
from glaucoma_fusion.runs.folder import Member, Run, open_run
from glaucoma_fusion.system.output import check_free, claim
from glaucoma_fusion.system.progress import track
from glaucoma_fusion.system.storage import read_json, replacing, write_json

if TYPE_CHECKING:
    from glaucoma_fusion.system.backend import keras

INDEX_FILE = "export.json"
FORMAT = "gfuse-export-1"
SUFFIXES = (".keras", ".onnx")


def export(run: Path | str | None = None, out: Path | str | None = None) -> Path:
    """Write NAME.keras and NAME.onnx for each member, and export.json, into `out` (default: RUN/export).

    Without `run`, the ready model.
    """
    if not (run or out):
        raise UsageError("give a RUN, or --out DIR to export the ready model")
    opened = open_run(run)
    out = Path(out) if out else opened.folder / "export"
    check_free(out, INDEX_FILE)
    members = {name: opened.member(name) for name in opened.record["members"]}
    index = {
        "format": FORMAT,
        "gfuse": version("glaucoma-fusion"),
        "classes": list(opened.classes),
        "members": {name: _description(opened, name, member) for name, member in members.items()},
    }
    with claim(out, INDEX_FILE):
        _clear(out, {name + suffix for name in members for suffix in SUFFIXES})
        write_json(out / INDEX_FILE, index)  # first, so that an export that is cut short can be repeated
        for name in track(list(members), "exporting", len(members)):
            _write(out / name, _model(name, members.pop(name), opened.framing.even_colour))
    return out


def _clear(folder: Path, wanted: set[str]) -> None:
    """Remove an earlier export's models, provided that no other file has one of the `wanted` names."""
    own = set()
    if (folder / INDEX_FILE).exists():
        index = read_json(folder / INDEX_FILE)
        if not (isinstance(index, dict) and index.get("format") == FORMAT and isinstance(index.get("members"), dict)):
            raise GfuseError(f"{folder / INDEX_FILE} is not from gfuse export. Give --out a new or empty folder.")
        own = {name + suffix for name in index["members"] for suffix in SUFFIXES}
    present = {path.name for path in folder.iterdir()}
    if foreign := sorted(present & wanted - own):
        raise GfuseError(f"{folder / foreign[0]} is not from gfuse export. Move it, or give --out another folder.")
    for name in present & own:
        (folder / name).unlink()


def _description(run: Run, name: str, member: Member) -> dict[str, Any]:
    files = {suffix[1:]: name + suffix for suffix in SUFFIXES}
    if not isinstance(member, NetworkMember):
        return {**files, "input": "measurements", "shape": [len(member.names)], "measurements": list(member.names)}
    backbone, weights = member.network.backbone, member.network.weights
    crops = {
        "disc": {"centre": "disc", "side": run.framing.scale, "unit": "disc diameter", "border": "reflect"},
        "field": {"centre": "lit field", "side": 1, "unit": "longer side of the lit field", "border": "black"},
    }
    return {
        **files,
        "input": "crop",
        "shape": [CROP_SIDE, CROP_SIDE, 3],
        "values": "RGB from 0 to 255",
        "view": member.view,
        "crop": crops[member.view],
        "backbone": backbone.name,
        "first_weights": weights.to_json(),
        "licence": backbone.licence if weights.kind in ("hub", "distilled") else None,
    }


def _model(name: str, member: Member, even_colour: bool) -> keras.Model:
    from glaucoma_fusion.networks.preparation import EvenColour, Shrink, Standardise
    from glaucoma_fusion.networks.standalone import dense
    from glaucoma_fusion.system.backend import keras

    if isinstance(member, NetworkMember):
        trunk, side = member.keras_network().trunk, member.network.backbone.size
        start = x = keras.Input((CROP_SIDE, CROP_SIDE, 3), name="crop")
        if even_colour and member.view == "disc":
            x = EvenColour(EVEN_MEAN, EVEN_CONTRAST, EVEN_FLOOR)(x)
        x = Shrink(cv2.resize(np.eye(CROP_SIDE, dtype=np.float32), (side, CROP_SIDE), interpolation=cv2.INTER_AREA))(x)
        x = keras.Model(trunk.input, trunk.outputs[0], name="backbone")(x)
    else:
        start = x = keras.Input((len(member.names),), name="measurements")
    if isinstance(member, BeliefMember):
        x = Standardise(member.belief.mean, member.belief.deviation, LIMIT)(x)
        for number, (kernel, bias) in enumerate(member.belief.layers, 1):
            x = dense(x, kernel, bias, "sigmoid", f"hidden{number}")
    head = member.head
    x = Standardise(head.mean, np.sqrt(head.variance))(x)
    return keras.Model(start, dense(x, head.kernel.T, head.bias, "softmax", "probabilities"), name=name)


def _write(stem: Path, model: keras.Model) -> None:
    from glaucoma_fusion.networks.onnx_export import to_onnx
    from glaucoma_fusion.networks.standalone import in_stock_keras

    with replacing(stem.with_suffix(".keras")) as partial:
        in_stock_keras(model).save(partial)
    with replacing(stem.with_suffix(".onnx")) as partial:
        partial.write_bytes(to_onnx(model, named=True))
