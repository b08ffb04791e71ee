"""`gfuse measure`: one row of measurements for each photograph."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from glaucoma_fusion.anatomy import drawing
from glaucoma_fusion.anatomy.analysis import Anatomy, Kind, masks_of
from glaucoma_fusion.anatomy.grading import Masks, given_masks, grade, is_turned
from glaucoma_fusion.anatomy.measurements import NAMES, Measurements, measure_photo, without_quadrants
from glaucoma_fusion.anatomy.model_files import DEFAULT_FOLDER, load_weights, weight_files
from glaucoma_fusion.anatomy.outline_doubt import outline_flags
from glaucoma_fusion.anatomy.staging import cupping_of, stage_of
from glaucoma_fusion.anatomy.statuses import DISC_FAULTS, OK
from glaucoma_fusion.data.images import Photo, read_photo
from glaucoma_fusion.data.samples import Eye, Sample
from glaucoma_fusion.data.sources import Paths, load_inputs
from glaucoma_fusion.errors import GfuseError, UnreadableImage, UsageError
from glaucoma_fusion.inference.checkpoints import Batch
from glaucoma_fusion.inference.user_columns import UserColumns
from glaucoma_fusion.system.notebook import ResultStream
from glaucoma_fusion.system.output import adding_to
from glaucoma_fusion.system.progress import track
from glaucoma_fusion.system.threads import in_threads

LEADING = ("image", "status", "cdr_vertical", "cdr_area", "stage", "disc_x", "disc_y")
COLUMNS = tuple(dict.fromkeys((*LEADING, "disc_diameter", "cupping", "eye", "kind", "outlines", *NAMES, "flags")))


@dataclass(frozen=True)
class Measured:
    image: str
    status: str
    failed: bool = False  # a file could not be read
    disc_x: float | None = None  # pixels of the upright original; the centre of the first pixel is 0
    disc_y: float | None = None
    disc_diameter: float | None = None
    eye: Eye | None = None
    kind: Kind | None = None
    outlines: str | None = None  # "given" or "measured"
    measurements: Measurements = Measurements()  # noqa: RUF009 (frozen)
    flags: tuple[str, ...] = ()
    user_columns: dict[str, str] = field(default_factory=dict, hash=False)  # the input table's other cells

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> "Measured":
        return replace(cls(**value), flags=tuple(value["flags"]), measurements=Measurements(**value["measurements"]))

    def to_row(self) -> dict[str, str | float | None]:
        """The values of `COLUMNS`, to six significant digits, and then the user's own."""
        area, vertical = self.measurements.cdr_area, self.measurements.cdr_vertical
        values = vars(self) | asdict(self.measurements) | {"flags": " | ".join(self.flags)}
        values["stage"] = None if area is None else stage_of(area)
        values["cupping"] = None if vertical is None else cupping_of(vertical)
        row = {key: float(f"{values[key]:.6g}") if isinstance(values[key], float) else values[key] for key in COLUMNS}
        return row | self.user_columns


@dataclass(frozen=True)
class _OutputFiles:
    masks: tuple[Path, ...]  # disc and cup, or none
    outlines: Path | None

    @property
    def paths(self) -> list[Path]:
        return [path for path in (*self.masks, self.outlines) if path]


def measure(
    inputs: Paths,
    *,
    disc: Path | None = None,
    cup: Path | None = None,
    eye: Eye | None = None,
    ignore_masks: bool = False,
    masks_out: Path | None = None,
    outlines_out: Path | None = None,
    weights: Path | None = None,
) -> ResultStream[Measured]:
    """Measure images, folders or tables, in their order. Wrong arguments raise at once; a bad file only gets a row.

    Masks come from `disc` and `cup`, or from a table's columns unless `ignore_masks`. `eye` is for photographs whose
    side neither the table nor the file gives. `weights` is a folder from `gfuse anatomy train`.
    """
    if cup and not disc:
        raise UsageError("--cup needs --disc")
    if disc and ignore_masks:
        raise UsageError("--disc and --ignore-masks exclude each other")
    samples = load_inputs(inputs)
    if disc:
        if len(samples) != 1:
            raise UsageError(
                f"--disc and --cup belong to one image, not {len(samples)}. "
                "For more, give a table with the columns image, disc_mask and cup_mask"
            )
        samples = [replace(samples[0].without_outlines(), disc_mask=Path(disc), cup_mask=Path(cup) if cup else None)]
    if ignore_masks:
        samples = [sample.without_masks() for sample in samples]
    folders = [Path(folder) for folder in (masks_out, outlines_out) if folder]
    stems = dict(zip(map(id, samples), drawing.output_stems(samples), strict=True))  # by id: a row may be repeated

    def files_of(sample: Sample) -> _OutputFiles:
        return _OutputFiles(
            tuple(Path(masks_out, f"{stems[id(sample)]}_{part}.png") for part in ("disc", "cup")) if masks_out else (),
            Path(outlines_out, f"{stems[id(sample)]}_outlines.png") if outlines_out else None,
        )

    with _adding_to_all(folders):  # so that a folder which cannot be used is refused before the first row
        drawing.check_free((path for sample in samples for path in files_of(sample).paths), samples)
    needs_model = not all(sample.has_outlines for sample in samples)
    if needs_model:
        load_weights(weights)
    user_columns = UserColumns(samples, COLUMNS)
    batch = Batch(
        lambda part: in_threads(lambda sample: _measure_one(sample, eye, weights, files_of(sample)), part),
        Measured,
        weight_files(Path(weights or DEFAULT_FOLDER)) if needs_model else (),
        options=(eye, masks_out, outlines_out),
        outputs=lambda sample: files_of(sample).paths,
    )

    def results() -> Iterator[Measured]:
        with _adding_to_all(folders):
            for result, sample in zip(track(batch.results(samples), "Measuring", len(samples)), samples, strict=True):
                yield replace(result, user_columns=user_columns.of(sample))

    return ResultStream(results(), [*COLUMNS, *user_columns.names], lambda result: result.to_row().values())


@contextmanager
def _adding_to_all(folders: Sequence[Path]) -> Iterator[None]:
    with ExitStack() as stack:
        for folder in folders:
            stack.enter_context(adding_to(folder))
        yield


def _measure_one(sample: Sample, assumed_eye: Eye | None, weights: Path | None, files: _OutputFiles) -> Measured:
    try:
        photo = read_photo(sample.path)
    except UnreadableImage as error:
        return Measured(sample.image, error.reason, failed=True)
    eye = sample.eye or photo.eye or assumed_eye
    try:
        given = given_masks(sample, photo)
    except GfuseError as error:
        return Measured(sample.image, str(error), failed=True)
    grading = grade(photo, eye, masks=given, weights=weights)
    anatomy = grading.anatomy
    if grading.status in DISC_FAULTS:
        return Measured(sample.image, grading.status, eye=anatomy.eye, kind=anatomy.kind, flags=grading.flags)
    if grading.status != OK:
        return Measured(sample.image, grading.status)
    assert anatomy.disc
    _save(files, sample, photo, anatomy, given)
    measurements, turned = measure_photo(photo, anatomy), is_turned(grading.flags) and not given
    return Measured(
        sample.image,
        OK,
        disc_x=round(anatomy.disc.x * photo.scale - 0.5, 1),
        disc_y=round(anatomy.disc.y * photo.scale - 0.5, 1),
        disc_diameter=round(anatomy.disc.diameter * photo.scale, 1),
        eye=eye if turned else anatomy.eye,
        kind=anatomy.kind,
        outlines="given" if given else "measured",
        measurements=without_quadrants(measurements) if turned else measurements,
        flags=(*grading.flags, *outline_flags(anatomy)),
    )


def _save(files: _OutputFiles, sample: Sample, photo: Photo, anatomy: Anatomy, given: Masks | None) -> None:
    assert anatomy.disc_outline is not None and anatomy.cup_outline is not None
    if files.masks:
        for path, mask in zip(files.masks, given or masks_of(photo, anatomy), strict=True):
            drawing.save_picture(path, mask * np.uint8(255))
    if files.outlines:
        original = photo if photo.scale == 1 else read_photo(sample.path, longest=None)
        disc, cup = anatomy.disc_outline * photo.scale, anatomy.cup_outline * photo.scale
        drawing.save_picture(files.outlines, drawing.outlined(original.pixels, disc, cup))
