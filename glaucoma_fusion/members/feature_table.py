"""A file of features with a row per image, as `gfuse features` writes and `--features` reads: CSV or NPZ."""

import csv
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from glaucoma_fusion.data.data_source import ROLES
from glaucoma_fusion.data.files import image_name
from glaucoma_fusion.errors import GfuseError, UsageError
from glaucoma_fusion.system.spreadsheet import csv_writer, unescape
from glaucoma_fusion.system.storage import replacing
from glaucoma_fusion.system.wording import counted, some

SUFFIXES = (".csv", ".npz")
MAX_BYTES = 4 * 10**9  # unpacked
# gfuse's own columns: why a row is empty; the member and view that gave it; whether that member learned from the image
STATUS, MEMBER, VIEW, SEEN = OWN_COLUMNS = ("gfuse_status", "gfuse_member", "gfuse_view", "gfuse_seen")
# A label among the features would be learned back, and so would a row's number where the rows are sorted by class.
NOT_FEATURES = {*ROLES, "", "unnamed: 0", "index", "id", "fold", "y", "target", "class", "diagnosis", "glaucoma"}


@dataclass(frozen=True, eq=False)
class FeatureTable:
    images: Sequence[str]
    features: np.ndarray  # (images, features), float32; NaN where there is no value
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)  # those of OWN_COLUMNS that it has
    ignored: Sequence[str] = ()  # the file's other columns


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise UsageError(f"a file of features ends in {' or '.join(SUFFIXES)}; not {path.name!r}")


def write_feature_table(path: Path, table: FeatureTable) -> None:
    with replacing(path) as partial:
        if path.suffix.lower() == ".npz":
            arrays: dict[str, Any] = {"image": table.images, "features": table.features, **table.columns}
            with partial.open("wb") as binary:
                np.savez(binary, **arrays)
            return
        with partial.open("w", encoding="utf-8", newline="") as file:
            writer = csv_writer(file)
            writer.writerow(["image", *table.columns, *(f"f{index}" for index in range(table.features.shape[1]))])
            for *texts, values in zip(table.images, *table.columns.values(), table.features, strict=True):
                writer.writerow([*texts, *(value if value == value else None for value in values)])


def read_feature_table(path: Path) -> FeatureTable:
    check_suffix(path)
    if not path.is_file():
        raise GfuseError(f"{path}: no such file of features")
    try:
        with np.errstate(over="ignore"):  # a value beyond float32 becomes infinite, and is refused where it is used
            table = _read_npz(path) if path.suffix.lower() == ".npz" else _read_csv(path)
    except (ValueError, EOFError, MemoryError, csv.Error, zipfile.BadZipFile, zlib.error) as error:
        raise GfuseError(f"{path} cannot be read as features: {error}") from error
    if not table.features.size:
        raise GfuseError(f"{path} holds no features.")
    return table


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"it is over the limit of {MAX_BYTES // 10**9} GB")


def _read_npz(path: Path) -> FeatureTable:
    with zipfile.ZipFile(path) as archive:
        _check_size(sum(each.file_size for each in archive.infolist()))
    with np.load(path, allow_pickle=False) as arrays:
        names = next((name for name in ("image", "images") if name in arrays), None)
        if names is None or "features" not in arrays:
            raise ValueError(f"it needs the arrays image and features, and has {some(arrays.files) or 'none'}")
        try:
            images, features = np.asarray(arrays[names]), np.asarray(arrays["features"])
        except ValueError as error:
            raise ValueError(f"{error}. Save the names as np.array(names, dtype=str)") from error
        columns = {name: np.asarray(arrays[name], str) for name in OWN_COLUMNS if name in arrays}
    if images.dtype.kind not in "US" or features.dtype.kind not in "fiub" or features.ndim != 2:
        raise ValueError("image must hold text, and features numbers of the shape (images, features)")
    if any(each.shape != features.shape[:1] for each in (images, *columns.values())):
        raise ValueError(f"features has {counted(len(features), 'row')}, and there must be a name for each")
    texts = {name: each.tolist() for name, each in columns.items()}
    return FeatureTable(images.astype(str).tolist(), features.astype(np.float32), texts)


def _read_csv(path: Path) -> FeatureTable:
    _check_size(path.stat().st_size)
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file)
        header = [name.strip().lower() for name in next(reader, [])]
        if "image" not in header:
            raise ValueError("it needs a header with the column image, and commas between the columns")
        texts: dict[int, list[str]] = {header.index(name): [] for name in ("image", *OWN_COLUMNS) if name in header}
        others = [place for place, name in enumerate(header) if place not in texts and name not in NOT_FEATURES]
        places = [place for place in others if header[place][-1].isdigit()] or others
        rows = []
        for row in filter(None, reader):
            if len(row) != len(header):
                raise ValueError(
                    f"line {reader.line_num} has {counted(len(row), 'cell')}, and the header {len(header)}"
                )
            for place, column in texts.items():
                column.append(unescape(row[place]))
            try:
                rows.append(np.array([float(row[place] or "nan") for place in places], np.float32))
            except ValueError as error:
                raise ValueError(f"line {reader.line_num}: {error}") from error
    columns, used = {header[place]: column for place, column in texts.items()}, {*texts, *places}
    ignored = [name or "(unnamed)" for place, name in enumerate(header) if place not in used]
    return FeatureTable(columns.pop("image"), np.array(rows), columns, ignored)


def rows_of(images: Sequence[str], table: FeatureTable, path: Path) -> np.ndarray:
    """Each image's row. One name may have more folders in front than the other, if that leaves no doubt."""
    whole, by_ending = defaultdict(list), defaultdict(list)
    for row, name in enumerate(table.images):
        endings = _endings(name)
        whole[endings[0]].append(row)
        for ending in endings[1:]:
            by_ending[ending].append(row)

    def candidates(image: str) -> list[int]:
        name, *shorter = _endings(image)
        return whole.get(name) or by_ending.get(name) or next((whole[each] for each in shorter if each in whole), [])

    found = {image: candidates(image) for image in images}
    if missing := [image for image, rows in found.items() if not rows]:
        raise GfuseError(
            f"{path} has no row for {len(missing):,} of the {counted(len(images), 'image')}: {some(missing, 3)}. "
            f"Rows are joined by name, and its own are like {some(table.images[:1])}."
        )
    claims = Counter(rows[0] for rows in found.values())
    if doubtful := [image for image, rows in found.items() if len(rows) > 1 or claims[rows[0]] > 1]:
        raise GfuseError(
            f"{path} has no single row of their own for {some(doubtful, 3)}. Name each image once, with its folders."
        )
    return np.array([found[image][0] for image in images])


def _endings(name: str) -> list[str]:
    """a/b/c.jpg, b/c.jpg and c.jpg."""
    parts = image_name(name).replace("\\", "/").split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
