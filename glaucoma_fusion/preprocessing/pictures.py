"""The training photographs, each decoded and examined once. Their crops wait in the cache, not in memory."""

import hashlib
import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from glaucoma_fusion.anatomy.weights import pin_of
from glaucoma_fusion.audit.auditing import ImageFacts, inspect
from glaucoma_fusion.data.images import read_file, read_photo
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.errors import GfuseError, UnreadableImage
from glaucoma_fusion.preprocessing.cases import examine
from glaucoma_fusion.preprocessing.views import CROP_SIDE, Frame, Framing, Sighting, View
from glaucoma_fusion.system.cache import Cache, code_version, key_of
from glaucoma_fusion.system.cluster import Cluster
from glaucoma_fusion.system.progress import track
from glaucoma_fusion.system.threads import in_threads

SCREEN_FAILS_FROM = 0.5  # share of refused pictures from which the data, not single files, is of another kind
KIND_FROM = 0.05  # share of the pictures from which a kind counts as learned


@dataclass(frozen=True)
class Record:
    digest: str
    facts: ImageFacts
    sighting: Sighting


class Pictures:
    def __init__(self, samples: Sequence[Sample], records: Sequence[Record], framing: Framing) -> None:
        self.samples, self.records = samples, records
        sightings = [record.sighting for record in records]
        kinds = Counter(sighting.kind for sighting in sightings)
        self.framing = replace(
            framing,
            screened=sum(not sighting.is_fundus for sighting in sightings) < SCREEN_FAILS_FROM * len(records),
            kinds=tuple(sorted(kind for kind, count in kinds.items() if count >= KIND_FROM * len(records))),
        )
        self._cache = Cache()

    def __len__(self) -> int:
        return len(self.records)

    def refusal(self, row: int, view: View) -> str | None:
        return self.framing.refusal(self.records[row].sighting, view)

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
            payload = self.framing.crop(photo.pixels, record.sighting.frames[view], view).tobytes()
            self._cache.put(self.key(row, view), payload)
        return np.frombuffer(payload, np.uint8).reshape(CROP_SIDE, CROP_SIDE, 3)


def examine_each(
    samples: Sequence[Sample], framing: Framing, views: Collection[View], cluster: Cluster | None = None
) -> list[Record | str]:
    """For each sample a record, or why it cannot be read. The crops of `views` are cached on the way."""
    records = (
        cluster.in_parts(_listed, samples, "cpu", framing, views) if cluster else _records(samples, framing, views)
    )
    return list(track(records, "examining photographs", len(samples)))


def _listed(samples: Sequence[Sample], framing: Framing, views: Collection[View]) -> list[Record | str]:
    return list(_records(samples, framing, views))


def _records(samples: Sequence[Sample], framing: Framing, views: Collection[View]) -> Iterator[Record | str]:
    store, version = (
        Cache(),
        (code_version("data", "anatomy", "audit", "preprocessing"), pin_of(framing.anatomy).digest),
    )

    def record_of(sample: Sample) -> Record | str:
        try:
            key = key_of(
                "record", version, hashlib.sha256(read_file(sample.path)).hexdigest(), sample.eye, framing.scale
            )
        except UnreadableImage as error:
            return error.reason
        if payload := store.get(key):
            return _from_json(payload)
        case = examine(sample, framing)
        if not case.photo or not case.sighting:
            return str(case.refusal)
        record = Record(case.photo.digest, inspect(case.photo), case.sighting)
        for view in case.sighting.frames.keys() & views:
            store.put(
                _crop_key(record, view), framing.crop(case.photo.pixels, case.sighting.frames[view], view).tobytes()
            )
        store.put(key, json.dumps([record.digest, record.facts.to_json(), asdict(record.sighting)]).encode())
        return record

    return in_threads(record_of, samples)


def examine_all(
    samples: Sequence[Sample], framing: Framing, views: Collection[View], cluster: Cluster | None = None
) -> list[Record]:
    results = examine_each(samples, framing, views, cluster)
    refuse_unreadable({s.image: r for s, r in zip(samples, results, strict=True) if isinstance(r, str)})
    return [record for record in results if isinstance(record, Record)]


def refuse_unreadable(reasons: Mapping[str, str]) -> None:
    if faults := [f"  {image}: {reason}" for image, reason in reasons.items()]:
        raise GfuseError("\n".join([f"{len(faults)} of the images cannot be read. Mend or remove them:", *faults]))


def _crop_key(record: Record, view: View) -> str:
    frame = record.sighting.frames[view]
    return key_of("crop", record.digest, view, round(frame.x), round(frame.y), round(frame.side), CROP_SIDE)


def _from_json(payload: bytes) -> Record:
    digest, facts, sighting = json.loads(payload)
    frames = {view: Frame(**frame) for view, frame in sighting["frames"].items()}
    return Record(digest, ImageFacts.from_json(facts), Sighting(**{**sighting, "frames": frames}))
