"""A folder, table or image, with the options that say how to read it."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from glaucoma_fusion.errors import UsageError
from glaucoma_fusion.system.wording import some

NAME_ROLES = ("label", "patient", "eye", "date", "age", "sex", "split")
ROLES = ("image", *NAME_ROLES, "disc_mask", "cup_mask")


@dataclass(frozen=True)
class DataSource:
    """Accepted in place of a path as DATA or INPUT. Its fields stand for the options of the same names."""

    path: Path | str
    columns: Mapping[str, str] = field(default_factory=dict, hash=False)  # from a role to the table's name for it
    images: Path | str | None = None  # the folder in which a table's images are looked for
    name_pattern: str | None = None  # a regular expression whose named groups are roles
    corrections: Path | str | None = None  # a file that the page of `gfuse triage` saved

    def __post_init__(self) -> None:
        if unknown := [role for role in self.columns if role not in ROLES]:
            raise UsageError(f"--column: {some(unknown)} is no role. The roles are {', '.join(ROLES)}")
        if self.images is not None and not Path(self.images).is_dir():
            raise UsageError(f"--images: {self.images} is not a folder")
        if self.name_pattern is not None:
            try:
                groups = re.compile(self.name_pattern).groupindex
            except re.error as error:
                raise UsageError(f"--name-pattern is no regular expression: {error}") from error
            if not groups or not groups.keys() <= set(NAME_ROLES):
                raise UsageError(
                    f"--name-pattern needs groups that are named {', '.join(NAME_ROLES)}, and no other names, "
                    r"as in '(?P<patient>\d+)_(?P<eye>OD|OS)'"
                )

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __iter__(self) -> Iterator["DataSource"]:
        """One source is also a list of one, for the functions that take one path or several."""
        yield self

    def __str__(self) -> str:
        return os.fspath(self.path)


Paths = Path | str | DataSource | Sequence[Path | str | DataSource]


def as_sources(paths: Paths) -> list[DataSource]:
    """One or several arguments as a list."""
    given = [paths] if isinstance(paths, str | Path) else list(paths)
    if not given:
        raise UsageError("no folder, table or image is given")
    return [each if isinstance(each, DataSource) else DataSource(each) for each in given]
