"""Keeping a long batch's finished rows in the cache, so that the same command goes on where it was killed."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

import cv2

from glaucoma_fusion.anatomy import fundus_detector
from glaucoma_fusion.data.images import read_file
from glaucoma_fusion.data.samples import Sample
from glaucoma_fusion.errors import UnreadableImage
from glaucoma_fusion.system.cache import Cache, code_version, key_of
from glaucoma_fusion.system.progress import note
from glaucoma_fusion.system.storage import file_digest
from glaucoma_fusion.system.threads import in_threads

ROWS_A_CHECKPOINT = 32
LIBRARIES = ("numpy", "onnxruntime", "pillow", "keras")
VARIABLES = ("GFUSE_PRECISION", "KERAS_BACKEND")


class Result(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def failed(self) -> bool: ...

    @classmethod
    def from_json(cls, value: dict[str, Any]) -> Self: ...


R = TypeVar("R", bound=Result)


class _CheckpointCache(Cache):
    def discard(self, key: str) -> None:
        with suppress(OSError):
            self._path(key).unlink()


@dataclass(frozen=True)
class Batch(Generic[R]):
    """Work that gives one result for each sample."""

    work: Callable[[Sequence[Sample]], Iterable[R]]
    result_type: type[R]
    model_files: Sequence[Path]
    options: object  # all else that the results depend on, by its repr
    outputs: Callable[[Sample], Sequence[Path]] = lambda sample: ()  # the files that the work writes

    def results(self, samples: Sequence[Sample]) -> Iterator[R]:
        """In order. A kept row is used only if every file that it read or wrote still has the same digest.

        The checkpoints are removed after the last row, so a finished batch leaves no answers in the cache.
        """
        if len(samples) <= ROWS_A_CHECKPOINT:
            yield from self.work(samples)
            return
        cache, context = _CheckpointCache(), self._context()
        parts = [samples[start : start + ROWS_A_CHECKPOINT] for start in range(0, len(samples), ROWS_A_CHECKPOINT)]
        # The times are read before the work, so a file that changes during it never leads to its checkpoint.
        keys = [key_of(context, part, [_stamp(path) for each in part for path in _inputs(each)]) for part in parts]
        are_kept = [cache.get(key) is not None for key in keys]
        if any(are_kept):
            note("Going on from where the same command stopped.")
        for is_kept, group in groupby(range(len(parts)), are_kept.__getitem__):
            numbers = list(group)
            if is_kept:
                for number in numbers:
                    yield from self._restored(parts[number], cache.get(keys[number]))
                continue
            fresh = iter(self.work([sample for number in numbers for sample in parts[number]]))
            for number in numbers:
                done = []
                for _ in parts[number]:
                    done.append(next(fresh))
                    yield done[-1]
                rows = [None if result.failed else asdict(result) for result in done]  # a failure may pass
                digests = in_threads(self._digest, parts[number])
                cache.put(keys[number], json.dumps(list(zip(digests, rows, strict=True))).encode())
        for key in keys:
            cache.discard(key)

    def _restored(self, samples: Sequence[Sample], checkpoint: bytes | None) -> Iterator[R]:
        kept = json.loads(checkpoint) if checkpoint else [(None, None)] * len(samples)
        digests = in_threads(self._digest, samples)
        rows = [row if then == now else None for (then, row), now in zip(kept, digests, strict=True)]
        missing = [sample for sample, row in zip(samples, rows, strict=True) if row is None]
        fresh = iter(self.work(missing) if missing else ())
        for row in rows:
            yield next(fresh) if row is None else self.result_type.from_json(row)

    def _context(self) -> str:
        files = [*self.model_files, *sorted(fundus_detector.WEIGHTS.iterdir())]
        software = code_version("."), cv2.__version__, [version(name) for name in LIBRARIES]
        variables = [os.environ.get(name) for name in VARIABLES]
        return key_of(self.result_type.__name__, self.options, software, variables, [file_digest(f) for f in files])

    def _digest(self, sample: Sample) -> str:
        return key_of([_content_digest(path) for path in (*_inputs(sample), *self.outputs(sample))])


def _inputs(sample: Sample) -> list[Path]:
    return [path for path in (sample.path, sample.disc_mask, sample.cup_mask) if path]


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns


def _content_digest(path: Path) -> str | None:
    try:
        return hashlib.sha256(read_file(path)).hexdigest()
    except UnreadableImage:
        return None
