"""The numbers of one optic nerve head. docs/anatomy.md defines each."""

from dataclasses import asdict, dataclass, fields, replace

import cv2
import numpy as np

from glaucoma_fusion.anatomy import outlines, rim
from glaucoma_fusion.anatomy.analysis import Anatomy
from glaucoma_fusion.anatomy.crops import central_circle, cut, lit_pixels
from glaucoma_fusion.anatomy.texture import intensity_of, texture_of
from glaucoma_fusion.anatomy.vessels import vessel_mask
from glaucoma_fusion.data.images import Photo

SIZE = 300  # px, as published
SPAN = 2.2  # disc diameters across those pixels
DIAMETER = SIZE / SPAN
MIDDLE = np.array([SIZE / 2, SIZE / 2])
AROUND_DISC = central_circle(SIZE, 0.6 / SPAN)

# Distances from the centre, in multiples of the disc's own radius on each ray.
ATROPHY_RING = np.linspace(1.06, 1.5, 22)
FIBRE_RING = np.linspace(1.5, 2.0, 25)
ATROPHY_FROM = 0.2  # log of the brightness over that of the retina farther out on the same side


@dataclass(frozen=True)
class Measurements:
    """None where a value cannot be told: no disc, an unknown side, a ring outside the picture."""

    cdr_vertical: float | None = None
    cdr_area: float | None = None
    cdr_horizontal: float | None = None
    cdr_soft: float | None = None
    disc_ovality: float | None = None
    vessel_contrast: float | None = None
    disc_confidence: float | None = None
    cup_confidence: float | None = None
    rim_inferior: float | None = None
    rim_superior: float | None = None
    rim_nasal: float | None = None
    rim_temporal: float | None = None
    isnt_holds: float | None = None  # 1 or 0
    rim_narrowest: float | None = None
    vessel_density: float | None = None
    vessel_isnt_ratio: float | None = None
    rnfl_inferior: float | None = None
    rnfl_superior: float | None = None
    rnfl_nasal: float | None = None
    rnfl_temporal: float | None = None
    rnfl_striation: float | None = None
    ring_atrophy: float | None = None
    ring_brightness: float | None = None
    ring_roughness: float | None = None
    texture_energy: float | None = None
    texture_contrast: float | None = None
    texture_entropy: float | None = None
    texture_dissimilarity: float | None = None
    texture_homogeneity: float | None = None
    texture_correlation: float | None = None
    texture_information_correlation: float | None = None
    texture_cluster_shade: float | None = None
    texture_cluster_prominence: float | None = None
    texture_difference_variance: float | None = None
    intensity_mean: float | None = None
    intensity_variance: float | None = None
    intensity_skewness: float | None = None
    intensity_kurtosis: float | None = None
    intensity_energy: float | None = None


NAMES = tuple(field.name for field in fields(Measurements))
BY_QUADRANT = tuple(
    name for name in NAMES if name.endswith(("inferior", "superior", "nasal", "temporal")) or "isnt" in name
)
Values = dict[str, float | None]


def measure_photo(photo: Photo, anatomy: Anatomy, *, appearance: bool = True) -> Measurements:
    """Without `appearance`, only what the outlines give, which takes a tenth of the time."""
    if anatomy.disc is None:
        return Measurements()
    return Measurements(**_shape(anatomy), **(_appearance(photo, anatomy) if appearance else {}))


def without_quadrants(measurements: Measurements) -> Measurements:
    """For a photograph that may not be upright."""
    return replace(measurements, **dict.fromkeys(BY_QUADRANT))


def rim_profile(anatomy: Anatomy, sectors: int = 12) -> np.ndarray | None:
    """Rim width over disc diameter in equal sectors: nasal first, then inferior, temporal and superior.

    An eye of unknown side is taken as a right one, so only sums over mirrored sectors are then meaningful.
    """
    if anatomy.disc_outline is None or anatomy.cup_outline is None:
        return None
    widths, diameters = rim.rim_widths(anatomy.disc_outline, anatomy.cup_outline)
    angles = np.arange(sectors) * 2 * np.pi / sectors
    ratios = widths / np.maximum(diameters, 1e-9)
    seen = np.pi - angles if anatomy.eye == "left" else angles
    return np.array([rim.sector_mean(ratios, angle, 2 * np.pi / sectors) for angle in seen])


def _shape(anatomy: Anatomy) -> Values:
    assert anatomy.disc and anatomy.cdr and anatomy.disc_outline is not None and anatomy.cup_outline is not None
    widths, diameters = rim.rim_widths(anatomy.disc_outline, anatomy.cup_outline)
    quadrants = rim.by_quadrant(widths / anatomy.disc.diameter, anatomy.eye)
    holds = rim.follows_isnt(quadrants)
    width, height = outlines.extent(anatomy.disc_outline)
    return {
        **_named("cdr", anatomy.cdr),
        "cdr_soft": anatomy.soft_cdr,
        "disc_ovality": float(height / width),
        "vessel_contrast": anatomy.vessel_contrast,
        "disc_confidence": anatomy.disc_confidence,
        "cup_confidence": anatomy.cup_confidence,
        **_named("rim", quadrants),
        "isnt_holds": None if holds is None else int(holds),
        "rim_narrowest": float((widths / np.maximum(diameters, 1e-9)).min()),
    }


def _appearance(photo: Photo, anatomy: Anatomy) -> Values:
    assert anatomy.disc and anatomy.disc_outline is not None
    square = anatomy.disc.square(SPAN)
    crop = cut(photo.pixels, square, SIZE)
    lit = cv2.erode(lit_pixels(crop, AROUND_DISC), np.ones((5, 5), np.uint8))
    green = cv2.medianBlur(np.ascontiguousarray(crop[..., 1]), 3)
    green[lit == 0] = cv2.mean(green, lit)[0]  # a black border would bend the equalisation and pass for a vessel
    enhanced = cv2.createCLAHE(2.0, (4, 4)).apply(green)
    vessels = vessel_mask(enhanced, DIAMETER)
    outline = square.from_picture(anatomy.disc_outline, SIZE)
    disc = outlines.filled(outline, (SIZE, SIZE)) & (lit > 0)
    edge = outlines.radii(outline, MIDDLE)[:, None]

    retina = (lit > 0) & (cv2.dilate(vessels.astype(np.uint8), np.ones((5, 5), np.uint8)) == 0)
    light = np.log(green + np.float32(4))

    def polar(ring: np.ndarray) -> np.ma.MaskedArray:
        values, known = (outlines.along_rays(each, MIDDLE, edge * ring) for each in (light, retina.astype(np.float32)))
        return np.ma.masked_where(known < 0.99, values)

    inside = float(light[disc].mean()) if disc.any() else np.nan
    fibres = polar(FIBRE_RING)
    return {
        "vessel_density": float(vessels[disc].mean()) if disc.any() else None,
        "vessel_isnt_ratio": _vessel_ratio(vessels & disc),
        **_nerve_fibres(fibres, anatomy),
        **_peripapillary(polar(ATROPHY_RING), fibres, inside),
        **_named("texture", texture_of(enhanced, disc)),
        **_named("intensity", intensity_of(enhanced, disc)),
    }


def _vessel_ratio(vessels: np.ndarray) -> float | None:
    """(I + S) / (N + T) by area. It needs no side, since nasal and temporal are added."""
    down, across = np.abs(np.array(np.nonzero(vessels)) + 0.5 - SIZE / 2)
    sideways = np.count_nonzero(across > down)
    return float(np.count_nonzero(down > across) / sideways) if sideways else None


def _nerve_fibres(ring: np.ma.MaskedArray, anatomy: Anatomy) -> Values:
    """`ring` is log brightness, rays × steps. Fibres reflect green light, and run along the rays."""
    if _mostly_hidden(ring):
        return {}
    relative = np.exp(ring.mean(axis=1).filled(np.nan) - ring.mean())
    across = (ring - (np.roll(ring, 1, axis=0) + np.roll(ring, -1, axis=0)) / 2).mean(axis=1)
    striation = float(np.abs(across).mean()) if across.count() else None
    return {**_named("rnfl", rim.by_quadrant(relative, anatomy.eye)), "rnfl_striation": striation}


def _peripapillary(ring: np.ma.MaskedArray, outer: np.ma.MaskedArray, inside: float) -> Values:
    if _mostly_hidden(ring) or np.isnan(inside):
        return {}
    values: Values = {"ring_brightness": float(np.exp(ring.mean() - inside)), "ring_roughness": float(ring.std())}
    if not _mostly_hidden(outer):
        per_ray = outer.mean(axis=1).filled(outer.mean())
        reference = outlines.smoothed(per_ray, harmonics=2)[:, None]
        values["ring_atrophy"] = float((np.abs(ring - reference) > ATROPHY_FROM).mean())
    return values


def _mostly_hidden(ring: np.ma.MaskedArray) -> bool:
    return ring.count() < 0.35 * ring.size  # vessels alone hide about a third


def _named(prefix: str, group: object) -> Values:
    return {f"{prefix}_{name}": value for name, value in asdict(group).items()} if group else {}  # type: ignore[call-overload]
