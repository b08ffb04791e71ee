"""Synthetic fundus photographs with a disc and a cup of known size. They show that the software works, no more."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from glaucoma_fusion.data.samples import Eye
from glaucoma_fusion.errors import GfuseError, UsageError
from glaucoma_fusion.system.output import claim
from glaucoma_fusion.system.progress import track
from glaucoma_fusion.system.spreadsheet import csv_text
from glaucoma_fusion.system.storage import replacing, write_text

# Area CDRs of successive patients. Half are healthy; the rest are early or advanced, clear of the bounds of the stages.
COHORT = (("normal", 0.08, 0.28), ("glaucoma", 0.43, 0.48), ("normal", 0.08, 0.28), ("glaucoma", 0.54, 0.72))
# Trunk vessels of the upper half: heading from the temporal axis (degrees), bend towards it, width (disc diameters).
TRUNKS = ((78, 0.42, 0.075), (62, 0.36, 0.055), (118, -0.03, 0.055), (148, -0.05, 0.04), (22, 0.1, 0.018))
SUBPIXEL_BITS = 4
NOTICE = """These eyes are synthetic: `gfuse data phantom` drew them, with made-up patients, ages and sexes.
A score on them shows that the software runs. It says nothing about real eyes.
"""


@dataclass(frozen=True, eq=False)
class Phantom:
    pixels: np.ndarray  # uint8 (height, width, 3)
    disc: np.ndarray  # bool (height, width), as are the next two
    cup: np.ndarray
    vessels: np.ndarray
    eye: Eye
    centre: tuple[float, float]  # x, y of the disc
    diameter: float  # of the disc, in pixels


def draw_eye(
    seed: int,
    *,
    area_cdr: float = 0.25,
    size: int | tuple[int, int] = 512,
    whole_field: bool = True,
    eye: Eye = "right",
) -> Phantom:
    """Draw a 45° field, or a crop round the disc, of `size` or (width, height) pixels. Only the cup follows the CDR."""
    if not 0 < area_cdr < 1:
        raise UsageError(f"area_cdr must lie between 0 and 1, not {area_cdr}")
    rng = np.random.default_rng(seed)
    width, height = (size, size) if isinstance(size, int) else size
    side = min(width, height)
    nasal = 1 if eye == "right" else -1  # a right eye's disc lies to the right of its macula
    diameter = side * (rng.uniform(0.135, 0.165) if whole_field else rng.uniform(0.55, 0.66))
    offset = rng.uniform(-0.035, 0.035, 2) * side + ((nasal * 0.24 * side, -0.02 * side) if whole_field else (0, 0))
    centre = np.array([width - 1, height - 1]) / 2 + offset
    columns, rows = np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)[:, None]
    x, y = (columns - float(centre[0])) / diameter * -nasal, (rows - float(centre[1])) / diameter  # x is temporal

    oval, ratio = rng.uniform(1.0, 1.06), math.sqrt(area_cdr)
    cup_oval, shift = rng.uniform(-0.1, 0.15) * (1 - ratio) + 1, rng.uniform(0, 0.12) * (1 - ratio)
    disc_radius = 2 * np.hypot(x * oval, y / oval)  # 1 on the outline, as is the cup's
    cup_radius = 2 * np.hypot((x - shift) * oval * cup_oval, y / oval / cup_oval) / ratio

    retina = np.array([rng.uniform(160, 205), rng.uniform(68, 100), rng.uniform(22, 55)], np.float32)
    shade = 1 + 0.035 * _clouds(rng, 7, width, height) + 0.015 * _clouds(rng, 48, width, height)
    shade += 0.12 * np.exp(-(disc_radius**2) / 6) - 0.38 * np.exp(-((x - 2.4) ** 2 + (y - 0.2) ** 2) / 0.4)  # macula
    image = shade[..., None] * retina
    rim = np.array([rng.uniform(228, 245), rng.uniform(135, 160), rng.uniform(70, 100)], np.float32)
    pallor = np.array([253, rng.uniform(205, 225), rng.uniform(140, 175)], np.float32)
    image += _inside(disc_radius, 0.07)[..., None] * (rim - image)
    image += _inside(cup_radius, 0.09 / ratio)[..., None] * (pallor - image)

    vessels, darkness = _draw_vessels(rng, (height, width), centre, diameter, nasal, 5.0 if whole_field else 1.8)
    image *= 1 - darkness[..., None] * np.array([0.26, 0.56, 0.5], np.float32)
    radius = np.hypot(columns - (width - 1) / 2, rows - (height - 1) / 2) / (0.485 * side)
    light = rng.uniform(0.85, 1.03) * (1 - (0.4 if whole_field else 0.07) * radius**2)
    field = _inside(radius, 3 / side) if whole_field else np.ones_like(radius)
    image = (image * light[..., None] + 1.6 * rng.standard_normal((height, width, 1), np.float32)) * field[..., None]
    pixels = np.clip(image + 0.5, 0, 255).astype(np.uint8)
    disc = disc_radius <= 1
    position = (float(centre[0]), float(centre[1]))
    return Phantom(pixels, disc, disc & (cup_radius <= 1), vessels & (field > 0.5), eye, position, diameter)


def _inside(radius: np.ndarray, softness: float) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh((1 - radius) / softness)


def _clouds(rng: np.random.Generator, cells: int, width: int, height: int) -> np.ndarray:
    return cv2.resize(rng.standard_normal((cells, cells), np.float32), (width, height), interpolation=cv2.INTER_CUBIC)


def _draw_vessels(
    rng: np.random.Generator, shape: tuple[int, int], centre: np.ndarray, diameter: float, nasal: int, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    """The vessels' mask, and how much each pixel is darkened, from 0 to 1."""
    zoom = 3 if diameter < 120 else 1  # so that vessels can be thinner than a pixel
    layers = np.zeros((2, shape[0] * zoom, shape[1] * zoom), np.uint8)  # veins, arteries
    root = np.array([-0.07, 0]) + rng.normal(0, 0.03, 2)
    for half in (-1, 1):
        for index, (heading, bend, calibre) in enumerate(TRUNKS):
            trunk = _branch(rng, root, math.radians(heading + rng.normal(0, 9)), bend, calibre, reach)
            for points, thickness in trunk:
                placed = (centre + points * (-nasal, half) * diameter + 0.5) * zoom - 0.5
                line = np.rint(placed * 2**SUBPIXEL_BITS).astype(np.int32)
                stroke = max(round(thickness * diameter * zoom) - 1, 1)
                cv2.polylines(layers[index % 2], [line], False, (255,), stroke, cv2.LINE_AA, SUBPIXEL_BITS)
    veins, arteries = (cv2.resize(layer, shape[::-1], interpolation=cv2.INTER_AREA) for layer in layers)
    darkness = np.maximum(veins.astype(np.float32), 0.7 * arteries.astype(np.float32)) / 255
    return np.maximum(veins, arteries) > 127, cv2.GaussianBlur(darkness, (0, 0), max(0.009 * diameter, 0.4))


def _branch(
    rng: np.random.Generator, start: np.ndarray, heading: float, bend: float, calibre: float, length: float
) -> Iterator[tuple[np.ndarray, float]]:
    """Pieces of one vessel and of its offshoots: points (n, 2) and width, in disc diameters."""
    step, steps = 0.06, 9
    for piece in range(math.ceil(length / (step * steps))):
        wander = rng.uniform(0.1, 0.45) * np.sin(np.linspace(0, 2 * np.pi, steps)) * rng.choice((-1, 1))
        course = heading + np.linspace(0, rng.normal(0, 0.13) - bend * step * steps * 1.2, steps)
        moves = step * np.column_stack([np.cos(course + wander), np.sin(course + wander)])
        points = np.vstack([start, start + np.cumsum(moves, axis=0)])
        if math.hypot(points[-1, 0] - 2.4, points[-1, 1]) < 0.45:  # the fovea has no vessels
            return
        yield points, calibre
        start, heading, calibre = points[-1], course[-1], calibre * 0.91
        if calibre > 0.028 and rng.random() < 0.6:
            turn = rng.choice((-1, 1)) * rng.uniform(0.5, 1.0)
            yield from _branch(rng, start, heading + turn, 0, calibre * 0.58, (length - piece * step * steps) * 0.5)


def write_phantoms(folder: Path, count: int = 120, seed: int = 0, *, size: int = 512, whole_field: bool = True) -> Path:
    """Write `count` synthetic eyes, two a patient, with their masks, as a DATA folder. Returns its table.

    The folder must be new, empty, or hold only files of this same call, which are left as they are.
    """
    folder = Path(folder)
    if count < 1 or size < 32 or seed < 0:
        raise UsageError("phantoms need a count of at least 1, a size of at least 32 px and a seed of at least 0")
    notice = f"{NOTICE}count={count} seed={seed} size={size} view={'field' if whole_field else 'crop'}\n"
    readme = folder / "README.txt"
    if any(folder.glob("[!.]*")) and not (readme.is_file() and readme.read_bytes() == notice.encode()):
        raise GfuseError(f"{folder} already holds other files. Give a new or empty folder for the phantoms.")
    with claim(folder, readme.name):
        write_text(readme, notice)
        return _write_missing(folder, count, seed, size, whole_field)


def _write_missing(folder: Path, count: int, seed: int, size: int, whole_field: bool) -> Path:
    rows = []
    for index in track(range(count), "Drawing synthetic eyes", count):
        patient, eye = index // 2, ("right", "left")[index % 2]
        label, smallest, largest = COHORT[patient % len(COHORT)]
        person, own = np.random.default_rng([seed, 0, patient]), np.random.default_rng([seed, 1, index])
        patient_id = f"synthetic_{seed * 100_000 + patient + 1:04}"  # another seed draws other people
        stem = f"{patient_id}_{eye}"
        names = f"{label}/{stem}.jpg", f"masks/{stem}_disc.png", f"masks/{stem}_cup.png"
        if not all((folder / name).exists() for name in names):
            drawn = draw_eye(
                int(own.integers(2**62)),
                area_cdr=own.uniform(smallest, largest),
                size=size,
                whole_field=whole_field,
                eye="right" if eye == "right" else "left",
            )
            for name, pixels in zip(names, (drawn.pixels, drawn.disc, drawn.cup), strict=True):
                with replacing(folder / name) as partial:
                    Image.fromarray(pixels).save(partial, quality=95)
        age, sex = int(person.integers(40, 86)), str(person.choice(("female", "male")))
        rows.append((names[0], label, patient_id, eye, age, sex, *names[1:]))
    table = folder / "labels.csv"
    if not table.exists():
        write_text(table, csv_text(("image", "label", "patient", "eye", "age", "sex", "disc_mask", "cup_mask"), rows))
    return table
