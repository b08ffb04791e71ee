"""Finding photographs on disk: all of those in a folder, or the one that a table names."""

import json
import os
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from glaucoma_fusion.data.images import RAW_SUFFIXES
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.system.output import RECORD_FILE
from glaucoma_fusion.system.wording import counted, some

IMAGE_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .png .tif .tiff .bmp .webp .gif .ppm .pgm .jp2 .j2k .dcm .dicom .ima".split()  # noqa: SIM905
)
# Photographs that cannot be decoded are still listed, so that they are reported instead of passed over.
UNDECODED_SUFFIXES = RAW_SUFFIXES | {".heic", ".heif", ".avif", ".jxl"}
JUNK = frozenset(("__macosx", "thumbs.db", "desktop.ini", "dicomdir", "@eadir", "$recycle.bin", "__pycache__"))
TOOL_FILES = ("._", "~$", ".git", ".ipynb_checkpoints", ".gfuse", ".trash")  # how their names start
MASK_FOLDER = re.compile(r"(?<![a-z])(masks?|segs?|segmentations?|softmaps?)$|^masks?(?![a-z])", re.IGNORECASE)
NEAR = 3  # parts of a path: a file this close to its table is preferred to deeper ones of the same name


@dataclass(frozen=True)
class Listing:
    folder: Path
    images: tuple[PurePosixPath, ...]  # relative to `folder`, sorted
    others: tuple[PurePosixPath, ...]
    skipped: tuple[tuple[str, PurePosixPath], ...] = ()  # what kind of thing was passed over, and where

    def notes(self) -> list[str]:
        """A count of each kind of thing that was passed over."""
        kinds = defaultdict(list)
        for kind, path in self.skipped:
            kinds[kind].append(path)
        return [f"Passed over {counted(len(paths), kind)}: {some(paths, 3)}." for kind, paths in kinds.items()]


def list_folder(folder: Path, *, strict: bool = True) -> Listing:
    """Files in order of name, through links but not round loops. If `strict`, an unreadable folder is an error."""
    images, others, skipped = [], [], []
    outputs: set[PurePosixPath] = set()
    waiting: list[tuple[PurePosixPath, frozenset[tuple[int, int]]]] = [(PurePosixPath(), frozenset())]
    while waiting:
        place, above = waiting.pop()
        try:
            status = (folder / place).stat()
            entries = sorted(os.scandir(folder / place), key=lambda entry: entry.name)
        except OSError as error:
            if strict:
                shown = str(folder / place)
                raise GfuseError(f"the folder {some([shown[:200]])} cannot be read: {error.strerror}") from error
            continue
        identity = (status.st_dev, status.st_ino)
        if status.st_ino and identity in above:  # some network drives give every folder the number 0
            skipped.append(("circular link", place))
            continue
        names = {entry.name for entry in entries}
        if above and "run.json" in names and "format_version" in _read_object(folder / place / "run.json"):
            skipped.append(("gfuse run folder", place))
            continue
        if above and RECORD_FILE in names:  # it lists what gfuse wrote; a photograph put there since is the user's
            written = _read_object(folder / place / RECORD_FILE).get("files")
            if not isinstance(written, dict):
                skipped.append(("gfuse output folder", place))
                continue
            outputs |= {place / name for name in written}
        for entry in entries:
            path, name = Path(entry.path), entry.name.lower()
            if name in JUNK or name.startswith(TOOL_FILES):
                continue
            is_folder = os.path.isdir(path)  # noqa: PTH112, since it never raises
            if name.startswith("."):
                if is_folder or path.suffix.lower() in IMAGE_SUFFIXES:
                    skipped.append(("hidden folder" if is_folder else "hidden image", place / entry.name))
            elif is_folder:
                waiting.append((place / entry.name, above | {identity}))
            elif place / entry.name in outputs or _is_own_picture(path):
                skipped.append(("gfuse output file", place / entry.name))
            elif _is_image(path):
                images.append(place / entry.name)
            else:
                others.append(place / entry.name)
    return Listing(folder, tuple(sorted(images)), tuple(sorted(others)), tuple(sorted(skipped)))


def _read_object(path: Path) -> dict[str, object]:
    """A JSON object, or an empty one if the file holds anything else."""
    try:
        value = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}


def in_mask_folder(path: PurePosixPath) -> bool:
    return any(MASK_FOLDER.search(part) for part in path.parts[:-1])


def _is_own_picture(path: Path) -> bool:
    """Masks, outlines, maps and sheets name the command that drew them, in a text chunk after the PNG's header."""
    if path.suffix != ".png" or not _is_readable(path):
        return False
    with path.open("rb") as stream:
        head = stream.read(80)
    return any(command in head for command in (b"gfuse explain", b"gfuse measure"))


def _is_readable(path: Path) -> bool:
    return os.access(path, os.R_OK) and path.is_file()


def _is_image(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix in IMAGE_SUFFIXES or suffix in UNDECODED_SUFFIXES:
        return True
    if suffix[1:].isalpha() or not _is_readable(path):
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

    def __init__(self, folder: Path, *, named_by_user: bool = False) -> None:
        self.folder = folder
        self._named_by_user = named_by_user
        self._entries: dict[Path, dict[str, list[Path]]] = {}

    def find(self, written: str) -> list[Path]:
        """The files that `written` may mean."""
        for text in (written, written.replace("\\", "/"), written.replace("\\", "/").lstrip("/")):
            if os.path.isfile(self.folder / text):  # noqa: PTH113, since Path.is_file raises on an overlong name
                return [self.folder / text]
        path = Path(written.replace("\\", "/"))
        places = [Path(path.anchor) if path.anchor else self.folder]
        for part in path.parts[bool(path.anchor) :]:
            places = [found for place in places for found in self._within(place, part)]
        return [place for place in places if place.is_file()]

    def search(self, written: str, *, masks: bool = False) -> list[Path]:
        """The photographs, or masks, at any depth whose path ends as `written` does.

        An absolute path from another computer, or any path under --images, may also have more folders than the file.
        """
        parts = PurePosixPath(loose(written).replace("\\", "/")).parts
        if not parts:
            return []
        moved = self._named_by_user or parts[0] == "/" or parts[0].endswith(":")
        wanted = [part for part in parts[:-1] if part != "/"]
        found = []
        for path in self._below.get(parts[-1], []):
            folders = [loose(part) for part in path.parts[:-1]]
            shared = min(len(folders), len(wanted))
            fits = folders[len(folders) - shared :] == wanted[len(wanted) - shared :]
            is_mask = in_mask_folder(PurePosixPath(path))
            if fits and (moved or shared == len(wanted)) and (is_mask == masks or shared):
                found.append(path)
        return [self.folder / path for path in [path for path in found if len(path.parts) <= NEAR] or found]

    def _within(self, folder: Path, name: str) -> list[Path]:
        if name == "..":
            return [folder / name]
        if folder not in self._entries:
            self._entries[folder] = _by_name(
                sorted(folder.iterdir()) if os.access(folder, os.R_OK) and folder.is_dir() else []
            )
        return self._entries[folder].get(loose(name), [])

    @cached_property
    def _below(self) -> dict[str, list[Path]]:
        return _by_name([Path(image) for image in list_folder(self.folder, strict=False).images])


def _by_name(paths: list[Path]) -> dict[str, list[Path]]:
    index = defaultdict(list)
    for path in paths:
        index[loose(path.name)].append(path)
        if path.suffix.lower() in IMAGE_SUFFIXES:
            index[loose(path.stem)].append(path)
    return index
