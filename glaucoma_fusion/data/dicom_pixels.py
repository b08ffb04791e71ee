"""The samples of a DICOM photograph, in RGB or grey."""

import io
from pathlib import Path

import numpy as np
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import get_frame
from pydicom.pixels import apply_color_lut, convert_color_space, get_decoder, pixel_array

from glaucoma_fusion.data.deep_images import decode_deep, to_8_bits
from glaucoma_fusion.errors import UnreadableImage

JPEG = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
RGB_COMPONENTS = (b"RGB", b"rgb")


def dicom_pixels(path: Path | str, dataset: Dataset) -> np.ndarray:
    """The only frame as uint8, (height, width, 3) or (height, width)."""
    syntax, bits = dataset.file_meta.TransferSyntaxUID, int(dataset.BitsStored)
    colours = dataset.PhotometricInterpretation
    if syntax in JPEG and bits == 8 and dataset.SamplesPerPixel == 3:
        return _colour_jpeg(_stream(path, dataset), colours)
    if syntax in uid.JPEG2000TransferSyntaxes and dataset.SamplesPerPixel == 3:
        # pydicom's Pillow plugin reads neither deep colour nor HTJ2K.
        samples = to_8_bits(decode_deep(_stream(path, dataset)), bits)
        return convert_color_space(samples, "YBR_FULL", "RGB") if colours.startswith("YBR_FULL") else samples
    if syntax in uid.JPEG2000TransferSyntaxes and not get_decoder(syntax).is_available:
        samples = decode_deep(_stream(path, dataset))
    else:
        _require_decoder(path, syntax, bits)
        samples = pixel_array(dataset)  # turns YBR into RGB
    if colours == "PALETTE COLOR":
        samples, bits = apply_color_lut(samples, dataset), 16
    samples = to_8_bits(samples, bits)
    return 255 - samples if colours == "MONOCHROME1" else samples


def _stream(path: Path | str, dataset: Dataset) -> bytes:
    """The compressed frame, once its size is known to be the header's, which was held to the pixel limit."""
    stream = get_frame(dataset.PixelData, 0, number_of_frames=1)
    if Image.open(io.BytesIO(stream), formats=["JPEG", "JPEG2000"]).size != (dataset.Columns, dataset.Rows):
        raise UnreadableImage(path, "damaged DICOM file: its image is not of the size that its header gives")
    return stream


def _colour_jpeg(stream: bytes, colours: str) -> np.ndarray:
    """Convert to RGB exactly once. The stream's own markers say what it holds; without any, the DICOM header does."""
    image = Image.open(io.BytesIO(stream), formats=["JPEG"])
    components = bytes(layer[0] for layer in image.layer)  # type: ignore[attr-defined]
    marked = "jfif" in image.info or "adobe_transform" in image.info or components in RGB_COMPONENTS
    if colours == "RGB" and not marked:
        image.draft("YCbCr", image.size)  # the samples as stored, which libjpeg would take for YCbCr
    samples = np.asarray(image)
    if colours.startswith("YBR") and image.info.get("adobe_transform") == 0 and "jfif" not in image.info:
        # Transform 0 says only that the encoder converted nothing: it was handed YBR, unless it names R, G and B.
        return samples if components in RGB_COMPONENTS else convert_color_space(samples, "YBR_FULL", "RGB")
    return samples


def _require_decoder(path: Path | str, syntax: uid.UID, bits: int) -> None:
    try:
        decoder = get_decoder(syntax)
    except NotImplementedError as error:
        raise UnreadableImage(path, f"no decoder exists for this DICOM compression ({syntax.name})") from error
    usable, missing = set(decoder.available_plugins), decoder.missing_dependencies
    if syntax == uid.JPEGExtended12Bit and bits > 8:  # these two read only its 8-bit form
        usable -= {"pillow", "gdcm"}
        missing = [line for line in missing if line.startswith("pylibjpeg")]
    if syntax.is_compressed and not usable:
        packages = ", or ".join(line.partition(" - requires ")[2] for line in missing)
        raise UnreadableImage(path, f"no decoder for this DICOM compression ({syntax.keyword}): install {packages}")
