"""Taking an output folder: never one that holds something else, and never from under another process."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.system.storage import PARTIAL_PREFIX


def check_free(folder: Path, marker: str) -> None:
    """The folder must be writable, and be new, empty but for hidden files, or hold the file `marker`."""
    if folder.exists() and not (folder / marker).is_file() and any(p.name[0] != "." for p in folder.iterdir()):
        raise GfuseError(f"{folder} already holds other files. Give --out a new or empty folder.")
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise GfuseError(f"{folder} cannot be written to. Give --out another folder.")


@contextmanager
def claim(folder: Path, marker: str) -> Iterator[None]:
    check_free(folder, marker)
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise GfuseError(f"Another gfuse is writing to {folder}. Wait for it, or give --out another folder.") from None
    try:
        for leftover in folder.rglob(f"{PARTIAL_PREFIX}*"):  # from a process that was killed
            leftover.unlink()
        yield
    finally:
        lock.release()
