"""Fetching an open set. Its folder appears only once the archive is verified and whole."""

import re
import sys
import tempfile
import zipfile
import zlib
from importlib.metadata import version
from pathlib import Path

from glaucoma_fusion.data.files import list_folder
from glaucoma_fusion.data.manifests import Manifest, list_sets, read_published, recognise
from glaucoma_fusion.errors import GfuseError, UsageError
from glaucoma_fusion.system.progress import note
from glaucoma_fusion.system.storage import PARTIAL_PREFIX

MAX_UNPACKED_BYTES = 10 * 10**9


def get_data(name: str, folder: Path | None = None, url: str | None = None) -> Path:
    """Download, verify and unpack a set into `folder` (by default ./NAME). `url` is a mirror of its archive."""
    manifest = next((each for each in list_sets() if each.name == name.lower()), None)
    if manifest is None:
        raise UsageError(f"there is no set {name!r}. The sets are {', '.join(each.name for each in list_sets())}")
    if manifest.url is None:
        raise GfuseError(
            f"{manifest.title} cannot be downloaded for you. {manifest.obtain} Then give that folder as DATA."
        )
    folder = Path(folder or manifest.name)
    if folder.exists() and any(folder.iterdir()):
        if not _is_whole(manifest, folder):
            raise GfuseError(
                f"{folder} is not empty, and does not hold all of {manifest.title}. Choose another with --out"
            )
        note(f"{manifest.title} is already in {folder}.")
        return folder
    url = url or manifest.url
    target = folder.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    note(f"Downloading {manifest.title} from {url}\nTerms: {manifest.terms}. Credit: {manifest.credit}.")
    with tempfile.TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=target.parent) as scratch:
        unpacked = Path(scratch) / manifest.name
        _unpack(_fetch(manifest, url, Path(scratch)), unpacked, url)
        if not _is_whole(manifest, unpacked):
            raise GfuseError(f"the archive at {url} does not hold the {manifest.count} images of {manifest.title}")
        if target.exists():  # empty, and perhaps the user's working directory, so it must not be replaced
            for entry in unpacked.iterdir():
                entry.rename(target / entry.name)
        else:
            unpacked.rename(target)
    return folder


def _is_whole(manifest: Manifest, folder: Path) -> bool:
    listing = list_folder(folder)
    return recognise(listing) == manifest and len(read_published(manifest, listing)[0]) == manifest.count


def _fetch(manifest: Manifest, url: str, scratch: Path) -> Path:
    import pooch
    from requests import RequestException

    headers = {"User-Agent": f"gfuse/{version('glaucoma-fusion')}"}  # some archives refuse that of `requests`
    downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=60, headers=headers)
    try:
        archive = scratch / "archive.zip"
        downloader(url, str(archive), None)
    except RequestException as error:
        raise GfuseError(
            f"the download of {url} failed ({error}). Try again, or unpack it yourself and give that folder as DATA"
        ) from error
    with archive.open("rb") as stream:
        if re.search(rb"^\W*<(!doctype|html|head|body|meta|script|\?xml|!--)", stream.read(1024), re.IGNORECASE):
            raise GfuseError(
                f"{url} answered with a web page, such as a sign-in page, and not with the archive. "
                "Download it in a browser, unpack it, and give that folder as DATA"
            )
    if manifest.md5 and pooch.file_hash(str(archive), "md5") != manifest.md5:
        raise GfuseError(f"the download of {url} is damaged: its checksum is not the published one. Try again")
    return archive


def _unpack(archive: Path, folder: Path, url: str) -> None:
    folder.mkdir()
    try:
        with zipfile.ZipFile(archive) as opened:
            if sum(member.file_size for member in opened.infolist()) > MAX_UNPACKED_BYTES:
                raise GfuseError(f"the archive at {url} unpacks to over {MAX_UNPACKED_BYTES // 10**9} GB")
            opened.extractall(folder)  # checks each member's CRC, and keeps all of them inside `folder`
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise GfuseError(f"the download of {url} is damaged ({error}). Try again") from error
