"""A run's members as Keras and ONNX files that need no gfuse."""

from importlib.metadata import version
from pathlib import Path

from glaucoma_fusion.errors import UsageError
from glaucoma_fusion.members.interface import Export
from glaucoma_fusion.runs.folder import open_run
from glaucoma_fusion.system.output import ResultLayout, has_keys, replacing_result
from glaucoma_fusion.system.progress import note, track
from glaucoma_fusion.system.storage import read_json, write_json

INDEX_FILE = "export.json"
FORMAT = "gfuse-export-1"
SUFFIXES = ("keras", "onnx")


def export(run: Path | str | None = None, out: Path | str | None = None) -> Path:
    """Write NAME.keras and NAME.onnx for each member, and export.json, into `out` (default: RUN/export).

    Without `run`, the ready model.
    """
    if not (run or out):
        raise UsageError("give a RUN, or --out DIR to export the ready model")
    opened = open_run(run)
    out, names = Path(out) if out else opened.folder / "export", list(opened.record.members)
    earlier = _earlier_members(out)
    files = tuple(f"{name}.{suffix}" for name in earlier or () for suffix in SUFFIXES)
    layout = ResultLayout("export", (INDEX_FILE, *files), lambda folder: earlier is not None)
    with replacing_result(out, layout, [run]) as folder:
        members = {}
        for name in track(names, "exporting", len(names)):
            if exported := opened.member(name).export():
                _write(folder / name, exported)
                members[name] = {**{suffix: f"{name}.{suffix}" for suffix in SUFFIXES}, **exported.description}
            else:
                note(f"{name} is left out: it is no Keras model.")
        index = {"format": FORMAT, "gfuse": version("glaucoma-fusion"), "classes": opened.classes, "members": members}
        write_json(folder / INDEX_FILE, index)
    return out


def _earlier_members(folder: Path) -> list[str] | None:
    """None unless the folder holds an export."""
    index = read_json(folder / INDEX_FILE) if has_keys(folder / INDEX_FILE, "format", "members") else {}
    return [Path(name).name for name in index["members"]] if index.get("format") == FORMAT else None


def _write(stem: Path, exported: Export) -> None:
    from glaucoma_fusion.networks.onnx_export import to_onnx
    from glaucoma_fusion.networks.standalone import in_stock_keras

    in_stock_keras(exported.model).save(stem.with_suffix(".keras"))
    stem.with_suffix(".onnx").write_bytes(to_onnx(exported.model, named=True))
