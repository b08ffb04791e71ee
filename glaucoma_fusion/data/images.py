"""The one way from an image file to pixels: upright 8-bit RGB, however the file was saved."""

import hashlib
import io
import math
import warnings
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError
from PIL.PpmImagePlugin import PpmImageFile

from glaucoma_fusion.data.deep_images import decode_deep, to_8_bits
from glaucoma_fusion.data.dicom_header import read_dicom_header
from glaucoma_fusion.data.in_memory import PictureInMemory
from glaucoma_fusion.data.samples import Eye
from glaucoma_fusion.errors import UnreadableImage

WORKING_SIDE = 1024
JPEG_FACTORS = (8, 4, 2, 1)  # by which its decoder can shrink a picture
MAX_PIXELS = 80_000_000
MAX_FILE_BYTES = 500_000_000
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF", "PPM", "JPEG2000")

TOO_MANY_PIXELS = f"over the limit of {MAX_PIXELS // 10**6} megapixels"
RAW_FILE = "a camera's raw file: export it as TIFF, PNG or JPEG"
SEVERAL_PICTURES = "a file with several pages or frames: save each photograph as a file of its own"
RAW_SUFFIXES = frozenset(".dng .cr2 .cr3 .crw .nef .nrw .arw .sr2 .orf .raf .rw2 .pef .srw".split())  # noqa: SIM905
TIFF_SUBFILE_TYPE, TIFF_BITS_PER_SAMPLE, TIFF_PHOTOMETRIC, TIFF_PLANES = 254, 258, 262, 284
TIFF_SUBDIRECTORIES, TIFF_DNG_VERSION, MPO_ENTRIES = 330, 50706, 0xB002
SENSOR_PHOTOMETRICS = (32803, 34892)  # colour filter array, linear raw
MOST_PREVIEWS = 32  # pages that are looked at; a pyramid of halved copies has fewer

# MAX_PIXELS is below Pillow's own bound, so its warning would only repeat our refusal.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


@dataclass(frozen=True, eq=False)
class Photo:
    pixels: np.ndarray  # uint8 (height, width, 3), upright RGB, perhaps smaller than the original
    width: int  # of the upright original
    height: int
    grey: bool = False
    digest: str = ""  # SHA-256 of the file
    eye: Eye | None = None  # from a DICOM header

    @property
    def scale(self) -> float:
        """Pixels of the original per pixel of `pixels`."""
        return max(self.width, self.height) / max(self.pixels.shape[:2])


def read_photo(path: Path | str, longest: int | None = WORKING_SIDE) -> Photo:
    """Read a photograph, shrunk to at most `longest` pixels a side. Raises UnreadableImage."""
    data = read_file(path)
    eye = None
    try:
        if data[128:132] == b"DICM":
            image, eye = _decode_dicom(path, data), read_dicom_header(Path(path)).eye
            size = image.size
        else:
            image, size = _decode(path, data, longest)
    except (UnreadableImage, MemoryError):
        raise
    except Exception as error:  # decoders raise many types on damaged files
        raise UnreadableImage(path, "damaged or truncated image") from error
    pixels = np.array(_shrink(image, size, longest))
    return Photo(pixels, *size, _is_grey(pixels), hashlib.sha256(data).hexdigest(), eye)


def read_file(path: Path | str) -> bytes:
    if isinstance(path, PictureInMemory):
        return path.content
    try:
        if not Path(path).is_file():
            raise UnreadableImage(path, "not a file" if Path(path).exists() else "file not found")
        if Path(path).stat().st_size > MAX_FILE_BYTES:
            raise UnreadableImage(path, f"over the limit of {MAX_FILE_BYTES // 10**6} MB")
        data = Path(path).read_bytes()
    except OSError as error:
        raise UnreadableImage(path, (error.strerror or "cannot be read").lower()) from error
    if not data:
        raise UnreadableImage(path, "empty file")
    return data


def open_image(path: Path | str, data: bytes) -> Image.Image:
    """Parse the header and hold it to the pixel limit; nothing is decoded yet."""
    try:
        image = Image.open(io.BytesIO(data), formats=FORMATS)
    except Image.DecompressionBombError as error:
        raise UnreadableImage(path, TOO_MANY_PIXELS) from error
    except UnidentifiedImageError as error:
        raise UnreadableImage(path, "damaged or not an image in a known format") from error
    if image.width * image.height > MAX_PIXELS:
        raise UnreadableImage(path, TOO_MANY_PIXELS)
    return image


def _decode(path: Path | str, data: bytes, longest: int | None) -> tuple[Image.Image, tuple[int, int]]:
    """The upright RGB image, which a JPEG's decoder may have shrunk already, and its full size."""
    if _is_raw(path, data):
        raise UnreadableImage(path, RAW_FILE)
    image = open_image(path, data)
    if _has_several_pictures(open_image(path, data)):
        raise UnreadableImage(path, SEVERAL_PICTURES)
    if (bits := _bit_depth(image, data)) > 8:
        if len(image.getbands()) > 1 and image.format == "TIFF" and image.getexif().get(TIFF_PLANES) == 2:
            raise UnreadableImage(path, "16-bit TIFF with separate colour planes: save it interleaved, or as PNG")
        image = Image.fromarray(to_8_bits(decode_deep(data), min(bits, 16))).convert("RGB")
        return image, image.size
    size = image.size
    factor = _halvings(size, longest)
    image.draft(None, (max(size[0] // factor, 1), max(size[1] // factor, 1)))
    stored = image.size
    ImageOps.exif_transpose(image, in_place=True)
    return _to_rgb(image), size if image.size == stored else (size[1], size[0])


def _is_raw(path: Path | str, data: bytes) -> bool:
    """Most raw formats are TIFF files whose first page is only a preview, which Pillow would read."""
    if Path(path).suffix.lower() in RAW_SUFFIXES:
        return True
    if not data.startswith((b"II*\0", b"MM\0*")):
        return False
    tags = Image.Exif()
    tags.load(data)
    return (
        TIFF_DNG_VERSION in tags
        or data[8:11] == b"CR\x02"  # Canon
        or tags.get(TIFF_PHOTOMETRIC) in SENSOR_PHOTOMETRICS
        or (tags.get(TIFF_SUBFILE_TYPE) == 1 and TIFF_SUBDIRECTORIES in tags)
    )


def _has_several_pictures(image: Image.Image) -> bool:
    """Whether a later page or frame is more than a preview of the first. Moves `image` off its first page."""
    if image.format == "MPO":
        entries = image.mpinfo[MPO_ENTRIES]  # type: ignore[attr-defined]
        return any(entry["Attribute"]["MPType"].startswith("Multi-Frame") for entry in entries)
    if image.format != "TIFF":
        return bool(getattr(image, "is_animated", False))
    first = max(image.size)
    return any(
        not page.getexif().get(TIFF_SUBFILE_TYPE, 0) & 0b101  # the bits for a reduced copy and a transparency mask
        and max(page.size) > min(first / 2 + 1, 256)  # some writers leave a thumbnail unmarked
        for page in islice(ImageSequence.Iterator(image), 1, MOST_PREVIEWS)
    )


def _bit_depth(image: Image.Image, data: bytes) -> int:
    """Bits per sample, from the header: Pillow's mode does not tell them for colour."""
    if image.format == "PNG":
        return data[24]  # in IHDR
    if image.format == "TIFF":
        return 16 if np.max(image.getexif().get(TIFF_BITS_PER_SAMPLE, 8)) > 8 else 8  # OpenCV widens 10 to 14 bits
    if image.format == "JPEG2000":
        return (data[data.index(b"\xff\x4f\xff\x51") + 42] & 0x7F) + 1  # Ssiz of the first component
    if isinstance(image, PpmImageFile) and image.tile[0][0].startswith("ppm") and isinstance(image.tile[0][3], tuple):
        return int(image.tile[0][3][-1]).bit_length()  # of the header's maxval
    return 16 if image.mode.startswith(("I", "F")) else 8


def _to_rgb(image: Image.Image) -> Image.Image:
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    rgba = np.asarray(image.convert("RGBA"))
    shown = rgba[..., 3:] > 0
    return Image.fromarray(rgba[..., :3] * shown if shown.any() else rgba[..., :3])  # a cut-out gets a black surround


def _decode_dicom(path: Path | str, data: bytes) -> Image.Image:
    import pydicom

    from glaucoma_fusion.data.dicom_pixels import dicom_pixels

    dataset = pydicom.dcmread(io.BytesIO(data))
    if "PixelData" not in dataset:
        raise UnreadableImage(path, "DICOM file without an image")
    if dataset.Rows * dataset.Columns > MAX_PIXELS:
        raise UnreadableImage(path, TOO_MANY_PIXELS)
    if int(dataset.get("NumberOfFrames") or 1) > 1:
        raise UnreadableImage(path, SEVERAL_PICTURES)
    return Image.fromarray(dicom_pixels(path, dataset)).convert("RGB")


def _halvings(size: tuple[int, int], longest: int | None) -> int:
    """The factor, among those of a JPEG decoder, that leaves at least `longest` pixels."""
    return next((factor for factor in JPEG_FACTORS if longest and math.ceil(max(size) / factor) >= longest), 1)


def _shrink(image: Image.Image, size: tuple[int, int], longest: int | None) -> Image.Image:
    if longest is None or max(size) <= longest:
        return image
    if image.size == size:
        image = image.reduce(_halvings(size, longest))  # as a JPEG's decoder does, so that twins agree
    width, height = (max(round(side * longest / max(size)), 1) for side in size)
    return image.resize((width, height), Image.Resampling.BICUBIC)


def _is_grey(pixels: np.ndarray) -> bool:
    """True if all but a coloured caption's worth of pixels have three nearly equal channels."""
    red, green, blue = pixels[::8, ::8].astype(np.int16).transpose(2, 0, 1)
    return bool(np.mean((abs(red - green) > 4) | (abs(green - blue) > 4)) < 0.02)
