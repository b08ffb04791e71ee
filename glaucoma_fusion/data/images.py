"""The one way from an image file to pixels: upright 8-bit RGB, however the file was saved."""

import hashlib
import io
import math
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from glaucoma_fusion.data.samples import Eye
from glaucoma_fusion.errors import UnreadableImage

WORKING_SIDE = 1024
MAX_PIXELS = 80_000_000
MAX_FILE_BYTES = 500_000_000
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF", "PPM", "JPEG2000")

TOO_MANY_PIXELS = f"over the limit of {MAX_PIXELS // 10**6} megapixels"
TIFF_BITS_PER_SAMPLE, TIFF_PLANES = 258, 284
ANONYMOUS_IDS = {"", "anon", "anonymous", "anonymized", "anonymised", "unknown", "none"}
DICOM_EYES: dict[str, Eye] = {"L": "left", "R": "right"}

# MAX_PIXELS is below Pillow's own bound, so its warning would only repeat our refusal.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


@dataclass(frozen=True, eq=False)
class Photo:
    pixels: np.ndarray  # uint8 (height, width, 3), upright RGB, perhaps smaller than the original
    width: int  # of the upright original
    height: int
    grey: bool = False
    digest: str = ""  # SHA-256 of the file
    patient: str | None = None  # a hash of DICOM's patient id, good for grouping only
    eye: Eye | None = None

    @property
    def scale(self) -> float:
        """Pixels of the original per pixel of `pixels`."""
        return max(self.width, self.height) / max(self.pixels.shape[:2])


def read_photo(path: Path | str, longest: int | None = WORKING_SIDE) -> Photo:
    """Read a photograph, shrunk to at most `longest` pixels a side. Raises UnreadableImage."""
    data = read_file(path)
    patient, eye = None, None
    try:
        if data[128:132] == b"DICM":
            image, patient, eye = _decode_dicom(path, data)
            size = image.size
        else:
            image, size = _decode(path, data, longest)
    except (UnreadableImage, MemoryError):
        raise
    except Exception as error:  # decoders raise many types on damaged files
        raise UnreadableImage(path, "damaged or truncated image") from error
    pixels = np.array(_shrink(image, size, longest))
    return Photo(pixels, *size, _is_grey(pixels), hashlib.sha256(data).hexdigest(), patient, eye)


def read_file(path: Path | str) -> bytes:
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
    image = open_image(path, data)
    if _is_deep(image, data):
        if len(image.getbands()) > 1 and image.format == "TIFF" and image.getexif().get(TIFF_PLANES) == 2:
            raise UnreadableImage(path, "16-bit TIFF with separate colour planes: save it interleaved, or as PNG")
        import cv2  # Pillow keeps only the high byte of colour samples, which ruins 12-bit data

        samples = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
        if samples is None:
            raise ValueError("OpenCV cannot decode the file")
        image = Image.fromarray(_to_8_bits(samples[..., ::-1] if samples.ndim == 3 else samples)).convert("RGB")
        return image, image.size
    size = image.size
    factor = _halvings(size, longest)
    image.draft(None, (max(size[0] // factor, 1), max(size[1] // factor, 1)))
    stored = image.size
    ImageOps.exif_transpose(image, in_place=True)
    return _to_rgb(image), size if image.size == stored else (size[1], size[0])


def _is_deep(image: Image.Image, data: bytes) -> bool:
    if image.format == "PNG":
        return data[24] == 16  # IHDR's bit depth
    if image.format == "TIFF":
        return bool(np.max(image.getexif().get(TIFF_BITS_PER_SAMPLE, 8)) > 8)
    return image.mode.startswith(("I", "F"))


def _to_8_bits(samples: np.ndarray, bits: int = 16) -> np.ndarray:
    """Cameras put 10, 12 or 14 bits into 16 without saying so: the brightest sample tells how many."""
    if samples.dtype.kind == "f":
        samples = np.nan_to_num(samples)
        samples = np.rint(samples * 255 if samples.max() <= 1.5 else samples)
    samples = samples.clip(0, 65535).astype(np.uint16) if samples.dtype != np.uint16 else samples
    peak = int(samples.max())
    if bits == 16:
        probe = samples[::4, ::4]
        widened = peak > 255 and (not (probe % 257).any() or not (probe % 256).any())  # from 8 bits, however dark
        bits = 16 if widened else next(depth for depth in (8, 10, 12, 14, 16) if peak < 2**depth)
    return (samples >> max(bits - 8, 0)).clip(0, 255).astype(np.uint8)


def _to_rgb(image: Image.Image) -> Image.Image:
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    rgba = np.asarray(image.convert("RGBA"))
    shown = rgba[..., 3:] > 0
    return Image.fromarray(rgba[..., :3] * shown if shown.any() else rgba[..., :3])  # a cut-out gets a black surround


def _decode_dicom(path: Path | str, data: bytes) -> tuple[Image.Image, str | None, Eye | None]:
    import pydicom
    from pydicom.pixels import apply_color_lut, get_decoder, pixel_array

    dataset = pydicom.dcmread(io.BytesIO(data))
    if "PixelData" not in dataset:
        raise UnreadableImage(path, "DICOM file without an image")
    if dataset.Rows * dataset.Columns > MAX_PIXELS:
        raise UnreadableImage(path, TOO_MANY_PIXELS)
    if int(dataset.get("NumberOfFrames") or 1) > 1:
        raise UnreadableImage(path, "DICOM file with several frames")
    syntax = dataset.file_meta.TransferSyntaxUID
    if not get_decoder(syntax).is_available:
        raise UnreadableImage(path, f"no decoder for this DICOM compression ({syntax.keyword}): install python-gdcm")
    samples, bits = pixel_array(dataset), int(dataset.BitsStored)  # pydicom turns YBR into RGB
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        samples, bits = apply_color_lut(samples, dataset), 16
    samples = samples if samples.dtype == np.uint8 else _to_8_bits(samples, bits)
    if dataset.PhotometricInterpretation == "MONOCHROME1":
        samples = 255 - samples
    identifier = str(dataset.get("PatientID") or "").strip()
    patient = None if identifier.lower() in ANONYMOUS_IDS else hashlib.sha256(identifier.encode()).hexdigest()[:16]
    side = str(dataset.get("ImageLaterality") or dataset.get("Laterality") or "").strip().upper()
    return Image.fromarray(samples).convert("RGB"), patient, DICOM_EYES.get(side)


def _halvings(size: tuple[int, int], longest: int | None) -> int:
    """The factor, among those of a JPEG decoder, that leaves at least `longest` pixels."""
    return next((factor for factor in (8, 4, 2) if longest and math.ceil(max(size) / factor) >= longest), 1)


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
