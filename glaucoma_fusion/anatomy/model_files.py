"""A folder of anatomy weights: `locator.onnx`, and for each segmenter `NAME.onnx` with `NAME.json` beside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Lock

from glaucoma_fusion.anatomy.locator import Network
from glaucoma_fusion.data.fingerprints import Fingerprint, FingerprintIndex, fingerprint
from glaucoma_fusion.data.images import Photo
from glaucoma_fusion.errors import GfuseError, UsageError
from glaucoma_fusion.system.cache import key_of
from glaucoma_fusion.system.onnx_runtime import Graph
from glaucoma_fusion.system.storage import file_digest, read_json

SHIPPED = Path(__file__).with_name("shipped")
LOCATOR = "locator"
FORMAT = 1
DEFAULT_FOLDER = SHIPPED
SHIPPED_FOLDERS = {"segmenters": SHIPPED}
OWN = "own"

_loading = Lock()


@dataclass(frozen=True)
class AnatomyPin:
    """How a run names its anatomy model."""

    name: str  # a key of SHIPPED_FOLDERS, or OWN
    digest: str


SEGMENTERS_PIN = AnatomyPin("segmenters", "bcaf41975a62de05f76e90030e11b40d352043a3")


@dataclass(frozen=True, eq=False)
class Segmenter:
    name: str
    network: Network
    seen: FingerprintIndex  # the photographs that it learned from, with or without masks


@dataclass(frozen=True, eq=False)
class AnatomyModel:
    locator: Network
    segmenters: tuple[Segmenter, ...]

    def choose(self, photo: Photo, names: Sequence[str] | None = None) -> tuple[Segmenter, ...]:
        """The named segmenters, or else those that never saw `photo`, or else all."""
        if names is not None:
            known = [each.name for each in self.segmenters]
            if not names or set(names) - set(known):
                raise UsageError(f"the segmenters are {', '.join(known)}, not {', '.join(names) or 'none'}")
            return tuple(each for each in self.segmenters if each.name in names)
        mark = fingerprint(photo)
        return tuple(each for each in self.segmenters if each.seen.find(mark) is None) or self.segmenters


def load_weights(folder: Path | None = None) -> AnatomyModel:
    """The shipped weights, or those that `gfuse anatomy train` wrote. Loaded once for as long as they stay the same."""
    folder = Path(folder or DEFAULT_FOLDER)
    records = [path.with_suffix(".json") for path in segmenter_files(folder)]
    if not records:
        raise GfuseError(f"{folder} holds no segmenter. `gfuse anatomy train --out` writes such a folder")
    files = (locator_file(folder), *records)
    with _loading:
        return _load(files, tuple(path.stat().st_mtime_ns for path in files))


def weight_files(folder: Path) -> list[Path]:
    """All that `load_weights` reads."""
    networks = segmenter_files(folder)
    return [locator_file(folder), *networks, *(path.with_suffix(".json") for path in networks)]


def pin_of(folder: Path | None = None) -> AnatomyPin:
    folder = Path(folder or DEFAULT_FOLDER)
    name = next((name for name, shipped in SHIPPED_FOLDERS.items() if shipped == folder), OWN)
    return AnatomyPin(name, key_of([file_digest(path) for path in (locator_file(folder), *segmenter_files(folder))]))


def pinned_folder(pin: AnatomyPin, own: Path) -> Path:
    """The folder that holds just this model. `own` is where a run keeps one that does not ship with gfuse."""
    folder = SHIPPED_FOLDERS.get(pin.name, own)
    if pin_of(folder).digest != pin.digest:
        raise GfuseError(f"{folder} does not hold the anatomy model that this run was trained with ({pin.name}).")
    return folder


def segmenter_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*.onnx") if path.stem != LOCATOR)


def locator_file(folder: Path) -> Path:
    own = folder / f"{LOCATOR}.onnx"
    return own if own.is_file() else SHIPPED / own.name


def load_network(path: Path) -> Network:
    try:
        # These networks are small: threads pay across photographs, not within one.
        graph = Graph(path, threads=1)
    except Exception as error:  # ONNX Runtime's errors share no other base
        raise GfuseError(f"{path} is damaged or is no ONNX network") from error
    return lambda views: graph(views)[0]


@cache
def _load(files: tuple[Path, ...], _versions: tuple[int, ...]) -> AnatomyModel:
    return AnatomyModel(load_network(files[0]), tuple(_load_segmenter(record) for record in files[1:]))


def _load_segmenter(path: Path) -> Segmenter:
    record = read_json(path)
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise GfuseError(f"{path} is not the record of a segmenter in format {FORMAT}. Train it again")
    seen = FingerprintIndex(Fingerprint.from_text(text) for text in record["seen"])
    return Segmenter(path.stem, load_network(path.with_suffix(".onnx")), seen)
