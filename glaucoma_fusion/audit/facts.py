"""What the audit keeps of each photograph."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import cv2

from glaucoma_fusion.audit.signatures import Signature, signature
from glaucoma_fusion.data.fingerprints import Fingerprint, fingerprint
from glaucoma_fusion.data.images import Photo


@dataclass(frozen=True)
class ImageFacts:
    """They depend on the file's bytes alone, so they can be cached by its digest."""

    digest: str
    width: int
    height: int
    grey: bool
    colour: tuple[float, ...]  # mean red, green and blue, 0 to 255
    fingerprint: Fingerprint  # of the whole picture
    signature: Signature = field(default_factory=Signature)  # of the eye in it

    def to_json(self) -> dict[str, Any]:
        texts = {"fingerprint": self.fingerprint.to_text(), "signature": self.signature.to_text()}
        return asdict(self) | {"colour": list(self.colour), **texts}

    @classmethod
    def from_json(cls, value: Mapping[str, Any]) -> "ImageFacts":
        parsed = {
            "colour": tuple(value["colour"]),
            "fingerprint": Fingerprint.from_text(value["fingerprint"]),
            "signature": Signature.from_text(value["signature"]),
        }
        return cls(**{**value, **parsed})


def inspect(photo: Photo) -> ImageFacts:
    colour = tuple(round(value, 2) for value in cv2.mean(photo.pixels)[:3])
    return ImageFacts(
        photo.digest, photo.width, photo.height, photo.grey, colour, fingerprint(photo), signature(photo.pixels)
    )
