"""A folder of anatomy weights: a locator, and the fundus network or U-Net segmenters.

Each network is `NAME.onnx` with `NAME.json` beside it. Saved runs pin the shipped ones, so those files never change:
new weights get a new folder in SHIPPED_FOLDERS.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

from glaucoma_fusion.anatomy.fundus_model import FundusModel
from glaucoma_fusion.anatomy.locator import Network
from glaucoma_fusion.anatomy.runtime import AnatomyNetwork
from glaucoma_fusion.data.fingerprints import Fingerprint, FingerprintIndex, fingerprint
from glaucoma_fusion.data.images import Photo
from glaucoma_fusion.errors import GfuseError, UsageError
from glaucoma_fusion.system.cache import key_of
from glaucoma_fusion.system.storage import file_digest, read_json

LOCATOR, FUNDUS = "locator", "fundus"
FUNDUS_SEEN_FILE = "fundus-seen.json"  # the eyes that it learned from
FORMAT = 1
SEGMENTERS_FOLDER = Path(__file__).with_name("shipped")
FUNDUS_FOLDER = SEGMENTERS_FOLDER / "fundus-1"
DEFAULT_FOLDER = FUNDUS_FOLDER
SHIPPED_FOLDERS = {"segmenters": SEGMENTERS_FOLDER, FUNDUS_FOLDER.name: FUNDUS_FOLDER}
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
    segmenters: tuple[Segmenter, ...]  # none beside a fundus network
    fundus: FundusModel | None = None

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
    """All that a copy of the model needs."""
    networks = segmenter_files(folder)
    records = [*(path.with_suffix(".json") for path in networks), *folder.glob(FUNDUS_SEEN_FILE)]
    return [locator_file(folder), *networks, *records]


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


def fundus_file(folder: Path | None) -> Path:
    return Path(folder or DEFAULT_FOLDER, f"{FUNDUS}.onnx")


def locator_file(folder: Path) -> Path:
    """The folder's own, or else the one that ships with its kind of model."""
    shipped = DEFAULT_FOLDER if (folder / FUNDUS_SEEN_FILE).is_file() else SEGMENTERS_FOLDER
    own = folder / f"{LOCATOR}.onnx"
    return own if own.is_file() else shipped / own.name


def load_network(path: Path) -> Network:
    graph = AnatomyNetwork(path)
    return lambda views: graph(views)[0]


@cache
def _load(files: tuple[Path, ...], _versions: tuple[int, ...]) -> AnatomyModel:
    locator, records = load_network(files[0]), {path.with_suffix(".onnx"): _read_record(path) for path in files[1:]}
    if fundus := next((path for path, record in records.items() if record.get("kind") == FUNDUS), None):
        return AnatomyModel(locator, (), FundusModel(AnatomyNetwork(fundus)))
    segmenters = (
        Segmenter(path.stem, load_network(path), FingerprintIndex(map(Fingerprint.from_text, record["seen"])))
        for path, record in records.items()
    )
    return AnatomyModel(locator, tuple(segmenters))


def _read_record(path: Path) -> dict[str, Any]:
    record = read_json(path)
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise GfuseError(f"{path} is not the record of a segmenter in format {FORMAT}. Train it again")
    return record
