"""The files of an ONNX model that gfuse did not make: its graph, and any weights that lie beside it."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError, Message

from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.system.storage import file_digest

GRAPH_FILE = "model.onnx"
MAX_GRAPH_BYTES = 2**31  # protobuf's limit
# One part of a relative path. A colon in second place would be a drive on Windows.
PLAIN_NAME = re.compile(r"(?!\.\.$|.:)[\w.:+@=, ()-]+")


@dataclass(frozen=True)
class OnnxFiles:
    paths: Mapping[str, Path]  # by their names in a copy; the graph's is GRAPH_FILE
    digest: str  # SHA-256 over all of them
    metadata: Mapping[str, str]


def onnx_files(graph: Path, inside: Path | None = None) -> OnnxFiles:
    """Find and check the files without running anything. With `inside`, no link may lead out of that folder."""

    def checked(path: Path, missing: str) -> Path:
        if inside and not path.resolve().is_relative_to(inside.resolve()):
            raise GfuseError(f"{path} leads out of {inside}, so it is not read.")
        if not path.is_file():
            raise GfuseError(missing)
        return path

    locations, metadata = _read_graph(checked(graph, f"{graph}: no such ONNX file"), _stamp(graph))
    paths = {GRAPH_FILE: graph}
    for name in locations:
        paths[name] = checked(graph.parent / name, f"{graph} keeps weights in {name}, which must lie beside it.")
    digests = "".join(_digest(path, _stamp(path)) for path in paths.values())
    return OnnxFiles(paths, hashlib.sha256(digests.encode()).hexdigest(), metadata)


def _stamp(path: Path) -> tuple[int, ...]:
    """Changes with the file, so that gigabytes are read once in a process."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@cache
def _digest(path: Path, stamp: tuple[int, ...]) -> str:
    return file_digest(path)


@cache
def _read_graph(path: Path, stamp: tuple[int, ...]) -> tuple[list[str], dict[str, str]]:
    """The files that the graph names, and its metadata."""
    if path.stat().st_size >= MAX_GRAPH_BYTES:
        raise GfuseError(f"{path} is over ONNX's limit of 2 GB for one file. Export it with external data.")
    try:
        model = onnx.load_from_string(path.read_bytes())
    except DecodeError:
        model = onnx.ModelProto()
    if not model.graph.output:
        raise GfuseError(f"{path} is not an ONNX model, or is damaged. docs/backbones.md shows how to export one.")
    locations = set()
    for part in _parts(model):
        if isinstance(part, onnx.NodeProto) and part.op_type == "EPContext":
            raise GfuseError(f"{path} holds compiled code, which gfuse does not run. Export the plain graph.")
        if isinstance(part, onnx.TensorProto):
            locations |= {entry.value for entry in part.external_data if entry.key == "location"}
    for name in locations:
        if not isinstance(name, str) or name == GRAPH_FILE or not all(map(PLAIN_NAME.fullmatch, name.split("/"))):
            raise GfuseError(f"{path} keeps weights in {name!r}. They must be in a file of their own, in its folder.")
    return sorted(locations), {entry.key: str(entry.value) for entry in model.metadata_props}


def _parts(message: Any) -> Iterator[Any]:
    """Every message at any depth, since attributes, sub-graphs and functions hold tensors too."""
    yield message
    if not isinstance(message, onnx.TensorProto):
        for field, value in message.ListFields():
            if field.message_type:
                for part in [value] if isinstance(value, Message) else value:
                    yield from _parts(part)
