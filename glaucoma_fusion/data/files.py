"""Finding photographs on disk: all of those in a folder, or the one that a table names."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

IMAGE_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .png .tif .tiff .bmp .webp .gif .ppm .pgm .jp2 .j2k .dcm .dicom".split()  # noqa: SIM905
)
# Photographs that cannot be decoded are still listed, so that they are reported instead of passed over.
UNDECODED_SUFFIXES = frozenset((".heic", ".heif", ".avif", ".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw"))
JUNK = frozenset(("__macosx", "thumbs.db", "desktop.ini", "dicomdir", "@eadir", "$recycle.bin", "__pycache__"))
MASK_FOLDERS = ("mask", "masks", "disc_masks", "cup_masks")


@dataclass(frozen=True)
class Listing:
    folder: Path
    images: tuple[PurePosixPath, ...]  # relative to `folder`, sorted
    others: tuple[PurePosixPath, ...]


def list_folder(folder: Path) -> Listing:
    images: list[PurePosixPath] = []
    others: list[PurePosixPath] = []
    for path in _walk(folder, frozenset()):
        (images if _is_image(path) else others).append(PurePosixPath(path.relative_to(folder).as_posix()))
    return Listing(folder, tuple(images), tuple(others))


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    """Files in order of name, through links but not round loops, without hidden files or gfuse's own results."""
    real = folder.resolve()
    entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    names = {entry.name for entry in entries}
    if real in above or (above and ("run.json" in names or {"metrics.json", "predictions.csv"} <= names)):
        return
    for entry in entries:
        if entry.name.startswith((".", "~$")) or entry.name.lower() in JUNK:
            continue
        if entry.is_dir():
            yield from _walk(Path(entry.path), above | {real})
        elif not _is_own_picture(Path(entry.path)):
            yield Path(entry.path)


def _is_own_picture(path: Path) -> bool:
    """Masks, outlines, maps and sheets name the command that drew them, in a text chunk after the PNG's header."""
    if path.suffix != ".png" or not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as stream:
        head = stream.read(80)
    return any(command in head for command in (b"gfuse explain", b"gfuse measure"))


def _is_image(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix in IMAGE_SUFFIXES or suffix in UNDECODED_SUFFIXES:
        return True
    if suffix[1:].isalpha() or not path.is_file():
        return False
    with path.open("rb") as stream:  # archives export DICOM with no suffix, or with a dotted number for a name
        head = stream.read(132)
    return head[128:] == b"DICM" or head.startswith((b"\xff\xd8\xff", b"\x89PNG"))


def image_name(path: str | os.PathLike[str]) -> str:
    """A path as it appears in outputs: valid text, with accents composed as tables have them."""
    data = os.fspath(path).encode("utf-8", "surrogateescape")
    return unicodedata.normalize("NFC", data.decode("utf-8", "backslashreplace"))


def loose(name: str) -> str:
    return image_name(name).casefold()


class Finder:
    """Resolves the paths in a table, which may have backslashes, another letter case, or no folder or extension."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._entries: dict[Path, dict[str, list[Path]]] = {}

    def find(self, written: str) -> list[Path]:
        """The files that `written` may mean."""
        for text in (written, written.replace("\\", "/")):
            if os.path.isfile(self.folder / text):  # noqa: PTH113, since Path.is_file raises on an overlong name
                return [self.folder / text]
        path = Path(written.replace("\\", "/"))
        places = [Path(path.anchor) if path.anchor else self.folder]
        for part in path.parts[bool(path.anchor) :]:
            places = [found for place in places for found in self._within(place, part)]
        return [place for place in places if place.is_file()]

    def search(self, name: str) -> list[Path]:
        """The photographs of this bare name in the two levels of folders below the table."""
        return [] if "/" in name or "\\" in name else self._below.get(loose(name), [])

    def _within(self, folder: Path, name: str) -> list[Path]:
        if name == "..":
            return [folder / name]
        if folder not in self._entries:
            self._entries[folder] = _by_name(sorted(folder.iterdir()) if folder.is_dir() else [])
        return self._entries[folder].get(loose(name), [])

    @cached_property
    def _below(self) -> dict[str, list[Path]]:
        def wanted(path: Path) -> bool:
            names = [part.lower() for part in path.relative_to(self.folder).parts]
            return not any(name.startswith(".") or name in JUNK or name in MASK_FOLDERS for name in names)

        return _by_name(sorted(filter(wanted, [*self.folder.glob("*/*"), *self.folder.glob("*/*/*")])))


def _by_name(paths: list[Path]) -> dict[str, list[Path]]:
    index = defaultdict(list)
    for path in paths:
        index[loose(path.name)].append(path)
        if path.suffix.lower() in IMAGE_SUFFIXES:
            index[loose(path.stem)].append(path)
    return index
