"""The file that the triage page saves: outlines that a reader corrected, and decisions that they overruled.

Both are tied to photographs by the SHA-256 of their files, never by a name.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from glaucoma_fusion.data.data_source import DataSource
from glaucoma_fusion.data.files import image_name
from glaucoma_fusion.data.samples import DrawnOutlines, Eye, Points, Sample
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.system.storage import file_digest, read_json
from glaucoma_fusion.system.wording import counted, some

FORMAT = "gfuse corrections 1"
DECISIONS = REFER, UNGRADABLE, NO_REFERRAL = "refer", "ungradable", "no referral"  # the most urgent first
MOST_POINTS = 2000  # in one outline
FARTHEST = 1e6  # px


@dataclass(frozen=True)
class CorrectedPhoto:
    sha256: str
    bytes: int  # the file's length, so that only a likely file is read to be compared
    image: str
    path: str  # where the file was
    eye: Eye | None  # the side that the page showed
    disc: Points
    cup: Points


@dataclass(frozen=True)
class Overruling:
    patient: str
    decision: str
    note: str
    photographs: tuple[str, ...]  # the SHA-256 of each that the reader had; a newer one ends the overruling


@dataclass(frozen=True)
class Corrections:
    outlines: tuple[CorrectedPhoto, ...] = ()
    decisions: tuple[Overruling, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self)}


def is_corrections_file(source: DataSource) -> bool:
    return Path(source).suffix.lower() == ".json" and not Path(source).is_dir()


def corrections_of(sources: Iterable[DataSource]) -> Corrections:
    """All that the sources name or are. Where two files correct one photograph, the later holds."""
    paths = (path for each in sources for path in (is_corrections_file(each) and each.file, each.corrections) if path)
    files = [read_corrections(Path(path)) for path in dict.fromkeys(paths)]
    outlines = {each.sha256: each for file in files for each in file.outlines}
    return Corrections(tuple(outlines.values()), tuple(each for file in files for each in file.decisions))


def read_corrections(path: Path) -> Corrections:
    if not path.is_file():
        raise GfuseError(f"{path} is not a file")
    content = read_json(path)
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise GfuseError(f"{path} is not a file of corrections, as the page of `gfuse triage` saves it")
    try:
        return Corrections(tuple(map(_photo, content["outlines"])), tuple(map(_overruling, content["decisions"])))
    except KeyError as error:
        raise GfuseError(f"{path} is damaged: {error} is missing") from error
    except (TypeError, ValueError, OverflowError) as error:
        raise GfuseError(f"{path} is damaged: {error}") from error


def apply_corrections(samples: Sequence[Sample], sources: Sequence[DataSource]) -> tuple[list[Sample], list[str]]:
    """The samples with their corrected outlines, and notes.

    A corrections file that is itself a source adds those of its photographs that are not among the samples.
    """
    corrected = {each.sha256: each for each in corrections_of(sources).outlines}
    lengths = {each.bytes for each in corrected.values()}
    used: set[str] = set()

    def with_outlines(sample: Sample) -> Sample:
        found = corrected.get(_digest(sample.path, lengths)) if lengths else None
        if found is None:
            return sample
        used.add(found.sha256)
        return replace(sample, outlines=DrawnOutlines(found.disc, found.cup), eye=sample.eye or found.eye)

    samples = list(map(with_outlines, samples))
    names = {sample.image for sample in samples}
    for source in filter(is_corrections_file, sources):
        for each in read_corrections(Path(source)).outlines:
            if each.sha256 not in used:
                name = image_name(f"{each.sha256[:12]}/{each.image}" if each.image in names else each.image)
                path = Path(source.images, each.image) if source.images else Path(each.path)
                samples.append(with_outlines(Sample(name, path, source=Path(source).stem)))
                names.add(name)
    notes = [f"Corrected outlines are used for {counted(len(used), 'photograph')}."] if used else []
    if unused := [each.image for each in corrected.values() if each.sha256 not in used]:
        notes.append(
            f"Passed over the corrected outlines of {counted(len(unused), 'photograph')} that the inputs lack, "
            f"or whose file has changed: {some(unused, 3)}."
        )
    return samples, notes


def _digest(path: Path, lengths: set[int]) -> str:
    try:
        return file_digest(path) if path.is_file() and path.stat().st_size in lengths else ""
    except OSError:
        return ""  # reported when the photograph is read


def _photo(entry: dict[str, Any]) -> CorrectedPhoto:
    if entry["eye"] not in ("left", "right", None):
        raise ValueError("an eye must be left, right or null")
    sha256, image, path = (_text(entry[key]) for key in ("sha256", "image", "path"))
    disc, cup = _points(entry["disc"]), _points(entry["cup"])
    return CorrectedPhoto(sha256, int(entry["bytes"]), image, path, entry["eye"], disc, cup)


def _overruling(entry: dict[str, Any]) -> Overruling:
    if entry["decision"] not in DECISIONS:
        raise ValueError(f"a decision must be one of {', '.join(DECISIONS)}")
    photographs = tuple(map(_text, entry["photographs"]))
    return Overruling(_text(entry["patient"]), entry["decision"], _text(entry["note"]), photographs)


def _points(values: Any) -> Points:
    points = tuple((float(x), float(y)) for x, y in values)
    if not 3 <= len(points) <= MOST_POINTS or not all(math.hypot(x, y) < FARTHEST for x, y in points):
        raise ValueError(f"an outline needs 3 to {MOST_POINTS} points, in pixels")
    return points


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"expected text, but found {type(value).__name__}")
    return value.encode(errors="replace").decode()  # JSON can spell half a character, which no file can hold
