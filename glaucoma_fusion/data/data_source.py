"""A folder, table or image, with the options that say how to read it."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from glaucoma_fusion.errors import UsageError
from glaucoma_fusion.system.wording import some

if TYPE_CHECKING:
    import numpy as np
    import pandas
    from PIL import Image

    InMemory: TypeAlias = np.ndarray | Image.Image | pandas.DataFrame
else:
    InMemory = Any

NAME_ROLES = ("label", "patient", "eye", "date", "age", "sex", "split")
ROLES = ("image", *NAME_ROLES, "disc_mask", "cup_mask", "expert_cdr")


@dataclass(frozen=True)
class DataSource:
    """Accepted in place of a path as DATA or INPUT. Its fields stand for the options of the same names."""

    path: Path | str | InMemory  # `as_sources` gives what is in memory a path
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

    @property
    def file(self) -> Path:
        """The path. Unlike `Path(self)`, it keeps the content of one that is in memory."""
        return self.path if isinstance(self.path, Path) else Path(self)

    def __fspath__(self) -> str:
        return str(self)

    def __iter__(self) -> Iterator["DataSource"]:
        """One source is also a list of one, for the functions that take one path or several."""
        yield self

    def __str__(self) -> str:
        return os.fspath(self.path) if isinstance(self.path, str | os.PathLike) else type(self.path).__name__


Paths: TypeAlias = Path | str | DataSource | InMemory | Sequence[Path | str | DataSource | InMemory]


def as_sources(paths: Paths) -> list[DataSource]:
    """One or several arguments as a list. An array of four dimensions is a stack of pictures."""
    from glaucoma_fusion.data import in_memory  # here, since `--help` must not load NumPy

    def as_source(given: Any, number: int) -> DataSource:
        source = given if isinstance(given, DataSource) else DataSource(given)
        if in_memory.is_picture(source.path):
            return replace(source, path=in_memory.picture_in_memory(source.path, f"image_{number}"))
        if in_memory.is_frame(source.path):
            return replace(source, path=in_memory.table_in_memory(source.path, f"DataFrame_{number}"))
        if not isinstance(source.path, str | os.PathLike):
            raise UsageError(f"expected a path, an array, a Pillow image or a DataFrame, not {source}")
        return source

    is_one_picture = in_memory.is_picture(paths) and getattr(paths, "ndim", 0) != 4
    is_one = is_one_picture or in_memory.is_frame(paths) or isinstance(paths, str) or not isinstance(paths, Iterable)
    several: Any = [paths] if is_one else paths
    sources = [as_source(each, number) for number, each in enumerate(several, 1)]
    if not sources:
        raise UsageError("no folder, table or image is given")
    return sources
