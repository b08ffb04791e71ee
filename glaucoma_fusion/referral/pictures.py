"""The picture files of a photograph: its whole field, and its disc enlarged in colour and red-free."""

import math
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from glaucoma_fusion.anatomy.crops import Square, cut
from glaucoma_fusion.data.images import JPEG_FACTORS, Photo, read_photo
from glaucoma_fusion.referral.photographs import GOOD, Photograph

FOLDER = "pictures"
DISC_SIDE = 560  # px at most
TOLERATED_LOSS = 1.3  # by how much a picture may be enlarged although the original has the detail
SMALL_FIELD, LARGE_FIELD = 320, 768  # px; the large one where a reader may have to find the disc


def picture_stem(photograph: Photograph) -> str:
    """By number, since a file's name may hold a person's, and characters that a browser reads otherwise."""
    return f"{FOLDER}/{photograph.number:06}"


def write_pictures(folder: Path, photograph: Photograph, photo: Photo) -> None:
    stem = folder / picture_stem(photograph)
    stem.parent.mkdir(exist_ok=True)
    field = Image.fromarray(photo.pixels)
    field.thumbnail((SMALL_FIELD if photograph.quality == GOOD else LARGE_FIELD,) * 2)
    field.save(f"{stem}-field.jpg", quality=80)
    if photograph.drawing:
        disc = _enlarged(photo, photograph.sample.path, photograph.drawing.square)
        Image.fromarray(disc).save(f"{stem}-colour.jpg", quality=88)
        Image.fromarray(red_free(disc)).save(f"{stem}-red-free.jpg", quality=85)


def red_free(disc: np.ndarray) -> np.ndarray:
    """The green channel, stretched over the lit pixels. No local equalisation, which would invent edges."""
    green = disc[..., 1]
    lit = green[cv2.erode(disc.max(axis=2), np.ones((15, 15), np.uint8)) > 15]  # clear of the field's soft edge
    darkest, brightest = np.percentile(lit, [0.5, 99.9]) if lit.size else (0, 255)
    return np.interp(green, (darkest, max(brightest, darkest + 40)), (15, 245)).astype(np.uint8)


def _enlarged(photo: Photo, path: Path, square: Square) -> np.ndarray:
    """`square` is in pixels of the original, which is read again if `photo` lost detail that can be shown."""
    coarsest = max(1, square.side / DISC_SIDE) * TOLERATED_LOSS
    if photo.scale > coarsest:
        # At a size that a JPEG's decoder gives by itself, which spares most of the decoding and all resampling.
        factor = max(each for each in JPEG_FACTORS if each <= coarsest)
        photo = read_photo(path, longest=math.ceil(max(photo.width, photo.height) / factor))
    within = Square(square.x / photo.scale, square.y / photo.scale, square.side / photo.scale)
    side = min(max(round(within.side), 2), DISC_SIDE)
    shown = min(2 * side, DISC_SIDE)  # a browser's own enlargement is coarser, and JPEG would smear a small picture
    return cv2.resize(cut(photo.pixels, within, side), (shown, shown), interpolation=cv2.INTER_CUBIC)
