"""Arrays, Pillow images and DataFrames in place of files. Each becomes a path that carries its own content."""

import hashlib
import io
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeGuard

import numpy as np
from PIL import Image, ImageOps

from glaucoma_fusion.data.deep_images import to_8_bits
from glaucoma_fusion.errors import UsageError

if TYPE_CHECKING:
    import pandas

    _ConcretePath = Path
else:
    _ConcretePath = type(Path())  # before Python 3.12, Path itself cannot be subclassed

Picture = np.ndarray | Image.Image


class _PathWithContent(_ConcretePath):
    """Names no file. A path that is derived from it, such as its parent, has no content."""

    content: Any

    @classmethod
    def of(cls, name: str, content: Any) -> Self:
        path = cls(name)
        path.content = content
        return path

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self),), vars(self)


class PictureInMemory(_PathWithContent):
    content: bytes  # a PNG file


class TableInMemory(_PathWithContent):
    content: Sequence[Sequence[object]]  # the header, then the rows; a picture's cell holds its name
    pictures: dict[str, Picture]  # by name


def is_picture(value: object) -> TypeGuard[Picture]:
    """An array of text or objects is a list of paths or pictures instead."""
    return isinstance(value, Image.Image) or (isinstance(value, np.ndarray) and value.dtype.kind not in "USO")


def is_frame(value: object) -> TypeGuard["pandas.DataFrame"]:
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def picture_in_memory(picture: Picture, name: str) -> PictureInMemory:
    """A copy of the picture, which is then read just as if it had been saved as a PNG file."""
    try:
        image = _of_pillow(picture, name) if isinstance(picture, Image.Image) else _of_array(picture, name)
        file = io.BytesIO()
        image.save(file, "PNG", compress_level=0)
    except (OSError, ValueError) as error:
        raise UsageError(f"{name} cannot be read: {error}") from error
    # The folder keeps different pictures of one name apart, as in the outputs of two calls.
    return PictureInMemory.of(f"memory-{hashlib.sha256(file.getbuffer()).hexdigest()[:16]}/{name}", file.getvalue())


def table_in_memory(frame: "pandas.DataFrame", name: str) -> TableInMemory:
    """A table that lies in the working folder, so its paths start there. A named index counts as a column."""
    if levels := [level for level in frame.index.names if level is not None and level not in frame.columns]:
        frame = frame.reset_index(levels)
    rows, pictures = [list(frame.columns)], {}
    cells, missing = frame.itertuples(index=False, name=None), frame.isna().to_numpy()
    for number, (row, gaps) in enumerate(zip(cells, missing, strict=True), 1):
        rows.append([None if gap else cell for cell, gap in zip(row, gaps, strict=True)])
        for column, cell in enumerate(row):
            if is_picture(cell):
                rows[-1][column] = text = f"{frame.columns[column]}_{number}"
                pictures[text] = cell
    table = TableInMemory.of(f"{name}.csv", rows)
    table.pictures = pictures
    return table


def _of_pillow(image: Image.Image, name: str) -> Image.Image:
    upright = ImageOps.exif_transpose(image)
    if upright.mode.startswith(("I", "F")):
        return _of_array(np.asarray(upright), name)
    return upright.convert("RGBA" if upright.has_transparency_data else "RGB")


def _of_array(pixels: np.ndarray, name: str) -> Image.Image:
    if pixels.dtype == bool:  # a mask
        pixels = pixels * np.uint8(255)
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if not pixels.size or not (pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (3, 4))):
        raise UsageError(f"{name} must have the shape (height, width, 3), in RGB order, not {pixels.shape}")
    if pixels.dtype.kind not in "uif" or not 0 <= pixels.min() <= pixels.max() < 2**16:
        raise UsageError(
            f"{name} must hold levels from 0 to 1, 255 or 65535. Give the photograph before it is normalised"
        )
    return Image.fromarray(to_8_bits(pixels))
