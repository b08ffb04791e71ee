"""The one rule for output folders: gfuse replaces only what it wrote, and only by a finished result.

| a command that | calls |
|---|---|
| writes a whole result | `replacing_result` |
| resumes in its folder | `check_free` before its slow start, then `claim` |
| adds files to any folder | `adding_to` with `check_replaceable`, or `update_files` |

A hidden record lists the digest of each file that gfuse wrote, so a file that someone has edited since is theirs.
"""

import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from glaucoma_fusion.errors import GfuseError
from glaucoma_fusion.system.progress import note
from glaucoma_fusion.system.storage import PARTIAL_PREFIX, file_digest, read_json, write_json, write_text

RECORD_FILE = ".gfuse-output.json"
LOCK_FILE = ".gfuse-lock"
NEW_FOLDER = ".gfuse-new"  # the result that is being written
EARLIER_FOLDER = ".gfuse-earlier"  # the result that it replaces, while the files change places
PARTIAL_FILE = re.compile(re.escape(PARTIAL_PREFIX) + r"[0-9a-f]{32}(\.\w+)?")

_locked_here: ContextVar[frozenset[Path]] = ContextVar("locked_here", default=frozenset())


@dataclass(frozen=True)
class ResultLayout:
    """The files of one command's result."""

    command: str
    files: tuple[str, ...] = ()  # those that it may write, so that a file in the way is found before the work
    recognise: Callable[[Path], bool] = lambda folder: False  # by its content, such a result that has no record


@contextmanager
def replacing_result(folder: Path, layout: ResultLayout, inputs: Iterable[Path | str | None] = ()) -> Iterator[Path]:
    """Yield an empty folder to write in. When the block succeeds, its files replace the earlier result in `folder`."""
    inputs = [Path(path) for path in inputs if path]
    _check_writable(folder)
    if not (folder / NEW_FOLDER).exists():  # otherwise another process is at work, or one was killed
        _earlier_result(folder, layout, inputs)
    with _locked(folder):
        earlier = _earlier_result(folder, layout, inputs)
        (folder / NEW_FOLDER).mkdir()
        try:
            yield folder / NEW_FOLDER
            _swap(folder, _earlier_result(folder, layout, inputs), layout.command, {})
        except BaseException:
            if earlier:
                note(f"This run wrote nothing: {folder} still holds the result of an earlier one.")
            raise


def check_free(folder: Path, marker: str) -> None:
    """The folder must be writable, and be new, empty but for hidden files, or hold the file `marker`."""
    _check_writable(folder)
    if not (folder / marker).is_file():
        _check_empty(folder)


@contextmanager
def claim(folder: Path, marker: str) -> Iterator[None]:
    """Lock the folder of a command that resumes. The file `marker`, which it writes first, shows whose it is."""
    check_free(folder, marker)
    with _locked(folder):
        for path in folder.rglob(f"{PARTIAL_PREFIX}*"):  # from a process that was killed
            if PARTIAL_FILE.fullmatch(path.name):
                path.unlink()
        yield


@contextmanager
def adding_to(folder: Path) -> Iterator[None]:
    """Lock a folder that may hold anyone's files, unless the caller has locked it already."""
    if folder.resolve() in _locked_here.get():
        yield
        return
    _check_writable(folder)
    with _locked(folder):
        yield


def check_replaceable(targets: Iterable[Path], inputs: Iterable[Path | None], is_ours: Callable[[Path], bool]) -> None:
    """Refuse to replace an input, or a file that gfuse did not write."""
    given = {path.resolve() for path in inputs if path}
    for target in targets:
        if target.resolve() in given:
            raise GfuseError(f"{target} is one of the inputs and would be overwritten. Choose another output folder.")
        if os.path.lexists(target) and (target.is_symlink() or not is_ours(target)):
            raise GfuseError(
                f"{target} exists and gfuse did not write it, or it was edited since. "
                "Move it, or choose another output folder."
            )


def written_by_gfuse(folder: Path, recognise: Callable[[Path], bool]) -> Callable[[Path], bool]:
    """A test for the files in `folder`: by its record, or by `recognise` for those that the record does not list."""
    digests = _read_record(folder)[1]

    def is_ours(path: Path) -> bool:
        name = path.relative_to(folder).as_posix()
        return path.is_file() and (file_digest(path) == digests[name] if name in digests else recognise(path))

    return is_ours


def update_files(folder: Path, texts: Mapping[str, str | None], recognise: Callable[[Path], bool]) -> None:
    """Write all of these files or none, and leave the folder's others alone. None removes a file."""
    with adding_to(folder):
        check_replaceable((folder / name for name in texts), (), written_by_gfuse(folder, recognise))
        command, digests = _read_record(folder)
        try:
            (folder / NEW_FOLDER).mkdir()
            for name, text in texts.items():
                if text is not None:
                    write_text(folder / NEW_FOLDER / name, text)
            earlier = [name for name in texts if (folder / name).exists()]
            _swap(folder, earlier, command, {name: digests[name] for name in digests if name not in texts})
        finally:
            _tidy(folder)


def has_keys(path: Path, *keys: str) -> bool:
    """Whether the file is a JSON object with these keys."""
    try:
        value = read_json(path)
    except (GfuseError, OSError):
        return False
    return isinstance(value, dict) and value.keys() >= set(keys)


def _earlier_result(folder: Path, layout: ResultLayout, inputs: list[Path]) -> list[str]:
    """The files that a new result replaces. Refuses a folder in which that would cost anything else."""
    command, digests = _read_record(folder)
    recognised = command is None and layout.recognise(folder)
    if command != layout.command and not recognised:
        _check_empty(folder)
    if any(path.resolve() == folder.resolve() for path in inputs):
        raise GfuseError(f"{folder} is one of the inputs. Give --out another folder.")
    names = [name for name in dict.fromkeys((*layout.files, *digests)) if os.path.lexists(folder / name)]
    check_replaceable((folder / name for name in names), inputs, written_by_gfuse(folder, lambda path: recognised))
    return names


def _swap(folder: Path, earlier: Iterable[str], command: str | None, kept: Mapping[str, str]) -> None:
    """Move the `earlier` files out and the new ones in. The record moves last, and until then `_tidy` undoes all."""
    new, earlier = folder / NEW_FOLDER, set(earlier)
    digests = {name: file_digest(new / name) for name in _file_names(new) if name != RECORD_FILE}
    check_replaceable((folder / name for name in digests.keys() - earlier), (), lambda path: False)
    write_json(new / RECORD_FILE, {"command": command, "files": {**kept, **digests}, "newest": list(digests)})
    (folder / EARLIER_FOLDER).mkdir()
    _move(sorted(earlier), folder, folder / EARLIER_FOLDER)
    _move([*digests, RECORD_FILE], new, folder)


def _tidy(folder: Path) -> None:
    """Undo a swap that was cut short, and remove what is unfinished or replaced."""
    new, earlier = folder / NEW_FOLDER, folder / EARLIER_FOLDER
    if earlier.exists():
        if (new / RECORD_FILE).exists():
            newest = filter(_is_inside, read_json(new / RECORD_FILE)["newest"])
            _move([name for name in newest if not (new / name).exists() and (folder / name).exists()], folder, new)
            _move(_file_names(earlier), earlier, folder)
        shutil.rmtree(earlier)
    if new.exists():
        shutil.rmtree(new)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Keep other processes out. Folders that were made for this, and stay empty, are removed again."""
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK_FILE)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise GfuseError(f"Another gfuse is writing to {folder}. Wait for it, or choose another folder.") from None
    _locked_here.set(_locked_here.get() | {folder.resolve()})
    try:
        _tidy(folder)
        yield
    finally:
        _locked_here.set(_locked_here.get() - {folder.resolve()})
        try:
            _tidy(folder)
        finally:
            with suppress(OSError):  # Windows cannot remove an open file, and there the release removes it
                (folder / LOCK_FILE).unlink()
            lock.release()
        for path in made:
            with suppress(OSError):
                path.rmdir()


def _read_record(folder: Path) -> tuple[str | None, dict[str, Any]]:
    """The command whose result the folder holds, and the digest of each file that gfuse wrote."""
    if not (folder / RECORD_FILE).is_file():
        return None, {}
    record = read_json(folder / RECORD_FILE)
    if not (
        isinstance(record, dict) and isinstance(record.get("files"), dict) and all(map(_is_inside, record["files"]))
    ):
        raise GfuseError(f"{folder / RECORD_FILE} is damaged. Remove it, or choose another folder.")
    return record.get("command"), record["files"]


def _check_empty(folder: Path) -> None:
    if folder.exists() and any(path.name[0] != "." for path in folder.iterdir()):
        raise GfuseError(f"{folder} already holds other files. Give --out a new or empty folder.")


def _check_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise GfuseError(f"{folder} cannot be written to. Choose another folder.")


def _is_inside(name: str) -> bool:
    return not Path(name).anchor and ".." not in Path(name).parts


def _file_names(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _move(names: Iterable[str], source: Path, target: Path) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).replace(target / name)
