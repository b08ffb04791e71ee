"""The training photographs, each decoded and preprocessed once. Their crops wait in the cache, not in memory."""

import hashlib
import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from glaucoma_fusion.anatomy.model_files import pin_of
from glaucoma_fusion.audit.facts import ImageFacts, inspect
from glaucoma_fusion.data.images import read_file, read_photo
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.errors import GfuseError, UnreadableImage
from glaucoma_fusion.preprocessing.cases import preprocess
from glaucoma_fusion.preprocessing.views import CROP_SIDE, Findings, Frame, Framing, View
from glaucoma_fusion.system.cache import Cache, code_version, key_of
from glaucoma_fusion.system.cluster import Cluster
from glaucoma_fusion.system.progress import track
from glaucoma_fusion.system.threads import in_threads

SCREEN_FAILS_FROM = 0.5  # share of refused pictures from which the data, not single files, is of another kind
KIND_FROM = 0.05  # share of the pictures from which a kind counts as learned


@dataclass(frozen=True)
class ImageRecord:
    digest: str
    facts: ImageFacts
    findings: Findings


class TrainingImages:
    def __init__(self, samples: Sequence[Sample], records: Sequence[ImageRecord], framing: Framing) -> None:
        self.samples, self.records = samples, records
        all_findings = [record.findings for record in records]
        kinds = Counter(findings.kind for findings in all_findings)
        self.framing = replace(
            framing,
            screened=sum(not findings.is_fundus for findings in all_findings) < SCREEN_FAILS_FROM * len(records),
            kinds=tuple(sorted(kind for kind, count in kinds.items() if count >= KIND_FROM * len(records))),
        )
        self._cache = Cache()

    def __len__(self) -> int:
        return len(self.records)

    def refusal(self, row: int, view: View) -> str | None:
        return self.framing.refusal(self.records[row].findings, view)

    def usable(self, view: View) -> np.ndarray:
        return np.array([self.refusal(row, view) is None for row in range(len(self))])

    def key(self, row: int, view: View) -> str:
        return _crop_key(self.records[row], view)

    def crop(self, row: int, view: View) -> np.ndarray:
        """Before `Framing.finish`."""
        record, path = self.records[row], self.samples[row].path
        payload = self._cache.get(self.key(row, view))
        if payload is None:
            photo = read_photo(path)
            if photo.digest != record.digest:
                raise GfuseError(f"{path} changed during the training. Put it back, or train into a new folder.")
            payload = self.framing.crop(photo.pixels, record.findings.frames[view], view).tobytes()
            self._cache.put(self.key(row, view), payload)
        return np.frombuffer(payload, np.uint8).reshape(CROP_SIDE, CROP_SIDE, 3)


def preprocess_each(
    samples: Sequence[Sample], framing: Framing, views: Collection[View], cluster: Cluster | None = None
) -> list[ImageRecord | str]:
    """For each sample a record, or why it cannot be read. The crops of `views` are cached on the way."""
    records = (
        cluster.in_parts(_listed, samples, "cpu", framing, views) if cluster else _records(samples, framing, views)
    )
    return list(track(records, "preprocessing photographs", len(samples)))


def _listed(samples: Sequence[Sample], framing: Framing, views: Collection[View]) -> list[ImageRecord | str]:
    return list(_records(samples, framing, views))


def _records(samples: Sequence[Sample], framing: Framing, views: Collection[View]) -> Iterator[ImageRecord | str]:
    store, version = (
        Cache(),
        (code_version("data", "anatomy", "audit", "preprocessing"), pin_of(framing.anatomy).digest),
    )

    def record_of(sample: Sample) -> ImageRecord | str:
        try:
            key = key_of(
                "record", version, hashlib.sha256(read_file(sample.path)).hexdigest(), sample.eye, framing.scale
            )
        except UnreadableImage as error:
            return error.reason
        if payload := store.get(key):
            return _from_json(payload)
        case = preprocess(sample, framing)
        if not case.photo or not case.findings:
            return str(case.refusal)
        record = ImageRecord(case.photo.digest, inspect(case.photo), case.findings)
        for view in case.findings.frames.keys() & views:
            store.put(
                _crop_key(record, view), framing.crop(case.photo.pixels, case.findings.frames[view], view).tobytes()
            )
        store.put(
            key,
            json.dumps(
                [record.digest, record.facts.to_json(), asdict(record.findings)], default=np.ndarray.tolist
            ).encode(),
        )
        return record

    return in_threads(record_of, samples)


def preprocess_all(
    samples: Sequence[Sample], framing: Framing, views: Collection[View], cluster: Cluster | None = None
) -> list[ImageRecord]:
    results = preprocess_each(samples, framing, views, cluster)
    refuse_unreadable({s.image: r for s, r in zip(samples, results, strict=True) if isinstance(r, str)})
    return [record for record in results if isinstance(record, ImageRecord)]


def refuse_unreadable(reasons: Mapping[str, str]) -> None:
    if faults := [f"  {image}: {reason}" for image, reason in reasons.items()]:
        raise GfuseError("\n".join([f"{len(faults)} of the images cannot be read. Mend or remove them:", *faults]))


def _crop_key(record: ImageRecord, view: View) -> str:
    frame = record.findings.frames[view]
    return key_of("crop", record.digest, view, round(frame.x), round(frame.y), round(frame.side), CROP_SIDE)


def _from_json(payload: bytes) -> ImageRecord:
    digest, facts, findings = json.loads(payload)
    frames = {view: Frame(**frame) for view, frame in findings["frames"].items()}
    features = findings["fundus_features"] and np.array(findings["fundus_features"], np.float32)
    return ImageRecord(
        digest, ImageFacts.from_json(facts), Findings(**{**findings, "frames": frames, "fundus_features": features})
    )
