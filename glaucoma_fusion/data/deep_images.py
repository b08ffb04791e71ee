"""Images of more than 8 bits a sample. OpenCV decodes them all, since Pillow keeps only 8 bits of a colour sample."""

import numpy as np


def decode_deep(data: bytes) -> np.ndarray:
    """The samples as stored: (height, width, 3) in RGB, or (height, width)."""
    import cv2

    samples = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    if samples is None:
        raise ValueError("OpenCV cannot decode the file")
    return samples[..., ::-1] if samples.ndim == 3 else samples


def to_8_bits(samples: np.ndarray, bits: int = 16) -> np.ndarray:
    """Scale samples of `bits` bits to uint8.

    Cameras put 10, 12 or 14 bits into 16 without saying so. For 16, the brightest sample therefore tells how many.
    """
    if samples.dtype == np.uint8:
        return samples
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
