import hashlib
import io
import struct
import tracemalloc
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.encaps import encapsulate
from pydicom.pixels import convert_color_space, get_decoder
from pydicom.uid import JPEG2000Lossless, JPEGBaseline8Bit, JPEGExtended12Bit, JPEGLSLossless, generate_uid

from glaucoma_fusion.audit.facts import inspect
from glaucoma_fusion.data import images
from glaucoma_fusion.data.images import read_photo
from glaucoma_fusion.data.phantom import draw_eye
from glaucoma_fusion.errors import UnreadableImage

LOSSLESS_JP2 = [cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, 1000]


def difference(first, second):
    return np.abs(first.astype(int) - second).mean()


def orientation(value):
    exif = Image.Exif()
    exif[0x0112] = value
    return exif


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.png", "RGBA", {}),
        ("a.bmp", "RGB", {}),
        ("a.tif", "CMYK", {}),
        ("a.TIFF", "RGB", {"compression": "tiff_lzw"}),
        ("a.webp", "RGB", {"lossless": True}),
        ("really_png.JPG", "RGB", {"format": "PNG"}),
    ],
)
def test_lossless_twins_give_the_same_pixels(tmp_path, eye, name, mode, options):
    Image.fromarray(eye).convert(mode).save(tmp_path / name, **options)
    photo = read_photo(tmp_path / name)
    assert np.array_equal(photo.pixels, eye)
    assert (photo.width, photo.height, photo.scale, photo.grey) == (192, 128, 1, False)
    assert photo.digest == hashlib.sha256((tmp_path / name).read_bytes()).hexdigest()


def test_palette_and_cmyk_jpeg_keep_their_colours(tmp_path, eye):
    Image.fromarray(eye).quantize().save(tmp_path / "a.png")
    Image.fromarray(eye).convert("CMYK").save(tmp_path / "a.jpg", quality=98)
    assert difference(read_photo(tmp_path / "a.png").pixels, eye) < 2
    assert difference(read_photo(tmp_path / "a.jpg").pixels, eye) < 2


def test_transparent_surround_is_black(tmp_path, eye):
    lit = eye.any(axis=2, keepdims=True)
    Image.fromarray(np.dstack([np.where(lit, eye, 255), lit * 255]).astype(np.uint8)).save(tmp_path / "a.png")
    assert np.array_equal(read_photo(tmp_path / "a.png").pixels, eye)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pnm", ".jp2"])
@pytest.mark.parametrize("factor", [257, 256, 4095 / 255, 16, 4, 1])
def test_deep_images_equal_their_8_bit_twin(tmp_path, eye, suffix, factor):
    deep = np.rint(eye * float(factor)).astype(np.uint16)
    options = LOSSLESS_JP2 if suffix == ".jp2" else []
    cv2.imwrite(str(tmp_path / f"colour{suffix}"), deep[..., ::-1], options)
    cv2.imwrite(str(tmp_path / f"grey{suffix}"), deep[..., 0], options)
    assert np.array_equal(read_photo(tmp_path / f"colour{suffix}").pixels, eye)
    grey = read_photo(tmp_path / f"grey{suffix}")
    assert grey.grey
    assert np.array_equal(grey.pixels, eye[..., [0, 0, 0]])


def test_dark_16_bit_image_is_not_brightened(tmp_path, eye):
    cv2.imwrite(str(tmp_path / "a.png"), (eye // 8).astype(np.uint16)[..., ::-1] * 257)
    assert np.array_equal(read_photo(tmp_path / "a.png").pixels, eye // 8)


@pytest.mark.parametrize("kind", ["alpha", "turned"])
def test_scientific_tiffs_equal_their_twin(tmp_path, eye, kind):
    deep = eye.astype(np.uint16) * 257
    samples, options = {
        "alpha": (np.dstack([deep, np.full_like(deep[..., 0], 65535)]), {"extrasamples": ["unassalpha"]}),
        "turned": (np.rot90(deep), {"extratags": [(0x0112, "H", 1, 6)]}),
    }[kind]
    tifffile.imwrite(tmp_path / "a.tif", samples, photometric="rgb", **options)
    assert np.array_equal(read_photo(tmp_path / "a.tif").pixels, eye)


def test_float_tiff_is_scaled_and_planar_tiff_is_refused_rather_than_scrambled(tmp_path, eye):
    tifffile.imwrite(tmp_path / "a.tif", eye[..., 1].astype(np.float32) / 255)
    assert np.array_equal(read_photo(tmp_path / "a.tif").pixels[..., 1], eye[..., 1])
    tifffile.imwrite(tmp_path / "b.tif", eye.transpose(2, 0, 1).astype(np.uint16), photometric="rgb")
    with pytest.raises(UnreadableImage, match="separate colour planes"):
        read_photo(tmp_path / "b.tif")


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize(("value", "store"), [(6, np.rot90), (3, lambda a: a[::-1, ::-1]), (2, np.fliplr)])
def test_exif_rotation_is_undone(tmp_path, eye, suffix, value, store):
    options = {"quality": 98, "subsampling": 0} if suffix == ".jpg" else {}
    Image.fromarray(store(eye)).save(tmp_path / f"a{suffix}", exif=orientation(value), **options)
    assert difference(read_photo(tmp_path / f"a{suffix}").pixels, eye) < 1.5
    small = read_photo(tmp_path / f"a{suffix}", longest=48)
    assert (small.width, small.height, small.pixels.shape, small.scale) == (192, 128, (32, 48, 3), 4)


def test_large_jpeg_and_its_png_twin_nearly_agree(tmp_path):
    Image.fromarray(draw_eye(2, size=(701, 467)).pixels).save(tmp_path / "a.jpg", quality=92)
    Image.open(tmp_path / "a.jpg").save(tmp_path / "a.png")
    jpeg, png = (read_photo(tmp_path / name, longest=300) for name in ("a.jpg", "a.png"))
    assert jpeg.pixels.shape == png.pixels.shape == (200, 300, 3)
    assert difference(jpeg.pixels, png.pixels) < 0.7


def dicom(path, pixels, stream=None, syntax=JPEGBaseline8Bit, **fields):
    data = Dataset()
    data.file_meta = FileMetaDataset()
    data.SOPClassUID, data.SOPInstanceUID = "1.2.840.10008.5.1.4.1.1.77.1.5.1", generate_uid()
    data.PatientName, data.PatientBirthDate, data.PatientID = "Doe^Jane", "19500102", "HOSP-4711"
    data.set_pixel_data(pixels, "RGB" if pixels.ndim == 3 else "MONOCHROME2", fields.pop("bits", 8))
    if stream:
        data.PixelData = encapsulate([stream])
        data["PixelData"].VR = "OB"
        data.file_meta.TransferSyntaxUID = syntax
    data.update(fields)
    data.save_as(path, enforce_file_format=True)
    return read_photo(path)


def test_dicom_has_the_right_colours(tmp_path, eye):
    assert np.array_equal(dicom(tmp_path / "a.dcm", eye).pixels, eye)
    assert np.array_equal(dicom(tmp_path / "b.dcm", eye.astype(np.uint16) * 16, bits=12).pixels, eye)
    inverted = dicom(tmp_path / "d.dcm", 255 - eye[..., 1], PhotometricInterpretation="MONOCHROME1")
    assert np.array_equal(inverted.pixels[..., 0], eye[..., 1])


def test_dicom_gives_the_eye_but_no_identity(tmp_path, eye):
    left, right = dicom(tmp_path / "a.dcm", eye, ImageLaterality="L"), dicom(tmp_path / "b.dcm", eye, Laterality="R")
    assert (left.eye, right.eye) == ("left", "right")
    assert not any(secret in f"{left} {inspect(left).to_json()}" for secret in ("Doe", "19500102", "HOSP-4711"))


@pytest.mark.parametrize(
    ("fields", "reason"), [({"Rows": 50000, "Columns": 50000}, "80 mega"), ({"NumberOfFrames": 9}, "frames")]
)
def test_oversized_dicom_is_refused(tmp_path, eye, fields, reason):
    with pytest.raises(UnreadableImage, match=reason):
        dicom(tmp_path / "a.dcm", eye, **fields)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [50_000, 10_000])
def test_huge_header_is_refused_in_little_memory(tmp_path, eye, side):
    Image.fromarray(eye).save(tmp_path / "a.png")
    data = bytearray((tmp_path / "a.png").read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    tracemalloc.start()
    with pytest.raises(UnreadableImage, match="limit of 80 megapixels"):
        read_photo(tmp_path / "a.png")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


def test_unreadable_files_give_their_reason(tmp_path, monkeypatch):
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "text.jpg").write_text("hello")
    (tmp_path / "large.jpg").write_bytes(bytes(2_000_001))
    monkeypatch.setattr(images, "MAX_FILE_BYTES", 2_000_000)
    reasons = {"empty.jpg": "empty", "text.jpg": "not an image", "no.jpg": "not found", "large.jpg": "limit of 2 MB"}
    for name, reason in reasons.items():
        with pytest.raises(UnreadableImage, match=f"{name}: .*{reason}"):
            read_photo(tmp_path / name)


@given(kind=st.sampled_from(["JPEG", "PNG", "BMP", "WEBP", "TIFF"]), share=st.floats(0, 0.95))
def test_truncated_file_is_never_read_as_a_picture(tmp_path_factory, eye, kind, share):
    path = tmp_path_factory.getbasetemp() / "cut"
    Image.fromarray(eye).save(path, kind)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(UnreadableImage):
        read_photo(path)


def jpeg(pixels, stored, markers):
    """A JPEG stream whose components hold `stored` samples and are numbered 1 to 3, unless `markers` has "ids"."""
    stream = io.BytesIO()
    samples = convert_color_space(pixels, "RGB", "YBR_FULL") if stored == "YBR" else pixels
    Image.frombytes("YCbCr", pixels.shape[1::-1], samples.tobytes()).save(stream, "JPEG", quality=98, subsampling=0)
    jfif, rest = stream.getvalue()[2:20], bytearray(stream.getvalue()[20:])
    if "ids" in markers:
        frame, scan = rest.index(b"\xff\xc0\x00\x11"), rest.index(b"\xff\xda\x00\x0c")
        rest[frame + 10 : frame + 17 : 3] = rest[scan + 5 : scan + 10 : 2] = b"RGB"
    adobe = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00" + bytes([stored == "YBR"])
    return b"\xff\xd8" + jfif * ("jfif" in markers) + adobe * ("adobe" in markers) + bytes(rest)


@pytest.mark.parametrize(
    ("stored", "markers", "tag"),
    [
        *(("YBR", markers, tag) for markers in ("jfif", "adobe", "jfif adobe") for tag in ("YBR_FULL_422", "RGB")),
        *(("RGB", markers, tag) for markers in ("ids", "ids adobe") for tag in ("YBR_FULL_422", "RGB")),
        ("YBR", "", "YBR_FULL"),
        ("RGB", "", "RGB"),
        ("RGB", "adobe", "RGB"),
    ],
)
def test_jpeg_in_dicom_is_converted_to_rgb_once(tmp_path, eye, stored, markers, tag):
    photo = dicom(tmp_path / "a.ima", eye, jpeg(eye, stored, markers), PhotometricInterpretation=tag)
    assert difference(photo.pixels, eye) < 2


@pytest.mark.parametrize(("bits", "factor"), [(8, 1), (12, 16), (16, 257)])
def test_jpeg_2000_in_dicom_equals_its_twin(tmp_path, eye, bits, factor):
    samples = eye.astype(np.uint8 if bits == 8 else np.uint16) * factor
    file = cv2.imencode(".jp2", samples[..., ::-1], LOSSLESS_JP2)[1].tobytes()
    stream = file[file.index(b"\xff\x4f\xff\x51") :]
    assert np.array_equal(dicom(tmp_path / "a.dcm", samples, stream, JPEG2000Lossless, bits=bits).pixels, eye)


@pytest.mark.parametrize("syntax", [JPEGExtended12Bit, JPEGLSLossless])
def test_dicom_without_a_decoder_names_one_that_reads_it(tmp_path, eye, syntax):
    if set(get_decoder(syntax).available_plugins) - {"pillow"}:
        pytest.skip("a decoder is installed")
    with pytest.raises(UnreadableImage, match=r"no decoder .* install .*pylibjpeg-libjpeg") as refusal:
        dicom(tmp_path / "a.dcm", eye.astype(np.uint16), jpeg(eye, "YBR", "jfif"), syntax, bits=12)
    assert ("gdcm" in refusal.value.reason) == (syntax == JPEGLSLossless)


def test_ppm_is_scaled_by_its_stated_depth(tmp_path, eye):
    dark = eye // 8
    (tmp_path / "a.ppm").write_bytes(b"P6\n# camera\n192 128\n4095\n" + (dark * np.uint16(16)).astype(">u2").tobytes())
    assert np.array_equal(read_photo(tmp_path / "a.ppm").pixels, dark)


@pytest.mark.parametrize("name", ["a.tif", "a.gif", "a.png", "a.webp"])
def test_file_with_two_photographs_is_refused(tmp_path, eye, name):
    Image.fromarray(eye).save(tmp_path / name, save_all=True, append_images=[Image.fromarray(eye[:, ::-1])])
    with pytest.raises(UnreadableImage, match="several pages or frames"):
        read_photo(tmp_path / name)


@pytest.mark.parametrize(("step", "subfiletype"), [(1, 1), (4, 0)])
def test_tiff_with_a_preview_is_one_photograph(tmp_path, eye, step, subfiletype):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(eye)
        file.write(eye[::step, ::step], subfiletype=subfiletype)
    assert np.array_equal(read_photo(tmp_path / "a.tif").pixels, eye)


@pytest.mark.parametrize(("name", "tags"), [("a.dng", []), ("a.tif", []), ("b.tif", [(50706, "B", 4, (1, 4, 0, 0))])])
def test_raw_file_is_not_read_from_its_thumbnail(tmp_path, eye, name, tags):
    with tifffile.TiffWriter(tmp_path / name) as file:
        file.write(eye[::2, ::2], subfiletype=1, subifds=1, extratags=tags)
        file.write(eye[..., 1].astype(np.uint16), photometric="minisblack")
    with pytest.raises(UnreadableImage, match="raw file: export"):
        read_photo(tmp_path / name)
