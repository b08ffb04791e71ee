"""Disc and cup masks, in any of the codings that annotation tools write."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from glaucoma_fusion.data.images import open_image, read_file
from glaucoma_fusion.errors import GfuseError, UnreadableImage

FEW_COLOURS = 16  # more than this come from smoothing or JPEG, not from a coding
COLOUR_NOISE = 24
MASK_FLATNESS = 0.95  # share of a mask in its three commonest colours
MAX_CUP_OUTSIDE = 0.25  # share of the cup that may be trimmed to fit the disc


def read_masks(
    disc: Path, cup: Path | None = None, size: tuple[int, int] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Boolean disc and cup, the cup inside the disc. Without `cup`, `disc` is one three-level mask of both.

    `size` is the (width, height) of the upright photograph. The background is the colour of the corners.
    """
    disc_colours = _read(disc, size, "its image")
    if not disc_colours.any():
        raise GfuseError(f"{disc}: the disc mask is empty (all of it is one colour)")
    if cup is None or Path(cup) == Path(disc):
        both = _three_levels(disc_colours)
        if both is None:
            raise GfuseError(
                f"{disc}: cannot tell the cup from the disc. One mask for both needs three levels "
                "(background, rim and cup); otherwise give a cup mask too"
            )
        return both
    cup_colours = _read(cup, (disc_colours.shape[1], disc_colours.shape[0]), f"the disc mask {disc}")
    disc_mask, cup_mask = _one_region(disc_colours, 0), _one_region(cup_colours, 1)
    if (cup_mask & ~disc_mask).any():
        disc_mask = _filled(disc_mask)  # tools that give each pixel one class leave the cup out of the disc
    if cup_mask.sum() > disc_mask.sum():
        raise GfuseError(f"{cup}: the cup is larger than the disc in {disc}. Are the two masks swapped?")
    if (cup_mask & ~disc_mask).sum() > MAX_CUP_OUTSIDE * cup_mask.sum():
        raise GfuseError(f"{cup}: the cup lies outside the disc in {disc}. Are they masks of the same eye?")
    return disc_mask, cup_mask & disc_mask


def looks_like_mask(path: Path) -> bool:
    """True for a picture of a few flat colours. No photograph is one."""
    try:
        image = open_image(path, read_file(path)).resize((96, 96), Image.Resampling.NEAREST).convert("RGB")
    except (UnreadableImage, OSError, ValueError, SyntaxError):
        return False
    counts = np.sort(np.unique(np.asarray(image).reshape(-1, 3), axis=0, return_counts=True)[1])
    return bool(len(counts) > 1 and counts[-3:].sum() >= MASK_FLATNESS * counts.sum())


def _read(path: Path, size: tuple[int, int] | None, owner: str) -> np.ndarray:
    """uint8 (height, width, channels): how far each pixel's colour is from the background's."""
    try:
        image = ImageOps.exif_transpose(open_image(path, read_file(path)))
    except (OSError, ValueError, SyntaxError) as error:
        raise UnreadableImage(path, "damaged or truncated mask") from error
    if size is not None and image.size != tuple(size):
        raise GfuseError(f"{path}: the mask is {image.width} × {image.height} px, but {owner} is {size[0]} × {size[1]}")
    if image.mode.startswith(("I", "F")):
        values = np.nan_to_num(np.asarray(image, np.float32))
        colours = np.rint(values.clip(0) * (255 / (values.max() or 1))).astype(np.uint8)
    else:
        colours = np.asarray(image if image.mode == "L" else image.convert("RGBA"))
    colours = np.atleast_3d(colours)
    background = np.sort(colours[[0, 0, -1, -1], [0, -1, 0, -1]], axis=0)[1]
    return np.maximum(colours, background) - np.minimum(colours, background)


def _one_region(colours: np.ndarray, part: int) -> np.ndarray:
    """The disc (part 0) or the cup (part 1) from a mask that should hold only that."""
    both = _three_levels(colours) if len(_palette(colours)[0]) == 3 else None
    if both is not None and both[1].sum() < 0.85 * both[0].sum():
        return both[part]  # too wide a ring for two graders' disagreement: the file holds disc and cup
    strength = colours.max(axis=2)
    peak = int(strength.max())
    return strength > (128 if peak >= 191 else peak // 2)  # a strict majority: three of Drishti-GS's four experts


def _filled(mask: np.ndarray) -> np.ndarray:
    outlines, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return cv2.drawContours(np.zeros(mask.shape, np.uint8), outlines, -1, (1,), cv2.FILLED) > 0


def _window(colours: np.ndarray) -> tuple[slice, slice]:
    """The box round all that is not background, with a margin."""
    x, y, width, height = cv2.boundingRect(colours.max(axis=2))
    return slice(max(y - 2, 0), y + height + 2), slice(max(x - 2, 0), x + width + 2)


def _palette(colours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct colours (n, channels), and the pixel count of each."""
    pixels = colours[_window(colours)].reshape(-1, colours.shape[2])
    codes = pixels.astype(np.int64) @ (256 ** np.arange(pixels.shape[1]))
    _, first, counts = np.unique(codes, return_index=True, return_counts=True)
    return pixels[first].astype(np.int16), counts


def _three_levels(colours: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Disc and cup from a mask of background, rim and cup in any three colours; None if it is no such mask."""
    palette, counts = _palette(colours)
    if len(palette) != 3 and len(palette) <= FEW_COLOURS:
        return None
    noise = 0 if len(palette) == 3 else COLOUR_NOISE
    levels, areas = [np.zeros_like(palette[0])], []
    left = np.where(palette.max(axis=1) > noise, counts, 0)
    for _ in range(2):
        levels.append(palette[left.argmax()])
        near = abs(palette - levels[-1]).max(axis=1) <= noise
        areas.append(left[near].sum())
        left[near] = 0
    if left.sum() >= min(areas) / 2:
        return None
    window = _window(colours)
    nearest = np.argmin([abs(colours[window] - level).max(axis=2) for level in levels], axis=0)
    depth = cv2.distanceTransform(np.pad(nearest > 0, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    inner = nearest == max((1, 2), key=lambda level: depth[nearest == level].mean())
    if noise:  # a smoothed edge between two levels passes through the third
        inner = cv2.morphologyEx(inner.astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0
    disc, cup = np.zeros(colours.shape[:2], bool), np.zeros(colours.shape[:2], bool)
    disc[window], cup[window] = nearest > 0, inner
    return disc, cup
