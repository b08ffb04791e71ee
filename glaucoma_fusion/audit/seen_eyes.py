"""The eyes that a model learned from, kept without their photographs."""

from collections.abc import Iterable
from pathlib import Path

from glaucoma_fusion.anatomy.model_files import DEFAULT_FOLDER, FUNDUS_SEEN_FILE
from glaucoma_fusion.audit.facts import ImageFacts
from glaucoma_fusion.audit.matching import SignatureIndex
from glaucoma_fusion.audit.signatures import Signature
from glaucoma_fusion.data.fingerprints import Fingerprint, FingerprintIndex
from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.system.storage import read_json, write_json


class SeenEyes:
    """Safe to ask from several threads."""

    def __init__(self, fingerprints: Iterable[Fingerprint], signatures: Iterable[Signature]) -> None:
        # Sorted, so that an entry's place tells nothing of its file or label.
        self._fingerprints = sorted(set(fingerprints), key=lambda each: each.bits)
        self._signatures = sorted(set(signatures), key=lambda each: each.data)
        self._by_fingerprint = FingerprintIndex(self._fingerprints)
        self._by_signature = SignatureIndex(self._signatures)

    @classmethod
    def from_facts(cls, facts: Iterable[ImageFacts]) -> "SeenEyes":
        """Of the photographs that `inspect` gave these facts for."""
        listed = list(facts)
        return cls((each.fingerprint for each in listed), (each.signature for each in listed))

    @classmethod
    def load(cls, path: Path) -> "SeenEyes":
        stored = read_json(path)
        if isinstance(stored, list):  # as runs were first written
            stored = {"fingerprints": stored, "signatures": []}
        try:
            return cls(
                map(Fingerprint.from_text, stored["fingerprints"]), map(Signature.from_text, stored["signatures"])
            )
        except (KeyError, TypeError, ValueError) as error:
            raise GfuseError(f"{path} is damaged: {error}") from error

    def save(self, path: Path) -> None:
        """Write a JSON file."""
        fingerprints = [each.to_text() for each in self._fingerprints]
        write_json(path, {"fingerprints": fingerprints, "signatures": [each.to_text() for each in self._signatures]})

    def contains(self, facts: ImageFacts) -> bool:
        """Whether this is one of the photographs, a copy of one, or a second photograph of one of the eyes."""
        return self._by_fingerprint.find(facts.fingerprint) is not None or self._by_signature.contains(facts.signature)


def seen_by_anatomy(folder: Path | None = None) -> SeenEyes:
    """The eyes that the fundus network in this folder of weights learned from; none if it holds U-Net segmenters."""
    path = Path(folder or DEFAULT_FOLDER, FUNDUS_SEEN_FILE)
    return SeenEyes.load(path) if path.is_file() else SeenEyes((), ())
