"""Naming and writing the outputs. Each is marked with what it was made from, and replaces only its own like."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from PIL import Image, PngImagePlugin

from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.explain.methods import METHODS
from glaucoma_fusion.system.storage import replacing

MARK = "gfuse explain"  # the key of a PNG's text chunk; its value is the photograph's digest
SHEET = "sheet"
KINDS = (*METHODS, SHEET)
LONGEST_STEM = 180  # bytes, of the 255 that a file's name may have


class FileNamer:
    """Hands out names in a folder. It never gives one twice, nor that of an input or of someone else's file."""

    def __init__(self, folder: Path, inputs: Sequence[Sample]) -> None:
        self.folder = folder
        self._inputs = {sample.path.resolve() for sample in inputs}
        self._given: set[str] = set()

    def pictures(self, stem: str, digest: str, member: str | None = None) -> dict[str, Path]:
        """A path for each method and for the sheet, all with one stem."""
        stem = stem.encode(errors="replace")[:LONGEST_STEM].decode(errors="ignore") + (f"_{member}" if member else "")
        for name in _numbered(stem):
            paths = {kind: self.folder / f"{name}_{kind}.png" for kind in KINDS}
            if name.casefold() not in self._given and all(self._is_free(path, digest) for path in paths.values()):
                break
        self._given.add(name.casefold())
        return paths

    def page(self, mark: str) -> Path:
        """index.html, or the first numbered name that is new or whose file holds `mark`."""
        paths = (self.folder / f"{name}.html" for name in _numbered("index"))
        return next(
            path for path in paths if not path.exists() or (path.is_file() and mark.encode() in path.read_bytes())
        )

    def _is_free(self, path: Path, digest: str) -> bool:
        if path.is_symlink() or path.resolve() in self._inputs:
            return False
        return not path.exists() or mark_of(path) == digest


def _numbered(name: str) -> Iterator[str]:
    return itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))


def mark_of(path: Path) -> str | None:
    try:
        with Image.open(path, formats=["PNG"]) as image:
            return image.info.get(MARK)
    except (OSError, ValueError, Image.DecompressionBombError):
        return None


def save(path: Path, picture: Image.Image, digest: str) -> None:
    mark = PngImagePlugin.PngInfo()
    mark.add_text(MARK, digest)
    with replacing(path) as partial:
        picture.save(partial, pnginfo=mark, compress_level=1)
