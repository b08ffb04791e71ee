"""The user's cache: crops, activations and compiled networks. It holds patients' images in effect.

It is private to the user, bounded in size, and never needed: an entry that is missing or damaged is computed again.
"""

import hashlib
import os
import shutil
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

from glaucoma_fusion.errors import UsageError
from glaucoma_fusion.system.progress import note
from glaucoma_fusion.system.storage import replacing

DEFAULT_LIMIT_GB = 20.0
SPARE_BYTES = 500_000_000  # of the disk, left for the run folder and everything else
CHECKSUM_BYTES = 4


def cache_folder() -> Path:
    # Entries have a sub-folder to themselves, so that clearing is safe wherever GFUSE_CACHE points.
    return Path(os.environ.get("GFUSE_CACHE") or platformdirs.user_cache_dir("gfuse")) / "gfuse-entries"


def limit_bytes() -> int:
    text = os.environ.get("GFUSE_CACHE_GB") or DEFAULT_LIMIT_GB
    try:
        return int(float(text) * 1e9)
    except (ValueError, OverflowError):
        raise UsageError(f"GFUSE_CACHE_GB must be a number of gigabytes, not {text!r}") from None


def key_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:40]


@cache
def code_version(*packages: str) -> str:
    """A digest of these sub-packages' source. Whatever is kept or resumed is keyed by the code that computed it."""
    root = Path(__file__).parents[1]
    files = sorted(path for package in packages for path in (root / package).rglob("*.py"))
    return key_of([hashlib.sha256(path.read_bytes()).hexdigest() for path in files])


def _entries() -> Iterator[tuple[float, int, Path]]:
    """Last use, size and path of each entry."""
    for path in cache_folder().glob("*/*"):
        with suppress(FileNotFoundError):  # another process removed it
            status = path.stat()
            yield status.st_mtime, status.st_size, path


def cache_size() -> int:
    return sum(size for _, size, _ in _entries())


def clear_cache() -> int:
    """Remove every entry, and return the bytes freed."""
    size = cache_size()
    with suppress(FileNotFoundError):
        shutil.rmtree(cache_folder())
    return size


class Cache:
    """Checksummed bytes by key. Several processes may share the folder: an entry appears whole or not at all."""

    def __init__(self) -> None:
        self._folder = cache_folder()
        self._limit = limit_bytes()
        self._opened = time.time() - 1  # file times are coarser than the clock
        self._room: int | None = None
        self._older: list[tuple[float, int, Path]] = []
        self.overflowed = False

    def _path(self, key: str) -> Path:
        return self._folder / key[:2] / key

    def get(self, key: str) -> bytes | None:
        path = self._path(key)
        try:
            with path.open("rb") as file:
                checksum, payload = file.read(CHECKSUM_BYTES), file.read()
            os.utime(path)
        except OSError:
            return None
        return payload if checksum == _checksum(payload) else None

    def put(self, key: str, payload: bytes) -> None:
        """Store an entry if there is room, at the cost of those longest unused, but never of this job's own."""
        try:
            if self._make_room(len(payload) + CHECKSUM_BYTES):
                with replacing(self._path(key)) as partial, partial.open("wb") as file:
                    file.writelines((_checksum(payload), payload))
                return
            reason = "is full; GFUSE_CACHE_GB sets its limit"
        except OSError as error:
            reason = f"cannot be written: {error.strerror}"
        if not self.overflowed:
            self.overflowed = True
            note(f"The cache {self._folder} {reason}. What does not fit is computed again when needed.")

    def _make_room(self, size: int) -> bool:
        if self._room is None:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._folder.chmod(0o700)
            self._older = sorted(_entries(), reverse=True)
            used = sum(entry[1] for entry in self._older)
            self._room = min(self._limit - used, shutil.disk_usage(self._folder).free - SPARE_BYTES)
        while self._room < size and self._older:
            _, freed, path = self._older.pop()
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < self._opened:
                    path.unlink()
                    self._room += freed
        if self._room < size:
            return False
        self._room -= size
        return True


def _checksum(payload: bytes) -> bytes:
    return zlib.crc32(payload, 1).to_bytes(CHECKSUM_BYTES)
